"""Mixed operations with known answers, large enough to reach the compiled kernels."""

import functools

import numpy as np

import xsparse as xs


@functools.cache
def problem(seed, size):
    rng = np.random.default_rng(seed)
    left, right = (rng.integers(-2, 3, (size, size)).astype(np.float32) for _ in range(2))
    return left, right, rng.integers(0, size, size), rng.integers(0, 3, size)


def mixed_calls(device, seed=0, size=300):
    """Make twenty public calls, and check what they give."""
    left, right, index, counts = problem(seed, size)
    a, b = xs.asarray(left, device=device), xs.asarray(right, device=device)
    rows = xs.to_csr(a)
    grid = xs.to_coo(xs.reshape(a, (1, 1, size, size, 1)), 4)
    shift = np.float32([0, 0, 1]).reshape(1, 1, 3, 1, 1)
    for found, expected in [
        (xs.masked_select(a, b > 0), left[right > 0]),
        (xs.index_select(a, index), left[index]),
        (xs.repeat_interleave(b, counts, 1), np.repeat(right, counts, 1)),
        (rows + xs.to_coo(b), left + right),
        (rows @ b[:, :4], left @ right[:, :4]),
        (xs.sum(rows, axis=0), left.sum(axis=0)),
        (xs.sparse_mask(b, rows), right * (left != 0)),
        (xs.nn.conv3d(grid, shift), left[None, None, :, 2:, None]),
    ]:
        assert np.array_equal(xs.to_numpy(found), expected)

"""Cases for `xsparse.ops.gathering`."""

import itertools

import numpy as np

import xsparse as xs
from array_api.backend import InvalidCountsError
from xsparse.ops.gathering import expand, gather, scatter

from ...checks import assert_equal, raises
from ...inputs import EDGE_SIZES, WIDTHS, random_values, supported
from ..operands import put
from ..table import case, varying


@case(gather, scatter, expand)
@varying("width", over=[0, 1, 2, 3, 16, 67])
def rows_of_any_width_move_whole(device, rng, width):
    for dtype, size in itertools.product(supported(WIDTHS, device), [0, 1, 300, 2049]):
        rows = random_values(rng, (size, width), dtype)
        fill, index = random_values(rng, 1, dtype)[0], rng.permutation(2 * size + 1)[:size]
        expected = np.full((2 * size + 1, width), fill)
        expected[index] = rows
        assert_equal(scatter(put(rows), put(index), len(expected), fill), expected)

        blocks, counts = random_values(rng, (3, size, width), dtype), rng.integers(0, 4, size)
        assert_equal(expand(put(blocks), put(counts)), np.repeat(blocks, counts, axis=1))
        assert_equal(expand(put(blocks[:1]), put(counts)), np.repeat(blocks[:1], counts, axis=1))
        assert_equal(expand(put(blocks), 3), np.repeat(blocks, 3, axis=1))

        index = rng.integers(-size, size, 257) if size else np.zeros(0, np.int64)
        assert_equal(gather(put(blocks), put(index)), blocks[:, index])
        expected = np.where((index < 0)[:, None], fill, blocks[:, index])
        assert_equal(gather(put(blocks), put(index), fill), expected)


@case(gather, scatter, expand)
@varying("dtype", over=["int32", "int64"])
def at_every_boundary(device, rng, dtype):
    for size in EDGE_SIZES:
        values = random_values(rng, (1, size, 1), "float32")
        counts, order = rng.integers(0, 11, size).astype(dtype), rng.permutation(size).astype(dtype)
        assert_equal(expand(put(values), put(counts)), np.repeat(values, counts, axis=1))
        # These counts add up to `size`, so that the result ends at the boundary too.
        moved = np.bincount(rng.integers(0, size, size), minlength=size).astype(dtype)
        assert_equal(expand(put(values), put(moved)), np.repeat(values, moved, axis=1))
        assert_equal(gather(put(values), put(order)), values[:, order])
        assert_equal(scatter(put(values[0, order]), put(order), size, np.float32(0)), values[0])


@case(gather)
def gather_from_nothing_gives_the_fill(device, rng):
    gathered = gather(xs.zeros((1, 0, 2), dtype=xs.int32), xs.asarray([-1, -1]), np.int32(7))
    assert_equal(gathered, np.full((1, 2, 2), 7, np.int32))


@case(expand)
def expand_with_skewed_counts(device, rng):
    values, counts = random_values(rng, (1, 5000, 1), "int64"), np.zeros(5000, np.int64)
    assert_equal(expand(put(values), put(counts)), values[:, :0])
    counts[[0, 2500, 4999]] = 1, 200_000, 9
    assert_equal(expand(put(values), put(counts)), np.repeat(values, counts, axis=1))
    assert expand(xs.zeros((1, 2, 0)), xs.asarray([2**40, 5])).shape == (1, 2**40 + 5, 0)


@case(expand)
@varying("bad", over=[[-1], [2**62, 2**62], [2**62] * 4, [2**63 - 1] * 2 + [2]])
def expand_refuses_bad_counts(device, rng, bad):
    for size in (8, 5000):
        counts = np.ones(size, np.int64)
        counts[np.linspace(size - 1, 0, len(bad)).astype(int)] = bad
        with raises(InvalidCountsError):
            expand(xs.zeros((1, size, 1), dtype=xs.float32), put(counts))

"""Convolution by listed offsets and onto given sites, against a search by dictionary."""

import gc
import itertools
import weakref

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_canonical, assert_equal
from .inputs import small_values

pytestmark = pytest.mark.every_mode


def kernels(rank):
    axes = np.eye(rank, dtype=int)
    yield [offset[::-1] for offset in itertools.product(range(2), repeat=rank)]  # Even.
    yield [0 * axes[0], *axes, *-axes]  # A cross.
    yield [axes[-1] * 3, -axes.sum(axis=0) * 2, axes[-1] * 3, axes[0] * 1000]


def random_grid(rng, extents, density=0.3):
    occupied = rng.random((3, *extents)) < density
    occupied[1] = False
    where = np.argwhere(occupied)
    return xs.coo(where.T, small_values(rng, (len(where), 2), "float32"), (*occupied.shape, 2))


def sites_of(x):
    return list(map(tuple, xs.to_numpy(x.indices).T.tolist()))


def summed_by_site(x, weight, offsets, stride, transposed):
    """Return what reaches each position, wherever that is."""
    sums = {}
    for (item, *site), row in zip(sites_of(x), xs.to_numpy(x.values), strict=True):
        for offset, matrix in zip(np.array(offsets), weight, strict=True):
            place, rest = (
                (site * stride + offset, 0) if transposed else divmod(site - offset, stride)
            )
            if not np.any(rest):
                sums[item, *place] = sums.get((item, *place), 0) + row @ matrix
    return sums


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_any_kernel_onto_any_sites(device, rank, transposed):
    rng = np.random.default_rng(rank)
    extents = np.array((2, 3, 4, 13 - 2 * rank)[-rank:])
    x, bias = random_grid(rng, extents), np.float32([5, 6, 7])
    for offsets, stride in itertools.product(kernels(rank), np.array([[1] * 4, [2, 1, 3, 2]])):
        weight, stride = small_values(rng, (len(offsets), 2, 3), "float32"), stride[-rank:]
        sums = summed_by_site(x, weight, offsets, stride, transposed)
        grid = extents * stride if transposed else -(-extents // stride)
        reached = sorted(at for at in sums if np.all((np.array(at[1:]) >= 0) & (at[1:] < grid)))
        options = {"offsets": offsets, "stride": stride, "transposed": transposed}
        for onto in (None, x, random_grid(rng, grid + 1), random_grid(rng, extents, 0)):
            y = xs.nn.conv_offsets(x, weight, bias, onto=onto, **options)
            assert_canonical(y)
            assert y.shape == ((3, *grid, 3) if onto is None else (*onto.shape[:-1], 3))
            assert sites_of(y) == (reached if onto is None else sites_of(onto))
            expected = np.float32([sums.get(at, 0) + bias for at in sites_of(y)])
            assert_equal(y.values, expected.reshape(-1, 3))


def test_pairs_onto_other_sites_keep_neither_alive(device):
    rng, weight = np.random.default_rng(0), np.ones((1, 2, 2), np.float32)
    x, other = random_grid(rng, (9,)), random_grid(rng, (9,))
    for transposed in (False, True):
        xs.nn.conv_offsets(x, weight, offsets=[[1]], onto=other, transposed=transposed)
    xs.nn.conv_offsets(x, weight, offsets=[[1]], onto=x)
    first, second = weakref.ref(x._pattern), weakref.ref(other._pattern)
    gc.disable()
    try:
        del other
        assert second() is None
        del x
        assert first() is None
    finally:
        gc.enable()


def test_bad_input_is_named(device):
    x, weight = random_grid(np.random.default_rng(0), (4, 4)), np.ones((1, 2, 2), np.float32)
    for options, message in [
        ({"offsets": []}, "1 to 32768 offsets"),
        ({"offsets": [[0, 0, 0]]}, "an offset must be one integer or 2"),
        ({"offsets": [[0, 0], [0, 1]]}, "1 taps, but there is a kernel of 2 offsets"),
        ({"offsets": [[0, 0]], "onto": x[:2, ...]}, "3 batch items, but onto has 2"),
        ({"offsets": [[0, 0]], "onto": x[:, 0, ...]}, r"onto must be COO of shape \(N, H, W, C"),
        ({"offsets": [[2**31 - 1] * 2], "onto": x}, "too large for 64-bit keys"),
    ]:
        with pytest.raises(ValueError, match=message):
            xs.nn.conv_offsets(x, weight, **options)

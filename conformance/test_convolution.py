"""Rulebooks and sparse convolution, against a dense convolution and a search by dictionary."""

import gc
import weakref

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_canonical, assert_equal
from .inputs import FEW_SIZES, random_keys, small_values, sparse_from, supported, views

pytestmark = pytest.mark.every_mode

GEOMETRIES = [
    ((3, 3, 3), (1, 1, 1), (0, 0, 0), (1, 1, 1)),
    ((3, 3, 3), (2, 2, 2), (1, 1, 1), (1, 1, 1)),
    ((2, 2, 2), (2, 2, 2), (0, 0, 0), (1, 1, 1)),
    ((3, 1, 1), (2, 1, 1), (0, 0, 0), (1, 1, 1)),
    ((1, 1, 1), (1, 3, 2), (2, 0, 1), (1, 1, 1)),
    ((2, 3, 4), (3, 1, 2), (4, 2, 3), (3, 2, 2)),
    ((5, 5, 5), (1, 2, 4), (2, 2, 2), (1, 1, 1)),
]
SUBMANIFOLD = [
    ((3, 3, 3), (1, 1, 1)),
    ((1, 1, 1), (1, 1, 1)),
    ((5, 5, 5), (1, 1, 1)),
    ((3, 1, 3), (2, 1, 3)),
    ((1, 5, 3), (1, 7, 20)),
]


def dense_conv(x, weight, stride, padding, dilation):
    padded = np.pad(x, [(0, 0), *((each, each) for each in padding), (0, 0)])
    spans = [gap * (size - 1) + 1 for gap, size in zip(dilation, weight.shape, strict=False)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, axis=(1, 2, 3))
    steps = (1, *stride, 1, *dilation)
    return np.einsum(
        "ndhwcijk,ijkco->ndhwo", windows[tuple(slice(None, None, s) for s in steps)], weight
    )


def random_grid(rng, channels, dtype="float32", grid=(3, 7, 8, 9)):
    """A batch whose middle item is empty, and in which some sites hold only zeros."""
    occupied = rng.random(grid) < 0.12
    occupied[1] = False
    dense = small_values(rng, (*grid, channels), dtype) * occupied[..., None]
    return xs.coo(np.argwhere(occupied).T, dense[occupied], dense.shape), dense, occupied


def searched_pairs(sites, out_sites, size, stride, padding, dilation):
    numbers = {site: number for number, site in enumerate(map(tuple, sites.T.tolist()))}
    pairs = []
    for offset, tap in enumerate(np.ndindex(size)):
        shift = np.multiply(tap, dilation) - padding
        wanted = out_sites.T * (1, *stride) + (0, *shift)
        found = map(numbers.get, map(tuple, wanted.tolist()))
        pairs += [(offset, i, o) for o, i in enumerate(found) if i is not None]
    return np.array(pairs, np.int64).reshape(-1, 3).T


@pytest.mark.parametrize(("size", "stride", "padding", "dilation"), GEOMETRIES, ids=str)
def test_conv3d(device, size, stride, padding, dilation):
    rng, geometry = np.random.default_rng(0), (stride, padding, dilation)
    options = {"stride": stride, "padding": padding, "dilation": dilation}
    for dtype in supported(["float32", "float64"], device):
        x, dense, occupied = random_grid(rng, 3, dtype)
        weight, bias = small_values(rng, (*size, 3, 5), dtype), small_values(rng, 5, dtype)
        reached = dense_conv(occupied[..., None] * 1.0, np.ones((*size, 1, 1)), *geometry) > 0
        y = xs.nn.conv3d(x, xs.asarray(weight), xs.asarray(bias), **options)
        assert_equal(y, (dense_conv(dense, weight, *geometry) + bias) * reached)

        out_sites = np.argwhere(reached[..., 0]).T
        book = xs.nn.build_rulebook(x, size, **options)
        pairs = searched_pairs(np.argwhere(occupied).T, out_sites, size, *geometry)
        assert book.out_shape == reached.shape[:4]
        assert_equal(y.indices, out_sites)
        assert_equal(book.out_indices, out_sites)
        assert_equal(book.pairs, pairs)
        assert_equal(book.counts, np.bincount(pairs[0], minlength=np.prod(size)))


@pytest.mark.parametrize(("size", "dilation"), SUBMANIFOLD, ids=str)
def test_subm_conv3d(device, size, dilation):
    rng = np.random.default_rng(1)
    geometry = (1, 1, 1), np.array(size) // 2 * dilation, dilation
    for dtype in supported(["float32", "float64"], device):
        x, dense, occupied = random_grid(rng, 4, dtype)
        weight, bias = small_values(rng, (*size, 4, 3), dtype), small_values(rng, 3, dtype)
        y = xs.nn.subm_conv3d(x, xs.asarray(weight), xs.asarray(bias), dilation=dilation)
        assert y.indices is x.indices
        assert_equal(y, (dense_conv(dense, weight, *geometry) + bias) * occupied[..., None])

        sites = np.argwhere(occupied).T
        book = xs.nn.build_rulebook(x, size, dilation=dilation, submanifold=True)
        assert_equal(book.pairs, searched_pairs(sites, sites, size, *geometry))
        assert_equal(book.out_indices, sites)


def test_strided_rulebooks_at_every_boundary(device):
    rng, grid = np.random.default_rng(2), (2, 21, 41, 41)
    geometry = (2, 2, 2), (0, 0, 1), (1, 1, 1)
    for count in FEW_SIZES:
        sites = np.array(np.unravel_index(random_keys(rng, count, np.prod(grid)), grid))
        x = xs.coo(sites, np.ones((count, 1), np.float32), (*grid, 1))
        weight = np.arange(1, 7, dtype=np.float32).reshape(1, 2, 3, 1, 1)
        y = xs.nn.conv3d(x, weight, stride=2, padding=(0, 0, 1))
        expected = dense_conv(xs.to_numpy(x), weight, *geometry)
        assert y.nnz == np.count_nonzero(expected)
        assert_equal(y, expected)


def test_real_valued_features_of_any_strides(device):
    rng = np.random.default_rng(3)
    x, _, occupied = random_grid(rng, 16)
    features, weight = (
        rng.standard_normal(s, np.float32) for s in (x.values.shape, (3, 3, 3, 16, 24))
    )
    dense = np.zeros(x.shape)
    dense[occupied] = features
    expected = dense_conv(dense, weight, *[(1, 1, 1)] * 3)[occupied].astype(np.float32)
    results = [
        xs.nn.subm_conv3d(x.with_values(values), filters).values
        for values, filters in zip(views(features), views(weight), strict=True)
    ]
    assert_equal(results[0], expected, atol=1e-5 * np.abs(expected).max())
    for result in results[1:]:
        assert_equal(result, xs.to_numpy(results[0]))


@pytest.mark.parametrize(("groups", "outputs"), [(2, 4), (6, 6), (6, 12)])
def test_groups(device, groups, outputs):
    rng = np.random.default_rng(4)
    x, dense, _ = random_grid(rng, 6)
    weight = small_values(rng, (3, 3, 3, 6 // groups, outputs), "float32")
    parts = zip(np.split(dense, groups, -1), np.split(weight, groups, -1), strict=True)
    expected = np.concat([dense_conv(*part, *[(1, 1, 1)] * 3) for part in parts], axis=-1)
    assert_equal(xs.nn.conv3d(x, weight, padding=1, groups=groups), expected)


def test_a_huge_grid_costs_nothing_and_does_not_wrap(device):
    last = 2**20 - 1
    sites = [[0, 0, 0, 1], [0, 0, last, 0], [0, 1, last, 0], [last, 0, last, 0]]
    x = xs.coo(sites, np.float32([[1], [2], [4], [8]]), (2, *[2**20] * 3, 1))
    ones = np.ones((3, 3, 3, 1, 1), np.float32)
    assert_equal(xs.nn.subm_conv3d(x, ones).values, xs.to_numpy(x.values))
    y = xs.nn.conv3d(x, ones, padding=1)
    assert_canonical(y)
    assert sorted(xs.to_numpy(y.values).ravel()) == [1] * 8 + [2] * 12 + [4] * 8 + [8] * 8


def site(features, at=(0, 0, 0), grid=(4, 4, 4)):
    return xs.coo(np.array([[0, *at]]).T, np.float32([features]), (1, *grid, len(features)))


def test_padding_moves_a_site_under_a_kernel_of_one(device):
    y = xs.nn.conv3d(site([1], (1, 2, 3)), [[[[[1]]]]], padding=(2, 0, 1))
    assert_equal(y.indices, [[0], [3], [2], [4]])


@pytest.mark.parametrize("layer", [xs.nn.conv3d, xs.nn.subm_conv3d])
def test_weight_layout_and_bias(device, layer):
    filters = np.float32([[1, 2], [3, 4], [5, 6]]).T.reshape(1, 1, 1, 2, 3)
    assert_equal(layer(site([1, 10]), filters).values, np.float32([[21, 43, 65]]))
    assert_equal(layer(site([2]), [[[[[3]]]]], [1]).values, np.float32([[7]]))


@pytest.mark.parametrize("batch", [0, 2])
def test_no_sites(device, batch):
    x = sparse_from(np.zeros((batch, 5, 6, 7, 2), np.float32), 4)
    weight, bias = np.ones((3, 3, 3, 2, 4), np.float32), np.ones(4, np.float32)
    assert_equal(xs.nn.subm_conv3d(x, weight, bias), np.zeros((batch, 5, 6, 7, 4), np.float32))
    assert_equal(xs.nn.conv3d(x, weight, bias, stride=2), np.zeros((batch, 2, 2, 3, 4), np.float32))
    assert xs.nn.build_rulebook(x, 3).pairs.shape == (3, 0)


def test_layers_on_the_same_sites_share_a_rulebook_that_dies_with_them(device):
    x, weight = site([1]), np.ones((3, 3, 3, 1, 1), np.float32)
    y = xs.nn.subm_conv3d(x, weight) + x
    book = weakref.ref(xs.nn.build_rulebook(x, 3, submanifold=True))
    assert xs.nn.build_rulebook(y, 3, submanifold=True) is book()
    assert_equal(xs.nn.subm_conv3d(site([5]), weight, rulebook=book()).values, np.float32([[5]]))
    gc.disable()
    try:
        del x, y
        assert book() is None
    finally:
        gc.enable()


def ones(*shape):
    return np.ones(shape, np.float32)


def reuse(x, size, layer, *built_for, **options):
    book = xs.nn.build_rulebook(*built_for, **options)
    return layer(x, ones(*size, 2, 2), rulebook=book)


conv, subm, W = xs.nn.conv3d, xs.nn.subm_conv3d, ones(3, 3, 3, 2, 2)
BAD_CALLS = [
    (
        lambda x: reuse(x, (1, 3, 3), subm, x, (3, 1, 3), submanifold=True),
        ValueError,
        r"\(3, 1, 3\).*\(1, 3, 3\)",
    ),
    (lambda x: reuse(x, (3, 3, 3), conv, x, 3, stride=2), ValueError, r"stride \(2, 2, 2\)"),
    (lambda x: reuse(x, (3, 3, 3), subm, x, 3, padding=1), ValueError, "submanifold"),
    (lambda x: reuse(x, (3, 3, 3), conv, site([1], (1, 1, 1)), 3), ValueError, "other sites"),
    (lambda x: reuse(x, (3, 3, 3), conv, site([1], grid=(4, 4, 5)), 3), ValueError, "other sites"),
    (lambda x: conv(x, W, rulebook="key"), TypeError, "got str"),
    (lambda x: conv(xs.to_dense(x), W), TypeError, "dense"),
    (lambda x: conv(xs.to_coo(x, 5), W), ValueError, "sparse_dim 5"),
    (lambda x: conv(x + 1, W), ValueError, "fill value 0, got 1"),
    (lambda x: conv(xs.astype(x, xs.int32), W), TypeError, "x must .* int32"),
    (lambda x: conv(x, W.astype("int16")), TypeError, "weight must .* int16"),
    (lambda x: conv(x, ones(3, 3, 2, 2)), ValueError, r"\(3, 3, 2, 2\)"),
    (lambda x: conv(x, ones(3, 3, 3, 5, 2)), ValueError, "5 channels, but x has 2"),
    (lambda x: conv(x, W, ones(3)), ValueError, r"bias has shape \(3,\)"),
    (lambda x: conv(x, W, groups=3), ValueError, "groups is 3"),
    (lambda x: conv(x, W, stride=0), ValueError, "stride .* got 0"),
    (lambda x: conv(x, W, stride=1.5), TypeError, "1.5"),
    (lambda x: conv(x, W, padding=(1, -1, 1)), ValueError, r"padding .* \(1, -1, 1\)"),
    (lambda x: conv(x, W, dilation=(1, 1)), ValueError, r"dilation .* \(1, 1\)"),
    (lambda x: conv(x, W, dilation=(1, 2, 1)), ValueError, "along H the kernel spans 5"),
    (lambda x: conv(x, W, padding=2**30), ValueError, r"2\*\*63"),
    (lambda x: subm(x, W, dilation=2**30), ValueError, "64-bit keys"),
    (lambda x: subm(x, ones(3, 2, 3, 2, 2)), ValueError, r"odd .* \(3, 2, 3\)"),
    (lambda x: xs.nn.build_rulebook(x, 3, stride=2, submanifold=True), ValueError, "stride 1"),
    (lambda x: xs.nn.build_rulebook(x, 3, padding=2, submanifold=True), ValueError, "centred"),
    (lambda x: xs.nn.build_rulebook(x, 1001), ValueError, "1001"),
]


@pytest.mark.parametrize(("call", "error", "message"), BAD_CALLS)
def test_bad_input_is_named_and_harmless(device, call, error, message):
    x = site([1, 2])
    with pytest.raises(error, match=message):
        call(x)
    assert_equal(subm(x, W).values, np.float32([[3, 3]]))

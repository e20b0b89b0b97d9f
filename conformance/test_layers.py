"""The layers beyond plain convolution, against dense NumPy."""

import gc
import weakref

import numpy as np
import pytest

import xsparse as xs
from xsparse import nn

from .checks import assert_canonical, assert_equal
from .inputs import small_values, sparse_from
from .test_convolution import GEOMETRIES, dense_conv, ones, random_grid, site

pytestmark = pytest.mark.every_mode


def dense_transposed(x, weight, stride, padding, dilation, extents):
    """Add each tap's product to a strided slice of the output before its padding is cut off."""
    full = np.zeros((len(x), *np.add(extents, padding) + 40, weight.shape[-1]), x.dtype)
    for tap in np.ndindex(weight.shape[:3]):
        first = np.multiply(tap, dilation)
        where = map(slice, first, first + np.multiply(x.shape[1:4], stride), stride)
        full[:, *where] += x @ weight[tap]
    return full[:, *map(slice, padding, np.add(padding, extents))]


def options_of(stride, padding, dilation):
    return {"stride": stride, "padding": padding, "dilation": dilation}


@pytest.mark.parametrize(("size", "stride", "padding", "dilation"), GEOMETRIES, ids=str)
def test_conv_transpose3d(device, size, stride, padding, dilation):
    rng, geometry = np.random.default_rng(0), (stride, padding, dilation)
    x, dense, occupied = random_grid(rng, 3)
    weight, bias = small_values(rng, (*size, 3, 2), "float32"), small_values(rng, 2, "float32")
    for extra in {(0, 0, 0), tuple(step - 1 for step in stride)}:
        span = np.multiply(dilation, np.subtract(size, 1)) + 1
        extents = np.subtract(x.shape[1:4], 1) * stride - np.multiply(2, padding) + span + extra
        reached = dense_transposed(occupied[..., None] * 1.0, ones(*size, 1, 1), *geometry, extents)
        y = nn.conv_transpose3d(x, weight, bias, output_padding=extra, **options_of(*geometry))
        assert_equal(y.indices, np.argwhere(reached[..., 0]).T)
        assert_equal(
            y, (dense_transposed(dense, weight, *geometry, extents) + bias) * (reached > 0)
        )


@pytest.mark.parametrize(("size", "stride", "padding", "dilation"), GEOMETRIES, ids=str)
def test_inverse_conv3d(device, size, stride, padding, dilation):
    rng, geometry = np.random.default_rng(1), (stride, padding, dilation)
    x, _, occupied = random_grid(rng, 2)
    down = nn.conv3d(x, small_values(rng, (*size, 2, 3), "float32"), **options_of(*geometry))
    weight, bias = small_values(rng, (*size, 3, 4), "float32"), small_values(rng, 4, "float32")
    spread = dense_transposed(xs.to_numpy(down), weight, *geometry, x.shape[1:4])
    y = nn.inverse_conv3d(down, weight, bias)
    assert y.indices is x.indices
    assert_equal(y, (spread + bias) * occupied[..., None])

    stranger = xs.coo(down.indices, down.values, down.shape)
    book = nn.build_rulebook(x, size, **options_of(*geometry))
    assert_equal(nn.inverse_conv3d(stranger, weight, bias, rulebook=book), xs.to_numpy(y))


def test_the_way_back_outlives_the_inputs_but_keeps_no_rulebook(device):
    x, weight = site([1], (3, 2, 1)), ones(2, 2, 2, 1, 1)
    gc.disable()
    try:
        y = nn.max_pool3d(nn.conv3d(x, weight, stride=2), 2)
        book = weakref.ref(nn.build_rulebook(x, 2, stride=2))
        del x
        assert book() is None
    finally:
        gc.enable()
    back = nn.inverse_conv3d(nn.inverse_conv3d(y, weight), weight)
    assert back.shape == (1, 4, 4, 4, 1)
    assert_equal(back.indices, [[0], [3], [2], [1]])


@pytest.mark.parametrize(("size", "stride", "padding", "dilation"), GEOMETRIES[1:6], ids=str)
def test_pools_see_only_stored_sites(device, size, stride, padding, dilation):
    x, dense, occupied = random_grid(np.random.default_rng(2), 3)
    margins = [(0, 0), *((each, each) for each in padding), (0, 0)]
    holes = np.pad(np.where(occupied[..., None], dense, np.nan), margins, constant_values=np.nan)
    spans = np.multiply(dilation, np.subtract(size, 1)) + 1
    windows = np.lib.stride_tricks.sliding_window_view(holes, spans, axis=(1, 2, 3))
    windows = windows[tuple(slice(None, None, step) for step in (1, *stride, 1, *dilation))]
    reached = ~np.isnan(windows).all(axis=(4, 5, 6, 7))
    for layer, fold in ((nn.max_pool3d, np.nanmax), (nn.avg_pool3d, np.nanmean)):
        y = layer(x, size, **options_of(stride, padding, dilation))
        assert_equal(y.indices, np.argwhere(reached).T)
        assert_equal(y.values, fold(windows[reached], axis=(2, 3, 4)), rtol=1e-6)


def test_pooling_each_item(device):
    x, dense, occupied = random_grid(np.random.default_rng(3), 5)
    x = x.with_values(x.values - 4)
    for layer, fold in ((nn.global_max_pool, np.max), (nn.global_avg_pool, np.mean)):
        first, last = (fold(dense[item][occupied[item]] - 4, axis=0) for item in (0, 2))
        assert_equal(layer(x), np.stack([first, 0 * first, last]), rtol=1e-6)


def test_batch_norm(device):
    rng = np.random.default_rng(4)
    x, _, _ = random_grid(rng, 5)
    # A mean far from zero, where a variance from one pass would lose all its digits.
    rows = (4096 + rng.standard_normal(x.values.shape)).astype(np.float32)
    x, wide = x.with_values(rows), rows.astype(np.float64)
    weight, bias, mean, variance = rng.uniform(0.5, 2, (4, 5)).astype(np.float32)
    found = nn.batch_statistics(x)
    assert_equal(found[0], np.float32(wide.mean(0)), rtol=1e-7)
    assert_equal(found[1], np.float32(wide.var(0)), rtol=1e-5)

    y = nn.batch_norm(x, weight, bias, eps=0.1, activation="relu")
    expected = (wide - np.float32(wide.mean(0))) / np.sqrt(wide.var(0) + 0.1) * weight + bias
    assert y.indices is x.indices
    assert_equal(y.values, np.float32(np.maximum(expected, 0)), atol=1e-5)
    y = nn.batch_norm(x, mean=mean, variance=variance)
    assert_equal(y.values, np.float32((wide - mean) / np.sqrt(variance + 1e-5)), rtol=1e-6)


@pytest.mark.parametrize(("activation", "slope"), [("relu", 0), ("leaky_relu", 0.25)])
def test_bias_normalisation_and_activation_fuse(device, activation, slope):
    rng = np.random.default_rng(5)
    x, dense, occupied = random_grid(rng, 4)
    weight = small_values(rng, (3, 3, 3, 4, 6), "float32")
    bias, mean, variance, scale, shift = rng.uniform(0.5, 2, (5, 6)).astype(np.float32)
    sums = dense_conv(dense, weight, *[(1, 1, 1)] * 3)[occupied] + bias
    normal = (sums - mean) / np.sqrt(variance + 1e-5) * scale + shift
    folded = nn.fold_batch_norm(
        weight, bias, mean=mean, variance=variance, scale=scale, shift=shift
    )
    y = nn.subm_conv3d(x, *folded, activation=activation, negative_slope=0.25)
    assert_equal(y.values, np.where(normal > 0, normal, slope * normal), atol=1e-4)


def test_activations_keep_sites_and_special_values(device):
    x = site([-np.inf, -2, np.nan, np.inf])
    assert_equal(nn.relu(x).values, np.float32([[0, 0, np.nan, np.inf]]))
    assert_equal(nn.leaky_relu(x, 0.5).values, np.float32([[-np.inf, -1, np.nan, np.inf]]))
    assert nn.relu(site([-1])).nnz == 1


def test_joining_drops_no_site(device):
    rng = np.random.default_rng(6)
    (x, left, here), (other, right, there) = random_grid(rng, 2), random_grid(rng, 2)
    assert nn.residual_add(x, x.with_values(-x.values)).indices is x.indices
    assert nn.concat_channels(x, nn.relu(x)).indices is x.indices
    for y, expected in (
        (nn.residual_add(x, other), left + right),
        (nn.concat_channels(x, other, x), np.concat([left, right, left], axis=-1)),
    ):
        assert_equal(y.indices, np.argwhere(here | there).T)
        assert_equal(y, expected)


def test_birds_eye_view(device):
    x, dense, _ = random_grid(np.random.default_rng(7), 3)
    as_in_second = np.moveaxis(dense, 4, 1).reshape(3, 3 * 7, 8, 9)
    assert_equal(nn.birds_eye_view(x), np.moveaxis(as_in_second, 1, 3))


def test_back_to_points(device):
    points = np.float32([[0.5, 0.5, 0.5], [9, 0, 0], [2.5, 0.5, 0.5], [0.1, 0.1, 0.1]])
    options = {"voxel_size": 1, "bounds": (0, 4), "return_inverse": True}
    x, sites = nn.voxelize(points, np.float32([1, 2, 4, 8]), **options)
    assert_equal(nn.devoxelize(x, sites), np.float32([[4.5], [0], [4], [4.5]]))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("conv{}d", {"stride": 2}),
        ("subm_conv{}d", {"dilation": 2}),
        ("conv_transpose{}d", {"stride": 2}),
        ("inverse_conv{}d", {}),
        ("max_pool{}d", {}),
        ("avg_pool{}d", {}),
    ],
)
def test_a_plane_is_a_volume_one_voxel_deep(device, name, options):
    rng = np.random.default_rng(8)
    dense = small_values(rng, (2, 11, 13, 2), "float32", 0.1)
    weight = small_values(rng, (3, 5, 2, 2), "float32")
    flat, deep = sparse_from(dense, 3), sparse_from(dense[:, None], 4)
    if "inverse" in name:
        flat, deep = nn.conv2d(flat, weight, stride=2), nn.conv3d(deep, weight[None], stride=2)
    kernels = ((3, 2), (1, 3, 2)) if "pool" in name else (weight, weight[None])
    expected = getattr(nn, name.format(3))(deep, kernels[1], **options)
    y = getattr(nn, name.format(2))(flat, kernels[0], **options)
    assert y.nnz == expected.nnz > 0
    assert_equal(y, xs.to_numpy(expected)[:, 0])


def test_float16_is_summed_in_float32(device):
    # In float16, 2048 + 1 is 2048.
    rows = np.float16([[2048], [1], [1]])
    x = xs.coo([[0, 0, 0], [0, 0, 0], [0, 0, 0], [0, 1, 2]], rows, (1, 1, 1, 3, 1))
    weight = np.ones((1, 1, 3, 1, 1), np.float16)
    assert_equal(nn.conv3d(x, weight).values, np.float16([[2050]]))
    assert_equal(nn.conv3d(x, np.float32(weight)).values, np.float32([[2050]]))
    assert_equal(nn.avg_pool3d(x, (1, 1, 3)).values, np.float16([[2050 / 3]]))
    assert_equal(nn.global_avg_pool(x), np.float16([[2050 / 3]]))
    wide = np.float64(rows)
    assert_equal(nn.batch_norm(x).values, np.float16((wide - wide.mean()) / wide.std()))


@pytest.mark.parametrize("batch", [0, 2])
def test_no_sites_pass_through_every_layer_and_back(device, batch):
    x, weight = sparse_from(np.zeros((batch, 6, 6, 6, 2), np.float32), 4), ones(3, 3, 3, 2, 2)
    for layer, *arguments in [
        (nn.conv3d, x, weight, ones(2)),
        (nn.subm_conv3d, x, weight),
        (nn.conv_transpose3d, x, weight),
        (nn.inverse_conv3d, nn.conv3d(x, weight), weight),
        (nn.max_pool3d, x, 2),
        (nn.avg_pool3d, x, 2),
        (nn.batch_norm, x, ones(2), ones(2)),
        *((each, x) for each in (nn.relu, nn.global_max_pool, nn.global_avg_pool)),
        *((each, x, x) for each in (nn.residual_add, nn.concat_channels)),
        (nn.birds_eye_view, x),
        (nn.devoxelize, x, [-1]),
    ]:
        y, pullback = nn.vjp(layer, *arguments)
        assert not xs.to_numpy(y).any()
        gradients = pullback(xs.ones(y.shape, dtype=xs.float32))
        assert_canonical(gradients[0])
        for argument, gradient in zip(arguments, gradients, strict=True):
            if hasattr(argument, "shape"):
                assert_equal(gradient, np.zeros(argument.shape, np.float32))


def test_weights_change_layout(device):
    weight = np.arange(2 * 3 * 4 * 5 * 6).reshape(2, 3, 4, 5, 6)
    assert_equal(nn.convert_weight(weight, "spconv2"), np.moveaxis(weight, 0, 4))
    assert_equal(nn.convert_weight(weight, "paddle", "torch"), weight.transpose(4, 3, 0, 1, 2))


W = ones(2, 2, 2, 2, 2)
BAD_CALLS = [
    (lambda x: nn.inverse_conv3d(x, W), ValueError, "inverse .* came from none"),
    (lambda x: nn.inverse_conv3d(nn.max_pool3d(x, 3), W), ValueError, r"\(2, 2, 2\).*\(3, 3, 3\)"),
    (
        lambda x: nn.inverse_conv3d(x, W, rulebook=nn.build_rulebook(x, 2)),
        ValueError,
        "other sites",
    ),
    (lambda x: nn.conv_transpose3d(x, W, padding=3), ValueError, "less padding"),
    (lambda x: nn.conv_transpose3d(x, W, output_padding=1), ValueError, "below the stride"),
    (lambda x: nn.conv_transpose3d(x, W, stride=2**30), ValueError, r"2\*\*63"),
    (lambda x: nn.conv3d(x, ones(8, 3, 3, 3, 2)), ValueError, "looks like .*'spconv2'"),
    (lambda x: nn.conv3d(x, ones(8, 2, 3, 3, 3)), ValueError, "looks like .*'torch'"),
    (lambda x: nn.conv3d(x, W, activation="gelu"), ValueError, "'gelu'"),
    (lambda x: nn.conv2d(x, W), ValueError, r"\(N, H, W, C\)"),
    (lambda x: nn.leaky_relu(x, -1), ValueError, "negative_slope .* -1"),
    (lambda x: nn.max_pool3d(x, 5), ValueError, "spans 5"),
    (lambda x: nn.relu(x.with_values(ones(1, 0))), ValueError, "at least one channel"),
    (lambda x: nn.batch_norm(x, ones(3)), ValueError, r"weight has shape \(3,\)"),
    (lambda x: nn.batch_norm(x, mean=ones(2)), ValueError, "both mean and variance"),
    (lambda x: nn.residual_add(x, site([1])), ValueError, "2 and 1"),
    (lambda x: nn.concat_channels(x, site([1], grid=(2, 2, 2))), ValueError, r"\(1, 2, 2, 2\)"),
    (lambda x: nn.devoxelize(x, [0, 1]), IndexError, "site 1"),
    (lambda x: nn.devoxelize(x, [-2]), IndexError, "site -2"),
    (lambda x: nn.convert_weight(W, "keras"), ValueError, "'keras'"),
]


@pytest.mark.parametrize(("call", "error", "message"), BAD_CALLS)
def test_bad_input_is_named(device, call, error, message):
    with pytest.raises(error, match=message):
        call(site([1, 2]))

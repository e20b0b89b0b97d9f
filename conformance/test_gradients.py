"""Gradients, against central differences and worked examples."""

import numpy as np
import pytest

import xsparse as xs
from xsparse import nn
from xsparse.nn._vjp import _rules

from .checks import assert_canonical, assert_equal, coordinates
from .differentiable import CASES, Inputs, holding, is_variable, stored
from .test_convolution import ones, site


@pytest.mark.parametrize("case", CASES)
def test_against_central_differences(device, case):
    if not device.has_float64:
        pytest.skip("differences need float64")
    inputs = Inputs()
    function, arguments, options = CASES[case](inputs)
    result, pullback = nn.vjp(function, *arguments, **options)
    dense = inputs.dense(*result.shape)
    # The gradient of the result may be dense, or on sites of its own.
    for upstream in (dense, inputs.sparse(*result.shape, density=0.8)):
        gradients = pullback(upstream)
        for place, (x, gradient) in enumerate(zip(arguments, gradients, strict=True)):
            if not is_variable(x):
                assert gradient is None
                continue
            assert (gradient.format, gradient.shape, gradient.device) == (x.format, x.shape, device)
            if x.format != "dense":
                assert_canonical(gradient)
                assert np.array_equal(coordinates(gradient), coordinates(x))
            direction, sides = inputs.rng.standard_normal(stored(x).shape), []
            for step in (1e-6, -1e-6):
                moved = list(arguments)
                moved[place] = holding(x, stored(x) + step * direction)
                sides.append(xs.to_numpy(function(*moved, **options)))
            expected = np.sum((sides[0] - sides[1]) / 2e-6 * xs.to_numpy(upstream))
            assert expected != 0 or upstream is not dense
            assert np.sum(stored(gradient) * direction) == pytest.approx(expected, 1e-6, 1e-7)


def scramble(x):
    """Write to whatever a user could write to."""
    if isinstance(x, xs.Array):
        values = x if x.format == "dense" else x.values
        values[...] = ~values if x.dtype == xs.bool else 1 - values * 3
    elif isinstance(x, np.ndarray):
        x[...] = 1 - x * 3
    elif isinstance(x, list):
        x[:] = [0] * len(x)


def snapshot(arrays):
    return [stored(x).copy() for x in arrays if isinstance(x, xs.Array)]


@pytest.mark.parametrize("case", CASES)
def test_no_write_reaches_another_array(device, case):
    if not device.has_float64:
        pytest.skip("the cases are float64")
    inputs = Inputs()
    function, arguments, options = CASES[case](inputs)
    result, pullback = nn.vjp(function, *arguments, **options)
    upstream = holding(result, inputs.rng.standard_normal(stored(result).shape))
    gradients = pullback(upstream)
    expected = snapshot(gradients)
    arrays = [*arguments, *options.values(), result, upstream, *gradients]
    for x in arrays:
        others = [other for other in arrays if other is not x]
        before = snapshot(others)
        if x is upstream:
            np.testing.assert_equal(snapshot(pullback(upstream)), expected)
        scramble(x)
        np.testing.assert_equal(snapshot(others), before)


def test_the_pullback_keeps_its_own_copy_of_other_libraries_arrays(device):
    weight, stride = np.full((1, 1, 1, 1, 1), 3, np.float32), [1, 1, 1]
    y, pullback = nn.vjp(nn.conv3d, site([2]), weight, stride=stride)
    weight[...], stride[:] = 5, [2, 2, 2]
    assert_equal(pullback(y)[0].values, np.float32([[18]]))


def test_a_broadcast_argument_is_kept_small(device):
    x = site([2], grid=(2**19,) * 3)
    y, _ = nn.vjp(xs.sparse_mask, xs.broadcast_to(ones(1), x.shape), x)
    assert_equal(y.values, ones(1, 1))


def test_every_rule_has_a_case():
    with xs.default_device("cpu"):
        assert {case(Inputs())[0] for case in CASES.values()} == set(_rules)


@pytest.mark.every_mode
def test_the_first_of_equal_maxima_takes_the_gradient(device):
    x = xs.coo(
        [[0, 0, 0], [0, 0, 0], [0, 0, 0], [0, 1, 2]], np.float32([[1], [5], [5]]), (1, 1, 1, 3, 1)
    )
    for layer, *rest in ((nn.max_pool3d, (1, 1, 3)), (nn.global_max_pool,)):
        y, pullback = nn.vjp(layer, x, *rest)
        assert_equal(pullback(ones(*y.shape))[0].values, np.float32([[0], [1], [0]]))


def test_a_huge_grid_is_never_made_dense(device):
    x = site([2], grid=(2**20,) * 3)
    for function, other, expected in [
        (nn.subm_conv3d, 3 * ones(3, 3, 3, 1, 1), 3),
        (xs.multiply, x, 2),
        (xs.divide, x, 0.5),
        (xs.sparse_mask, x, 1),
    ]:
        gradient = nn.vjp(function, x, other)[1](x.with_values(ones(1, 1)))[0]
        assert_equal(gradient.values, np.float32([[expected]]))


def test_products_and_scatters_of_a_huge_matrix_follow_its_entries(device):
    side = 2**20
    a = xs.coo([[0, 5, 5], [5, 0, 7]], np.float32([2, 3, 4]), (side, side))
    y, pullback = nn.vjp(xs.matmul, a, a)  # (0, 0), (0, 7) and (5, 5)
    for_left, for_right = pullback(y.with_values(np.float32([1, 10, 100])))
    assert_equal(for_left.values, np.float32([43, 200, 0]))
    assert_equal(for_right.values, np.float32([300, 2, 20]))
    y, pullback = nn.vjp(xs.matmul, a, ones(side, 1))
    for_left, for_right = pullback(y)
    assert_equal(for_left.values, np.float32([2, 7, 7]))
    assert_equal(for_right[:8, 0], np.float32([21, 0, 0, 0, 0, 4, 0, 28]))
    y, pullback = nn.vjp(xs.scatter_reduce, a, xs.arange(side) % 2, 2, reduce="max")
    assert_equal(pullback(y)[0].values, np.float32([2, 3, 4]))


def test_scatters_with_ties_zeros_and_empty_slots(device):
    x, index = np.float32([5, 5, 0, 3, 0, 0, 2]), [0, 0, 1, 1, 3, 3, 3]
    for reduce, expected in {
        "mean": [1 / 2, 1 / 2, 1, 1, 2, 2, 2],
        "max": [1, 0, 0, 2, 0, 0, 6],
        "min": [1, 0, 2, 0, 6, 0, 0],
        "prod": [5, 5, 6, 0, 0, 0, 0],
    }.items():
        pullback = nn.vjp(xs.scatter_reduce, x, index, 4, reduce=reduce)[1]
        assert_equal(pullback(np.float32([1, 2, np.nan, 6]))[0], np.float32(expected))


def test_gradients_have_the_dtypes_of_their_arguments(device):
    x = xs.astype(site([2]), xs.float16)
    y, pullback = nn.vjp(nn.subm_conv3d, x, 3 * ones(1, 1, 1, 1, 1), np.float16([1]))
    for_x, for_weight, for_bias = pullback(y)
    assert_equal(for_x.values, np.float16([[21]]))
    assert_equal(for_weight, 14 * ones(1, 1, 1, 1, 1))
    assert_equal(for_bias, np.float16([7]))


def test_a_batch_of_clouds_gets_a_list(device):
    clouds, features = [np.zeros((2, 3), "f4"), np.zeros((1, 3), "f4")], [ones(2), ones(1)]
    (x, _), pullback = nn.vjp(nn.voxelize, clouds, features, voxel_size=1, return_inverse=True)
    first, second = pullback(x.with_values(np.float32([[4], [3]])))[1]
    assert_equal(first, np.float32([2, 2]))
    assert_equal(second, np.float32([3]))


def test_bad_input_is_named(device):
    with pytest.raises(TypeError, match=r"sin has no gradient.*conv3d"):
        nn.vjp(xs.sin, xs.ones(2))
    with pytest.raises(TypeError, match="take gave int64"):
        nn.vjp(xs.take, xs.asarray([1, 2]), [0])
    y, pullback = nn.vjp(nn.relu, site([1]))
    with pytest.raises(ValueError, match=r"\(1, 1\); expected .*with_values"):
        pullback(y.values)


@pytest.mark.exhaustive
def test_features_of_more_than_two_gibibytes(device):
    sites, channels = 2**20 + 2, 512
    features = np.zeros((sites, channels), np.float32)
    features[-1, -1] = 3
    where = np.zeros((4, sites), np.int32)
    where[3] = np.arange(sites)
    x = xs.coo(where, ones(sites, 1), (1, 1, 1, sites, 1)).with_values(features)
    y, pullback = nn.vjp(nn.subm_conv3d, x, 2 * ones(1, 1, 1, channels, 1))
    for_x, for_weight = pullback(y)
    assert_equal(y.values[-2:, :], np.float32([[0], [6]]))
    assert_equal(for_x.values[-2:, -1], np.float32([0, 12]))
    assert_equal(for_weight[0, 0, 0, -2:, 0], np.float32([0, 18]))

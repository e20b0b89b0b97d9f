"""Inputs on which NumPy or dpnp, left alone, would depart from the standard or from each other."""

import math

import numpy as np
import pytest

import xsparse as xs
from conformance.inputs import small_values, supported

INF, NAN = math.inf, math.nan


def assert_equal(actual, expected):
    np.testing.assert_array_equal(xs.to_numpy(actual), expected)


def test_floor_division_of_floats(device):
    x1 = xs.asarray([1.0, INF, 1.0, -7.0, 1.0], dtype=xs.float32)
    x2 = xs.asarray([0.1, 2.0, -INF, 2.0, 0.0], dtype=xs.float32)
    assert_equal(x1 // x2, [9, INF, 0, -4, INF])


def test_complex_special_values(device):
    assert_equal(xs.expm1(xs.asarray([INF + 0j, complex(-INF, NAN)])), [INF + 0j, -1])
    assert_equal(xs.real(xs.tanh(xs.asarray([complex(0, INF)]))), [0])
    assert_equal(xs.asarray([0j]) ** 0, [1])
    assert_equal(xs.asarray([0j]) ** xs.asarray([0j]), [1])


def test_integer_powers_are_not_negative(device):
    for exponent in (-1, xs.asarray([1, -1])):
        with pytest.raises(ValueError, match="negative integer powers"):
            xs.asarray([2, 2]) ** exponent


def test_the_first_nan_is_the_extreme(device):
    x = xs.zeros(300)
    x[7::11] = NAN
    assert int(xs.argmax(x)) == int(xs.argmin(x)) == 7


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "bool"])
def test_products_keep_their_dtype(device, dtype):
    host = (np.arange(12).reshape(3, 4) * (2**29 + 21 if "int" in dtype else 1)).astype(dtype)
    x = xs.asarray(host)
    np.testing.assert_array_equal(xs.to_numpy(x @ x.T), host @ host.T, strict=True)
    np.testing.assert_array_equal(xs.to_numpy(xs.vecdot(x, x)), np.vecdot(host, host), strict=True)


def test_searching_booleans(device):
    host = np.arange(40) % 3 > 0
    found = xs.searchsorted(xs.asarray(np.sort(host)), xs.asarray(host), side="right")
    assert_equal(found, np.where(host, 40, 14))


def test_descending_sorts_are_stable(device):
    assert_equal(xs.argsort(xs.asarray([1, 2, 1, 2]), descending=True), [1, 3, 0, 2])
    assert_equal(xs.signbit(xs.sort(xs.asarray([-0.0, 1, 0.0]), descending=True)), [0, 1, 0])


def test_an_inverse_transform_leaves_its_operand_alone(device):
    x = xs.full(6, 1 + 1j)
    xs.fft.irfft(x, n=2)
    assert_equal(x, [1 + 1j] * 6)


@pytest.mark.parametrize("function", [xs.real, xs.imag, xs.round, xs.clip, xs.linalg.diagonal])
def test_results_are_not_views(device, function):
    x = xs.ones((2, 2), dtype=xs.int32)
    function(x)[...] = 5
    assert xs.all(x == 1)


@pytest.mark.parametrize("stack", [(), (3,)])
def test_a_singular_matrix_is_one_error(device, stack):
    singular = xs.ones((*stack, 2, 2))
    for call in (xs.linalg.inv, xs.linalg.cholesky, lambda x: xs.linalg.solve(x, x)):
        with pytest.raises(np.linalg.LinAlgError):
            call(singular)
    with pytest.raises(np.linalg.LinAlgError, match="finite"):
        xs.linalg.svd(singular * NAN)


def test_moments_of_too_few_elements_are_nan_without_a_warning(device):
    assert xs.isnan(xs.mean(xs.ones(0)))
    assert xs.isnan(xs.var(xs.asarray([1, 2]), correction=2))
    assert xs.isnan(xs.nanmean(xs.asarray([NAN])))


def test_arange_counts_exactly_beyond_float64(device):
    assert_equal(xs.arange(2**62, 2**62 + 3), [2**62, 2**62 + 1, 2**62 + 2])
    assert_equal(xs.arange(0, 2**62 + 1, 2**61), [0, 2**61, 2**62])


@pytest.mark.parametrize("name", ["sum", "prod", "max", "min", "mean", "var", "argmax", "argmin"])
def test_nan_skipping_reductions_match_numpy(device, name):
    host = np.array([[1, NAN, 3, -2], [NAN, 5, 0.5, 7], [4, 2, NAN, 7]], np.float32)
    for axis in (None, 0, 1):
        actual = getattr(xs, f"nan{name}")(xs.asarray(host), axis=axis)
        expected = getattr(np, f"nan{name}")(host, axis=axis)
        np.testing.assert_allclose(xs.to_numpy(actual), expected, rtol=1e-6, strict=True)


@pytest.mark.every_mode
@pytest.mark.parametrize(
    ("dtype", "limit"), [("int32", 900), ("int64", 2**61), ("int64", 2**63 - 1)]
)
def test_long_lines_of_integers_go_through_the_primitives(device, dtype, limit):
    host = np.random.default_rng(0).integers(-limit, limit, 70_000, dtype, endpoint=True)
    host[:2] = limit, -limit
    x, ordered = xs.asarray(host), np.sort(host)
    assert_equal(xs.sort(x), ordered)
    assert_equal(xs.sort(x, descending=True), ordered[::-1])
    assert_equal(xs.argsort(x), np.argsort(host, stable=True))
    assert_equal(xs.argsort(x, descending=True), np.argsort(-host, stable=True))
    for side in ("left", "right"):
        found = xs.searchsorted(xs.asarray(ordered), x, side=side)
        assert_equal(found, np.searchsorted(ordered, host, side))
    with xs.profile() as calls:
        assert_equal(xs.cumulative_sum(x), np.cumsum(host))
    assert "cumulative_sum" not in calls[0].implementation
    for actual, expected in zip(xs.unique_all(x), np.unique_all(host), strict=True):
        assert_equal(actual, expected)


def test_a_complex_zero_to_a_negative_power(device):
    zero, powers = xs.zeros(3, dtype=xs.complex64), xs.asarray([-1, 0, 2], dtype=xs.complex64)
    for found in (zero**powers, 0**powers):
        assert str(xs.to_numpy(found).tolist()) == "[(nan+nanj), (1+0j), 0j]"
    for found in (zero**-2, xs.reciprocal(zero)):
        assert str(complex(found[0])) == "(nan+nanj)"


def test_nextafter_steps_between_float16_zeros(device):
    zeros = xs.asarray([0.0, -0.0], dtype=xs.float16)
    assert xs.to_numpy(xs.signbit(xs.nextafter(zeros, -zeros))).tolist() == [True, False]
    assert xs.to_numpy(xs.signbit(xs.nextafter(zeros, 0.0))).tolist() == [False, False]


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_stacks_of_long_complex_vectors_keep_their_order(device, dtype):
    if not supported([dtype], device):
        pytest.skip(f"{device} has no {dtype}")
    left, right = small_values(np.random.default_rng(0), (2, 3, 20_001), dtype)
    for a, b in [(left, right[0]), (left[:, None], right)]:
        assert_equal(xs.vecdot(xs.asarray(a), xs.asarray(b)), np.vecdot(a, b))

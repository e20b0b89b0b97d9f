"""A floating product leaves the range only if the exact one does, and a long one does not drift.

Answers come from arithmetic: NumPy's own depend on the order of the factors.
"""

import math
from fractions import Fraction

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_equal
from .inputs import sparse_from, supported

pytestmark = pytest.mark.every_mode
INF, NAN = math.inf, math.nan


def lines(dtype):
    """Yield factors and their exact running products, which are powers of two or special."""
    step = np.finfo(dtype).maxexp // 2 + 1  # Two such steps leave the range.
    rise, fall = [step] * 700, [-step] * 700
    for exponents in (rise + fall, fall + rise, [step, -step] * 700, [0] * 1398 + [-3, 5]):
        signs = np.resize([1, -1, 1], len(exponents))
        with np.errstate(all="ignore"):
            running = np.ldexp(1.0, np.cumsum(exponents)) * np.cumprod(signs)
            yield np.ldexp(signs, exponents, dtype=float).astype(dtype), running.astype(dtype)


def with_zero_or_infinity(dtype):
    """Yield factors and their product."""
    tens, tenths = [10] * 999, [0.1] * 999
    yield from [([0, *tens], 0), ([*tens, 0], 0), ([*tens[:500], 0, *tens[500:]], 0)]
    if np.dtype(dtype).kind == "f":
        yield from [([INF, *tenths], INF), ([*tenths, -INF], -INF), ([10, *tens], INF)]
        yield from [([0, *tens[1:], INF], NAN), ([*tenths, NAN], NAN), ([0.1, *tenths], 0)]


def sparse_products(x, fill):
    """Multiply a line in each layout, along each kind of axis."""
    pair = np.stack([x, x])
    yield xs.prod(sparse_from(x, 1, fill))[None]
    for layout in (2, 1, "csr"):
        yield xs.prod(sparse_from(pair, layout, fill), axis=1, sparse=False)
        yield xs.prod(sparse_from(pair.T, layout, fill), axis=0, sparse=False)
    yield xs.prod(sparse_from(x.reshape(4, -1), 1, fill))[None]


def products(x):
    pair, index = xs.asarray(np.stack([x, x])), np.zeros(x.size, int)
    yield xs.prod(xs.asarray(x))[None]
    yield xs.prod(pair, axis=1)
    yield xs.prod(pair.T, axis=0)
    yield xs.prod(xs.asarray(np.stack([x.reshape(4, -1)] * 2, axis=1)), axis=(0, 2))
    yield xs.cumulative_prod(pair, axis=1)[:, -1]
    yield xs.scatter_reduce(x, index, 1, reduce="prod")
    yield xs.scatter_reduce(pair.T, index, 1, reduce="prod")[0, :]
    yield xs.to_dense(xs.scatter_reduce(sparse_from(x, 1), index, 1, reduce="prod"))
    yield from sparse_products(x, 0)
    if not np.isnan(x).any():
        yield xs.nanprod(xs.asarray(np.insert(x, 7, NAN)))[None]
        yield xs.nancumprod(xs.asarray(np.insert(x, 7, NAN)))[-1:]


@pytest.fixture(params=["float16", "float32", "float64", "complex64", "complex128"])
def dtype(request, device):
    if not supported([request.param], device):
        pytest.skip(f"{device} has no {request.param}")
    return request.param


def test_a_zero_or_an_infinity_decides_wherever_it_is(device, dtype):
    for factors, product in with_zero_or_infinity(dtype):
        for found in products(np.array(factors, dtype)):
            assert_equal(found, np.full(found.shape, product, dtype))


def test_factors_that_leave_the_range_and_return(device, dtype):
    for factors, running in lines(dtype):
        for found in products(factors):
            assert_equal(found, np.full(found.shape, running[-1]))
        assert_equal(xs.cumulative_prod(xs.asarray(factors)), running)
        columns = xs.asarray(np.stack([factors] * 3, axis=1))
        found = xs.cumulative_prod(columns, axis=0, include_initial=True)
        assert_equal(found, np.stack([np.insert(running, 0, 1)] * 3, axis=1))


def test_running_products_after_a_zero_are_zero(device, dtype):
    assert_equal(
        xs.cumulative_prod(xs.asarray([0] + [10] * 999, dtype=dtype)), np.zeros(1000, dtype)
    )


def test_the_fill_value_is_a_factor_like_the_others(device):
    for factors, running in lines("float32"):
        for found in sparse_products(factors, abs(factors[0])):
            assert_equal(found, np.full(found.shape, running[-1]))
    for fill, product in [(INF, INF), (-INF, -INF), (NAN, NAN)]:
        for found in sparse_products(np.float32([fill] * 3 + [1e-30] * 9), fill):
            assert_equal(found, np.full(found.shape, product, np.float32))


@pytest.mark.parametrize("length", [10**6 + 1, 2**62 + 1])
def test_a_power_of_the_fill_value_is_accurate(device, length):
    def product(fill, dtype="float32"):
        return xs.prod(xs.coo([[5, 7]], np.array([3, 1], dtype), (length,), fill_value=fill))

    for fill, expected in [(-1, -3), (0.5, 0), (-2, -INF)]:
        assert_equal(product(fill), np.float32(expected))
    assert_equal(product(1j, "complex64"), np.complex64(-3j))
    near = 1 + 2**-18
    expected = 3 * near ** (length - 2) if length < 2**30 else INF
    assert_equal(product(near), np.float32(expected), rtol=1e-6)


def test_integers_wrap(device):
    x = np.random.default_rng(0).integers(0, 2**40, 1000) | 1
    for found in (xs.prod(xs.asarray(x)), xs.cumulative_prod(xs.asarray(x))[-1]):
        assert int(found) % 2**64 == math.prod(x.tolist()) % 2**64
    x[::2] = 3
    for found in sparse_products(x, 3):
        assert int(found[0]) % 2**64 == math.prod(x.tolist()) % 2**64


@pytest.mark.parametrize("kind", ["scattered", "equal", "complex"])
def test_a_million_factors_near_one(device, kind):
    real, imag = np.random.default_rng(0).uniform(-1e-4, 1e-4, (2, 10**6))
    x = {
        "scattered": np.float32(1 + real),
        "equal": np.full(10**6, 1.00003, np.float32),
        "complex": np.complex64(1 + real + 1j * imag),
    }[kind]
    exact = np.cumprod(x, dtype=np.promote_types(x.dtype, np.float64))
    allowed = max(2 * np.abs(np.cumprod(x) / exact - 1).max(), 1e-5)  # NumPy's own error.
    assert_equal(xs.cumulative_prod(xs.asarray(x)), exact.astype(x.dtype), rtol=allowed)
    line = xs.coo(np.arange(x.size)[None], x, x.shape)
    by_index = xs.scatter_reduce(x, np.zeros(x.size, int), 1, reduce="prod")[0]
    for found in (xs.prod(xs.asarray(x)), xs.prod(line), by_index):
        assert_equal(found, exact[-1].astype(x.dtype), rtol=allowed)


def test_subnormal_factors_keep_their_digits(device):
    x = np.float32([3e-39, 7e-44, 1e30, 1e30, 1e22])
    expected = np.float32(math.prod(Fraction(float(each)) for each in x))
    assert_equal(xs.prod(xs.asarray(x)), expected, rtol=1e-6)


def test_a_determinant_whose_pivots_leave_the_range_and_return(device):
    pivots = np.float32([[1e30, -1e30, 1e-30, 1e-30], [1e-30, 1e-30, 3e30, 1e30], [1e30] * 3 + [0]])
    matrices = xs.asarray(pivots[:, None] * np.eye(4, dtype=np.float32))
    assert_equal(xs.linalg.det(matrices), np.float32([-1, 3, 0]), rtol=1e-4)
    assert_equal(xs.linalg.det(matrices[0, ...]), np.float32(-1), rtol=1e-4)

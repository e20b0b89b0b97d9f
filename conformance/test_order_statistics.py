"""Quantiles and `top_k` where rounding or ties decide, and counts that no float can hold."""

import bisect
import math
from fractions import Fraction

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_equal
from .inputs import sparse_from, supported

pytestmark = pytest.mark.every_mode
INTERPOLATING = ["linear", "midpoint", "hazen", "weibull", "median_unbiased", "normal_unbiased"]
INTERPOLATING += ["interpolated_inverted_cdf", "averaged_inverted_cdf"]
PICKING = ["lower", "higher", "nearest", "inverted_cdf", "closest_observation"]
SIDE = 2 * 10**9 + 3


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_quantiles_rise_and_stay_between_their_neighbours(device, dtype):
    if not supported([dtype], device):
        pytest.skip(f"{device} has no {dtype}")
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    starts = np.append(rng.uniform(-999, 999, 20), min(1.7e9, float(info.max) / 2)).astype(dtype)
    pairs = [np.stack([starts, starts + steps * abs(np.spacing(starts))], 1) for steps in (0, 1, 3)]
    tiny = info.smallest_subnormal
    pairs.append([[info.min, info.max], [info.max / 2, info.max], [tiny, tiny], [-tiny, 3 * tiny]])
    pairs.append(np.sort(rng.standard_normal((20, 2)) * [1, 1000]))
    lines = np.concat(pairs).astype(dtype)
    shares = np.sort([*np.linspace(0, 1, 201), *np.nextafter(0.5, [0, 1])]).tolist()
    with_nan = np.insert(lines, 1, np.nan, axis=1)
    for function, x in [
        (xs.quantile, xs.asarray(lines)),
        (xs.quantile, sparse_from(lines, "csr")),
        (xs.nanquantile, xs.asarray(with_nan)),
    ]:
        for q in (shares, np.asarray(shares, dtype))[not device.has_float64 :]:
            found = xs.to_numpy(function(x, q, axis=1))
            assert (found[1:] >= found[:-1]).all()
            np.testing.assert_array_equal(found[[0, -1]], lines.T)


def test_quantiles_beside_an_infinity(device):
    x = xs.asarray([[-np.inf, 1], [1, np.inf], [np.inf, np.inf]], dtype=xs.float32)
    expected = [[-np.inf, 1, np.inf], *[[-np.inf, np.inf, np.inf]] * 3, [1, np.inf, np.inf]]
    assert_equal(xs.quantile(x, np.float32([0, 0.2, 0.5, 0.9, 1]), axis=1), np.float32(expected))


def test_a_median_has_the_bits_of_numpys(device):
    x = np.random.default_rng(0).standard_normal((200, 6))
    for dtype in supported(["float32", "float64"], device):
        assert_equal(xs.median(xs.asarray(x, dtype=dtype), axis=1), np.median(x.astype(dtype), 1))


def exact_rank(method, n, q):
    """Hyndman and Fan's definitions, in fractions."""
    place, third = (n - 1) * q, Fraction(1, 3)
    return {
        "linear": place,
        "lower": math.floor(place),
        "higher": math.ceil(place),
        "nearest": round(place),
        "midpoint": Fraction(math.floor(place) + math.ceil(place), 2),
        "inverted_cdf": math.ceil(n * q) - 1,
        "averaged_inverted_cdf": Fraction(math.ceil(n * q) - 1 + math.floor(n * q), 2),
        "closest_observation": round(n * q) - 1,
        "interpolated_inverted_cdf": n * q - 1,
        "hazen": n * q - Fraction(1, 2),
        "weibull": (n + 1) * q - 1,
        "median_unbiased": (n + third) * q + third - 1,
        "normal_unbiased": (n + Fraction(1, 4)) * q - Fraction(5, 8),
    }[method]


@pytest.mark.parametrize("method", INTERPOLATING + PICKING)
def test_ranks_beyond_the_integers_of_a_float(device, method):
    """The 600 least and greatest elements are stored, and each quantile falls among them."""
    values = np.float32([*range(-600, 0), *range(1, 601)])
    shares = [0, 2**-62, 3 * 2**-56, 0.5, 1 - 2**-53, 1]
    for function, missing in [(xs.quantile, 0), (xs.nanquantile, 3)]:
        stored = np.append(values, np.float32([np.nan] * missing))
        x, n = xs.coo([np.arange(stored.size)] * 2, stored, (SIDE, SIDE)), SIDE**2 - missing

        def element(rank, n=n):
            return rank - 600 if rank < 600 else max(rank - (n - 601), 0)

        expected = []
        for q in shares:
            rank = min(max(exact_rank(method, n, Fraction(q)), 0), n - 1)
            low, high = element(math.floor(rank)), element(math.ceil(rank))
            expected.append(float(low + (high - low) * (rank % 1)))
        found = xs.to_numpy(function(x, shares, method=method))
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_the_greatest_of_a_vast_square(device):
    x = xs.coo([[7], [SIDE - 1]], np.float32([5]), (SIDE, SIDE))
    assert [float(xs.quantile(x, q)) for q in (0, 0.5, 1)] == [0, 0, 5]
    assert [float(xs.median(x)), float(xs.nanmedian(-x)), float(xs.nanquantile(x, 1))] == [0, 0, 5]


@pytest.mark.parametrize("shape", [(SIDE, SIDE), (2**63 - 1,), (3, 2**61 + 1), (2**24 + 1,)])
@pytest.mark.parametrize("fill", [0, 3])
def test_counts_and_places_in_a_vast_shape_are_exact(device, shape, fill):
    size = math.prod(shape)
    keys = [0, size // 2 + 1, size - 2]
    where = np.array(np.unravel_index(keys, shape))
    x = xs.coo(where, np.array([1, -4, 9]), shape, fill_value=fill)
    assert int(xs.count_nonzero(x)) == (size if fill else 3)
    assert int(xs.sum(x == fill)) == size - 3
    assert int(xs.sum(x)) % 2**64 == (6 + fill * (size - 3)) % 2**64
    assert int(xs.prod(x)) % 2**64 == -36 * pow(fill, size - 3, 2**64) % 2**64
    real = xs.astype(x, xs.float32)
    for least, greatest in [(xs.argmin, xs.argmax), (xs.nanargmin, xs.nanargmax)]:
        assert (int(least(real)), int(greatest(real))) == (keys[1], keys[2])
    values, counts = xs.unique_counts(real)
    assert counts.tolist()[bisect.bisect_left(values.tolist(), fill)] == size - 3
    line = xs.reshape(x, (-1,))
    assert xs.top_k(line, 3).indices.tolist() == [keys[2], *([1, 2] if fill else [0, 1])]
    assert int(xs.bincount(abs(line))[fill]) == size - 3
    mean = Fraction(6 + fill * (size - 3), size)
    variance = Fraction(98 + fill**2 * (size - 3), size) - mean**2
    for function, expected in [(xs.mean, mean), (xs.nanmean, mean), (xs.var, variance)]:
        assert float(function(real)) == pytest.approx(float(expected), rel=1e-5, abs=0)


@pytest.mark.parametrize("function", [xs.var, xs.nanvar])
def test_the_variance_of_a_vast_square_is_that_of_its_entries(device, function):
    for fill in np.float32([0, 1000.1]):
        x = xs.coo([[1, 1], [3, 4]], fill + np.float32([1, -2]), (SIDE, SIDE), fill_value=fill)
        assert float(function(x)) == pytest.approx(5 / SIDE**2, rel=1e-5, abs=0)
        by_row = function(x, axis=1)
        assert (by_row.nnz, float(by_row[1])) == (1, pytest.approx(5 / SIDE, rel=1e-5, abs=0))


@pytest.mark.parametrize("function", [xs.var, xs.std, xs.nanvar])
def test_a_sparse_variance_with_nothing_to_divide_by_is_nan(device, function):
    x = sparse_from(np.float32([[1, 2], [0, 0], [0, 3]]), 2)
    assert_equal(function(x, axis=1, correction=2), np.full(3, np.nan, np.float32))


def tied(rng, shape):
    yield np.ones(shape, np.float32)
    yield rng.integers(0, 3, shape).astype(np.int16)
    yield rng.random(shape) < 0.001
    yield rng.choice(np.float32([np.nan, np.inf, 0, -0.0]), shape, p=[0.0002, 0.0003, 0.5, 0.4995])
    yield np.full(shape, np.nan, np.float32)
    yield np.broadcast_to(np.arange(shape[1]) // 7, shape)
    yield rng.standard_normal(shape).astype(np.float32)


@pytest.mark.parametrize(("shape", "k"), [((3, 40), 7), ((2, 4095), 1), ((2, 21_000), 5)])
def test_top_k_takes_the_first_of_equal_elements(device, shape, k):
    for x in tied(np.random.default_rng(0), shape):
        ranks = np.unique(x, return_inverse=True)[1].reshape(shape)
        expected = np.argsort(-ranks, axis=1, stable=True)[:, :k]
        values, indices = xs.top_k(xs.asarray(x), k)
        assert_equal(indices, expected)
        assert_equal(values, np.take_along_axis(x, expected, 1))
        assert_equal(xs.top_k(xs.asarray(x).T, k, axis=0).indices, expected.T)


@pytest.mark.parametrize("k", [3, 900])
def test_top_k_orders_only_k_of_many_equal_elements(device, k, monkeypatch):
    sizes, argsort = [], xs.argsort
    monkeypatch.setattr(
        "array_api._top_k.argsort", lambda x, **how: sizes.append(x.size) or argsort(x, **how)
    )
    assert xs.top_k(xs.ones(10**5), k).indices.tolist() == list(range(k))
    assert sizes == [k]

"""The generator: the same numbers on every device, and the distributions that it promises."""

import copy
import pickle

import numpy as np
import pytest
import scipy.stats

import xsparse as xs

from .checks import assert_equal
from .inputs import INTEGERS, supported

UNLIKELY = 1e-4  # The seeds are fixed, so a test below this p-value fails every time.


def is_even(values, shares):
    counts = np.bincount(np.ravel(values), minlength=len(shares))
    expected = np.divide(shares, np.sum(shares)) * counts.sum()
    return scipy.stats.chisquare(counts, expected).pvalue > UNLIKELY


@pytest.mark.every_mode
def test_a_seed_gives_the_same_numbers_everywhere(device):
    def draw(rng):
        yield rng.random((3, 333), xs.float32)
        yield rng.integers(-(2**62), 2**63 - 1, 1001)
        yield rng.permutation(700)
        yield rng.choice(10**15, 50, replace=False)
        yield from [rng.uniform(-3, 5, 10)] if device.has_float64 else []

    with xs.default_device("cpu") as host, host._backend.forcing("numpy"):
        expected = [xs.to_numpy(each) for each in draw(xs.random.default_rng(5))]
    for pair in zip(draw(xs.random.default_rng(5)), expected, strict=True):
        assert_equal(*pair)


def test_a_stream_goes_on_from_where_it_was(device):
    rng = xs.random.default_rng([1, 2])
    whole = xs.to_numpy(copy.deepcopy(rng).random(12))
    assert_equal(rng.random(), whole[0])
    assert_equal(pickle.loads(pickle.dumps(rng)).random(11), whole[1:])
    assert_equal(xs.random.default_rng(rng).random((2, 2)), whole[1:5].reshape(2, 2))
    out = xs.zeros(7)
    assert rng.random(out=out) is out
    assert_equal(out, whole[5:])
    others = [None, None, 0, 1, 2**100, np.random.default_rng(0)]
    assert len({float(xs.random.default_rng(seed).random()) for seed in others}) == 6


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats(device, dtype):
    if not supported([dtype], device):
        pytest.skip(f"{device} has no {dtype}")
    rng = xs.random.default_rng(0)
    with xs.profile() as calls:
        draws = {"uniform": rng.random(20_001, dtype), "norm": rng.standard_normal(20_001, dtype)}
    assert [(call.device, call.host_bytes) for call in calls] == [(device, 0)] * 2
    for name, values in draws.items():
        assert (values.dtype, values.shape) == (dtype, (20_001,))
        values = xs.to_numpy(values)
        assert scipy.stats.kstest(values, name).pvalue > UNLIKELY
        for lag in (1, 2, 10_001):
            assert scipy.stats.pearsonr(values[lag:] ** 2, values[:-lag] ** 2).pvalue > UNLIKELY


def test_parameters_broadcast(device):
    rng = xs.random.default_rng(0)
    normal = xs.to_numpy(rng.normal([0, 10], xs.asarray([1.0, 3.0]), (5000, 2)))
    assert scipy.stats.kstest((normal[:, 1] - 10) / 3, "norm").pvalue > UNLIKELY
    uniform = xs.to_numpy(rng.uniform([0, 10], 12, (5000, 2)))
    assert scipy.stats.kstest(uniform[:, 1], "uniform", (10, 2)).pvalue > UNLIKELY
    whole = xs.to_numpy(rng.integers([-5, 250], [-3, 256], (500, 2)))
    assert [set(each) for each in whole.T] == [{-5, -4}, set(range(250, 256))]
    assert rng.normal([[1], [2]], [1, 2, 3]).shape == (2, 3)
    assert rng.normal(size=0).shape == rng.integers(0, size=0).shape == rng.choice(0, 0).shape


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_cover_their_dtype(device, dtype):
    limits, rng = np.iinfo(dtype), xs.random.default_rng(0)
    values = rng.integers(limits.min, limits.max + 1, 4000, dtype)
    assert values.dtype == dtype
    assert is_even((xs.to_numpy(values) >> (limits.bits - 3)).astype(int) % 8, [1] * 8)
    top = xs.to_numpy(rng.integers(limits.max - 1, limits.max, 50, dtype, endpoint=True))
    assert set(top.tolist()) == {limits.max - 1, limits.max}


def test_a_vast_range_has_no_bias(device):
    # A plain remainder would make the first third twice as likely.
    values = xs.random.default_rng(0).integers(3 * 2**62, size=3000, dtype=xs.uint64)
    assert is_even((xs.to_numpy(values) >> 62).astype(int), [1, 1, 1])


def test_permutations(device):
    rng, table = xs.random.default_rng(0), np.arange(12).reshape(3, 4)
    order = xs.to_numpy(rng.permutation(6000))
    assert np.array_equal(np.sort(order), np.arange(6000))
    assert is_even(order[:1000] // 600, [1] * 10)
    for given in (table, xs.to_csr(xs.asarray(table))):
        columns = xs.to_numpy(rng.permutation(given, axis=-1))
        assert np.array_equal(columns[:, np.argsort(columns[0])], table)


def test_choice(device):
    rng, p = xs.random.default_rng(0), [0, 0.125, 0, 0.5, 0.375, 0]
    drawn = xs.to_numpy(rng.choice(6, (40, 100), p=p))
    assert set(drawn.flat) == {1, 3, 4}
    assert is_even(np.searchsorted([1, 3, 4], drawn), [1, 4, 3])
    assert set(xs.to_numpy(rng.choice(6, 3, replace=False, p=p))) == {1, 3, 4}
    weights = np.float32(np.arange(2**16) % 2 * 2 + 1) / 2**17
    assert is_even(xs.to_numpy(rng.choice(2**16, 1000, replace=False, p=weights)) % 2, [1, 3])
    for population in (3000, 10_000):
        apart = xs.to_numpy(rng.choice(population, 2000, replace=False))
        assert len(set(apart)) == 2000
        assert is_even(apart[:1000] * 10 // population, [1] * 10)
    assert rng.choice(xs.ones((2, 3, 4)), (5, 6), axis=1).shape == (2, 5, 6, 4)
    assert int(rng.choice([7])) == 7


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda rng: rng.random(-1), ValueError, "negative"),
        (lambda rng: rng.random(2, xs.int32), TypeError, "float32 or float64"),
        (lambda rng: rng.random(2, out=xs.zeros(3)), ValueError, "out has shape"),
        (lambda rng: rng.random(2**50), MemoryError, "allocate"),
        (lambda rng: rng.normal(0, -1), ValueError, "scale"),
        (lambda rng: rng.normal([0, 1], size=1), ValueError, "broadcast"),
        (lambda rng: rng.uniform(0, np.inf), OverflowError, "finite"),
        (lambda rng: rng.uniform(1, 0), ValueError, "below low"),
        (lambda rng: rng.integers(3, 3), ValueError, "above low"),
        (lambda rng: rng.integers(257, dtype=xs.uint8), ValueError, "out of bounds for uint8"),
        (lambda rng: rng.integers(0.5, 3), TypeError, "integers"),
        (lambda rng: rng.permutation(-1), ValueError, "count"),
        (lambda rng: rng.choice([]), ValueError, "empty"),
        (lambda rng: rng.choice(3, 4, replace=False), ValueError, "4 of 3"),
        (lambda rng: rng.choice(2, p=[0.5, 0.6]), ValueError, "sum to 1"),
        (lambda rng: rng.choice(2, p=[np.nan, 1]), ValueError, "NaN"),
        (lambda rng: rng.choice(2, p=[1]), ValueError, "p has shape"),
        (lambda rng: rng.choice(2, 2, replace=False, p=[0, 1]), ValueError, "only 1"),
    ],
)
def test_bad_arguments(device, call, error, message):
    with pytest.raises(error, match=message):
        call(xs.random.default_rng(0))

"""Reductions of sparse arrays count the absent entries, whichever way they group the rest."""

import itertools
import warnings

import numpy as np
import pytest

import xsparse as xs
from xsparse.sparse import _grouping, _reductions

from .checks import assert_equal
from .inputs import layouts, small_values, sparse_from, supported

NAMES = ["sum", "prod", "min", "max", "mean", "var", "std", "any", "all", "count_nonzero"]
NAMES += ["argmin", "argmax"]


@pytest.fixture(params=["table", "sorted"])
def _strategy(request, monkeypatch):
    """Small arrays always get a dense table; also send them the way that huge ones go."""
    if request.param == "sorted":
        for module in (_grouping, _reductions):
            monkeypatch.setattr(module, "affordable", lambda size, x: False)


def check(name, dense, x, axis, **options):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            expected = np.asarray(getattr(np, name)(dense, axis=axis, **options))
        except ValueError:
            with pytest.raises(ValueError, match="no elements"):
                getattr(xs, name)(x, axis=axis, **options)
            return
    if expected.dtype == np.float64 and not x.device.has_float64:
        expected = expected.astype(np.float32)
    rounding = 8 * np.finfo(expected.dtype).eps if expected.dtype.kind in "fc" else 0
    assert_equal(getattr(xs, name)(x, axis=axis, **options), expected, rtol=rounding)


@pytest.mark.usefixtures("_strategy")
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(), (5, 6), (3, 0), (3, 2, 4)], ids=str)
def test_any_axes_layout_and_fill(device, name, shape):
    rng, ndim = np.random.default_rng(0), len(shape)
    axes = [None, *range(ndim)]
    if not name.startswith("arg"):
        axes += [(), *itertools.combinations(range(ndim), 2)]
    fills = itertools.cycle([0, -1, 0, np.nan, 2, 0, np.inf, 1, 0, 0, -np.inf])
    for layout, axis, density in itertools.product(layouts(ndim), axes, [0.15, 0.9]):
        fill = next(fills)
        dense = small_values(rng, shape, "float32", density, fill)
        dense[rng.random(shape) < 0.02] = np.nan
        check(name, dense, sparse_from(dense, layout, fill), axis, keepdims=density > 0.5)


@pytest.mark.every_mode
@pytest.mark.parametrize("name", NAMES)
def test_dtypes(device, name):
    rng = np.random.default_rng(1)
    dtypes = ["bool", "int8", "uint64", "float16", "float64"]
    dtypes += [] if "min" in name or "max" in name else ["complex64"]
    for dtype, fill, axis in itertools.product(supported(dtypes, device), [0, 1], [0, 1]):
        dense = small_values(rng, (6, 7), dtype, 0.5, fill)
        check(name, dense, sparse_from(dense, "csr", fill), axis)


@pytest.mark.every_mode
@pytest.mark.parametrize("name", ["sum", "max", "argmin", "count_nonzero"])
def test_long_and_skewed_lines(device, name):
    rng = np.random.default_rng(2)
    dense = small_values(rng, (300, 1500), "float32", rng.random((300, 1)) ** 8)
    for layout, axis in itertools.product([2, "csr"], [None, 0, 1]):
        check(name, dense, sparse_from(dense, layout), axis)


def test_variance_survives_a_large_mean(device):
    dense = np.float32(1e6) + small_values(np.random.default_rng(3), (50, 4), "float32", 0.5)
    expected = np.var(dense.astype(np.float64), axis=0, correction=1).astype(np.float32)
    for fill in (0, 1e6):
        result = xs.var(sparse_from(dense, 2, fill), axis=0, correction=1)
        assert_equal(result, expected, rtol=1e-5)


def test_a_product_keeps_the_parity_of_a_huge_count(device):
    x = xs.coo([[0]], np.float32([3]), (2**40,), fill_value=-1)
    assert_equal(xs.prod(x), np.float32(-3))


def test_sums_do_not_wrap_in_a_narrow_index_type(device):
    where = np.indices((250, 250), np.int16).reshape(2, -1)
    x = xs.coo(where, np.ones(62_500, np.int8), (250, 250))
    assert_equal(xs.sum(x, axis=1), np.full(250, 250))


def test_a_result_is_dense_unless_that_would_dwarf_the_entries(device):
    assert xs.sum(xs.eye(1000, format="coo"), axis=0).format == "dense"
    huge = xs.sum(xs.coo([[1], [2]], [3], (10**9, 10**9), fill_value=1), axis=0)
    assert (huge.format, huge.nnz, huge.fill_value) == ("coo", 1, 10**9)
    assert int(huge[2]) == 10**9 + 2


@pytest.mark.parametrize("fill", [1, 1e15])
def test_variance_of_a_full_line_does_not_depend_on_the_fill(device, fill):
    values = np.float32([1e-8, 2e-8, 4e-8])
    x = xs.coo([[0, 0, 0], [0, 1, 2]], values, (2, 3), fill_value=fill)
    assert_equal(xs.std(x, axis=1)[0], np.std(values), rtol=1e-6)

"""A float32 sum of ten million terms is within 1 part in 10**5 of its terms' total size.

Equal terms are the hard case: their roundings all lean one way. Answers are worked out in float64.
"""

import functools
from unittest import mock

import numpy as np
import pytest

import xsparse as xs
from xsparse.ops import registry

TERMS, TOLERANCE = 10**7, 1e-5
SUMS = {}


def summing(name, expected=None, **options):
    """Declare ``function(terms)``. By default each element of its result is the terms' sum."""

    def register(function):
        SUMS[name] = functools.partial(function, **options), expected or np.sum
        return function

    return register


@functools.lru_cache(maxsize=2)
def terms_of(kind, count):
    if kind == "equal":
        return np.full(count, 0.1, np.float32)
    return np.random.default_rng(0).normal(1000, 1, count).astype(np.float32)


def ones(*shape):
    return xs.ones(shape, dtype=xs.float32)


def dense(terms, layout):
    """Return an array, and the axes along which each of its lines holds the terms."""
    pair = xs.asarray(np.stack([terms, terms], axis=1))
    return {
        "line": lambda: (xs.asarray(terms), None),
        "strided": lambda: (pair[::-1, 0], 0),
        "columns": lambda: (pair, 0),
        "transposed": lambda: (pair.T, 1),
        "rows": lambda: (xs.asarray(np.stack([terms, terms])), 1),
        "broadcast": lambda: (xs.broadcast_to(pair[:, :1], (terms.size, 3)), 0),
        "outer axes": lambda: (xs.reshape(pair, (-1, 10, 10, 2)), (0, 1, 2)),
        "short axes": lambda: (xs.reshape(pair, (-1, *[10] * 4, 2)), (0, 1, 2, 3, 4)),
    }[layout]()


def sparse(terms, layout):
    count, places = terms.size, np.arange(terms.size)
    return {
        "csr row": lambda: (xs.csr([0, count], places, terms, (1, count)), 1),
        "csr column": lambda: (xs.csr(np.arange(count + 1), places * 0, terms, (count, 1)), 0),
        "coo line": lambda: (xs.coo(places[None], terms, (count,)), None),
        "coo column": lambda: (xs.coo([places, places * 0], terms, (count, 1)), 0),
        "hybrid": lambda: (xs.coo(places[None], np.stack([terms] * 2, 1), (count, 2)), 0),
        "block": lambda: (xs.coo([[0]], np.stack([terms] * 2, 1)[None], (1, count, 2)), 1),
    }[layout]()


def row(terms):
    return sparse(terms, "csr row")[0]


def column(terms):
    return sparse(terms, "csr column")[0]


def sites(terms):
    zeros = np.zeros(terms.size, np.int64)
    shape = (1, 1, 1, terms.size, 1)
    return xs.coo([zeros, zeros, zeros, np.arange(terms.size)], terms[:, None], shape)


def _reduced(terms, function, make, layout):
    x, axis = make(terms, layout)
    return function(x, axis=axis)


_NORM = xs.linalg.vector_norm
_REDUCTIONS = {xs.sum: np.sum, xs.mean: np.mean, xs.var: np.var, _NORM: np.linalg.norm}
_DENSE = ["line", "strided", "columns", "transposed", "rows", "broadcast"]
for _make, _layouts in (
    (dense, [*_DENSE, "outer axes", "short axes"]),
    (sparse, ["csr row", "csr column", "coo line", "coo column", "hybrid", "block"]),
):
    for _layout in _layouts:
        for _function, _expected in _REDUCTIONS.items():
            _given = {"function": _function, "make": _make, "layout": _layout}
            summing(f"{_function.__name__} of {_layout}", _expected, **_given)(_reduced)
for _function in (xs.std, xs.nansum, xs.nanmean, xs.nanvar):
    _given = {"function": _function, "make": dense, "layout": "columns"}
    summing(_function.__name__, getattr(np, _function.__name__), **_given)(_reduced)

for _name, _function in {
    "complex sum": lambda t: xs.imag(xs.sum(dense(t, "columns")[0] * 1j, axis=0)),
    "running sum": lambda t: xs.cumulative_sum(xs.asarray(t))[-1],
    "running columns": lambda t: xs.cumulative_sum(dense(t, "columns")[0], axis=0)[-1, :],
    "vecdot": lambda t: xs.vecdot(xs.asarray(t), ones(t.size)),
    "vecdot of columns": lambda t: xs.vecdot(dense(t, "columns")[0], ones(t.size, 2), axis=-2),
    "matrix_norm": lambda t: xs.linalg.matrix_norm(dense(t, "columns")[0], ord=1),
    "duplicates": lambda t: xs.coo(np.zeros((1, t.size), np.int32), t, (1,)).values,
    "row @ vector": lambda t: row(t) @ ones(t.size),
    "row @ 2 columns": lambda t: row(t) @ ones(t.size, 2),
    "row @ 9 columns": lambda t: row(t) @ ones(t.size, 9),
    "vector @ column": lambda t: ones(t.size) @ column(t),
    "2 rows @ column": lambda t: ones(2, t.size) @ column(t),
    "2 rows @ coo": lambda t: ones(2, t.size) @ xs.to_coo(column(t)),
    "coo @ vector": lambda t: xs.to_coo(row(t)) @ ones(t.size),
    "complex row @ vector": lambda t: xs.imag(row(t) @ (ones(t.size) * 1j)),
    "row @ column": lambda t: row(t) @ column(np.ones_like(t)),
    "ones @ column": lambda t: row(np.ones_like(t)) @ column(t),
    "sparse vecdot": lambda t: xs.vecdot(row(t), row(np.ones_like(t))),
    "fill @ vector": lambda t: xs.full_like(row(t), 1) @ xs.asarray(t),
    "masked_matmul": lambda t: xs.masked_matmul(xs.asarray(t)[None], ones(t.size, 1), row(t[:1])),
    "voxel": lambda t: xs.nn.voxelize(ones(t.size, 3), t, voxel_size=1, reduce="sum").values,
}.items():
    summing(_name)(_function)

summing("global_avg_pool", np.mean)(lambda t: xs.nn.global_avg_pool(sites(t)))
summing("batch mean", np.mean)(lambda t: xs.nn.batch_statistics(sites(t))[0])
summing("batch variance", np.var)(lambda t: xs.nn.batch_statistics(sites(t))[1])


@summing("weight gradient", part=1)
@summing("bias gradient", part=2)
def _gradient(terms, part):
    x = sites(np.ones_like(terms))
    y, pullback = xs.nn.vjp(xs.nn.subm_conv3d, x, ones(1, 1, 1, 1, 1), ones(1))
    return pullback(y.with_values(xs.asarray(terms)[:, None]))[part]


@summing("gather gradient")
def _gather_gradient(terms):
    _, pullback = xs.nn.vjp(xs.index_select, ones(1), xs.zeros(terms.size, dtype=xs.int32))
    return pullback(xs.asarray(terms))[0]


def check(name, count):
    function, expected = SUMS[name]
    for kind in ("equal", "spread"):
        terms = terms_of(kind, count)
        result, wide = function(terms), terms.astype(np.float64)
        assert result.dtype == xs.float32
        # The terms of a variance are the squared deviations, or if there are none, roundings.
        floor = (TOLERANCE * float(terms[0])) ** (1 if expected is np.std else 2)
        np.testing.assert_allclose(
            xs.to_numpy(result), expected(wide), rtol=TOLERANCE, atol=floor * (kind == "equal")
        )


def composed(device):
    """Hide the backend's optional operations."""
    hidden = {operation: [] for operation in registry().values() if not operation.is_required}
    return mock.patch.dict(device._backend.primitives._by_operation, hidden)


@pytest.fixture
def count(pytestconfig):
    """A tenth of the terms already takes a running sum a hundred times past the tolerance."""
    return TERMS if pytestconfig.getoption("exhaustive") else TERMS // 10


@pytest.mark.parametrize("name", SUMS)
def test_as_the_backend_chooses(device, name, count):
    check(name, count)


@pytest.mark.every_mode
@pytest.mark.parametrize("name", SUMS)
def test_in_each_mode(device, name, count):
    check(name, count)


@pytest.mark.extra
@pytest.mark.parametrize("name", SUMS)
def test_composed(device, name, count):
    with composed(device):
        check(name, count)


@pytest.mark.parametrize("unit", [1, 1j])
@pytest.mark.parametrize("layout", ["columns", "transposed", "outer axes"])
def test_doubles_do_not_drift_either(device, layout, unit):
    """NumPy's own sum of these columns is out by 2 parts in 10**12."""
    if not device.has_float64:
        pytest.skip("needs float64")
    x, axis = dense(np.full(10**5, 0.1) * unit, layout)
    np.testing.assert_allclose(xs.to_numpy(xs.sum(x, axis=axis)), 1e4 * unit, rtol=2e-14)

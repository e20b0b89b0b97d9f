"""einsum, pad, quantiles, top_k and reductions by index, dense and sparse, against NumPy."""

import warnings

import numpy as np
import pytest

import xsparse as xs

from .checks import assert_equal
from .devices import varying_on_cpu
from .inputs import small_values, sparse_from

STORAGES = [("csr", 0), ("dense", 0), ("coo", 0), ("hybrid", 1)]
every_storage = varying_on_cpu("storage", *STORAGES)


@pytest.fixture
def draw():
    rng = np.random.default_rng(0)
    return lambda *shape, dtype="float32", fill=0: small_values(rng, shape, dtype, 0.6, fill)


def stored(host, storage):
    format, fill = storage
    if format == "dense" or not host.ndim:
        return xs.asarray(host)
    layout = {"csr": "csr" if host.ndim in (2, 3) else host.ndim, "hybrid": 1}
    return sparse_from(host, layout.get(format, host.ndim), fill)


def narrowed(expected, device):
    expected = np.asarray(expected)
    return expected.astype("f4") if expected.dtype == "f8" and not device.has_float64 else expected


FORMULAS = [
    ("ij,jk->ik", (3, 4), (4, 5)),
    ("ba,ab", (3, 4), (4, 3)),
    ("ii", (4, 4)),
    ("iji->ji", (3, 4, 3)),
    ("ij->j", (3, 4)),
    ("i,j->ji", (3,), (4,)),
    ("ij,ij->i", (3, 4), (3, 4)),
    ("ij,j->ij", (3, 4), (4,)),
    ("...ij,...jk", (2, 1, 3, 4), (5, 4, 2)),
    ("ij,jk->i", (3, 1), (4, 2)),
    ("ij,jk,kl,l->i", (3, 4), (4, 5), (5, 2), (2,)),
    ("ab,ac,ad->dcb", (2, 3), (2, 4), (2, 5)),
    (",ij->ji", (), (3, 4)),
    ("ij,jk", (3, 0), (0, 2)),
]


@every_storage
@pytest.mark.parametrize("case", FORMULAS, ids=lambda case: case[0])
def test_einsum(case, storage, draw, device):
    formula, hosts = case[0], [draw(*shape) for shape in case[1:]]
    expected = np.einsum(formula, *hosts)
    assert_equal(xs.einsum(formula, *(stored(each, storage) for each in hosts)), expected)
    assert_equal(xs.einsum(formula, stored(hosts[0], storage), *hosts[1:]), expected)


@pytest.mark.extra
@pytest.mark.parametrize("dtype", ["bool", "int8", "complex64"])
def test_einsum_keeps_the_dtype_in_every_spelling(dtype, draw, device):
    a, b = draw(3, 4, dtype=dtype), draw(4, 2, dtype=dtype)
    x, expected = xs.to_csr(xs.asarray(a)), np.einsum("ij,jk,jl->i", a, b, b)
    assert_equal(xs.einsum(x, [0, 1], b, [1, 2], b, [1, 3], [0]), expected)
    for optimize in (False, "greedy", ["einsum_path", (0, 1, 2)]):
        assert_equal(np.einsum("ij,jk,jl->i", x, b, b, optimize=optimize), expected)


@pytest.mark.extra
def test_einsum_orders_its_contractions(device):
    tall = xs.ones((10**6, 1), dtype=xs.float32)
    assert int(xs.einsum("ia,ja,jb->ib", tall, tall, tall)[5, 0]) == 10**6


MODES = [
    ("constant", {}),
    ("constant", {"constant_values": 1}),
    ("constant", {"constant_values": ((1, 2), (0, 4), (5, 0))}),
    *[(mode, {}) for mode in ("edge", "wrap", "reflect", "symmetric", "maximum", "median")],
    ("reflect", {"reflect_type": "odd"}),
    ("symmetric", {"reflect_type": "odd"}),
    ("linear_ramp", {"end_values": (5, -3)}),
    ("minimum", {"stat_length": 2}),
    ("mean", {"stat_length": (2, 1)}),
]


@every_storage
@varying_on_cpu("dtype", "float32", "int32")
@pytest.mark.parametrize(("mode", "options"), MODES)
def test_pad(mode, options, dtype, storage, draw, device):
    host, widths = draw(3, 1, 4, dtype=dtype), ((8, 2), (1, 2), (0, 16))
    x = stored(host, storage)
    result = xs.pad(x, widths, mode, **options)
    assert_equal(result, np.pad(host, widths, mode, **options), atol=1e-5)
    assert (result.format, getattr(result, "fill_value", 0)) == (x.format, storage[1])


@pytest.mark.parametrize("width", [0, 1, (1,), (1, 2), ((1, 2),), ((1,), (2,)), np.int8([0, 3])])
def test_pad_widths(width, draw, device):
    host = draw(2, 3)
    assert_equal(xs.pad(xs.asarray(host), width), np.pad(host, width))
    assert_equal(xs.pad(xs.asarray(host), {-1: (1, 2)}), np.pad(host, ((0, 0), (1, 2))))


METHODS = """
    inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen weibull
    linear median_unbiased normal_unbiased lower higher midpoint nearest
""".split()  # noqa: SIM905


@varying_on_cpu("method", *METHODS)
@varying_on_cpu("dtype", "float32", "int16")
def test_quantile_methods(method, dtype, device):
    host = np.random.default_rng(0).permutation(24).reshape(3, 8).astype(dtype)
    q = np.arange(17) / 16
    for name in ("quantile", "nanquantile"):
        expected = narrowed(getattr(np, name)(host, q, 1, method=method), device)
        result = getattr(xs, name)(xs.asarray(host), q, 1, method=method)
        assert_equal(result, expected, rtol=1e-5)


@varying_on_cpu("storage", *STORAGES, ("coo", np.nan))
@varying_on_cpu("axis", (0, 2), None, 0, -1, ())
def test_medians_and_quantiles(axis, storage, draw, device):
    host = draw(4, 5, 6, fill=storage[1])
    host[0, 1], host[1, 2], host[2, 3, 4] = np.nan, storage[1], np.nan
    x, q = stored(host, storage), np.float32([[0, 0.3], [0.75, 1]])
    calls = [("median", ()), ("nanmedian", ()), ("quantile", (q,)), ("nanquantile", (0.3,))]
    for name, args in calls:
        with warnings.catch_warnings(action="ignore"):
            expected = getattr(np, name)(host, *args, axis=axis, keepdims=True)
        for sparse in (None, True):
            result = getattr(xs, name)(x, *args, axis=axis, keepdims=True, sparse=sparse)
            assert result.format == ("coo" if sparse else "dense")
            assert_equal(result, expected.astype("f4"), atol=1e-5)


def test_median_of_infinities_and_of_nothing(device):
    host = np.float32([[1, np.inf], [np.inf, np.inf], [-np.inf, 2]])
    assert_equal(xs.median(xs.asarray(host), 1), np.median(host, 1))
    assert_equal(xs.median(xs.asarray(host)[:0], 0), np.float32([np.nan, np.nan]))


@every_storage
@varying_on_cpu("dtype", "float32", "uint8", "bool")
@pytest.mark.parametrize(("k", "axis"), [(0, 0), (1, 1), (3, -1), (4, 0)])
def test_top_k(k, axis, dtype, storage, draw, device):
    host = draw(4, 5, 9, dtype=dtype)
    if dtype == "float32":
        host[1, 1, 2:7] = host[2, :, 0] = np.nan
    order = np.argsort(-np.nan_to_num(host.astype(float), nan=99), axis, kind="stable")
    places = np.take(order, np.arange(k), axis)
    values, indices = xs.top_k(stored(host, storage), k, axis)
    assert_equal(indices, places)
    assert_equal(values, np.take_along_axis(host, places, axis))


@varying_on_cpu("format", "csr", "dense", "coo", "hybrid")
@varying_on_cpu("shape", (9, 4), (9,), (0, 2))
@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "min", "max"])
def test_scatter_reduce(reduce, shape, format, draw, device):
    host, index = draw(*shape), np.array([4, 0, 0, -1, 2, 0, 4, 2, -3])[: shape[0]]
    groups = [host[index % 5 == slot] for slot in range(5)]
    nothing = {"sum": 0, "prod": 1, "mean": np.nan, "min": np.inf, "max": -np.inf}[reduce]
    rows = [getattr(np, reduce)(g, 0) if len(g) else np.full(shape[1:], nothing) for g in groups]
    result = xs.scatter_reduce(stored(host, (format, 0)), index, 5, reduce=reduce)
    assert (result.format == "dense") == (format == "dense")
    assert_equal(result, np.float32(rows), rtol=1e-6)


@every_storage
@varying_on_cpu("dtype", "int32", "bool", "uint8")
def test_bincount(dtype, storage, draw, device):
    host, weights = abs(draw(40, dtype=dtype)), draw(40)
    x = stored(host, storage)
    assert_equal(xs.bincount(x), np.bincount(host))
    assert_equal(xs.bincount(x[:0], minlength=2), [0, 0])
    for given in (weights, sparse_from(weights, 1), sparse_from(weights, 1, 2)):
        assert_equal(xs.bincount(x, given, 7), narrowed(np.bincount(host, weights, 7), device))


def test_sparse_costs_follow_the_entries(device):
    n = 10**9
    x = xs.coo([[0, 5, 5], [7, 0, n - 1]], [1, -2, 3], (n, n))
    assert xs.einsum("ij,kj->ik", x, x).values.tolist() == [1, 13]
    assert xs.pad(x, 10).indices.tolist() == [[10, 15, 15], [17, 10, n + 9]]
    assert (xs.quantile(x, 1, axis=1).values.tolist(), float(xs.median(x))) == ([1, 3], 0)
    assert xs.top_k(x[:6], 2).indices[5].tolist() == [n - 1, 1]
    assert xs.bincount(abs(x[5])).tolist() == [n - 2, 0, 1, 1]
    assert xs.scatter_reduce(x[:6], [1] * 6, n).values.tolist() == [-2, 1, 3]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: xs.einsum("ij,jk", x, x), ValueError, "shapes"),
        (lambda x: xs.einsum("ijk", x), ValueError, "'ijk'"),
        (lambda x: xs.einsum("ij->k", x), ValueError, "'ij->k'"),
        (lambda x: xs.einsum("ij,ij", x), ValueError, "'ij,ij'"),
        (lambda x: xs.einsum("ii", x[:1]), ValueError, "differ"),
        (lambda x: xs.pad(x, -1), ValueError, "negative"),
        (lambda x: xs.pad(x, 1.5), TypeError, "integers"),
        (lambda x: xs.pad(x, (1, 2, 3)), ValueError, "pair"),
        (lambda x: xs.pad(x, 1, "mirror"), ValueError, "'mirror'"),
        (lambda x: xs.pad(x, 1, "edge", constant_values=1), ValueError, "takes no"),
        (lambda x: xs.pad(x[:0], 1, "wrap"), ValueError, "empty axis"),
        (lambda x: xs.quantile(x, 50), ValueError, "from 0 to 1"),
        (lambda x: xs.quantile(x, xs.nan), ValueError, "from 0 to 1"),
        (lambda x: xs.median(x * 1j), TypeError, "real"),
        (lambda x: xs.top_k(x, 4), ValueError, "got 4"),
        (lambda x: xs.bincount([1, -2]), ValueError, "-2"),
        (lambda x: xs.bincount(x[0]), TypeError, "integers"),
        (lambda x: xs.bincount([10**15]), MemoryError, "bytes"),
        (lambda x: xs.bincount([1], x[0]), ValueError, "weights has shape"),
        (lambda x: xs.scatter_reduce(x, [0, 2], 2), IndexError, "index 2"),
        (lambda x: xs.scatter_reduce(x, [0], 2), ValueError, "each row"),
        (lambda x: xs.scatter_reduce(xs.to_coo(x) + 1, [0, 0], 2), ValueError, "fill value"),
    ],
)
def test_bad_input(call, error, message, device):
    with pytest.raises(error, match=message):
        call(xs.ones((2, 3)))

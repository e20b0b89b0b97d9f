"""Our dense kernels against NumPy, on both plans, across packs, blocks, tiles and passes."""

import itertools
import math

import numpy as np
import pytest

import xsparse as xs
from conformance.devices import sampling

INTEGERS = ["int8", "uint8", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float32", "float64"]
REAL = [*INTEGERS, *FLOATS]
ORDER = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
BITS = ["bitwise_and", "bitwise_or", "bitwise_xor"]
ARITHMETIC = ["add", "subtract", "multiply", "floor_divide", "remainder", "maximum", "minimum"]
ROUNDING = ["abs", "negative", "positive", "sign", "square", "floor", "ceil", "trunc", "round"]
LAYOUTS = [
    lambda x: x,
    lambda x: x[1:, 2:, 3:],
    lambda x: x[::-1, ::2, ::-3],
    lambda x: x.mT,
    lambda x: x[:, :, :2],
    lambda x: x[:, :1, :],
    lambda x: x[2:3, 1:2, 5:6],
    lambda x: x.__array_namespace__().permute_dims(x, (2, 0, 1)),
    lambda x: x.__array_namespace__().broadcast_to(x[:, :1, :], x.shape),
]


@pytest.fixture(params=["chunks", "groups"], autouse=True)
def _plan(request, xpu):
    with xs.default_device(xpu), xpu._backend.forcing(request.param), np.errstate(all="ignore"):
        yield


def check(function, *operands, rtol=0, expected=None, zeros=True):
    """Compare ``function(xp, *operands)`` with NumPy's, and see that only our kernels ran."""
    placed = [xs.asarray(x) if isinstance(x, np.ndarray) else x for x in operands]
    with xs.profile() as calls:
        result = function(xs, *placed)
    steps = {step for call in calls for step in call.steps if not step.startswith("spirv:")}
    assert not steps
    found = xs.to_numpy(result)
    expected = np.asarray(function(np, *operands) if expected is None else expected)
    if rtol:
        np.testing.assert_allclose(found, expected, rtol=rtol, strict=True)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)
    if zeros and found.dtype.kind == "f":
        assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()


def named(name, **options):
    return lambda xp, *operands: getattr(xp, name)(*operands, **options)


def edges(dtype):
    if dtype == "bool":
        return np.array([False, True] * 3)
    if dtype in FLOATS:
        info = np.finfo(dtype)
        sizes = [0, 0.1, 0.5, 1, 1.5, 2.5, 7, 1e10, info.max, info.smallest_subnormal, np.inf]
        return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)
    info = np.iinfo(dtype)
    near = [0, 1, 2, 3, 7, info.bits - 1, info.bits, 100, info.max // 2 + 1, info.max - 1, info.max]
    return np.array([*near, *(max(-size, info.min) for size in near), info.min], dtype)


def sample(shape, dtype, seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


@sampling("dtype", ["bool", *REAL], "int8", "float32")
def test_every_pair_of_edge_values(dtype):
    x, y = (each.ravel() for each in np.meshgrid(edges(dtype), edges(dtype)))
    names = {
        "b": [*BITS, "logical_and", "logical_or", "logical_xor", "add", "multiply", "maximum"],
        "f": [*ARITHMETIC, "divide", "copysign"],
    }.get(x.dtype.kind, [*ARITHMETIC, *BITS, "bitwise_left_shift", "bitwise_right_shift"])
    for name in [*ORDER, *names]:
        expected = None
        if name == "floor_divide" and dtype in FLOATS:  # The standard's rule for infinities.
            expected = np.where(np.isinf(x) | np.isinf(y), x / y, x // y)
        check(named(name), x, y, expected=expected, zeros=name not in ("maximum", "minimum"))
    check(named("where"), x < y, x, y)
    if dtype != "bool":
        check(named("clip"), x, y, y[::-1], zeros=False)
        check(named("clip"), x, y, 3, zeros=False)


@sampling("dtype", ["bool", *REAL], "bool", "float64")
def test_functions_of_one_operand(dtype):
    x = np.tile(edges(dtype), 3)
    names = {
        "b": ["logical_not", "bitwise_invert"],
        "f": [*ROUNDING, "sqrt", "reciprocal", "isnan", "isinf", "isfinite", "signbit"],
    }.get(x.dtype.kind, [*ROUNDING, "bitwise_invert"])
    for name in names:
        check(named(name), x)


@sampling("dtype", REAL, "uint64")
def test_numbers_as_operands(dtype):
    x = np.concat([edges(dtype), np.random.default_rng(0).integers(0, 2**63, 99).astype(dtype)])
    for number in edges(dtype).tolist():
        for name in ("subtract", "less", *(["floor_divide", "remainder"] * (dtype in INTEGERS))):
            check(named(name), x, number)
            check(named(name), number, x)
    check(lambda xp, x: xp.where(x > 2, 1, x**2), x)


def test_a_number_too_large_for_float32_is_infinite():
    check(named("multiply"), edges("float32"), -1e300)


@pytest.mark.parametrize("pair", [("int32", "int64"), ("uint8", "int32"), ("float64", "float32")])
def test_operands_of_two_dtypes(pair):
    for name in ("subtract", "greater"):
        check(named(name), edges(pair[0])[:, None], edges(pair[1]))


@sampling("dtype", ["int8", "float32", "int64"], "float32")
def test_strides_and_broadcasts(dtype):
    x, y = sample((5, 23, 301), dtype), sample((5, 23, 301), dtype, seed=1)
    for lay in LAYOUTS:
        check(lambda xp, x, y, lay=lay: lay(x) - lay(y), x, y)
        check(lambda xp, x, y, lay=lay: lay(x) < lay(y)[:1, :, :1], x, y)
        check(lambda xp, x, y, lay=lay: xp.where(lay(x > 0), lay(y)[0, 0, :], lay(x)), x, y)
        check(lambda xp, x, lay=lay: xp.astype(lay(x), xp.int32), x)
    check(lambda xp, x, y: x[:, :, :23] + y[:, :, 1:24].mT, x, y)


@sampling("source", ["bool", "int16", "uint16", *REAL], "uint8", "float64")
def test_conversions(source):
    for target in {"bool", "int16", "uint16", *REAL} - {source}:
        x = np.concat([edges(source), sample(30, "int8").astype(source)])
        if source in FLOATS and np.dtype(target).kind in "iu":  # The rest have no defined result.
            info = np.iinfo(target)
            x = np.append(x[(x > info.min) & (x < info.max / 2)], x.dtype.type(info.max * 0.75))
        check(lambda xp, x, target=target: xp.astype(x, getattr(xp, target)), x)


def test_an_integer_is_rounded_once():
    check(lambda xp, x: xp.astype(x, xp.float32), np.full(9, 2**60 + 2**36 + 1))


@sampling("dtype", ["bool", "float16", "int32", "float64", "complex128"], "float16")
def test_copies(dtype):
    x, y = sample((5, 23, 41), dtype), sample((5, 23, 41), dtype, seed=1)

    def assigned(xp, x, y, lay, value):
        x = xp.asarray(x, copy=True)
        lay(x)[...] = value(lay(x), lay(y))
        return x

    values = [lambda x, y: y, lambda x, y: y[:, :1, :], lambda x, y: x[::-1, :, ::-1]]
    values += [lambda x, y: True] * (dtype not in ("float16", "complex128"))
    for lay, value in itertools.product(LAYOUTS[:-1], values):
        check(assigned, x, y, lay, value)
    for axis in range(3):
        check(lambda xp, x, y, a=axis: xp.concat([x, y[::-1, ...], x], axis=a), x, y)
        check(lambda xp, x, y, a=axis: xp.stack([x[0, ...], y[1, :, ::-1]], axis=a), x, y)
    check(lambda xp, x: xp.reshape(x.mT, (-1,)), x)


@pytest.mark.parametrize(
    ("bounds", "dtype"),
    [
        ((1003,), "int64"),
        ((100, -100, -3), "int8"),
        ((2**64 - 99, 2**64 - 1, 7), "uint64"),
        ((1003,), "float32"),
        ((0.3, 99.1, 0.1), "float32"),
        ((7, -5, -0.01), "float64"),
    ],
)
def test_arange(bounds, dtype):
    expected = np.array(range(*bounds), dtype) if dtype in INTEGERS else None
    function = named("arange", dtype=np.dtype(dtype))
    check(function, *bounds, expected=expected, rtol=1e-6 * (dtype in FLOATS))


REDUCTIONS = ["sum", "max", "min", "any", "all", "count_nonzero", "argmax", "argmin"]


@sampling("dtype", ["bool", *REAL], "float32")
@sampling(
    "shape",
    [(1,), (140_001,), (3001, 3), (150, 1030), (9, 4100), (3, 131, 17)],
    *[(140_001,), (3001, 3), (9, 4100)],
)
def test_reductions(dtype, shape):
    x = sample(shape, dtype)
    for name, axis in itertools.product(REDUCTIONS, [None, *range(len(shape))]):
        check(named(name, axis=axis), x)
    check(named("all"), np.ones(shape, dtype))
    check(named("any"), np.zeros(shape, dtype))


@pytest.mark.exhaustive
@pytest.mark.parametrize("lay", LAYOUTS)
def test_reductions_of_views(lay):
    x = sample((5, 23, 301), "float32")
    for axis, keep in itertools.product([None, 0, 1, 2, (0, 1), (0, 2), ()], [False, True]):
        options = {"axis": axis, "keepdims": keep}
        for name in ["sum", "min", "count_nonzero", *["argmax"] * (not isinstance(axis, tuple))]:
            check(lambda xp, x, f=named(name, **options): f(xp, lay(x)), x)  # noqa: B008
        for name in ("mean", "std"):
            check(lambda xp, x, f=named(name, **options): f(xp, lay(x + 9)), x, rtol=1e-5)  # noqa: B008
        check(lambda xp, x, o=options: xp.sum(lay(x), **o), (x + 1j * x[::-1]).astype("complex64"))


@sampling("dtype", REAL, "uint64", "float32")
def test_extremes_at_the_edges(dtype):
    rng = np.random.default_rng(0)
    for value in edges(dtype):
        x = np.full(20_011, edges(dtype)[4])
        x[rng.integers(0, x.size, 3)] = value
        for name in ("max", "min", "argmax", "argmin"):
            check(named(name), x)
            check(named(name), np.full(70, value))
    check(named("sum"), np.tile(edges(dtype), 99))


@sampling("dtype", ["int32", "int64", *FLOATS], "int32", "float32")
def test_products(dtype):
    x, y = sample((7, 20_001), dtype), sample((7, 20_001), dtype, seed=1)
    check(lambda xp, x, y: x[0, :] @ y[1, ::-1], x, y)
    check(lambda xp, x, y: xp.vecdot(x, y[0, :]), x, y)
    check(lambda xp, x, y: xp.vecdot(x, y, axis=-2), x, y, zeros=False)
    for axis in (None, 0, 1):
        check(named("prod", axis=axis), np.where(x > 0, 1, -1).astype(dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_products_of_long_columns(dtype):
    check(named("prod", axis=0), np.where(sample((1100, 19), dtype) > 0, 1, -1).astype(dtype))


@pytest.mark.parametrize("dtype", ["bool", "int32", "uint64", *FLOATS, "complex64"])
@pytest.mark.parametrize("shape", [(1,), (20_001,), (1001, 3), (3, 131, 17)])
def test_running_totals(dtype, shape):
    x = sample(shape, dtype)
    for axis, initial in itertools.product(range(len(shape)), [False, True]):
        options = {"axis": axis, "include_initial": initial}
        check(named("cumulative_sum", **options), x)
        if dtype != "complex64":
            check(named("cumulative_prod", **options), np.where(x > 0, 1, -1).astype(dtype))


@sampling("shape", [(10**7,), (10**7, 2), (2, 10**7)], (10**7,))
def test_every_float32_running_sum_is_accurate(shape):
    axis, tenth = shape.index(10**7), np.float32(0.1)
    found = xs.cumulative_sum(xs.full(shape, tenth, dtype=xs.float32), axis=axis)
    line = xs.to_numpy(xs.reshape(xs.moveaxis(found, axis, -1), (-1, 10**7))[-1, :])
    assert np.abs(line / (np.arange(1, 10**7 + 1) * float(tenth)) - 1).max() < 1e-5


def test_an_axis_that_only_repeats_is_read_once():
    x = xs.broadcast_to(xs.asarray([1.0, 2.0]), (2**40, 2))
    assert xs.to_numpy(xs.sum(x, axis=0)).tolist() == [2**40, 2**41]
    assert (float(xs.mean(x)), float(xs.max(x))) == (1.5, 2)


def test_nothing_crosses_to_the_host():
    x = xs.arange(5, dtype=xs.float32)
    with xs.profile() as calls:
        y = x * 2 / xs.sqrt(x @ x) + xs.sum(x)
    assert sum(call.host_bytes for call in calls) == 0
    assert math.isclose(float(y[1]), 2 / math.sqrt(30) + 10, rel_tol=1e-6)


@pytest.mark.parametrize("dtype", ["bool", "int16", *REAL])
@pytest.mark.parametrize("shape", [(1,), (3001,), (2, 1500), (9, 2100), (3, 40, 7)])
def test_sorts_are_stable(dtype, shape):
    rng = np.random.default_rng(0)
    scattered = rng.normal(size=200) if dtype in FLOATS else rng.integers(-(2**63), 2**63, 200)
    x = rng.choice(np.concat([edges(dtype), scattered.astype(dtype)]), shape)
    for axis in range(len(shape)):
        rising = np.argsort(x, axis, stable=True)
        falling = shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=True), axis)
        for descending, places in ((False, rising), (True, falling)):
            options = {"axis": axis, "descending": descending}
            check(named("argsort", **options), x, expected=places)
            check(named("sort", **options), x, expected=np.take_along_axis(x, places, axis))


@sampling("dtype", ["complex64", "complex128"], "complex128")
def test_complex_arithmetic(dtype):
    real, imag = np.random.default_rng(0).uniform(-9, 9, (2, 2, 30, 41))
    x, y = (real + 1j * imag).astype(dtype)
    pairs = [(x, y), (x, 2 - 3j), (1.5, y), (x, y[0]), (x[:, :1], y[:1]), (x.real.copy(), y)]
    for name, pair in itertools.product(["add", "subtract", "multiply", "divide"], pairs):
        check(named(name), *pair, rtol=4 * np.finfo(dtype).eps)
    x[0, :3] = 0, complex(np.inf, -0.0), complex(np.nan, 1)
    for name in ("conj", "negative", "real", "imag"):
        check(named(name), x)
        check(lambda xp, x, name=name: getattr(xp, name)(x[::-1, ::2]), x)
    check(lambda xp, x: x / 0, y)
    check(lambda xp, x: x**2, y, rtol=4 * np.finfo(dtype).eps)
    check(lambda xp, x: xp.astype(x, dtype), real.astype("int32"))


@sampling("dtype", ["complex64", "complex128"], "complex64")
def test_complex_edge_values(dtype):
    parts = [0, -0.0, 0.5, 2.5, -3, np.inf, -np.inf, np.nan]
    numbers = np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    x, y = (each.ravel()[:-3] for each in np.meshgrid(numbers, numbers))

    def by_parts(name, *operands, rtol=0):
        for part in ("real", "imag"):
            function = named(name)
            check(lambda xp, *a: getattr(xp, part)(function(xp, *a)), *operands, rtol=rtol)  # noqa: B023

    for name in ("equal", "not_equal"):
        check(named(name), x, y)
        check(named(name), x, 2.5 - 3j)
    for name in ("isnan", "isinf", "isfinite", "logical_not"):
        check(named(name), x)
    check(named("abs"), x, rtol=2 * np.finfo(dtype).eps)
    by_parts("round", x)
    by_parts("maximum", x, y)
    by_parts("minimum", x, y)
    by_parts("where", x.real < y.imag, x, y)
    by_parts("where", (x.real < y.imag)[:99, None], x[:41], 1j)
    by_parts("reciprocal", x, rtol=4 * np.finfo(dtype).eps)
    by_parts("divide", x, y, rtol=4 * np.finfo(dtype).eps)
    by_parts("tril", x[:1200].reshape(30, 40))
    for name, axis in itertools.product(("any", "all", "count_nonzero"), (None, 0, 1)):
        check(named(name, axis=axis), numbers.reshape(8, 8))


@pytest.mark.parametrize("dtype", FLOATS)
def test_roots_and_reciprocals_as_powers(dtype):
    x = edges(dtype)
    roots = np.where(np.isinf(x), np.inf, np.abs(np.sqrt(x)))  # The standard's, for -0 and -inf.
    check(lambda xp, x: x**0.5, x, expected=roots)
    check(lambda xp, x: x**-1, x, expected=1 / x)


@pytest.mark.parametrize("dtype", ["bool", "int16", "int64"])
def test_integers_are_finite(dtype):
    for name in ("isnan", "isinf", "isfinite"):
        check(named(name), sample((3, 41), dtype))


@sampling("dtype", ["uint8", "int64"], "uint8")
def test_rolls_triangles_and_integer_products(dtype):
    x = np.random.default_rng(0).integers(0, 99, (3, 30, 41)).astype(dtype)
    for k in (-31, -2, 0, 7, 41):
        check(named("tril", k=k), x)
        check(named("triu", k=k), x)
        check(lambda xp, x, k=k: xp.roll(x, (k, 3), axis=(2, 0)), x)
    check(named("matmul"), x, x[0, 0])
    check(named("matmul"), x[0, :, 0], x)

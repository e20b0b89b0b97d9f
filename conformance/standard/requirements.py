"""Cuts a call down to what the standard requires of any namespace, at the version it declares.

The table holds xsparse to NumPy's behaviour wherever the standard is silent. Each rule here takes
away one such demand: it returns the call, a narrower one, or None.
"""

import dataclasses

import numpy as np

from . import names
from .reference import expected_result

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_ADDED = {
    "2022.12": "__complex__ conj imag isdtype real take fft",
    "2023.12": "clip copysign cumulative_sum hypot maximum minimum moveaxis repeat searchsorted "
    "signbit tile unstack",
    "2024.12": "count_nonzero cumulative_prod diff nextafter reciprocal take_along_axis",
    "2025.12": "broadcast_shapes isin linalg.eig linalg.eigvals",
}
_SINCE = {name: version for version, added in _ADDED.items() for name in added.split()}
_STANDARD = {
    *names.MAIN.split(),
    *(f"linalg.{name}" for name in names.LINALG.split()),
    *(f"fft.{name}" for name in names.FFT.split()),
    *(f"__{name}__" for name in names.OTHER_OPERATORS.split()),
    *(f"__{form}{op}__" for form in ("", "r", "i") for op in names.ARITHMETIC_OPERATORS.split()),
    *("T", "mT"),
}
_RULES = []


def is_standard(name, version):
    since = _SINCE.get(name) or _SINCE.get(name.partition(".")[0], VERSIONS[0])
    return name in _STANDARD and since <= version


def required(case, call, space):
    """Return as much of `call` as the namespace `space` owes, or None."""
    name = case.stands_for or case.name
    if call.extension:
        return None
    if call.error:
        owed = _required_error(call, case, space)
        return owed and _what_the_namespace_has(owed, case, space)
    for functions, before, rule in _RULES:
        applies = functions is None or name in functions
        if applies and space.version < before and (call := rule(call, case, space)) is None:
            return None
    return call


def _rule(functions=None, before="9999"):
    """Register a rule for the functions in a string, and the versions that precede `before`."""

    def register(rule):
        _RULES.append((functions and functions.split(), before, rule))
        return rule

    return register


def _unless(functions, test, before="9999"):
    """Register a rule that drops the calls whose arguments pass `test`."""
    _rule(functions, before)(lambda call, *_: None if test(*call.args, **call.options) else call)


def _required_error(call, case, space):
    """Few errors are a must, and fewer have a class. Bounds need not be checked."""
    name = case.name
    if name == "__int__":
        return call if space.version >= "2022.12" else None
    if name == "__getitem__":
        key = call.args[1] if isinstance(call.args[1], tuple) else (call.args[1],)
        is_mask = getattr(key[0], "dtype", None) == np.bool_
        malformed = sum(item is Ellipsis for item in key) > 1 or len(key) > call.args[0].ndim
        return call if malformed or (is_mask and space.can("boolean indexing")) else None
    if name == "nonzero" and not space.can("data-dependent shapes"):
        return None
    if name in ("broadcast_to", "broadcast_arrays", "nonzero", "expand_dims"):
        return call.raising(Exception)
    try:
        np.broadcast_shapes(*(array.shape for array in call.arrays()))
    except ValueError:
        return call.raising(Exception) if case.elementwise else None
    return None


def _is_array(value):
    return isinstance(value, np.ndarray)


def _is_scalar(value):
    return isinstance(value, int | float | complex)


def _replaced(call, is_open):
    """Overwrite the operands' elements where `is_open`, until it holds nowhere."""
    for values in ((5, 2), (1, 1), None):
        with np.errstate(all="ignore"):
            marked = np.asarray(is_open(*call.args))
        if not marked.any():
            return call
        if values is not None:
            args = zip(call.args, values, strict=False)
            call = dataclasses.replace(call, args=tuple(_overwritten(*a, marked) for a in args))
    return None


def _overwritten(array, value, marked):
    if not _is_array(array):
        return array
    marked = np.broadcast_to(marked, np.broadcast_shapes(marked.shape, array.shape))
    marked = marked.any(axis=tuple(range(marked.ndim - array.ndim)))
    marked = marked.any(tuple(i for i, n in enumerate(array.shape) if n == 1), keepdims=True)
    # Not one value throughout, which would hide a read from the wrong place.
    varied = value + np.arange(array.size).reshape(array.shape) % 3 * (value > 1)
    varied = varied + 0.5j if _kind(array) == "c" else varied
    return np.where(marked, varied, array).astype(array.dtype)


def _open_where(functions, is_open, kinds):
    """Register a rule for elements at which an elementwise result is left open."""

    @_rule(functions)
    def rule(call, *_):
        return _replaced(call, is_open) if np.result_type(*call.args).kind in kinds else call


# Signatures and dtypes that came later.


@_rule(before="2024.12")
def _functions_take_no_scalars(call, case, _):
    has_scalar = case.elementwise and not case.method and any(map(_is_scalar, call.args))
    return None if has_scalar else call


def _has_negative_index(x, index, **_):
    return np.any(index < 0)


def _kind(x):
    return x.dtype.kind


_unless("__bool__", lambda x: _kind(x) != "b", before="2022.12")
_unless("__int__", lambda x: _kind(x) not in "iu", before="2022.12")
_unless("__float__", lambda x: _kind(x) != "f", before="2022.12")
_unless("linalg.cross", lambda x, y, **_: x.shape != y.shape, before="2022.12")
_unless("from_dlpack", lambda x, **options: options, before="2023.12")
_unless("tensordot linalg.tensordot", lambda *_, axes=2: np.min(axes) < 0, before="2023.12")
_unless(
    "sum prod linalg.trace",
    lambda x, dtype=None, **_: dtype is None and _kind(x) in "fc",
    before="2023.12",
)
_unless("conj real", lambda x: _kind(x) != "c", before="2024.12")
_unless("mean", lambda x, **_: _kind(x) == "c", before="2024.12")
_unless("take", _has_negative_index, before="2024.12")
_unless("fft.fftfreq fft.rfftfreq", lambda n, dtype=None, **_: dtype is not None, before="2024.12")
_unless("clip", lambda *x, **ends: any(np.isnan(e).any() for e in ends.values()), before="2024.12")
_unless("expand_dims", lambda x, axis: isinstance(axis, tuple), before="2025.12")
_unless("permute_dims", lambda x, axes: min(axes) < 0, before="2025.12")
_unless("searchsorted", lambda x1, x2, **_: _is_scalar(x2), before="2025.12")


# Promotion and casts.


def _promotes(first, second):
    first, second = (getattr(each, "dtype", each) for each in (first, second))
    kinds = {first.kind, second.kind}
    if kinds == {"i", "u"}:
        return np.result_type(first, second).kind == "i"
    return len(kinds) == 1 or kinds == {"f", "c"}


_unless("can_cast result_type", lambda *pair: not _promotes(*pair))
_unless("asarray", lambda x, dtype=None, **_: _is_array(x) and dtype and not _promotes(x, dtype))
_unless("meshgrid", lambda *arrays, **_: _kind(arrays[0]) == "b")
# The text asks for NaN + NaN j, which is not what Python's own complex(nan) gives.
_unless("__complex__", lambda x: _kind(x) == "f" and np.isnan(x))


@_rule("astype")
def _casts_of_what_fits(call, *_):
    """Neither wrapping nor the rounding of a fraction is laid down."""
    x, target = call.args
    if target.kind not in "iu" or _kind(x) == "b":
        return call
    limits = np.iinfo(target)
    fits = (x >= limits.min) & (x <= limits.max)
    return call.holding([np.where(fits, np.floor(x), 1).astype(x.dtype)])


# Integers: division by zero, long shifts and overflow.


def _overflows(function):
    def is_open(*args):
        limits = np.iinfo(np.result_type(*args))
        exact = function(*(np.asarray(each, np.float64) for each in args))
        # float64 cannot tell the ends of 64-bit integers from their neighbours.
        margin = 1 - 2**-50 if limits.bits == 64 else 1
        return ~((exact >= limits.min * margin) & (exact <= limits.max * margin))

    return is_open


for _name in ("abs", "add", "multiply", "negative", "pow", "square", "subtract"):
    _open_where(_name, _overflows(getattr(np, _name)), "iu")
_open_where("floor_divide remainder", _overflows(np.divide), "iu")
_open_where("bitwise_left_shift", _overflows(lambda x, count: x * 2**count), "iu")
_open_where(
    "bitwise_left_shift bitwise_right_shift",
    lambda x, count: np.asarray(count) >= 8 * np.result_type(x, count).itemsize,
    "iu",
)


@_rule(
    "sum prod cumulative_sum cumulative_prod diff matmul tensordot vecdot linalg.matmul "
    "linalg.tensordot linalg.vecdot linalg.cross linalg.outer linalg.trace"
)
def _totals_that_fit(call, case, space):
    result = expected_result(case, call)
    if _kind(result) not in "iu":
        return call
    floats = call.mapped(lambda x: x.astype(np.float64))
    options = {key: value for key, value in floats.options.items() if key != "dtype"}
    plain = dataclasses.replace(case, method=None, name=case.stands_for or case.name)
    exact = expected_result(plain, dataclasses.replace(floats, options=options))
    held = result.astype(space.result_dtype(case, call, result.dtype))
    return call if np.allclose(held, exact, rtol=1e-9, atol=0) else None


# Special values that have no rule.


# Libraries may follow Python instead, where an operand is infinite.
_open_where("floor_divide", lambda x1, x2: np.isinf(x1) | np.isinf(x2), "f")
# Every branch cut is provisional.
_open_where("log log2 log10 sqrt", lambda x: (x.imag == 0) & (x.real < 0) & np.isfinite(x), "c")
_open_where("log1p", lambda x: (x.imag == 0) & (x.real < -1) & np.isfinite(x), "c")
_open_where("acosh", lambda x: (x.imag == 0) & (x.real < 1) & (x != 0) & np.isfinite(x), "c")
_open_where("acos asin atanh", lambda x: (x.imag == 0) & (abs(x) > 1) & np.isfinite(x), "c")
_open_where("asinh atan", lambda x: (x.real == 0) & (abs(x) > 1) & np.isfinite(x), "c")
_open_where("log2 log10", lambda x: ~np.isfinite(x) | (x == 0), "c")
_open_where("acosh", lambda x: (x.real == 0) & np.signbit(x.real) & np.isnan(x.imag), "c")
_open_where("pow", lambda x1, x2: np.asarray(x1) == 0, "c")
# The standard excuses old C libraries here.
_open_where("tanh", lambda x: (x.real == 0) & ~np.isfinite(x.imag), "c")
_open_where("tan", lambda x: (x.imag == 0) & ~np.isfinite(x.real), "c")


@_rule("sort argsort searchsorted argmax argmin")
def _values_that_have_an_order(call, case, _):
    """NaN and the signs of zeros have none. A NaN becomes infinity, which keeps a sorted order."""

    def ordered(x):
        return np.where(np.isnan(x), np.inf, x + 0).astype(x.dtype) if _kind(x) == "f" else x

    return call.mapped(ordered)


@_rule("matmul vecdot linalg.matmul linalg.vecdot linalg.vector_norm")
def _finite_linear_algebra(call, *_):
    return call.mapped(lambda x: np.where(np.isfinite(x), x, 1).astype(x.dtype))


_unless("linalg.qr", lambda x, **_: x.shape[-2] < x.shape[-1])  # It needs full column rank.
_unless("diff", lambda x, axis=-1, n=1, **_: n > x.shape[axis])
_rule()(lambda call, *_: None if call.options.get("axis") == () else call)  # No meaning is given.


# Subscripts, and what a namespace may say that it lacks.


@_rule("__getitem__ __setitem__")
def _keys_of_the_standard(call, case, space):
    x, key = call.args[:2]
    if _is_array(key) and _kind(key) == "b":
        is_scalar = case.name == "__getitem__" or np.ndim(call.args[2]) == 0
        return call if space.can("boolean indexing") and is_scalar else None
    items = key if isinstance(key, tuple) else (key,)
    if any(map(_is_array, items)):
        if space.version < "2024.12" or case.name == "__setitem__" or len(items) != x.ndim:
            return None
        are_indices = all(type(i) is int or (_is_array(i) and i.dtype == np.int64) for i in items)
        return call if are_indices else None
    axes = [item for item in items if item is not None and item is not Ellipsis]
    if len(axes) != x.ndim and Ellipsis not in items:
        return None
    ends = (end or 0 for item in axes if isinstance(item, slice) for end in (item.start, item.stop))
    if any(abs(end) > max(x.shape) for end in ends):
        return None
    return None if case.name == "__setitem__" and None in items else call


@_rule("take_along_axis")
def _indices_of_the_default_dtype(call, case, space):
    """Unlike `take`, it is not said to accept every integer dtype."""
    x, indices = call.args
    return call.holding([x, indices.astype(space.defaults["indexing"])])


@_rule("nonzero unique_all unique_counts unique_inverse unique_values repeat")
def _shapes_that_follow_data(call, case, space):
    is_fixed = case.name == "repeat" and not _is_array(call.args[1])
    return call if is_fixed or space.can("data-dependent shapes") else None


@_rule()
def _what_the_namespace_has(call, case, space):
    """Indices take its own dtype for them. Other calls are dropped if it lacks a dtype or rank."""
    if "int64" not in space.dtypes:
        index = space.defaults["indexing"]
        call = call.mapped(lambda x: x.astype(index) if x.dtype == np.int64 else x)
    named = [each for each in (*call.args, *call.options.values()) if isinstance(each, np.dtype)]
    dtypes = {*named, *(array.dtype for array in call.arrays())}
    rank = max((array.ndim for array in call.arrays()), default=0)
    fits = all(dtype.name in space.dtypes for dtype in dtypes) and rank <= space.max_rank
    return call if fits else None

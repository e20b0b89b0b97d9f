"""Sums, products, extremes and moments, along axes or running."""

from __future__ import annotations

import math

from . import _dtypes, _elementwise, _operands, _type_functions
from ._array import Array, wrap
from ._dtypes import DType, DTypeLike
from ._fused import fused_off_host
from ._profile import recorded
from ._result_kind import reduced_as
from ._router import compose, delegate, route_alike
from ._shapes import MAX_DIMENSIONS, Axes, as_axes, as_axis

_EVERY_AXIS = [tuple(range(ndim)) for ndim in range(MAX_DIMENSIONS + 1)]
_MAX_RUNNING_TERMS = 64  # A running sum of so few is within our bound on the error.
_MIN_SCAN_SIZE = 2**16
_WIDENED = {"b": _dtypes.int64, "i": _dtypes.int64, "u": _dtypes.uint64}


def accumulating(x: Array, dtype: DTypeLike | None) -> tuple[Array, DType]:
    """Return the operand and the dtype of a sum or product."""
    x = x if isinstance(x, Array) else _operands.cast_first(x, dtype)
    if dtype is None:
        own = x.dtype
        return x, _WIDENED.get(own.kind, own)
    dtype = _dtypes.as_dtype(dtype, x._device)
    _operands.check_kind("a sum or product", dtype, "iufc", "a numeric dtype")
    # Libraries disagree on whether a narrowing cast comes before or after the arithmetic.
    if x.dtype.kind != "b" and _dtypes.needs_cast(x.dtype, dtype):
        x = _type_functions.astype(x, dtype)
    return x, dtype


def as_floating(x: Array) -> Array:
    """Return an operand with its integers or booleans as the default float."""
    x = _operands.as_array(x)
    return _operands.with_dtype(x, _dtypes.floating(x.dtype, x._device), x._device)


def widened(x: Array) -> Array:
    """Return `x` in a dtype whose totals and counts do not overflow as soon as float16's do."""
    return _type_functions.astype(x, _dtypes.float32) if x.dtype.char == "e" else x


@recorded
def sum(
    x: Array,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Add the elements along `axis`, in `dtype`. By default integers widen to 64 bits.

    Examples
    --------
    >>> xs.sum(xs.asarray([[1, 2], [3, 4]]), axis=0)
    Array([4, 6], dtype=int64)
    """
    if sparse is not None:
        return reduced_as(sparse, sum, x, axis=axis, dtype=dtype, keepdims=keepdims)
    x, dtype = accumulating(x, dtype)
    axes = reduced_axes(x, axis)
    if dtype.char == "e":
        total = sum(x, axis=axes, dtype=_dtypes.float32, keepdims=keepdims)
        return _type_functions.astype(total, dtype)
    return reduce("sum", x, axes, keepdims, dtype=dtype)


@recorded
def prod(
    x: Array,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Multiply the elements along `axis`, in `dtype`. By default integers widen to 64 bits.

    A floating result overflows or underflows only if the exact product does, in whatever order
    the factors come.

    Examples
    --------
    >>> xs.prod(xs.asarray([[1, 2], [3, 4]]), axis=0)
    Array([3, 8], dtype=int64)
    """
    if sparse is not None:
        return reduced_as(sparse, prod, x, axis=axis, dtype=dtype, keepdims=keepdims)
    x, dtype = accumulating(x, dtype)
    if dtype.char == "e":
        product = prod(x, axis=axis, dtype=_dtypes.float32, keepdims=keepdims)
        return _type_functions.astype(product, dtype)
    return reduce("prod", x, reduced_axes(x, axis), keepdims, dtype=dtype)


@recorded
def max(
    x: Array, /, *, axis: Axes | None = None, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Return the greatest element along `axis`, or NaN if there is one.

    Examples
    --------
    >>> xs.max(xs.asarray([[1, 5], [3, 4]]), axis=1)
    Array([5, 4], dtype=int64)
    """
    if sparse is not None:
        return reduced_as(sparse, max, x, axis=axis, keepdims=keepdims)
    return _extreme("max", x, axis, keepdims)


@recorded
def min(
    x: Array, /, *, axis: Axes | None = None, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Return the least element along `axis`, or NaN if there is one.

    Examples
    --------
    >>> xs.min(xs.asarray([[1, 5], [3, 4]]), axis=1)
    Array([1, 3], dtype=int64)
    """
    if sparse is not None:
        return reduced_as(sparse, min, x, axis=axis, keepdims=keepdims)
    return _extreme("min", x, axis, keepdims)


def _extreme(name: str, x: Array, axis: Axes | None, keepdims: bool) -> Array:
    x = _operands.as_array(x)
    axes = reduced_axes(x, axis)
    check_has_extreme(name, x, axes)
    return reduce(name, x, axes, keepdims)


@recorded
def mean(
    x: Array, /, *, axis: Axes | None = None, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Return the average along `axis`. That of integers is a float, and that of nothing is NaN.

    Examples
    --------
    >>> xs.mean(xs.asarray([1, 2, 6]))
    Array(3., dtype=float64)
    """
    if sparse is not None:
        return reduced_as(sparse, mean, x, axis=axis, keepdims=keepdims)
    return _moment("mean", x, axis, keepdims)


@recorded
def var(
    x: Array,
    /,
    *,
    axis: Axes | None = None,
    correction: float = 0.0,
    keepdims: bool = False,
    sparse: bool | None = None,
    ddof: float | None = None,
) -> Array:
    """Return the variance along `axis`, dividing by the count less `correction`.

    It is NaN unless that divisor is positive. `ddof` is NumPy's name for `correction`.

    Examples
    --------
    >>> xs.var(xs.asarray([1.0, 3.0, 5.0]), correction=1)
    Array(4., dtype=float64)
    """
    correction = _correction(correction, ddof)
    if sparse is not None:
        return reduced_as(sparse, var, x, axis=axis, correction=correction, keepdims=keepdims)
    return _moment("var", x, axis, keepdims, correction=float(correction))


@recorded
def std(
    x: Array,
    /,
    *,
    axis: Axes | None = None,
    correction: float = 0.0,
    keepdims: bool = False,
    sparse: bool | None = None,
    ddof: float | None = None,
) -> Array:
    """Return the standard deviation along `axis`: the square root of `var`.

    Examples
    --------
    >>> xs.std(xs.asarray([1.0, 3.0, 5.0]), correction=1)
    Array(2., dtype=float64)
    """
    correction = _correction(correction, ddof)
    if sparse is not None:
        return reduced_as(sparse, std, x, axis=axis, correction=correction, keepdims=keepdims)
    return _moment("std", x, axis, keepdims, correction=float(correction))


def _correction(correction: float, ddof: float | None) -> float:
    if correction and ddof:
        raise ValueError("give correction or ddof, not both")
    return ddof or correction


def _moment(name: str, x: Array, axis: Axes | None, keepdims: bool, **options: float) -> Array:
    x = as_floating(x)
    axes, shape = reduced_axes(x, axis), x.shape
    count = math.prod([shape[each] for each in axes])
    if x.format != "dense":
        return reduce(name, x, axes, keepdims, **options)
    if not count > options.get("correction", 0) or 0 in shape:
        # Nothing to divide by. Libraries warn here, or give zero or infinity.
        undefined = sum(x, axis=axes, keepdims=keepdims) * math.nan
        return undefined if name == "mean" else _elementwise.real(undefined)
    if count <= _MAX_RUNNING_TERMS and x.dtype.char != "e":
        return reduce(name, x, axes, keepdims, **options)
    return _long_moment(x, name, axes, count, keepdims, options.get("correction", 0))


@fused_off_host
def _long_moment(
    x: Array, name: str, axes: tuple[int, ...], count: int, keepdims: bool, correction: float
) -> Array:
    """Libraries take moments with running sums, where `sum` is accurate at any length."""
    if name == "mean":
        moment = sum(widened(x), axis=axes, keepdims=keepdims) / float(count)
        return _operands.with_dtype(moment, x.dtype, x._device)
    moment = _scatter(widened(x), axes, count, keepdims) / (count - correction)
    moment = _elementwise.sqrt(moment) if name == "std" else moment
    return _operands.with_dtype(moment, _dtypes.real_dtype(x.dtype), x._device)


def _scatter(x: Array, axes: tuple[int, ...], count: int, keepdims: bool) -> Array:
    """Sum the squared distances from the mean."""
    deviations = x - sum(x, axis=axes, keepdims=True) / float(count)
    # They would sum to zero but for the rounding of the mean, which this takes back out.
    drift = squared(sum(deviations, axis=axes, keepdims=keepdims) / float(count)) * float(count)
    total = sum(squared(deviations), axis=axes, keepdims=keepdims)
    return _elementwise.where(drift < total, total - drift, total * _elementwise.isinf(total))


def squared(x: Array) -> Array:
    """Return the squared magnitudes."""
    return x * x if x.dtype.kind == "f" else _elementwise.real(x * _elementwise.conj(x))


@recorded
def cumulative_sum(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Return the running totals along `axis`, which only a 1-D `x` may leave out.

    `dtype` is as for `sum`. With `include_initial`, they start with zero.

    Examples
    --------
    >>> xs.cumulative_sum(xs.asarray([1, 2, 3]), include_initial=True)
    Array([0, 1, 3, 6], dtype=int64)
    """
    return _running("cumulative_sum", x, axis, dtype, include_initial)


@recorded
def cumulative_prod(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Return the running products along `axis`, which only a 1-D `x` may leave out.

    `dtype` and overflow are as for `prod`. With `include_initial`, they start with one.

    Examples
    --------
    >>> xs.cumulative_prod(xs.asarray([2, 3, 4]))
    Array([ 2,  6, 24], dtype=int64)
    """
    return _running("cumulative_prod", x, axis, dtype, include_initial)


def _running(
    name: str, x: Array, axis: int | None, dtype: DTypeLike | None, initial: bool
) -> Array:
    x, dtype = accumulating(x, dtype)
    if axis is None and x.ndim != 1:
        raise ValueError(f"{name} needs an axis for an array of shape {x.shape}")
    axis = as_axis(axis or 0, x.ndim)
    is_long_line = x.format == "dense" and x.ndim == 1 and x.size >= _MIN_SCAN_SIZE
    if is_long_line and name == "cumulative_sum" and dtype == _dtypes.int64:
        return compose("sum_integers", x)[0 if initial else 1 :]
    if dtype.char == "e":
        return _type_functions.astype(_running(name, x, axis, _dtypes.float32, initial), dtype)
    return route_alike(name, x, dtype, axis=axis, dtype=dtype, include_initial=bool(initial))


def reduced_axes(x: Array, axis: Axes | None) -> tuple[int, ...]:
    """Return the axes that a reduction removes, sorted."""
    if axis is None:
        return _EVERY_AXIS[len(x.shape)]
    return tuple(sorted(as_axes(axis, len(x.shape))))


def check_has_extreme(name: str, x: Array, axes: tuple[int, ...]) -> None:
    """Raise unless the elements along `axes` are real, and there are some."""
    _operands.check_kind(name, x.dtype, "biuf", "real numbers")
    shape = x.shape
    if 0 in shape and any(shape[axis] == 0 for axis in axes):
        raise ValueError(f"{name} of no elements is undefined: shape {shape}, axes {axes}")


def reduce(name: str, x: Array, axis: Axes | None, keepdims: bool, **options: object) -> Array:
    """Run the reduction `name` over checked axes."""
    if x.format != "dense":
        return delegate(name, x, axis=axis, keepdims=bool(keepdims), **options)
    buffer = x._device._functions[name](x._data, axis=axis, keepdims=bool(keepdims), **options)
    return wrap(buffer, x._device)

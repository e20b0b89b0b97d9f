"""Reductions that skip NaN. They are composed of others, so they work on every format."""

from __future__ import annotations

import math
from collections.abc import Callable

from . import _elementwise, _operands, _searching, _statistics, _type_functions, _utility
from ._array import Array
from ._dtypes import DTypeLike, as_dtype, real_dtype
from ._fused import fused
from ._profile import recorded
from ._result_kind import reduced_as
from ._shapes import Axes


def _replaced(x: Array, value: float, dtype: DTypeLike | None = None) -> Array:
    given, x = x, _operands.as_array(x)
    # NaN must outlive the cast, so an integer dtype applies early only to what can hold none.
    if (
        x is not given
        and dtype is not None
        and (x.dtype.kind in "biu" or as_dtype(dtype).kind in "fc")
    ):
        x = _operands.cast_first(given, dtype)
    return _elementwise.where(x == x, x, value) if x.dtype.kind in "fc" else x


@recorded
@fused
def nansum(
    x: Array,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Do `sum` with NaN counted as zero.

    Parameters
    ----------
    x
        A dense or sparse array.
    axis
        The axes to reduce. By default all.
    dtype
        What to add in. By default that of `x`, with integers widened to 64 bits.
    keepdims
        Whether the reduced axes stay, with extent one.
    sparse
        Whether the result is COO or dense. By default its size decides, if `x` is sparse.

    Returns
    -------
    Array
        The totals, which are zero where there is only NaN.

    Raises
    ------
    ValueError
        If an axis is out of range or named twice.
    TypeError
        If `dtype` is not numeric.

    Examples
    --------
    >>> xs.nansum(xs.asarray([1.0, xs.nan, 3.0]))
    Array(4., dtype=float64)
    """
    if sparse is not None:
        return reduced_as(sparse, nansum, x, axis=axis, dtype=dtype, keepdims=keepdims)
    return _statistics.sum(_replaced(x, 0, dtype), axis=axis, dtype=dtype, keepdims=keepdims)


@recorded
def nanprod(
    x: Array,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Do `prod` with NaN counted as one.

    Parameters
    ----------
    x
        A dense or sparse array.
    axis
        The axes to reduce. By default all.
    dtype
        What to multiply in. By default that of `x`, with integers widened to 64 bits.
    keepdims
        Whether the reduced axes stay, with extent one.
    sparse
        Whether the result is COO or dense. By default its size decides, if `x` is sparse.

    Returns
    -------
    Array
        The products, which are one where there is only NaN.

    Raises
    ------
    ValueError
        If an axis is out of range or named twice.
    TypeError
        If `dtype` is not numeric.

    Examples
    --------
    >>> xs.nanprod(xs.asarray([2.0, xs.nan, 3.0]))
    Array(6., dtype=float64)
    """
    if sparse is not None:
        return reduced_as(sparse, nanprod, x, axis=axis, dtype=dtype, keepdims=keepdims)
    return _statistics.prod(_replaced(x, 1, dtype), axis=axis, dtype=dtype, keepdims=keepdims)


@recorded
def nancumsum(x: Array, /, *, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """Do `cumulative_sum` with NaN counted as zero.

    Parameters
    ----------
    x
        A dense array.
    axis
        The axis to run along, which only a 1-D `x` may leave out.
    dtype
        What to compute in. By default that of `x`, with integers widened to 64 bits.

    Returns
    -------
    Array
        Of the shape of `x`.

    Raises
    ------
    ValueError
        If `axis` is missing or out of range.
    TypeError
        If `x` is sparse, or `dtype` is not numeric.

    Examples
    --------
    >>> xs.nancumsum(xs.asarray([1.0, xs.nan, 3.0]))
    Array([1., 1., 4.], dtype=float64)
    """
    return _statistics.cumulative_sum(_replaced(x, 0, dtype), axis=axis, dtype=dtype)


@recorded
def nancumprod(x: Array, /, *, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """Do `cumulative_prod` with NaN counted as one.

    Parameters
    ----------
    x
        A dense array.
    axis
        The axis to run along, which only a 1-D `x` may leave out.
    dtype
        What to compute in. By default that of `x`, with integers widened to 64 bits.

    Returns
    -------
    Array
        Of the shape of `x`.

    Raises
    ------
    ValueError
        If `axis` is missing or out of range.
    TypeError
        If `x` is sparse, or `dtype` is not numeric.

    Examples
    --------
    >>> xs.nancumprod(xs.asarray([2.0, xs.nan, 3.0]))
    Array([2., 2., 6.], dtype=float64)
    """
    return _statistics.cumulative_prod(_replaced(x, 1, dtype), axis=axis, dtype=dtype)


@recorded
@fused
def nanmax(
    x: Array, /, *, axis: Axes | None = None, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Do `max` of the elements that are not NaN. It is NaN where there are none.

    Parameters
    ----------
    x
        A dense or sparse array.
    axis
        The axes to reduce. By default all.
    keepdims
        Whether the reduced axes stay, with extent one.
    sparse
        Whether the result is COO or dense. By default its size decides, if `x` is sparse.

    Returns
    -------
    Array
        Of the dtype of `x`.

    Raises
    ------
    ValueError
        If an axis is empty, out of range or named twice.
    TypeError
        If `x` is complex.

    Examples
    --------
    >>> xs.nanmax(xs.asarray([1.0, xs.nan, 3.0]))
    Array(3., dtype=float64)
    """
    if sparse is not None:
        return reduced_as(sparse, nanmax, x, axis=axis, keepdims=keepdims)
    return _extreme(_statistics.max, -math.inf, x, axis, keepdims)


@recorded
@fused
def nanmin(
    x: Array, /, *, axis: Axes | None = None, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Do `min` of the elements that are not NaN. It is NaN where there are none.

    Parameters
    ----------
    x
        A dense or sparse array.
    axis
        The axes to reduce. By default all.
    keepdims
        Whether the reduced axes stay, with extent one.
    sparse
        Whether the result is COO or dense. By default its size decides, if `x` is sparse.

    Returns
    -------
    Array
        Of the dtype of `x`.

    Raises
    ------
    ValueError
        If an axis is empty, out of range or named twice.
    TypeError
        If `x` is complex.

    Examples
    --------
    >>> xs.nanmin(xs.asarray([1.0, xs.nan, 3.0]))
    Array(1., dtype=float64)
    """
    if sparse is not None:
        return reduced_as(sparse, nanmin, x, axis=axis, keepdims=keepdims)
    return _extreme(_statistics.min, math.inf, x, axis, keepdims)


def _extreme(
    reduction: Callable[..., Array], identity: float, x: Array, axis: Axes | None, keepdims: bool
) -> Array:
    x = _operands.as_array(x)
    result = reduction(_replaced(x, identity), axis=axis, keepdims=keepdims)
    if x.dtype.kind != "f":
        return result
    return _elementwise.where(_utility.any(x == x, axis=axis, keepdims=keepdims), result, math.nan)


@recorded
@fused
def nanargmax(
    x: Array, /, *, axis: int | None = None, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Do `argmax` of the elements that are not NaN.

    Parameters
    ----------
    x
        A dense or sparse array.
    axis
        The axis to search along. By default `x` is flattened.
    keepdims
        Whether the reduced axes stay, with extent one.
    sparse
        Whether the result is COO or dense. By default its size decides, if `x` is sparse.

    Returns
    -------
    Array
        The int64 place of the first such element.

    Raises
    ------
    ValueError
        If a line is empty or holds only NaN, or `axis` is out of range.
    TypeError
        If `x` is complex.

    Examples
    --------
    >>> xs.nanargmax(xs.asarray([1.0, xs.nan, 3.0]))
    Array(2, dtype=int64)
    """
    if sparse is not None:
        return reduced_as(sparse, nanargmax, x, axis=axis, keepdims=keepdims)
    return _arg_extreme(nanmax(x, axis=axis, keepdims=True), x, axis, keepdims)


@recorded
@fused
def nanargmin(
    x: Array, /, *, axis: int | None = None, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Do `argmin` of the elements that are not NaN.

    Parameters
    ----------
    x
        A dense or sparse array.
    axis
        The axis to search along. By default `x` is flattened.
    keepdims
        Whether the reduced axes stay, with extent one.
    sparse
        Whether the result is COO or dense. By default its size decides, if `x` is sparse.

    Returns
    -------
    Array
        The int64 place of the first such element.

    Raises
    ------
    ValueError
        If a line is empty or holds only NaN, or `axis` is out of range.
    TypeError
        If `x` is complex.

    Examples
    --------
    >>> xs.nanargmin(xs.asarray([xs.nan, 3.0, 1.0]))
    Array(2, dtype=int64)
    """
    if sparse is not None:
        return reduced_as(sparse, nanargmin, x, axis=axis, keepdims=keepdims)
    return _arg_extreme(nanmin(x, axis=axis, keepdims=True), x, axis, keepdims)


def _arg_extreme(extreme: Array, x: Array, axis: int | None, keepdims: bool) -> Array:
    if _utility.any(extreme != extreme):
        raise ValueError(f"a line along axis {axis} holds only NaN, so it has no extreme")
    return _searching.argmax(extreme == x, axis=axis, keepdims=keepdims)


@recorded
@fused
def nanmean(
    x: Array,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Do `mean` of the elements that are not NaN.

    Parameters
    ----------
    x
        A dense or sparse array.
    axis
        The axes to reduce. By default all.
    dtype
        What to convert `x` to first. Integers then become the default float.
    keepdims
        Whether the reduced axes stay, with extent one.
    sparse
        Whether the result is COO or dense. By default its size decides, if `x` is sparse.

    Returns
    -------
    Array
        The means, which are NaN where there is only NaN.

    Raises
    ------
    ValueError
        If an axis is out of range or named twice.

    Examples
    --------
    >>> xs.nanmean(xs.asarray([1.0, xs.nan, 3.0]))
    Array(2., dtype=float64)
    """
    if sparse is not None:
        return reduced_as(sparse, nanmean, x, axis=axis, dtype=dtype, keepdims=keepdims)
    x = _floating(x, dtype)
    wide = _statistics.widened(x)
    mean = nansum(wide, axis=axis, keepdims=keepdims) / _count(wide, axis, keepdims)
    return _operands.with_dtype(mean, x.dtype, x._device)


@recorded
@fused
def nanvar(
    x: Array,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    correction: float = 0.0,
    ddof: float = 0,
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Do `var` of the elements that are not NaN.

    Parameters
    ----------
    x
        A dense or sparse array.
    axis
        The axes to reduce. By default all.
    dtype
        What to convert `x` to first. Integers then become the default float.
    correction, ddof
        What to take from the count before dividing by it. `ddof` is NumPy's name.
    keepdims
        Whether the reduced axes stay, with extent one.
    sparse
        Whether the result is COO or dense. By default its size decides, if `x` is sparse.

    Returns
    -------
    Array
        Real floats, which are NaN unless that divisor is positive.

    Raises
    ------
    ValueError
        If both `correction` and `ddof` are given, or an axis is out of range or named twice.

    Examples
    --------
    >>> xs.nanvar(xs.asarray([1.0, xs.nan, 3.0]))
    Array(1., dtype=float64)
    """
    if sparse is not None:
        return reduced_as(
            sparse,
            nanvar,
            x,
            axis=axis,
            dtype=dtype,
            correction=correction,
            ddof=ddof,
            keepdims=keepdims,
        )
    if correction and ddof:
        raise ValueError(f"give correction or ddof, not both; got {correction} and {ddof}")
    x, correction = _floating(x, dtype), float(correction or ddof)
    if x.format != "dense":  # Its distances from a dense mean would be dense.
        axes = _statistics.reduced_axes(x, axis)
        return _statistics.reduce("nanvar", x, axes, keepdims, correction=correction)
    wide = _statistics.widened(x)
    distance = _elementwise.abs(wide - nanmean(wide, axis=axis, keepdims=True))
    squares = _elementwise.where(wide == wide, distance * distance, 0)
    count = _count(wide, axis, keepdims)
    divisor = _elementwise.where(count > correction, count - correction, math.nan)
    variance = _statistics.sum(squares, axis=axis, keepdims=keepdims) / divisor
    return _operands.with_dtype(variance, real_dtype(x.dtype), x._device)


@recorded
@fused
def nanstd(
    x: Array,
    /,
    *,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    correction: float = 0.0,
    ddof: float = 0,
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Return the square root of `nanvar`.

    Parameters
    ----------
    x
        A dense or sparse array.
    axis
        The axes to reduce. By default all.
    dtype
        What to convert `x` to first. Integers then become the default float.
    correction, ddof
        What to take from the count before dividing by it. `ddof` is NumPy's name.
    keepdims
        Whether the reduced axes stay, with extent one.
    sparse
        Whether the result is COO or dense. By default its size decides, if `x` is sparse.

    Returns
    -------
    Array
        Real floats, which are NaN unless that divisor is positive.

    Raises
    ------
    ValueError
        If both `correction` and `ddof` are given, or an axis is out of range or named twice.

    Examples
    --------
    >>> xs.nanstd(xs.asarray([1.0, xs.nan, 5.0]))
    Array(2., dtype=float64)
    """
    if sparse is not None:
        return reduced_as(
            sparse,
            nanstd,
            x,
            axis=axis,
            dtype=dtype,
            correction=correction,
            ddof=ddof,
            keepdims=keepdims,
        )
    var = nanvar(x, axis=axis, dtype=dtype, correction=correction, ddof=ddof, keepdims=keepdims)
    return _elementwise.sqrt(var)


def _floating(x: Array, dtype: DTypeLike | None) -> Array:
    x = x if dtype is None else _type_functions.astype(x, dtype, copy=False)
    return _statistics.as_floating(x)


def _count(x: Array, axis: Axes | None, keepdims: bool) -> Array:
    count = _statistics.sum(x == x, axis=axis, keepdims=keepdims)
    return _operands.with_dtype(count, real_dtype(x.dtype), x._device)

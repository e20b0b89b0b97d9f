"""Reductions and distinct values: take the stored entries, then count the absent ones in."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import DType, Scalar, handles, reshaped

from ..ops.comparison import all_differ
from ..ops.gathering import as_rows, repeat_rows
from ..ops.reductions import Reduction, identity
from ..ops.segments import count_up, lengths
from ..ops.selection import positions
from ._arrays import SparseArray, cast_fill
from ._convert import prune, to_dense
from ._factors import multiply_with_absent
from ._grouping import Grouping, group_entries, leading_runs
from ._layout import affordable, kind_like, same_fill, sparse_axes, unit, widened

Axes = tuple[int, ...]


def _keeping_dims(name: str) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """Register a reduction, and put its axes back with length one where that is asked."""

    def register(reduction: Callable[..., Array]) -> Callable[..., Array]:
        @handles(name)
        def call(
            x: SparseArray, *, axis: Axes | int | None, keepdims: bool, **options: object
        ) -> Array:
            if (source := x._source) is not None and axis is not None and axis != ():
                swapped = 1 - axis if isinstance(axis, int) else tuple(1 - a for a in axis[::-1])
                result = reduction(source, swapped, **options)
            else:
                result = reduction(x, axis, **options)
            if not keepdims:
                return result
            return xp.expand_dims(result, tuple(range(x.ndim)) if axis is None else axis)

        return reduction

    return register


def _fold(reduction: Reduction, x: SparseArray, axes: Axes, dtype: DType | None = None) -> Array:
    dtype = x.dtype if dtype is None else dtype
    split, wide = sparse_axes(x), _wide(dtype)
    values, fill = xp.astype(x._values, wide, copy=False), cast_fill(x._fill, wide)
    inner = tuple(axis - split + 1 for axis in axes if axis >= split)
    outer = axes[: len(axes) - len(inner)]
    span, block = (math.prod(x.shape[a] for a in part) for part in (axes, axes[len(outer) :]))
    is_total = reduction in ("sum", "prod")
    if inner:
        values = getattr(xp, reduction)(values, axis=inner)
    if outer and len(outer) == split and x.nnz:  # One group, which is a dense reduction.
        values = getattr(xp, reduction)(values, axis=0, **{"dtype": wide} if is_total else {})
        if fill != identity(reduction, wide) and (missing := span - x.nnz * block):
            if not is_total:
                values = (xp.minimum if reduction == "min" else xp.maximum)(values, fill.item())
            else:
                absent = xp.full((), missing, dtype=xp.int64, device=x.device)
                values = _include(reduction, values, fill, absent, span)
        return xp.astype(values, dtype, copy=False)
    groups = group_entries(x, outer) if outer else None
    if groups is None:
        values = xp.asarray(values, copy=not inner or None)
    else:
        values = groups.fold(values, reduction)
        if fill != identity(reduction, wide):
            absent = _column(span - groups.counts() * block, values.ndim)
            values = _include(reduction, values, fill, absent, span)

    def empty() -> complex:
        nothing = xp.asarray(identity(reduction, wide), device=x.device)
        everything = xp.asarray(span, dtype=xp.int64, device=x.device)
        return cast("complex", _include(reduction, nothing, fill, everything, span).item())

    return _result(x, groups, xp.astype(values, dtype, copy=False), empty)


def _include(reduction: Reduction, values: Array, fill: Any, absent: Array, most: int) -> Array:
    """Fold `absent` copies of `fill`, never more than `most`, into `values`."""
    if reduction in ("min", "max"):
        combined = (xp.minimum if reduction == "min" else xp.maximum)(values, fill)
    elif reduction == "sum":
        combined = values + (fill * xp.astype(absent, values.dtype) if np.isfinite(fill) else fill)
    elif fill == 0:
        combined = values * fill
    else:  # Integers, by squaring.
        for bit in range(most.bit_length()):
            values = xp.where((absent >> bit) & 1 == 1, values * fill, values)
            with np.errstate(all="ignore"):
                fill = fill * fill
        return values
    return xp.where(absent > 0, combined, values)


def _result(
    x: SparseArray, groups: Grouping | None, values: Array, empty: Callable[[], Scalar]
) -> Array:
    """Make the array with a row of `values` per group, and ``empty()`` where there is no group."""
    if groups is None:
        return prune(x._pattern, values, cast_fill(empty(), values.dtype))
    if groups.keys is None:
        return reshaped(values, *groups.grid, *values.shape[1:])
    fill = cast_fill(empty(), values.dtype)
    result = prune(kind_like(x, groups.grid).from_keys(groups.keys, groups.grid), values, fill)
    return to_dense(result) if affordable(result.size, x) else result


def _wide(dtype: DType) -> DType:
    """float16 would overflow or stall in a long sum, and cannot count."""
    return np.dtype(np.float32) if dtype == np.float16 else dtype


def _column(x: Array, ndim: int) -> Array:
    return reshaped(x, x.size, *(1,) * (ndim - 1))


for _reduction in ("sum", "min", "max"):
    _keeping_dims(_reduction)(functools.partial(_fold, _reduction))


@_keeping_dims("prod")
def _prod(x: SparseArray, axes: Axes, dtype: DType) -> Array:
    """Take all of a line's floating factors in one step, since a part of them could overflow."""
    if dtype.kind not in "fc":
        return _fold("prod", x, axes, dtype)
    span, fill = math.prod(x.shape[axis] for axis in axes), cast_fill(x._fill, dtype)

    def empty() -> Scalar:
        nothing = xp.empty(0, dtype=dtype, device=x.device)
        offsets = xp.zeros(2, dtype=xp.int64, device=x.device)
        power = multiply_with_absent(nothing, offsets, fill, offsets[1:] + span, span)
        return cast("complex", power.item())

    if not axes or axes[0] >= sparse_axes(x):
        inner = tuple(axis - sparse_axes(x) + 1 for axis in axes)
        return _result(x, None, xp.prod(x._values, axis=inner, dtype=dtype), empty)
    x = widened(x, axes[-1] + 1)
    groups = group_entries(x, axes)
    rows, offsets = groups.segments(xp.astype(x._values, dtype, copy=False))
    values = multiply_with_absent(rows, offsets, fill, span - lengths(offsets), span)
    return _result(x, groups, values, empty)


@_keeping_dims("any")
def _any(x: SparseArray, axes: Axes) -> Array:
    return xp.count_nonzero(x, axis=axes) > 0


@_keeping_dims("all")
def _all(x: SparseArray, axes: Axes) -> Array:
    return xp.count_nonzero(x, axis=axes) == math.prod(x.shape[axis] for axis in axes)


@_keeping_dims("count_nonzero")
def _count_nonzero(x: SparseArray, axes: Axes) -> Array:
    values, zero = x._values, x.dtype.type(0)
    if axes and values.ndim == 1 and x._fill == 0 and all_differ(as_rows(values), zero):
        if len(axes) == x.ndim:
            return xp.full((), x.nnz, dtype=xp.int64, device=x.device)
        groups = group_entries(x, axes)
        return _result(x, groups, groups.counts(), lambda: 0)
    return xp.sum(xp.astype(x, xp.bool, copy=False), axis=axes)


@_keeping_dims("sum_of_squares")
def _sum_of_squares(x: SparseArray, axes: Axes) -> Array:
    if len(axes) < x.ndim or x._fill != 0 or not sparse_axes(x):
        return xp.sum(_squared(x), axis=axes)
    flat = reshaped(x._values, x._values.size)
    return xp.real(xp.vecdot(flat, flat))


@_keeping_dims("mean")
def _mean(x: SparseArray, axes: Axes) -> Array:
    total = xp.sum(x, axis=axes, dtype=_wide(x.dtype))
    return xp.astype(total / float(math.prod(x.shape[axis] for axis in axes)), x.dtype, copy=False)


@_keeping_dims("var")
def _var(x: SparseArray, axes: Axes, correction: float) -> Array:
    return xp.astype(_wide_var(x, axes, correction), np.finfo(x.dtype).dtype, copy=False)


@_keeping_dims("std")
def _std(x: SparseArray, axes: Axes, correction: float) -> Array:
    return xp.astype(xp.sqrt(_wide_var(x, axes, correction)), np.finfo(x.dtype).dtype, copy=False)


@_keeping_dims("nanvar")
def _nanvar(x: SparseArray, axes: Axes, correction: float) -> Array:
    variance = _wide_var(x, axes, correction, skip_nan=True)
    return xp.astype(variance, np.finfo(x.dtype).dtype, copy=False)


def _wide_var(x: SparseArray, axes: Axes, correction: float, skip_nan: bool = False) -> Array:
    """Two passes, since the difference of two large moments would cancel."""
    x = widened(x, max(axes, default=-1) + 1)
    span, groups = math.prod(x.shape[axis] for axis in axes), group_entries(x, axes)
    values = xp.astype(x._values, _wide(x.dtype), copy=False)
    fill, real = cast_fill(x._fill, values.dtype), np.finfo(values.dtype).dtype
    if fill != 0 and np.isfinite(fill) and span > 2 * x.nnz:
        # Measure from the fill value, or the mean's rounding would count for every absent entry.
        values, fill = values - fill, values.dtype.type(0)
    absent = xp.astype(_column(span - groups.counts(), values.ndim), real)
    count = xp.full((), span, dtype=real, device=x.device)
    if skip_nan:
        absent = absent * int(fill == fill)
        count = absent + xp.astype(groups.fold(xp.astype(values == values, xp.int64), "sum"), real)

    def summed(stored: Array, each_absent: Array | Scalar) -> Array:
        stored = xp.where(values == values, stored, 0) if skip_nan else stored
        return groups.fold(stored, "sum") + xp.where(absent > 0, absent * each_absent, 0)

    mean = summed(values, fill) / count
    deviations, gap = values - groups.spread(mean), fill - mean
    # The deviations would sum to zero but for the rounding of the mean, which this takes back out.
    drift = _squared(summed(deviations, gap) / count) * count
    total = xp.maximum(summed(_squared(deviations), _squared(gap)) - drift, 0)
    variance = total / xp.where(count > correction, count - correction, math.nan)
    empty = 0 if np.isfinite(x._fill) and span > correction else math.nan
    return _result(x, groups, variance, lambda: empty)


def _squared(x: Array) -> Array:
    return x * x if x.dtype.kind == "f" else _squared(xp.real(x)) + _squared(xp.imag(x))


def _arg_extreme(reduction: Reduction, x: SparseArray, axis: int | None) -> Array:
    if axis is None and x._values.ndim == 1 and x.nnz:
        place = getattr(xp, f"arg{reduction}")(x._values)
        best, fill, key = x._values[place].item(), x._fill.item(), x._pattern.key_of(place)
        is_tie = same_fill(best, fill)
        wins = best != best or (best < fill if reduction == "min" else best > fill)
        if (wins and not is_tie) or x.nnz == x.size:
            return key
        gap = xp.full((), _first_absent(x), dtype=xp.int64, device=x.device)
        return xp.minimum(gap, key) if is_tie else gap
    line = xp.reshape(x, -1) if axis is None else xp.moveaxis(x, axis, -1)
    assert isinstance(line, SparseArray)
    line = widened(line, line.ndim)
    runs, length = leading_runs(line, line.ndim - 1), line.shape[-1]
    counts, values = runs.counts(), line._values
    best = _include(reduction, runs.fold(values, reduction), x._fill, length - counts, length)
    at = xp.astype(line._pattern.weighted(unit(line.shape, line.ndim - 1)), xp.int64, copy=False)
    stored = runs.fold(xp.where(_ties(values, runs.spread(best)), at, length), "min")
    # The entries before a line's first gap are those whose coordinate is their rank.
    ranks = count_up(line.nnz, x) - repeat_rows(runs.offsets[:-1], counts)
    gap = runs.fold(xp.astype(at == ranks, xp.int64), "sum")
    places = xp.where(_ties(best, x._fill), xp.minimum(stored, gap), stored)
    return _result(x, runs, places, lambda: 0)


def _first_absent(x: SparseArray) -> int:
    """Look in ranges that grow, since it is nearly always among the first few positions."""
    count = 2**8
    while True:
        absent = x._pattern.find(count_up(min(count, x.nnz + 1), x)) < 0
        if (places := positions(absent)).size:
            return int(places[0])
        count *= 2**4


def _ties(first: Array, second: Array | Scalar) -> Array:
    both_nan = xp.logical_and(first != first, second != second)
    return xp.logical_or(first == second, both_nan)


_keeping_dims("argmin")(functools.partial(_arg_extreme, "min"))
_keeping_dims("argmax")(functools.partial(_arg_extreme, "max"))


@handles("unique_values")
def _unique_values(x: SparseArray) -> Array:
    return xp.unique_values(_with_fill(x)[0])


@handles("unique_counts")
def _unique_counts(x: SparseArray) -> tuple[Array, Array]:
    elements, uncounted = _with_fill(x)
    values, counts = xp.unique_counts(elements)
    return values, xp.where(values == x._fill, counts + uncounted, counts)


def _with_fill(x: SparseArray) -> tuple[Array, int]:
    """Return the stored elements and the fill value, and how many absent ones that leaves out."""
    absent = x.size - x._values.size
    # The standard counts every NaN as distinct.
    copies = absent if x._fill != x._fill else min(absent, 1)
    fills = xp.full(copies, x._fill, dtype=x.dtype, device=x.device)
    return xp.concat([xp.reshape(x._values, -1), fills]), absent - copies

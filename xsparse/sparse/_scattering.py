"""Reductions by an index, when the values or the index are sparse."""

from __future__ import annotations

import math

import array_api as xp
from array_api import Array
from array_api.extend import handles

from ..ops.gathering import take_rows
from ..ops.ordering import group_keys
from ..ops.reductions import Reduction, accumulator, count_index, identity, reduce_segments
from ..ops.segments import lengths
from ._arrays import SparseArray
from ._convert import convert, prune
from ._factors import multiply_with_absent
from ._layout import kind_like, resized, sparse_axes, widened
from ._lookup import blocks_at
from ._pattern import CooPattern, unite

_WITH_ZERO = {"prod": xp.multiply, "min": xp.minimum, "max": xp.maximum}


@handles("scatter_reduce")
def _scatter_reduce(x: SparseArray, index: Array, size: int, reduction: Reduction) -> SparseArray:
    if x.fill_value != 0:
        raise ValueError(
            f"scatter_reduce needs the fill value zero, got {x.fill_value}; call xs.to_dense on "
            "the values first if they fit in memory"
        )
    x = widened(x, 1)
    grid = resized(x.shape, 0, size)[: sparse_axes(x)]
    keys, span = x._pattern.keys(), max(math.prod(grid[1:]), 1)
    slots = xp.astype(take_rows(index, keys // span), xp.int64)
    groups = group_keys(slots * span + keys % span, math.prod(grid))
    rows = take_rows(x._values, groups.order)
    pattern = kind_like(x, grid).from_keys(groups.keys, grid)
    if reduction == "sum":
        return prune(pattern, reduce_segments(rows, groups.offsets, reduction), x.fill_value)
    counts = xp.bincount(index, minlength=size)
    absent = take_rows(counts, groups.keys // span) - lengths(groups.offsets)
    if reduction == "prod" and x.dtype.kind in "fc":
        wide = xp.astype(rows, accumulator(x.dtype), copy=False)
        values = multiply_with_absent(wide, groups.offsets, wide.dtype.type(0), absent, index.size)
        values = xp.astype(values, x.dtype, copy=False)
    else:
        values = reduce_segments(rows, groups.offsets, reduction)
        is_whole = xp.reshape(absent == 0, (-1, *[1] * (values.ndim - 1)))
        values = xp.where(is_whole, values, _WITH_ZERO[reduction](values, x.fill_value))
    result = prune(pattern, values, x.fill_value)
    result[counts == 0] = identity(reduction, x.dtype)
    return result


@handles("count_index")
def _count_index(x: SparseArray, size: int) -> Array:
    x = convert(x, CooPattern, 1)
    counts = count_index(x._values.ravel(), size)
    if x.nnz < x.size:
        counts[int(x.fill_value)] += x.size - x.nnz
    return counts


@handles("total_index")
def _total_index(x: SparseArray, weights: SparseArray, size: int) -> Array:
    """Do `bincount` with weights: where either is stored, and then everywhere else at once."""
    x, weights = (convert(each, CooPattern, 1) for each in (x, weights))
    either = CooPattern(unite(x._pattern.keys(), weights._pattern.keys()), x.shape)
    totals = xp.scatter_reduce(blocks_at(weights, either, 1), blocks_at(x, either, 1), size)
    if either.nnz < x.size:
        totals[int(x.fill_value)] += weights.fill_value.item() * (x.size - either.nnz)
    return totals

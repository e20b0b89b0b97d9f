"""Reductions of dense arrays by an index."""

from __future__ import annotations

from array_api import Array
from array_api.extend import handles, reshaped

from ..ops.gathering import as_rows
from ..ops.reductions import Reduction, count_index, scatter_reduce


@handles("scatter_reduce", dense=True)
def _scatter_reduce(values: Array, index: Array, size: int, reduction: Reduction) -> Array:
    table = scatter_reduce(as_rows(values), reshaped(index, index.size), size, reduction)
    return reshaped(table, size, *values.shape[1:])


@handles("count_index", dense=True)
def _count_index(index: Array, size: int) -> Array:
    return count_index(reshaped(index, index.size), size)

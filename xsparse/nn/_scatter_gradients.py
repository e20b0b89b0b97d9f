"""The gradient of `scatter_reduce`."""

from __future__ import annotations

import math

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, as_array, integers, reshaped

from ..ops.gathering import take_rows
from ..ops.ordering import group_keys, search_sorted
from ..ops.reductions import count_index
from ..ops.segments import count_up, lengths
from ..ops.selection import positions
from ..sparse import SparseArray, to_dense
from ..sparse.internal import CooPattern, blocks_at
from ._floats import widened
from ._graph import EDGES, Graph
from ._vjp import gradient_for, gradient_of


@gradient_of(xp.scatter_reduce)
def _scatter_reduce(
    upstream: Array, result: Array, values: ArrayLike, index: ArrayLike, size: int, reduce: str
) -> list[Array | None]:
    x, size = as_array(values, result.device), result.shape[0]
    if x.dtype.kind != "f":
        return [None]
    slots = xp.astype(integers(index, result.device, "index", IndexError), xp.int64) % max(size, 1)
    counts = count_index(slots, size)
    if not isinstance(x, SparseArray):
        return [gradient_for(x, _passed_back(to_dense(upstream), x, slots, counts, reduce))]
    # Each position of the result that a stored entry reaches is a slot of its own.
    grid = size, *x._pattern.grid[1:]
    own, span = x._pattern.keys(), max(math.prod(grid[1:]), 1)
    keys = take_rows(slots, own // span) * span + own % span
    groups, stored = group_keys(keys, math.prod(grid)), x._values
    passed = blocks_at(upstream, CooPattern(groups.keys, grid), x.ndim)
    passed = xp.broadcast_to(passed, (groups.keys.size, *stored.shape[1:]))
    counts = take_rows(counts, groups.keys // span)
    # One zero, after the stored values, stands for a slot's absent ones.
    has_absent = positions(counts > lengths(groups.offsets))
    zeros = xp.zeros((has_absent.size, *stored.shape[1:]), dtype=x.dtype, device=x.device)
    slots = xp.concat([search_sorted(groups.keys, keys), has_absent])
    found = _passed_back(passed, xp.concat([stored, zeros]), slots, counts, reduce)
    return [gradient_for(x, found[: x.nnz, ...])]


def _passed_back(upstream: Array, x: Array, slots: Array, counts: Array, reduce: str) -> Array:
    """Return the gradient of dense `x`. The first of equal extremes takes all of it."""
    rows, passed = (
        widened(reshaped(each, each.shape[0], 1, math.prod(x.shape[1:]))) for each in (x, upstream)
    )
    graph, passed = Graph(slots[None, :], (counts.size,)), take_rows(passed, slots)
    if reduce == "mean":
        passed = passed / xp.astype(take_rows(counts, slots), passed.dtype)[:, None, None]
    elif reduce == "prod":
        is_zero = rows == 0
        factors, own_zeros = xp.where(is_zero, 1, rows), xp.astype(is_zero, xp.int64)
        others = take_rows(graph.product(factors, None, EDGES, 0), slots) / factors
        zeros = take_rows(graph.sum(own_zeros, None, EDGES, 0), slots)
        passed = passed * xp.where(zeros == own_zeros, others, 0)
    elif reduce != "sum":
        winners = graph.extremes(rows, None, EDGES, 0, reduce == "max")[1]
        has_won = take_rows(winners, slots) == count_up(slots.size, slots)[:, None, None]
        passed = xp.where(has_won, passed, 0)
    return reshaped(passed, *x.shape)

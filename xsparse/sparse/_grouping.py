"""Which entries a reduction over sparse axes combines.

A grouping has a group for each position of its `grid` that is in its `keys`, or for every position
if those are None. `fold` reduces a row per entry to a row per group, `spread` gives each entry its
group's row, and `counts` returns the number of entries in each group. `segments` puts the rows in
the groups' order, and returns the groups' offsets too.
"""

from __future__ import annotations

import math

import array_api as xp
from array_api import Array
from array_api.extend import reshaped

from ..ops.gathering import as_rows, repeat_rows, scatter, take_rows
from ..ops.keys import row_major
from ..ops.ordering import group_keys, search_sorted, sorted_runs
from ..ops.reductions import Reduction, count_index, reduce_segments, scatter_reduce
from ..ops.scans import run_offsets
from ..ops.segments import count_up, lengths
from ._arrays import SparseArray
from ._layout import affordable


class Runs:
    """Groups whose entries are consecutive, once they are put in `order` if there is one."""

    def __init__(
        self, grid: tuple[int, ...], keys: Array | None, offsets: Array, order: Array | None = None
    ) -> None:
        self.grid, self.keys, self.offsets, self._order = grid, keys, offsets, order

    def fold(self, rows: Array, reduction: Reduction) -> Array:
        return reduce_segments(*self.segments(rows), reduction)

    def segments(self, rows: Array) -> tuple[Array, Array]:
        return rows if self._order is None else take_rows(rows, self._order), self.offsets

    def spread(self, rows: Array) -> Array:
        spread = repeat_rows(rows, self.counts())
        if self._order is None:
            return spread
        size, zero = self._order.size, rows.dtype.type(0)
        placed = scatter(as_rows(spread), self._order, size, zero)
        return reshaped(placed, *spread.shape)

    def counts(self) -> Array:
        return lengths(self.offsets)


class _Table:
    """A group for every position, which each entry names by its `index`."""

    def __init__(self, grid: tuple[int, ...], index: Array) -> None:
        self.grid, self.keys, self._index = grid, None, index
        self._counts: Array | None = None

    def fold(self, rows: Array, reduction: Reduction) -> Array:
        table = scatter_reduce(as_rows(rows), self._index, math.prod(self.grid), reduction)
        return reshaped(table, table.shape[0], *rows.shape[1:])

    def segments(self, rows: Array) -> tuple[Array, Array]:
        order, offsets = sorted_runs(self._index, math.prod(self.grid))
        return take_rows(rows, order), offsets

    def spread(self, rows: Array) -> Array:
        return take_rows(rows, self._index)

    def counts(self) -> Array:
        if self._counts is None:
            self._counts = count_index(self._index, math.prod(self.grid))
        return self._counts


Grouping = Runs | _Table


def group_entries(x: SparseArray, axes: tuple[int, ...]) -> Grouping:
    """Group the entries that differ only along the sparse `axes`."""
    old = x._pattern.grid
    kept = [axis for axis in range(len(old)) if axis not in axes]
    grid = tuple(old[axis] for axis in kept)
    if kept == list(range(len(kept))):
        return leading_runs(x, len(kept))
    weights = dict(zip(kept, row_major(grid), strict=True))
    index = x._pattern.weighted(tuple(weights.get(axis, 0) for axis in range(len(old))))
    if affordable(math.prod(grid) * math.prod(x._values.shape[1:]), x):
        return _Table(grid, index)
    groups = group_keys(xp.astype(index, xp.int64, copy=False), math.prod(grid))
    return Runs(grid, groups.keys, groups.offsets, groups.order)


def leading_runs(x: SparseArray, axes: int) -> Runs:
    """Group the entries that agree along the first `axes` axes, which are consecutive."""
    old = x._pattern.grid
    grid, span = old[:axes], math.prod(old[axes:])
    if x.format == "csr" and (step := math.prod(old[axes:-1])) and axes < len(old):
        return Runs(grid, None, x._pattern.segments().offsets[::step])
    keys, size = x._pattern.keys(), math.prod(grid)
    if size <= x.nnz or size == 1:
        return Runs(grid, None, search_sorted(keys, count_up(size + 1, x) * span))
    if x.nnz == 0:
        return Runs(grid, keys, count_up(1, x))
    outer = keys // span
    offsets = run_offsets(outer)
    return Runs(grid, take_rows(outer, offsets[:-1]), offsets)

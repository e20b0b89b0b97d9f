"""Passing rows along the edges of a graph.

Rows go from one *side* to another. A side is a set of nodes, numbered as the rows of the edge index
are, or `EDGES`. So a gather, a scatter and an aggregation are one call, and the transpose of each
is that call with the sides swapped. Rows are ``(n, heads, width)`` of int64, float32 or float64.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import array_api as xp
from array_api import Array
from array_api.backend import Segments
from array_api.extend import check_fits, reshaped

from ..fusion import fuse
from ..ops.aggregation import MAX_RUN, aggregate_extreme, aggregate_sum, reduce_in_slabs
from ..ops.gathering import as_rows, take_rows
from ..ops.ordering import search_sorted, sorted_runs
from ..ops.products import long_sddmm
from ..ops.reductions import count_index, scatter_reduce
from ..ops.scans import extrema
from ..ops.segments import count_up, in_pieces, lengths

SOURCES, TARGETS, EDGES = 0, 1, -1
_MAX_ROWS = 2**31 - 1
_MIN_SORTED_WIDTH = 32  # Narrower rows are scattered sooner than their index is sorted.


class _Grouping(NamedTuple):
    """The edges in the order of one side's nodes."""

    order: Array
    offsets: Array
    pieces: list[Array]  # As `in_pieces` gives them.


class Graph:
    """Checked edges, which are sorted by a side's nodes when that is first needed.

    `index` is ``(sides, edges)`` int64. With one side it is the index of a scatter.
    """

    def __init__(self, index: Array, nodes: tuple[int, ...]) -> None:
        self.ends, self.nodes, self.device = xp.unstack(index), nodes, index.device
        self.edges = index.shape[1]
        if self.edges > _MAX_ROWS:
            raise ValueError(f"there may be at most {_MAX_ROWS} edges, got {self.edges}")
        for side in range(len(nodes)):
            self._check_range(side)
        self._groupings: dict[int, _Grouping] = {}
        self._keys: dict[int, Array] = {}

    def _check_range(self, side: int) -> None:
        ends, size, is_scatter = self.ends[side], self.nodes[side], len(self.nodes) == 1
        if size < 0:
            raise ValueError(
                f"{'size' if is_scatter else 'nodes'} must not be negative, got {size}"
            )
        if self.edges and not 0 <= (bounds := extrema(ends))[0] <= bounds[1] < size:
            edge = int(xp.nonzero((ends < 0) | (ends >= size))[0][0])
            place = f"index[{edge}]" if is_scatter else f"edge_index[{side}, {edge}]"
            bound = f"size {size}" if is_scatter else f"{size} {('sources', 'targets')[side]}"
            raise IndexError(f"{place} is {int(ends[edge])}, which is out of range for {bound}")

    def size(self, side: int) -> int:
        """Return the number of rows on a side."""
        return self.edges if side == EDGES else self.nodes[side]

    def degrees(self, side: int) -> Array:
        """Count the edges at each node of a side."""
        if side in self._groupings:
            return lengths(self._groupings[side].offsets)
        return count_index(self.ends[side], self.nodes[side])

    def sum(self, rows: Array, weights: Array | None, start: int, end: int) -> Array:
        """Add up what reaches each row of `end`. `weights` is ``(edges, heads)``."""
        if self._is_empty(rows, end):
            return self._filled(rows, end, 0)
        if end == EDGES:
            return take_rows(rows, self.ends[start])
        if len(self.nodes) == 1 and as_rows(rows).shape[1] < _MIN_SORTED_WIDTH:
            sums = scatter_reduce(as_rows(rows), self.ends[end], self.nodes[end], "sum")
            return reshaped(sums, self.nodes[end], *rows.shape[1:])
        for runs, order in self._levels(start, end):
            rows, weights = aggregate_sum(runs, rows, weights, order), None
        return rows

    def extremes(
        self, rows: Array, weights: Array | None, start: int, end: int, is_max: bool
    ) -> tuple[Array, Array]:
        """Return the greatest or least that reaches each node, and its int32 edge; or 0 and -1."""
        if self._is_empty(rows, end):
            zeros = self._filled(rows, end, 0)
            return zeros, xp.full_like(zeros, -1, dtype=xp.int32)
        levels = self._levels(start, end)
        runs, order = next(levels)
        rows, winners = aggregate_extreme(runs, rows, weights, order, is_max)
        for runs, order in levels:
            rows, pieces = aggregate_extreme(runs, rows, None, order, is_max)
            winners = xp.where(pieces < 0, pieces, xp.take_along_axis(winners, pieces, axis=0))
        return rows, winners

    def product(self, rows: Array, weights: Array | None, start: int, end: int) -> Array:
        """Multiply what reaches each node."""
        if self._is_empty(rows, end):
            return self._filled(rows, end, 1)
        order, offsets, _ = self._grouping(end)
        return reduce_in_slabs(
            Segments(offsets, self._picks(start, end)), rows, weights, order, "prod"
        )

    def dots(self, of_sources: Array, of_targets: Array) -> Array:
        """Return a dot product for each edge and head."""
        return long_sddmm(of_sources, of_targets, *self.ends)

    @fuse
    def softmax(self, scores: Array, side: int) -> Array:
        """Normalise the exponentials of the scores of each node's edges."""
        peaks = self.extremes(scores, None, EDGES, side, is_max=True)[0]
        powers = xp.exp(scores - take_rows(peaks, self.ends[side]))
        return powers / take_rows(self.sum(powers, None, EDGES, side), self.ends[side])

    def _is_empty(self, rows: Array, end: int) -> bool:
        """Tell whether nothing is passed. A result too large is refused first, before any sort."""
        check_fits((self.size(end), *rows.shape[1:]), rows.dtype, self.device)
        return not (self.edges and rows.size)

    def _filled(self, rows: Array, end: int, value: int) -> Array:
        shape = self.size(end), *rows.shape[1:]
        return xp.full(shape, value, dtype=rows.dtype, device=self.device)

    def _grouping(self, side: int) -> _Grouping:
        if side not in self._groupings:
            ends, size = self.ends[side], self.nodes[side]
            if bool(xp.all(ends[1:] >= ends[:-1])):  # As a batch's numbers are.
                order, offsets = (
                    count_up(self.edges, ends),
                    search_sorted(ends, count_up(size + 1, ends)),
                )
            else:
                order, offsets = sorted_runs(ends, size)
            pieces = list(in_pieces(offsets, self.edges, MAX_RUN))
            self._groupings[side] = _Grouping(xp.astype(order, xp.int32), offsets, pieces)
        return self._groupings[side]

    def _picks(self, start: int, end: int) -> Array:
        """Return the row of `start` for each edge, in the order of `end`."""
        order = self._grouping(end).order
        if start == EDGES:
            return order
        if end not in self._keys:
            if self.nodes[start] > _MAX_ROWS:
                raise ValueError(f"there may be at most {_MAX_ROWS} nodes, got {self.nodes[start]}")
            self._keys[end] = xp.astype(take_rows(self.ends[start], order), xp.int32)
        return self._keys[end]

    def _levels(self, start: int, end: int) -> Iterator[tuple[Segments[Array], Array]]:
        """Yield the runs of edges with their order, and then those that join a hub's pieces."""
        (order, _, pieces), keys = self._grouping(end), self._picks(start, end)
        yield Segments(pieces[0], keys), order
        for earlier, offsets in itertools.pairwise(pieces):
            order = xp.astype(count_up(earlier.size - 1, offsets), xp.int32)
            yield Segments(offsets, order), order

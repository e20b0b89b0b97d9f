"""The launches that search a tree of boxes for each query's neighbours."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import neighbours
from xsparse.ops.batches import Offsets, longest

from .._runtime import words
from .._runtime.buffers import Buffer
from .._runtime.launch import FLOATS, Launcher, bits, build_of
from .._runtime.plans import SUB_GROUP_WIDTH as LANES
from .._runtime.plans import Tiling
from ._box_trees import box_tree
from .ordering import radix_sort
from .scans import extrema

_INT64 = np.dtype(np.int64)
_SLOTS = 64  # The neighbours that one pass finds. An insertion may move all of them.
# A launch has so many differences to square if its boxes exclude nothing. In few dimensions they
# exclude nearly all, so there it always has enough packets to fill a GPU.
_MAX_DIFFERENCES, _MIN_PACKETS, _MAX_PACKETS = 2**37, 2**12, 2**13


class _Search:
    """Points in a tree, and the queries for them in packets."""

    def __init__(
        self,
        run: Launcher,
        points: Buffer,
        offsets: Offsets,
        queries: Buffer | None,
        query_offsets: Offsets,
    ) -> None:
        self.run, self.points, self.count = run, points, int(query_offsets[-1])
        self.tree = box_tree(run, points, offsets)
        self.packets = self.tree if queries is None else box_tree(run, queries, query_offsets)
        dims = points.shape[1]
        self.walk = len(offsets) - 1, dims, *self.packets[:3], *self.tree[:5]
        step = _MAX_DIFFERENCES // (LANES * dims * max(longest(offsets), 1))
        self._step = min(max(step, _MIN_PACKETS if dims <= 3 else 1), _MAX_PACKETS)

    def launch(self, kernel: str, *arguments: Buffer | int | None) -> None:
        """Give every packet to a sub-group, in as many launches as keep each one short."""
        for first, tiling in self._slices():
            self.run.grouped((kernel, build_of(self.points)), tiling, first, *arguments)

    def _slices(self) -> Iterator[tuple[int, Tiling]]:
        packets, plan = self.packets.rows.shape[0], self.run.grouped.plan
        for first in range(0, packets, self._step):
            yield first, plan.per_sub_group(min(self._step, packets - first), LANES)

    def select(
        self, starts: Buffer | None, most: int, bound: float | None, rows: Buffer, squares: Buffer
    ) -> None:
        """Write each query's `most` nearest, or from `starts` its lowest rows under `bound`."""
        dtype = squares.dtype
        sub_groups = max((tiling.tiles * tiling.span for _, tiling in self._slices()), default=0)
        room = sub_groups, min(most, _SLOTS) + 1, LANES
        kept = self.run.empty(room, dtype), self.run.empty(room, np.int32)
        given = *self.walk, self.tree.firsts, self.points, bits(math.inf, dtype)
        ranking = bound is not None, bits(bound or 0, dtype)
        for done in range(0, most, _SLOTS):
            wanted = starts, rows.shape[-1], done, min(most - done, _SLOTS)
            self.launch("select_nearest", *given, *ranking, *wanted, *kept, rows, squares)


@implements(neighbours.nearest, dtypes=FLOATS)
def nearest(
    run: Launcher,
    points: Buffer,
    offsets: Offsets,
    queries: Buffer | None,
    query_offsets: Offsets,
    k: int,
) -> tuple[Buffer, Buffer]:
    search, most = _Search(run, points, offsets, queries, query_offsets), min(k, longest(offsets))
    shape, dtype = (search.count, k), points.dtype
    if most < k:
        squares, rows = words.full(run, shape, math.inf, dtype), words.full(run, shape, -1, _INT64)
    else:
        squares, rows = run.empty(shape, dtype), run.empty(shape, _INT64)
    search.select(None, most, None, rows, squares)
    return squares, rows


@implements(neighbours.within, dtypes=FLOATS)
def within(
    run: Launcher,
    points: Buffer,
    offsets: Offsets,
    queries: Buffer | None,
    query_offsets: Offsets,
    bound: float,
    limit: int,
) -> tuple[Segments[Buffer], Buffer]:
    search, dtype = _Search(run, points, offsets, queries, query_offsets), points.dtype
    packets, bound_bits = search.packets.rows.shape[0], bits(bound, dtype)
    counts, unions = run.empty((search.count,), _INT64), run.empty((packets,), _INT64)
    walk = "find_within", *search.walk, search.tree.sizes, bound_bits, limit
    search.launch(*walk, False, 0, unions, counts)
    starts = run.running_totals(counts, run.empty((counts.size + 1,), _INT64))
    total = run.last(starts)
    rows, squares = run.empty((total,), np.int32), run.empty((total,), dtype)
    if limit <= min(total, longest(offsets)) and extrema(run, counts)[1] == limit:
        search.select(starts, limit, bound, rows, squares)
    elif total:
        firsts = run.running_totals(unions, run.empty((packets + 1,), _INT64))
        keys, shift = run.empty((run.last(firsts),), _INT64), points.shape[0].bit_length()
        search.launch(*walk, True, shift, firsts, keys)
        keys = radix_sort(run, keys, packets << shift, np.int32, overwrite=True)[0]
        given = points, points.shape[1], *search.packets[1:3], bound_bits
        search.launch("fill_within", *given, shift, firsts, keys, starts, rows, squares)
    return Segments(starts, rows), squares

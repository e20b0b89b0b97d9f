"""The launches that add rows up: sparse products, segmented sums and sums by index."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from array_api.backend import Segments

from ._launch import Launcher, bits, build_of
from ._ordering import radix_sort
from ._plans import Tiling
from ._segments import SegmentPrimitives
from ._stream import Buffer

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
_MOST_COLUMNS = 32  # Of a layer of `sum_rows_groups`.
_ENTRIES_PER_CELL = 8  # At least, so that clearing and adding up a chunk's table costs little.


class SumPrimitives(SegmentPrimitives):
    """The fused sums, of float32 and float64. Each is documented where it is composed."""

    def rows_times_dense(self, rows: Segments[Buffer], values: Buffer, dense: Buffer) -> Any:
        if dense.dtype not in _FLOATS:
            return NotImplemented
        return _sum_rows(self._launcher(), rows.offsets, dense, rows.keys, values)

    def reduce_segments(self, rows: Buffer, offsets: Buffer, reduction: str) -> Any:
        if reduction != "sum" or rows.dtype not in _FLOATS:
            return NotImplemented
        return _sum_rows(self._launcher(), offsets, rows, None, None)

    def scatter_reduce(self, rows: Buffer, index: Buffer, size: int, reduction: str) -> Any:
        if reduction != "sum" or rows.dtype not in _FLOATS or not rows.size:
            return NotImplemented
        run, width = self._launcher(), rows.shape[1]
        if run.plan.lanes > 1 or not run.stream.has_float64:
            order, offsets = _sorted_runs(run, index, size)
            return _sum_rows(run, offsets, rows, order, None)
        tiling, out = table_tiling(run, index.size, size), run.empty((size, width), rows.dtype)
        tables, build = run.empty((tiling.tiles, out.size), np.float64), build_of(rows)
        run(("tally_rows", build, "f8"), tiling, rows, width, index, out.size, tables)
        run(("add_tallies", build, "f8"), run.tile(out.size, cost=4), tables, tiling.tiles, out)
        return out

    def count_index(self, index: Buffer, size: int) -> Any:
        if not index.size:
            return NotImplemented
        run = self._launcher()
        out = run.empty((size,), np.int64)
        if run.plan.lanes > 1:
            run("lengths", run.tile(size), _sorted_runs(run, index, size)[1], out)
            return out
        tiling = table_tiling(run, index.size, size)
        tables = run.empty((tiling.tiles, size), np.int64)
        run("tally_index", tiling, index, size, tables)
        run("add_counts", run.tile(size, cost=4), tables, tiling.tiles, out)
        return out

    def paired_dots(self, left: Buffer, right: Buffer, rows: Buffer, others: Buffer) -> Any:
        if left.dtype not in _FLOATS:
            return NotImplemented
        run, width = self._launcher(), left.shape[1]
        out, cost = run.empty(rows.shape, left.dtype), _power_of_two(width)
        # With about four terms each, the lanes of a pair spend more on reading than on halving.
        columns = min(max(cost // 4, min(cost, 16)), run.plan.lanes)
        tiling = run.tile(out.size, cost=cost)
        run(("paired_dots", build_of(left)), tiling, left, right, width, rows, others, columns, out)
        return out

    def all_finite(self, values: Buffer) -> Any:
        if values.dtype not in _FLOATS:
            return NotImplemented
        run = self._launcher()
        found = run.stream.table([0])
        run(("find_special", build_of(values)), run.tile(values.size), values, found)
        return not run.stream.download(found)[0]


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def _sum_rows(
    run: Launcher, offsets: Buffer, rows: Buffer, picks: Buffer | None, weights: Buffer | None
) -> Buffer:
    """Sum ``weights[e] * rows[picks[e]]`` over each run of entries. The runs cover them all."""
    runs, width, build = offsets.size - 1, math.prod(rows.shape[1:]), build_of(rows)
    out = run.empty((runs, *rows.shape[1:]), rows.dtype)
    if not out.size:
        return out
    steps = runs + (rows.shape[0] if picks is None else picks.size)
    columns = min(_power_of_two(width), _MOST_COLUMNS, run.plan.lanes)
    tiling = run.tile(steps, cost=1 if run.plan.lanes > 1 else _power_of_two(width // 4))
    layered = tiling._replace(layers=-(-width // columns) if run.plan.lanes > 1 else 1)
    carries = run.empty((tiling.tiles, width), rows.dtype)
    terms = rows, width, picks, picks is not None, weights, weights is not None, bits(1, rows.dtype)
    run(("sum_rows", build), layered, offsets, runs, *terms, columns, carries, out)
    if tiling.tiles > 1:
        run(
            ("add_carries", build), tiling, offsets, runs, tiling.span, width, columns, carries, out
        )
    return out


def _sorted_runs(run: Launcher, index: Buffer, size: int) -> tuple[Buffer, Buffer]:
    """Return the order that sorts `index`, and where each number below `size` then starts."""
    keys = run.empty(index.shape, np.int64)
    run("ravel", run.tile(keys.size), index, run.stream.table([1]), 1, keys)
    place_dtype = np.int32 if keys.size < 2**31 else np.int64
    keys, order = radix_sort(run, keys, size, place_dtype, overwrite=True)
    offsets = run.empty((size + 1,), np.int64)
    run("run_starts", run.tile(size + 1, cost=8), keys, keys.size, 1, offsets)
    return order, offsets


def table_tiling(run: Launcher, entries: int, size: int) -> Tiling:
    """Cut the entries into equal chunks, a power of two of them, that are each worth a table."""
    worth = min(entries // (_ENTRIES_PER_CELL * size), run.tile(entries).tiles)
    span = -(-entries >> max(worth.bit_length() - 1, 0))
    return Tiling(entries, span, -(-entries // span))

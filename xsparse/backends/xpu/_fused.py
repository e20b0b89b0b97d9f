"""Single launches that replace functions which are otherwise composed of dpnp's kernels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from array_api.backend import Segments

from ._launch import Launcher, bits, build_of, divisor
from ._sparse_product import BLOCK, multiply_rows
from ._stream import Buffer, view
from ._sums import SumPrimitives, table_tiling
from ._words import full

_PIECE = 32  # The words of a row that one work-item compares.


class XpuPrimitives(SumPrimitives):
    """Every primitive, and the fused functions. Each is documented where it is composed."""

    def ravel(self, coordinates: Buffer, weights: tuple[int, ...]) -> Buffer:
        run = self._launcher()
        keys = run.empty(coordinates.shape[1:], np.int64)
        if keys.size:
            table = run.stream.table(weights)
            run("ravel", run.tile(keys.size, cost=2), coordinates, table, len(weights), keys)
        return keys

    def unravel(self, keys: Buffer, shape: tuple[int, ...]) -> Buffer:
        return _unravel(self._launcher(), keys, shape, None)

    def regrid(self, keys: Buffer, shape: tuple[int, ...], weights: tuple[int, ...]) -> Buffer:
        return _unravel(self._launcher(), keys, shape, weights)

    def join_keys(self, rows: Segments[Buffer], width: int) -> Buffer:
        run, (offsets, columns) = self._launcher(), rows
        keys = run.empty(columns.shape, np.int64)
        run("join_keys", run.tile(keys.size), offsets, offsets.size - 1, columns, width, keys)
        return keys

    def split_keys(
        self, keys: Buffer, count: int, width: int, dtype: np.dtype[Any]
    ) -> Segments[Buffer]:
        run = self._launcher()
        offsets, columns = run.empty((count + 1,), np.int64), run.empty(keys.shape, dtype)
        if run.plan.lanes == 1 and keys.size:
            run("split_keys", run.tile(keys.size), keys, width, count, offsets, columns)
        else:
            run("run_starts", run.tile(count + 1, cost=8), keys, keys.size, width, offsets)
            run("key_columns", run.tile(keys.size), keys, width, columns)
        return Segments(offsets, columns)

    def is_increasing(self, keys: Buffer) -> bool:
        if keys.size < 2:
            return True
        run = self._launcher()
        found = run.stream.table([0])
        run("find_disorder", run.tile(keys.size - 1), keys, found)
        return not run.stream.download(found)[0]

    def run_offsets(self, keys: Buffer) -> Buffer:
        run = self._launcher()
        edges = run.empty((keys.size + 1,), np.bool)
        run("mark_edges", run.tile(edges.size), keys, edges)
        return self.positions(edges)

    def rows_differ(self, rows: Buffer, fill: np.generic) -> Buffer:
        run, value = self._launcher(), np.asarray(fill, rows.dtype)
        parts = (value.real, value.imag) if value.dtype.kind == "c" else (value, value)
        word = parts[0].itemsize
        count, width = rows.shape[0], rows.shape[1] * rows.itemsize // word
        pieces = max(-(-width // _PIECE), 1)
        shape, dtype = (count,), np.dtype(np.bool)
        out = run.empty(shape, dtype) if pieces == 1 else full(run, shape, False, dtype)
        tests = run.stream.table([_equality_test(part) for part in parts])
        tiling = run.tile(count * pieces, cost=1 if width == 1 else 8)
        run(("rows_differ", f"u{word}"), tiling, rows, width, pieces, _PIECE, tests, out)
        return out

    def rows_times_rows(
        self,
        left: Segments[Buffer],
        left_values: Buffer,
        right: Segments[Buffer],
        right_values: Buffer,
        width: int,
    ) -> Any:
        run, runs, dtype = self._launcher(), left.offsets.size - 1, left_values.dtype
        if run.plan.lanes > 1 or dtype not in (np.float32, np.float64) or not (runs and width):
            return NotImplemented
        counts = self._take(self.lengths(right.offsets), left.keys)
        work = self.prefix_sum(counts)
        steps = run.last(work) + runs
        if width + runs * (width // BLOCK) > 8 * steps:  # Sorting so few terms is less work.
            return NotImplemented
        factors = (left, left_values), (right, right_values)
        tiling = table_tiling(run, steps, width)
        rows, values, has_zero = multiply_rows(run, tiling, work, *factors, width)
        if not has_zero:
            return rows, values
        kept = self.positions(
            self.rows_differ(view(values, (values.size, 1), dtype), dtype.type(0))
        )
        offsets = self.search_sorted(kept, rows.offsets)
        return Segments(offsets, self._take(rows.keys, kept)), self._take(values, kept)

    def _take(self, items: Buffer, index: Buffer) -> Buffer:
        picked = self.gather(view(items, (1, items.size, 1), items.dtype), index)
        return view(picked, index.shape, items.dtype)

    def finite_bounds(self, points: Buffer) -> Any:
        if points.dtype not in (np.float32, np.float64):
            return NotImplemented
        run, dtype = self._launcher(), points.dtype
        kernel, infinity = ("finite_bounds", build_of(points)), bits(math.inf, dtype)
        tiling = run.tile(points.shape[0], cost=4)
        corners, totals = run.empty((2 * tiling.tiles, 3), dtype), run.totals(tiling)
        run(kernel, tiling, points, infinity, corners, totals)
        whole, bounds = run.plan.whole(2 * tiling.tiles), run.empty((2, 3), dtype)
        run(kernel, whole, corners, infinity, bounds, run.totals(whole))
        count = run.output_size(totals)
        least, greatest = run.stream.download(bounds).tolist()
        return count, tuple(least), tuple(greatest)

    def quantize(self, points: Buffer, grid: tuple[tuple[Any, ...], ...], base: int) -> Buffer:
        if points.dtype not in (np.float32, np.float64):
            return NotImplemented
        run = self._launcher()
        axes = [
            (*(bits(number, points.dtype) for number in numbers), extent)
            for *numbers, extent in zip(*grid, strict=True)
        ]
        keys = run.empty(points.shape[:1], np.int64)
        kernel, tiling = ("quantize", build_of(points)), run.tile(keys.size, cost=4)
        run(kernel, tiling, points, run.stream.table(axes), base, keys)
        return keys


def _unravel(
    run: Launcher, keys: Buffer, shape: tuple[int, ...], weights: tuple[int, ...] | None
) -> Buffer:
    out = run.empty((len(shape), keys.size) if weights is None else keys.shape, np.int64)
    if out.size:
        pairs = zip(shape, weights or (0,) * len(shape), strict=True)
        axes = run.stream.table([(*divisor(extent), weight) for extent, weight in pairs][::-1])
        run(
            "unravel", run.tile(keys.size, cost=4), keys, axes, len(shape), weights is not None, out
        )
    return out


def _equality_test(fill: np.ndarray[Any, Any]) -> tuple[int, int, int]:
    """Return a mask, and the range of masked bits that equal a real or boolean `fill`."""
    dtype = fill.dtype
    if dtype.kind == "b" and fill:
        return -1, 1, 255
    magnitude = (1 << 8 * dtype.itemsize - 1) - 1
    if dtype.kind == "f" and np.isnan(fill):
        return magnitude, bits(math.inf, dtype) + 1, magnitude
    if dtype.kind == "f" and fill == 0:
        return magnitude, 0, 0
    return -1, bits(fill, dtype), bits(fill, dtype)

"""The launches that multiply two sparse matrices by way of a dense row, on a CPU."""

from __future__ import annotations

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import sparse_products

from .._runtime.buffers import Buffer, view
from .._runtime.launch import FLOATS, Launcher, build_of
from .._runtime.plans import Tiling
from .comparison import rows_differ
from .gathering import take
from .ordering import search_sorted
from .reductions import table_tiling
from .scans import prefix_sum
from .segments import lengths
from .selection import positions

_BLOCK = 4096  # The columns that one word of the coarse bitmap covers.


@implements(sparse_products.rows_times_rows, dtypes=FLOATS)
def rows_times_rows(
    run: Launcher,
    left: Segments[Buffer],
    left_values: Buffer,
    right: Segments[Buffer],
    right_values: Buffer,
    width: int,
) -> tuple[Segments[Buffer], Buffer]:
    runs, dtype = left.offsets.size - 1, left_values.dtype
    if run.plan.lanes > 1 or not (runs and width and run.stream.has_float64):
        return NotImplemented  # type: ignore[no-any-return]
    counts = take(run, lengths(run, right.offsets), left.keys)
    work = prefix_sum(run, counts)
    steps = run.last(work) + runs
    if width + runs * (width // _BLOCK) > 8 * steps:  # Sorting so few terms is less work.
        return NotImplemented  # type: ignore[no-any-return]
    factors = (left, left_values), (right, right_values)
    tiling = table_tiling(run, steps, width)
    rows, values, has_zero = _multiply_rows(run, tiling, work, *factors, width)
    if not has_zero:
        return rows, values
    kept = positions(run, rows_differ(run, view(values, (values.size, 1), dtype), dtype.type(0)))
    offsets = search_sorted(run, kept, rows.offsets)
    return Segments(offsets, take(run, rows.keys, kept)), take(run, values, kept)


def _multiply_rows(
    run: Launcher,
    tiling: Tiling,
    work: Buffer,
    left: tuple[Segments[Buffer], Buffer],
    right: tuple[Segments[Buffer], Buffer],
    width: int,
) -> tuple[Segments[Buffer], Buffer, bool]:
    """Return the product of two patterns with their values, and whether it stores a zero."""
    (rows, values), (right_rows, right_values) = left, right
    runs = rows.offsets.size - 1
    patterns = *rows, runs, work, *right_rows, width
    counts = run.empty((runs,), np.int64)
    run("count_product", tiling, *patterns, run.empty((tiling.tiles, width), np.int64), counts)
    offsets = run.running_totals(counts, run.empty((runs + 1,), np.int64))
    keys = run.empty((run.last(offsets),), right_rows.keys.dtype)
    out, has_zero = run.empty(keys.shape, values.dtype), run.stream.table([0])
    tables = run.empty((tiling.tiles, width), np.float64)
    bitmaps = run.empty((tiling.tiles, -(-width // _BLOCK), 65), np.int64)
    given = *patterns, values, right_values, tables, bitmaps
    run(("fill_product", build_of(values), "f8"), tiling, *given, offsets, keys, out, has_zero)
    return Segments(offsets, keys), out, bool(run.last(has_zero))

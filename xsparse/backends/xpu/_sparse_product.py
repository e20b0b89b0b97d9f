"""The launches that multiply two sparse matrices by way of a dense row."""

from __future__ import annotations

import numpy as np

from array_api.backend import Segments

from ._launch import Launcher, build_of
from ._plans import Tiling
from ._selection import running_totals
from ._stream import Buffer

BLOCK = 4096  # The columns that one word of the coarse bitmap covers.


def multiply_rows(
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
    offsets = running_totals(run, counts, run.empty((runs + 1,), np.int64))
    keys = run.empty((run.last(offsets),), right_rows.keys.dtype)
    out, has_zero = run.empty(keys.shape, values.dtype), run.stream.table([0])
    tables = run.empty((tiling.tiles, width), values.dtype)
    bitmaps = run.empty((tiling.tiles, -(-width // BLOCK), 65), np.int64)
    given = *patterns, values, right_values, tables, bitmaps
    run(("fill_product", build_of(values)), tiling, *given, offsets, keys, out, has_zero)
    return Segments(offsets, keys), out, bool(run.last(has_zero))

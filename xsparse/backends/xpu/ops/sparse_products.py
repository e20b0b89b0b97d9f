"""The launches that multiply two sparse matrices by way of a dense row, on a CPU."""

from __future__ import annotations

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import sparse_products

from .._runtime.buffers import Buffer
from .._runtime.launch import FLOATS, Launcher, build_of
from .._runtime.plans import Tiling
from .gathering import take
from .reductions import table_tiling
from .scans import prefix_sum
from .segments import lengths

_BLOCK = 4096  # The columns that one word of the coarse bitmap covers.


@implements(
    sparse_products.spgemm,
    dtypes=FLOATS,
    when=lambda left, values, _, others, width: (
        left.offsets.size > 1 and 0 < width <= max(values.size + others.size, 2**16)
    ),
    modes=["chunks"],
    needs_float64=True,
)
def spgemm(
    run: Launcher,
    left: Segments[Buffer],
    left_values: Buffer,
    right: Segments[Buffer],
    right_values: Buffer,
    width: int,
) -> tuple[Segments[Buffer], Buffer]:
    counts = take(run, lengths(run, right.offsets), left.keys)
    work = prefix_sum(run, counts)
    steps = run.last(work) + left.offsets.size - 1
    factors = (left, left_values), (right, right_values)
    tiling = table_tiling(run, steps, width)
    return _multiply_rows(run, tiling, work, *factors, width)


def _multiply_rows(
    run: Launcher,
    tiling: Tiling,
    work: Buffer,
    left: tuple[Segments[Buffer], Buffer],
    right: tuple[Segments[Buffer], Buffer],
    width: int,
) -> tuple[Segments[Buffer], Buffer]:
    """Return the product of two patterns with their values."""
    (rows, values), (right_rows, right_values) = left, right
    runs = rows.offsets.size - 1
    patterns = *rows, runs, work, *right_rows, width
    counts = run.empty((runs,), np.int64)
    run("count_product", tiling, *patterns, run.empty((tiling.tiles, width), np.int64), counts)
    offsets = run.running_totals(counts, run.empty((runs + 1,), np.int64))
    keys = run.empty((run.last(offsets),), right_rows.keys.dtype)
    out = run.empty(keys.shape, values.dtype)
    tables = run.empty((tiling.tiles, width), np.float64)
    bitmaps = run.empty((tiling.tiles, -(-width // _BLOCK), 65), np.int64)
    given = *patterns, values, right_values, tables, bitmaps
    run(("fill_product", build_of(values), "f8"), tiling, *given, offsets, keys, out)
    return Segments(offsets, keys), out

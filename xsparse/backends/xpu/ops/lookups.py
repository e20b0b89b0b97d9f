"""The launches that find positions among compressed rows, and copy ranges."""

from __future__ import annotations

import math

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import lookups

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher
from .._runtime.words import widest_word


@implements(lookups.search_rows)
def search_rows(
    run: Launcher, rows: Segments[Buffer], width: int, queries: Buffer, exact: bool
) -> Buffer:
    out = run.empty(queries.shape, np.int64)
    run("search_rows", run.tile(queries.size, cost=16), *rows, width, queries, exact, out)
    return out


@implements(lookups.take_ranges)
def take_ranges(run: Launcher, rows: Buffer, starts: Buffer, offsets: Buffer) -> Buffer:
    out = run.empty((run.last(offsets), *rows.shape[1:]), rows.dtype)
    row_bytes = math.prod(rows.shape[1:]) * rows.itemsize
    word = widest_word(row_bytes, rows)
    tiling, ranges = run.tile(out.nbytes // word, cost=2), (starts, offsets, starts.size)
    source = rows, rows.nbytes // word, row_bytes // word
    run(("take_ranges", f"u{word}"), tiling, *source, *ranges, out)
    return out

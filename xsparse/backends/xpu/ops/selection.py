"""The launches that keep the rows that a mask marks."""

from __future__ import annotations

import numpy as np

from array_api.backend import implements
from xsparse.ops import selection

from .._runtime.buffers import Buffer, address_of, view
from .._runtime.launch import Launcher
from .._runtime.words import widest_word
from .gathering import gather


@implements(selection.compact)
def compact(run: Launcher, rows: Buffer, mask: Buffer) -> Buffer:
    length, width = rows.shape
    row_bytes = width * rows.itemsize
    if row_bytes == widest_word(row_bytes, rows):
        return _compact(run, rows, mask)
    places = _compact(run, None, mask)
    picked = gather(run, view(rows, (1, length, width), rows.dtype), places)
    return view(picked, (places.size, width), rows.dtype)


@implements(selection.positions)
def positions(run: Launcher, mask: Buffer) -> Buffer:
    return _compact(run, None, mask)


def _compact(run: Launcher, rows: Buffer | None, mask: Buffer) -> Buffer:
    """Keep rows of one word, or their places if there are no rows."""
    tiling = run.tile(mask.size, grain=32)
    totals = run.totals(tiling)
    skew = -address_of(mask) % 8
    run("count_mask", tiling, mask, skew, totals)
    count = run.output_size(totals)
    if rows is None:
        out = run.empty((count,), np.int64)
    else:
        out = run.empty((count, rows.shape[1]), rows.dtype)
    if count:
        kernel = ("compact", f"u{out.nbytes // count}")
        run(kernel, tiling, rows, rows is None, mask, skew, totals, out)
    return out

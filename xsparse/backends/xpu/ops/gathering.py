"""The launches that move rows by an index or by counts."""

from __future__ import annotations

import numpy as np

from array_api.backend import InvalidCountsError, implements
from xsparse.ops import gathering

from .._runtime.buffers import Buffer, view
from .._runtime.launch import Launcher
from .._runtime.words import fill_words, full, widest_word


@implements(gathering.gather)
def gather(run: Launcher, blocks: Buffer, index: Buffer, fill: np.generic | None = None) -> Buffer:
    return _gather(run, blocks, index, fill)


@implements(gathering.scatter)
def scatter(run: Launcher, rows: Buffer, index: Buffer, size: int, fill: np.generic) -> Buffer:
    out = full(run, (size, rows.shape[1]), fill, rows.dtype)
    row_bytes = rows.shape[1] * rows.itemsize
    word = widest_word(row_bytes, rows)
    tiling = run.tile(rows.nbytes // word, cost=2)
    run(("scatter", f"u{word}"), tiling, rows, row_bytes // word, index, out)
    return out


@implements(gathering.expand)
def expand(run: Launcher, blocks: Buffer, counts: Buffer | int) -> Buffer:
    outer, length, inner = blocks.shape
    if isinstance(counts, int):
        return _gather(run, blocks, counts)
    offsets = run.empty((length + 2,), np.int64)
    total = _checked_total(run, counts, offsets)
    out = run.empty((outer, total, inner), blocks.dtype)
    if not out.size:
        return out
    row_bytes, tiling = inner * blocks.itemsize, run.tile(total)
    if outer == 1 and row_bytes == widest_word(row_bytes, blocks):
        run(("expand", f"u{row_bytes}"), tiling, blocks, 0, offsets, length, out)
        return out
    index = run.empty((total,), np.int32 if length < 2**31 else np.int64)
    run(("expand", f"u{index.itemsize}"), tiling, None, 1, offsets, length, index)
    return _gather(run, blocks, index, out=out)


def take(run: Launcher, items: Buffer, index: Buffer) -> Buffer:
    """Gather from a 1-D array."""
    picked = gather(run, view(items, (1, items.size, 1), items.dtype), index)
    return view(picked, index.shape, items.dtype)


def _checked_total(run: Launcher, counts: Buffer, offsets: Buffer) -> int:
    verdict = offsets[-2:]
    run.generated.write("assign", (verdict, 0))
    run.running_totals(counts, offsets, checked=True)
    total, invalid = run.stream.download(verdict).tolist()
    if invalid:
        raise InvalidCountsError
    return int(total)


def _gather(
    run: Launcher,
    blocks: Buffer,
    picks: Buffer | int,
    fill: np.generic | None = None,
    out: Buffer | None = None,
) -> Buffer:
    """Pick rows by an index, or each row `picks` times."""
    outer, length, inner = blocks.shape
    index, repeats = (None, picks) if isinstance(picks, int) else (picks, 1)
    rows = length * repeats if index is None else index.size
    if out is None:
        out = run.empty((outer, rows, inner), blocks.dtype)
    row_bytes = inner * blocks.itemsize
    word = widest_word(row_bytes, blocks)
    even, odd = (0, 0) if fill is None else fill_words(fill, blocks.dtype)
    if word < min(blocks.itemsize, 8):  # complex64 that starts in the middle of a word.
        odd = even >> 32
    source = blocks, length, row_bytes // word, rows
    choice = index, index is not None, repeats, fill is not None, even, odd
    run(("gather", f"u{word}"), run.tile(out.nbytes // word, cost=2), *source, *choice, out)
    return out

"""The launches that scan, select and move rows."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from array_api.backend import InvalidCountsError, Primitives

from ._launch import Launcher, bits, build_of
from ._stream import Buffer, view
from ._words import fill_words, full, widest_word

_REDUCTIONS = ("sum", "prod", "min", "max")


class SelectionPrimitives(Primitives[Buffer]):
    """The primitives that the others build on."""

    def __init__(self, launcher: Callable[[], Launcher]) -> None:
        # A primitive asks once, so that a mode forced meanwhile cannot mix two plans in one call.
        self._launcher = launcher

    def extrema(self, index: Buffer) -> tuple[int, int]:
        run = self._launcher()
        tiling = run.tile(index.size)
        while True:
            bounds = run.empty((2 * tiling.tiles,), np.int64)
            run("extrema", tiling, index, bounds)
            if tiling.tiles == 1:
                least, greatest = run.stream.download(bounds).tolist()
                return least, greatest
            index, tiling = bounds, run.plan.whole(bounds.size)

    def prefix_sum(self, counts: Buffer) -> Buffer:
        run = self._launcher()
        return running_totals(run, counts, run.empty((counts.size + 1,), np.int64))

    def compact(self, rows: Buffer, mask: Buffer) -> Buffer:
        run, (length, width) = self._launcher(), rows.shape
        row_bytes = width * rows.itemsize
        if row_bytes == widest_word(row_bytes, rows):
            return _compact(run, rows, mask)
        places = _compact(run, None, mask)
        picked = _gather(run, view(rows, (1, length, width), rows.dtype), places)
        return view(picked, (places.size, width), rows.dtype)

    def positions(self, mask: Buffer) -> Buffer:
        return _compact(self._launcher(), None, mask)

    def expand(self, blocks: Buffer, counts: Buffer | int) -> Buffer:
        run, (outer, length, inner) = self._launcher(), blocks.shape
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

    def gather(self, blocks: Buffer, index: Buffer, fill: np.generic | None = None) -> Buffer:
        return _gather(self._launcher(), blocks, index, fill)

    def scatter(self, rows: Buffer, index: Buffer, size: int, fill: np.generic) -> Buffer:
        run = self._launcher()
        out = full(run, (size, rows.shape[1]), fill, rows.dtype)
        row_bytes = rows.shape[1] * rows.itemsize
        word = widest_word(row_bytes, rows)
        tiling = run.tile(rows.nbytes // word, cost=2)
        run(("scatter", f"u{word}"), tiling, rows, row_bytes // word, index, out)
        return out

    def segment_reduce(
        self, rows: Buffer, offsets: Buffer, reduction: str, initial: np.generic
    ) -> Buffer:
        run, width = self._launcher(), rows.shape[1]
        out = run.empty((offsets.size - 1, width), rows.dtype)
        tiling, code = run.tile(out.size, cost=8), _REDUCTIONS.index(reduction)
        start = np.asarray(initial, rows.dtype)
        if rows.dtype.kind != "c":
            kernel = ("segment_reduce", build_of(rows))
            run(kernel, tiling, rows, width, offsets, code, bits(start, rows.dtype), out)
            return out
        real = start.real.dtype
        parts, out_parts = (view(each, (2 * each.size,), real) for each in (rows, out))
        kernel = ("segment_reduce_complex", build_of(parts))
        first = bits(start.real, real), bits(start.imag, real)
        run(kernel, tiling, parts, width, offsets, code, *first, out_parts)
        return out


def running_totals(run: Launcher, counts: Buffer, out: Buffer, checked: bool = False) -> Buffer:
    """Write the running totals of `counts` to `out`, and return it."""
    tiling, bases = run.tile(counts.size), None
    if tiling.tiles > 1:
        bases = run.totals(tiling)
        run("tile_sums", tiling, counts, bases)
        run.scan_totals(bases)
    else:
        tiling = run.plan.whole(counts.size)
    run("scan_tiles", tiling, counts, bases, out, checked)
    return out


def _checked_total(run: Launcher, counts: Buffer, offsets: Buffer) -> int:
    verdict = offsets[-2:]
    run("fill", run.plan.whole(2), 0, 0, 0, verdict)
    running_totals(run, counts, offsets, checked=True)
    total, invalid = run.stream.download(verdict).tolist()
    if invalid:
        raise InvalidCountsError
    return int(total)


def _compact(run: Launcher, rows: Buffer | None, mask: Buffer) -> Buffer:
    """Keep rows of one word, or their places if there are no rows."""
    tiling = run.tile(mask.size)
    totals = run.totals(tiling)
    skew = -mask._array_obj._pointer % 8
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

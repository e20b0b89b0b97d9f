"""The launches that reduce rows by segment or by index."""

from __future__ import annotations

import math
from typing import get_args

import numpy as np

from array_api.backend import implements
from xsparse.ops import reductions
from xsparse.ops.reductions import Reduction, identity

from .._runtime.buffers import Buffer, view
from .._runtime.launch import FLOATS, Launcher, bits, build_of
from .._runtime.plans import SUB_GROUP_WIDTH, Tiling
from . import factors
from .ordering import sorted_runs

_COMPLEX = np.complex64, np.complex128
_MAX_PIECES = 128  # What a lane adds one after another: terms, or sums of them.
_STEPS_PER_SLOT = 32  # At least, so that finding a sub-group's runs is a small part of its work.
_ENTRIES_PER_CELL = 8  # At least, so that clearing and adding up a chunk's table costs little.


@implements(reductions.segment_reduce)
def segment_reduce(
    run: Launcher, rows: Buffer, offsets: Buffer, reduction: Reduction, initial: np.generic
) -> Buffer:
    width = rows.shape[1]
    out = run.empty((offsets.size - 1, width), rows.dtype)
    tiling, code = run.tile(out.size, cost=8), get_args(Reduction).index(reduction)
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


@implements(reductions.multiply_segments)
def multiply_segments(
    run: Launcher, rows: Buffer, offsets: Buffer, mantissas: Buffer | None, exponents: Buffer | None
) -> Buffer:
    return factors.multiply_segments(run, rows, offsets, mantissas, exponents)


@implements(reductions.reduce_segments, dtypes=FLOATS, when=lambda *given: given[-1] == "sum")
def reduce_segments(run: Launcher, rows: Buffer, offsets: Buffer, reduction: Reduction) -> Buffer:
    return sum_rows(run, offsets, rows)


@implements(
    reductions.reduce_segments,
    dtypes=(np.int64, *FLOATS),
    when=lambda rows, _, reduction: rows.ndim == 1 and reduction in ("min", "max", "sum"),
    modes=["chunks"],
)
def serial_reduce_segments(
    run: Launcher, rows: Buffer, offsets: Buffer, reduction: Reduction
) -> Buffer:
    """These are exact in any order, and a processor has no idle lanes to cut long segments for."""
    column, initial = view(rows, (rows.size, 1), rows.dtype), identity(reduction, rows.dtype)
    out = segment_reduce(run, column, offsets, reduction, initial)
    return view(out, (out.size,), out.dtype)


def _is_sum(rows: Buffer, index: Buffer, size: int, reduction: Reduction) -> bool:
    return reduction == "sum" and rows.size > 0


@implements(
    reductions.scatter_reduce,
    dtypes=(np.int64, *FLOATS, *_COMPLEX),
    when=_is_sum,
    modes=["chunks"],
    needs_float64=True,
)
def serial_scatter_reduce(
    run: Launcher, rows: Buffer, index: Buffer, size: int, reduction: Reduction
) -> Buffer:
    """Each chunk adds its rows to a table of its own, which spares the sort."""
    parts = _real_parts(rows)
    kernel = "tally_integers" if rows.dtype.kind == "i" else ("tally_rows", build_of(parts), "f8")
    out = run.empty((size, parts.shape[1]), parts.dtype)
    tally(run, kernel, index.size, out, parts, parts.shape[1], index)
    return out if parts is rows else view(out, (size, rows.shape[1]), rows.dtype)


@implements(reductions.scatter_reduce, dtypes=(*FLOATS, *_COMPLEX), when=_is_sum)
def scatter_reduce(
    run: Launcher, rows: Buffer, index: Buffer, size: int, reduction: Reduction
) -> Buffer:
    parts = _real_parts(rows)
    order, offsets = sorted_runs(run, index, size)
    out = sum_rows(run, offsets, parts, order)
    return out if parts is rows else view(out, (size, rows.shape[1]), rows.dtype)


def _real_parts(rows: Buffer) -> Buffer:
    """View complex rows as real ones of twice the width."""
    if rows.dtype.kind != "c":
        return rows
    return view(rows, (rows.shape[0], 2 * rows.shape[1]), rows.dtype.char.lower())


@implements(reductions.count_index, when=lambda index, _: index.size)
def count_index(run: Launcher, index: Buffer, size: int) -> Buffer:
    out = run.empty((size,), np.int64)
    if run.plan.lanes > 1:
        run("lengths", run.tile(size), sorted_runs(run, index, size)[1], out)
        return out
    return tally(run, "tally_index", index.size, out, index)


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def as_summed(x: Buffer) -> Buffer:
    """View unsigned integers as signed ones, and a complex number as a last axis of two floats."""
    if x.dtype.kind == "c":
        return view(x, (*x.shape, 2), x.dtype.char.lower())
    return view(x, x.shape, np.int64) if x.dtype.kind == "u" else x


def sum_runs(
    run: Launcher,
    kernel: str,
    offsets: Buffer,
    entries: int,
    rows: Buffer,
    *terms: Buffer | int | None,
) -> Buffer:
    """Launch a kernel that is built on `kernels._run_sums`. `terms` are its own arguments."""
    runs = offsets.size - 1
    result = run.empty((runs, *rows.shape[1:]), rows.dtype)
    if not result.size:
        return result
    rows, out = as_summed(rows), as_summed(result)
    width, build, lanes = math.prod(rows.shape[1:]), build_of(rows), run.plan.lanes
    columns = min(power_of_two(width), SUB_GROUP_WIDTH, lanes)
    if lanes > 1:
        longest, grain = _MAX_PIECES * lanes // columns, _STEPS_PER_SLOT // columns
        tiling = run.tile(runs + entries, max_size=longest, grain=grain)
        layered = tiling._replace(layers=-(-width // columns))
    else:
        longest = _MAX_PIECES * (256 if width * rows.itemsize < 32 else 128)
        layered = tiling = run.tile(runs + entries, cost=power_of_two(width // 4), max_size=longest)
    sums = columns, run.empty((tiling.tiles, width), rows.dtype), out
    run((kernel, build), layered, offsets, runs, rows, width, *terms, bits(1, rows.dtype), *sums)
    if tiling.tiles > 1:
        run(("add_carries", build), tiling, offsets, runs, tiling.span, width, *sums)
    return result


def sum_rows(run: Launcher, offsets: Buffer, rows: Buffer, picks: Buffer | None = None) -> Buffer:
    """Sum ``rows[picks[e]]``, or ``rows[e]``, over each run of entries. The runs cover them all."""
    entries = rows.shape[0] if picks is None else picks.size
    return sum_runs(run, "sum_rows", offsets, entries, rows, picks, picks is not None)


def table_tiling(run: Launcher, entries: int, size: int) -> Tiling:
    """Cut the entries into equal chunks, a power of two of them, that are each worth a table."""
    worth = min(entries // (_ENTRIES_PER_CELL * size), run.tile(entries).tiles)
    span = -(-entries >> max(worth.bit_length() - 1, 0))
    return Tiling(entries, span, -(-entries // span))


def tally(
    run: Launcher, kernel: str | tuple[str, ...], entries: int, out: Buffer, *given: Buffer | int
) -> Buffer:
    """Run a kernel that sums into a table for each chunk, and add the tables up in `out`."""
    tiling, is_float = table_tiling(run, entries, out.shape[0]), out.dtype.kind == "f"
    tables = run.empty((tiling.tiles, out.size), np.float64 if is_float else np.int64)
    run(kernel, tiling, *given, out.size, tables)
    adding = ("add_tallies", build_of(out), "f8") if is_float else "add_counts"
    run(adding, run.tile(out.size, cost=4), tables, tiling.tiles, out)
    return out


def add_up(run: Launcher, rows: Buffer, offsets: list[int]) -> Buffer:
    """Sum the segments of partial sums, in order."""
    return sum_rows(run, run.stream.table(offsets), rows)

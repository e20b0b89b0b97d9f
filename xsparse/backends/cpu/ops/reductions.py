"""Reducing rows by segment or by index.

Segments of single numbers are folded a vector at a time, and a very long one is first cut into
pieces at fixed places, so that threads share it and a float32 sum stays accurate. By index, each
chunk has its own table, so that none depends on the order of threads.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from array_api.backend import implements
from array_api.extend import DType
from xsparse.ops import reductions
from xsparse.ops.reductions import Reduction

from .. import _factors
from .._dense import quietly
from .._instructions import STREAM_AHEAD, address, opaque, prefetch
from .._jit import Loop, Pointer, Split, chunk_count, helper, intrinsic, ir
from .._jit.emit import Builder, Items, Value, fold_lanes, fold_run, splat
from .._memory import Buffer, empty
from .._rows import SUMMED, first_run, signed, wide_sum
from .._streaming import in_slices

SUM, PROD, MIN, MAX = range(4)
FOLDS = {"sum": SUM, "prod": PROD, "min": MIN, "max": MAX}
_UFUNCS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}
_LANES = 16
_MAX_SEGMENT_SIZE = 2**11
_BATCH = 16
_MIN_COLUMNS = 64  # Whole cache lines, where a chunk has only part of each row.
_ROUND_CHUNKS = 16  # A table is filled in rounds, each as long as so many ordinary chunks.


@implements(reductions.segment_reduce)
def plain_segment_reduce(
    _: Split, rows: Buffer, offsets: Buffer, reduction: Reduction, initial: np.generic
) -> Buffer:
    out = empty((len(offsets) - 1, rows.shape[1]), rows.dtype)
    out[...] = initial
    return quietly(_fold_occupied, _UFUNCS[reduction], rows, offsets, out)


@implements(reductions.multiply_segments)
def plain_multiply_segments(
    _: Split, rows: Buffer, offsets: Buffer, mantissas: Buffer | None, exponents: Buffer | None
) -> Buffer:
    return quietly(_factors.of_segments, rows, offsets, mantissas, exponents)


@implements(
    reductions.reduce_segments,
    dtypes=SUMMED,
    when=lambda rows, _, reduction: (
        rows.ndim == 1 and (reduction, rows.dtype.kind) != ("prod", "f")
    ),
)
def plain_reduce_segments(_: Split, rows: Buffer, offsets: Buffer, reduction: Reduction) -> Buffer:
    """NumPy folds a segment of single numbers pairwise, so it may be of any length."""
    out = np.full(len(offsets) - 1, reductions.identity(reduction, rows.dtype))
    return quietly(_fold_occupied, _UFUNCS[reduction], rows, offsets, out)


def _fold_occupied(fold: np.ufunc, rows: Buffer, offsets: Buffer, out: Buffer) -> Buffer:
    (occupied,) = (offsets[1:] != offsets[:-1]).nonzero()
    out[occupied] = fold(out[:1], fold.reduceat(rows, offsets.take(occupied)))
    return out


@implements(reductions.scatter_reduce, dtypes=SUMMED, when=lambda rows, *_: rows.shape[1] == 1)
def plain_scatter_reduce(
    _: Split, rows: Buffer, index: Buffer, size: int, reduction: Reduction
) -> Buffer:
    if reduction == "prod" and rows.dtype.kind == "f":
        return quietly(_factors.by_index, rows[:, 0], index, size)[:, None]
    wide = np.dtype(np.float64) if rows.dtype.kind == "f" else rows.dtype
    table = np.full(size, reductions.identity(reduction, wide))
    with np.errstate(all="ignore"):
        _UFUNCS[reduction].at(table, index, rows[:, 0].astype(wide, copy=False))
        return table.astype(rows.dtype, copy=False)[:, None]


@implements(reductions.count_index)
def plain_count_index(_: Split, index: Buffer, size: int) -> Buffer:
    return np.bincount(index, minlength=size)


def _terms(rows: Buffer, offsets: Buffer, *_: object) -> int:
    return rows.size + 4 * offsets.size


@implements(reductions.segment_reduce, work=_terms)
def segment_reduce(
    split: Split, rows: Buffer, offsets: Buffer, reduction: Reduction, initial: np.generic
) -> Buffer:
    segments, width = len(offsets) - 1, rows.shape[1]
    out = empty((segments, width), rows.dtype)
    step = split.step((len(rows) // max(segments, 1) + 4) * rows.itemsize, minimum=_MIN_COLUMNS)
    first = np.full(1, initial, rows.dtype)
    _reduce(out.size, step, rows, width, offsets, first, FOLDS[reduction], out)
    return out


def identity(reduction: Reduction, dtype: DType) -> Buffer:
    """Return, as an array of one, the sum, least or greatest of nothing."""
    low, high = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return np.full(1, {"sum": 0, "min": high, "max": low}[reduction], dtype)


@implements(
    reductions.reduce_segments,
    dtypes=(np.int64, np.float32, np.float64),
    when=lambda rows, _, reduction: rows.ndim == 1 and reduction != "prod",
    work=_terms,
)
def reduce_segments(split: Split, rows: Buffer, offsets: Buffer, reduction: Reduction) -> Buffer:
    if len(rows) > _MAX_SEGMENT_SIZE and np.diff(offsets).max() > _MAX_SEGMENT_SIZE:
        cuts = np.arange(_MAX_SEGMENT_SIZE, len(rows) + 1, _MAX_SEGMENT_SIZE)
        pieces = np.insert(offsets, offsets.searchsorted(cuts), cuts)
        partial = reduce_segments(split, rows, pieces, reduction)
        firsts = np.arange(len(offsets)) + offsets // _MAX_SEGMENT_SIZE
        return reduce_segments(split, partial, firsts, reduction)
    runs = len(offsets) - 1
    out, initial = empty((runs,), rows.dtype), identity(reduction, rows.dtype)
    step = split.step(rows.itemsize)
    _fold_lines(len(rows) + runs, step, offsets, runs, rows, initial, out, fold=FOLDS[reduction])
    return out


@implements(
    reductions.scatter_reduce,
    dtypes=SUMMED,
    when=lambda *given: given[-1] != "prod",
    work=lambda rows, *_: 8 * rows.size,
)
def scatter_reduce(
    split: Split, rows: Buffer, index: Buffer, size: int, reduction: Reduction
) -> Buffer:
    return _tally(split, rows, 1, index, size, reduction)


@implements(
    reductions.scatter_reduce,
    dtypes=(np.complex64, np.complex128),
    when=lambda *given: given[-1] == "sum",
    work=lambda rows, *_: 16 * rows.size,
)
def complex_scatter_reduce(
    split: Split, rows: Buffer, index: Buffer, size: int, reduction: Reduction
) -> Buffer:
    return _tally(split, rows.view(rows.real.dtype), 1, index, size, reduction).view(rows.dtype)


@implements(reductions.count_index, work=lambda index, _: 8 * index.size)
def count_index(split: Split, index: Buffer, size: int) -> Buffer:
    return _tally(split, np.ones((1, 1), np.int64), 0, index, size, "sum")[:, 0]


def table_step(split: Split, length: int, size: int, width: int) -> int:
    """Cut work evenly into so few chunks that their tables stay a small part of it."""
    # A second table brings a second core, so it pays sooner than further ones.
    worth = max(length // max(8 * size, 1), 2 if length >= 6 * size else 1)
    most = max(min(length // split.step(8 * width), worth), 1)
    return max(chunk_count(length, min(1 << most.bit_length() - 1, 8)), 1)


def _tally(
    split: Split, rows: Buffer, stride: int, index: Buffer, size: int, reduction: Reduction
) -> Buffer:
    width, is_sum = rows.shape[1], reduction == "sum"
    step = table_step(split, len(index), size, width)
    source = signed(rows) if is_sum else rows
    initial = identity(reduction, np.dtype(wide_sum(rows.dtype)) if is_sum else rows.dtype)
    tables = empty((chunk_count(len(index), step), size, width), initial.dtype)
    arguments = source, stride, width, index, size, initial, tables
    each_round = _ROUND_CHUNKS * split.step(width)
    for done in range(0, size + step, each_round):
        _fold_rows(len(index), step, *arguments, done, done + each_round, fold=FOLDS[reduction])
    out, cells = empty((size * width,), rows.dtype), tables.reshape(len(tables), size * width)

    def fold_tables(part: slice) -> None:
        out[part] = _UFUNCS[reduction].reduce(cells[:, part], initial=initial[0])

    with np.errstate(all="ignore"):
        in_slices(fold_tables, out.size)
    return out.reshape(size, width)


@helper
def fold_in(fold: int, total: Any, value: Any) -> Any:
    """Return `total` with one more value folded in. NaN wins a comparison."""
    if fold == SUM:
        return total + value
    if fold == PROD:
        return total * value
    # Complex rows never get here, but `real` lets the same source compile for them.
    is_beyond = value.real < total.real if fold == MIN else value.real > total.real
    return value if is_beyond or value != value else total


@Loop
def _reduce(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    width: int,
    offsets: Pointer,
    initial: Pointer,
    fold: int,
    out: Pointer,
) -> None:
    # A chunk is a range of the result's elements, so that it can divide a wide row.
    for segment in range(start // width, (stop - 1) // width + 1):
        first, last, base = offsets[segment], offsets[segment + 1], segment * width
        low, high = max(start - base, 0), min(stop - base, width)
        if width < 8:
            for column in range(low, high):
                total = initial[0]
                for row in range(first, last):
                    total = fold_in(fold, total, rows[row * width + column])
                out[base + column] = total
            continue
        for column in range(low, high):
            out[base + column] = initial[0]
        for row in range(first, last):
            for column in range(low, high):
                out[base + column] = fold_in(fold, out[base + column], rows[row * width + column])


@intrinsic
def _fold_vectors(
    builder: Builder, values: Items, first: Value, count: Value, out: Items, at: Value, fold: Value
) -> None:
    """Fold `count` items into ``out[at]``, which holds the identity. It reads whole vectors."""
    is_integer = values.element == ir.IntType(64)

    def combine(total: Value, value: Value) -> Value:
        if fold.constant == SUM:
            return (builder.add if is_integer else builder.fadd)(total, value)
        beyond = ">" if fold.constant == MAX else "<"
        if is_integer:
            return builder.select(builder.icmp_signed(beyond, value, total), value, total)
        is_nan = builder.fcmp_unordered("!=", value, value)
        wins = builder.or_(builder.fcmp_ordered(beyond, value, total), is_nan)
        return builder.select(wins, value, total)

    def take(place: Value, totals: Value) -> Value:
        return combine(totals, values.load(builder, place, _LANES))

    nothing = splat(builder, builder.load(out.at(builder, at)), _LANES)
    lanes = fold_run(builder, first, count, nothing, take)
    builder.store(fold_lanes(builder, lanes, combine), out.at(builder, at))


@Loop
def _fold_lines(
    chunk: int,
    start: int,
    stop: int,
    offsets: Pointer,
    runs: int,
    values: Pointer,
    initial: Pointer,
    out: Pointer,
    fold: int,
) -> None:
    readable = offsets[runs] - _LANES
    for run in range(first_run(offsets, runs, start), first_run(offsets, runs, stop)):
        i, end = offsets[run], offsets[run + 1]
        out[run] = initial[0]
        if i <= readable:
            count = min(end, readable) - i
            _fold_vectors(values, i, count, out, run, fold)
            i += count
        while i < end:
            out[run] = fold_in(fold, out[run], values[i])
            i = opaque(i + 1)


@Loop
def _fold_rows(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    stride: int,
    width: int,
    index: Pointer,
    size: int,
    initial: Pointer,
    tables: Pointer,
    low: int,
    high: int,
    fold: int,
) -> None:
    """Do steps `low` to `high` of clearing the `size` rows of a table and then folding into it."""
    table = chunk * size * width
    start, stop = min(start + max(low - size, 0), stop), min(start + max(high - size, 0), stop)
    for place in range(low * width, min(high, size) * width):
        tables[table + place] = initial[0]
    if width == 1:
        whole = stop - (stop - start) % _BATCH
        for first in range(start, whole, _BATCH):
            prefetch(address(index, first) + STREAM_AHEAD)
            prefetch(address(rows, first * stride) + STREAM_AHEAD)
            for offset in range(_BATCH):
                place = table + index[first + offset]
                tables[place] = fold_in(fold, tables[place], rows[(first + offset) * stride])
        for i in range(whole, stop):
            place = table + index[i]
            tables[place] = fold_in(fold, tables[place], rows[i * stride])
        return
    for i in range(start, stop):
        first = table + index[i] * width
        for column in range(width):
            tables[first + column] = fold_in(fold, tables[first + column], rows[i * width + column])

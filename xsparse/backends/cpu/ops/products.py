"""SpMV, SpMM and SDDMM.

A chunk has the rows that start in its share of the entries and row ends, and a row that would make
it long is cut up first. A row is summed in pieces whose totals are added in 64 bits, which keeps a
float32 sum accurate.
"""

from __future__ import annotations

import math

import numpy as np

from array_api.backend import Segments, implements
from array_api.extend import DType
from xsparse.ops import products

from .._dense import quietly
from .._instructions import LINE, STREAM_AHEAD, address, emit_prefetch, opaque, prefetch
from .._jit import Loop, Pointer, Scratch, Split, chunk_count, intrinsic, ir, target
from .._jit.emit import (
    Builder,
    Items,
    Value,
    fold_lanes,
    fold_run,
    integer,
    multiply_add,
    repeat,
    splat,
)
from .._memory import Buffer, empty
from .._rows import SUMMED, first_run, fixed_size, signed, wide_sum
from .reductions import table_step

_COMPLEX = np.complex64, np.complex128
_PIECE = 128
_DOT_LANES = 8
_AHEAD = 8  # Entries.
_CACHED_SUMS = 2**16  # A larger table misses the second cache, so its cells are fetched ahead.
_MAX_CLEARED = 2**22  # The cells of its table that a chunk clears, which brings them into cache.
_MAX_STRETCH = 256  # How many times its usual work a chunk may take.
_WIDE_ZEROS = {"f": np.zeros(1, np.float64), "i": np.zeros(1, np.int64)}  # They type a long sum.


def _work(rows: Segments[Buffer], values: Buffer, dense: Buffer) -> int:
    return (values.size + rows.offsets.size) * (4 * math.prod(dense.shape[1:]) + 8)


@implements(products.spmm)
def plain_spmm(_: Split, rows: Segments[Buffer], values: Buffer, dense: Buffer) -> Buffer:
    return quietly(_plain_product, *rows, values, dense)


def _plain_product(offsets: Buffer, columns: Buffer, values: Buffer, dense: Buffer) -> Buffer:
    # `reduceat` gives an empty row the term at its start, which the last ones find in a spare row.
    terms, starts = np.zeros((len(values) + 1, *dense.shape[1:]), dense.dtype), offsets[:-1]
    np.multiply(dense.take(columns, 0), values[:, None] if dense.ndim > 1 else values, terms[:-1])
    sums = np.add.reduceat(terms, starts)
    sums[starts == offsets[1:]] = 0
    return sums


@implements(products.spmm, dtypes=(*SUMMED, *_COMPLEX), work=_work)
def spmm(split: Split, rows: Segments[Buffer], values: Buffer, dense: Buffer) -> Buffer:
    runs, width = len(rows.offsets) - 1, math.prod(dense.shape[1:])
    cost = 8 + width * dense.itemsize // 4
    longest = max(_MAX_STRETCH * split.budget // (2 * cost), 1)  # A piece may be twice as long.
    if len(values) > longest and len(cuts := _cuts(rows.offsets, longest)):
        return _in_pieces(split, rows, values, dense, cuts)
    out = sums = empty((runs, *dense.shape[1:]), dense.dtype)
    if (kind := out.dtype.kind) in "uc":
        part = out.real.dtype if kind == "c" else np.int64
        values, dense, sums = (x.reshape(-1).view(part) for x in (values, dense, out))
    given = len(values) + runs, split.step(cost), *rows, runs, values, dense
    if kind == "c":
        _times_complex(*given, width, sums)
    elif width == 1:
        _times_vector(*given, _WIDE_ZEROS[sums.dtype.kind], sums)
    elif width:
        # A last panel overlaps the one before, so an uneven width gets narrower ones.
        lanes = min(1 << (width.bit_length() - 1), 8 * target.VECTOR_BYTES // dense.itemsize)
        lanes = max(2, lanes // 2 if width % lanes else lanes)
        _times_matrix(*given, width, Scratch(width, wide_sum(out.dtype)), sums, lanes=lanes)
    return out


def _cuts(offsets: Buffer, longest: int) -> Buffer:
    """Return the multiples of `longest` that lie inside a row with the multiple before them."""
    marks = np.arange(0, offsets[-1], longest)
    rows = offsets.searchsorted(marks, "right")
    return marks[1:].compress(rows[1:] == rows[:-1])


def _in_pieces(
    split: Split, rows: Segments[Buffer], values: Buffer, dense: Buffer, cuts: Buffer
) -> Buffer:
    """Multiply with each piece of a long row as a row of its own, and add the pieces up."""
    following = rows.offsets.searchsorted(cuts)
    pieces = Segments(np.insert(rows.offsets, following, cuts), rows.keys)
    partial, later = spmm(split, pieces, values, dense), following + np.arange(len(cuts))
    out = np.delete(partial, later, axis=0)
    with np.errstate(all="ignore"):
        for row in np.unique(following - 1):
            own = partial[later[following == row + 1]]
            out[row] += own.sum(axis=0, dtype=wide_sum(out.dtype)).astype(out.dtype)
    return out


@implements(
    products.sddmm,
    dtypes=SUMMED,
    work=lambda left, _, rows, __: rows.size * (math.prod(left.shape[1:]) + 3),
)
def sddmm(
    split: Split, left: Buffer, right: Buffer, left_rows: Buffer, right_rows: Buffer
) -> Buffer:
    out = empty((left_rows.size, *left.shape[1:-1]), left.dtype)
    heads, width = math.prod(left.shape[1:-1]), left.shape[-1]
    tables = signed(left), signed(right), heads, width, left_rows, right_rows
    step, fixed = split.step(16 + heads * width * left.itemsize), fixed_size(width) * (heads > 1)
    _dots(len(out), step, *tables, signed(out), fixed=fixed)
    return out


def _add_lanes(builder: Builder, sums: Value, out: Items, place: Value) -> None:
    add, total = (
        builder.add if out.element == ir.IntType(64) else builder.fadd,
        out.at(builder, place),
    )
    builder.store(add(builder.load(total), fold_lanes(builder, sums, add)), total)


@implements(
    products.spmm_scatter,
    dtypes=(*SUMMED, *_COMPLEX),
    when=products.is_scatter_quick,
    work=lambda _, values, dense, __: values.size * (math.prod(dense.shape[1:]) + 7),
)
def spmm_scatter(
    split: Split, rows: Segments[Buffer], values: Buffer, dense: Buffer, width: int
) -> Buffer:
    runs, count = len(dense), math.prod(dense.shape[1:])
    length = len(values) + runs
    step = table_step(split, length, width, count)
    tables = empty((chunk_count(length, step), width, *dense.shape[1:]), wide_sum(dense.dtype))
    tables.reshape(len(tables), width * count)[:, _MAX_CLEARED:] = 0
    # There are few tables, so each takes its share of the entries in rounds.
    longest = max(_MAX_STRETCH * split.budget // (8 * count + 8), 1)
    operands = *rows, runs, signed(values), signed(dense), count, width, tables
    for done in range(0, step, longest):
        _add_products(length, step, done, longest, *operands)
    return quietly(_added_up, tables, dense.dtype)


def _added_up(tables: Buffer, dtype: DType) -> Buffer:
    out = empty(tables.shape[1:], dtype)
    if len(tables) == 1:
        out[...] = tables[0]
    elif len(tables) == 2:  # One pass, where `sum` takes three.
        np.add(tables[0], tables[1], out=out, casting="unsafe")
    else:
        out[...] = tables.sum(axis=0)
    return out


@intrinsic
def _sum_panel(
    builder: Builder,
    columns: Items,
    values: Items,
    first: Value,
    last: Value,
    final: Value,
    dense: Items,
    width: Value,
    column: Value,
    to: Value,
    lanes: Value,
) -> None:
    """Write, at an address, one panel of the sum of the entries in ``[first, last)``."""
    count = lanes.constant

    def panel_of(entry: Value) -> Value:
        row = builder.sext(builder.load(columns.at(builder, entry)), ir.IntType(64))
        return builder.add(builder.mul(row, width), column)

    def add_entry(entry: Value, sums: list[Value]) -> list[Value]:
        later = builder.add(entry, integer(_AHEAD))
        later = panel_of(builder.select(builder.icmp_signed("<", later, final), later, final))
        for lane in {*range(0, count, LINE // dense.size), count - 1}:
            emit_prefetch(builder, dense.at(builder, builder.add(later, integer(lane))))
        value = splat(builder, builder.load(values.at(builder, entry)), count)
        return [multiply_add(builder, value, dense.load(builder, panel_of(entry), count), sums[0])]

    zero = ir.Constant(ir.VectorType(dense.element, count), None)
    (total,) = repeat(builder, first, last, [zero], add_entry)
    builder.store(total, builder.inttoptr(to, total.type.as_pointer()), align=1)


@Loop
def _times_matrix(
    chunk: int,
    start: int,
    stop: int,
    offsets: Pointer,
    columns: Pointer,
    runs: int,
    values: Pointer,
    dense: Pointer,
    width: int,
    totals: Pointer,
    out: Pointer,
    lanes: int,
) -> None:
    final = offsets[runs] - 1
    for run in range(first_run(offsets, runs, start), first_run(offsets, runs, stop)):
        begin, end = offsets[run], offsets[run + 1]
        if begin == end:
            for column in range(width):
                out[run * width + column] = 0
        for first in range(begin, end, _PIECE):
            last = min(first + _PIECE, end)
            for panel in range(0, width, lanes):
                column = min(panel, width - lanes)
                to = address(out, run * width + column)
                _sum_panel(columns, values, first, last, final, dense, width, column, to, lanes)
            if end - begin > _PIECE:
                for column in range(width):
                    before = totals[column] if first != begin else 0
                    totals[column] = out[run * width + column] = before + out[run * width + column]


@intrinsic
def _add_picked_dot(
    builder: Builder,
    columns: Items,
    values: Items,
    first: Value,
    count: Value,
    dense: Items,
    out: Items,
    place: Value,
) -> None:
    """Add the product of `count` entries with a vector to ``out[place]``, as `fold_run` reads."""
    zero = ir.Constant(ir.VectorType(dense.element, _DOT_LANES), None)

    def add_vector(entry: Value, sums: Value) -> Value:
        picked = zero
        for items in (columns, values):
            later = builder.add(entry, integer(STREAM_AHEAD // items.size))
            emit_prefetch(builder, items.at(builder, later))
        # The gather instruction is slower than this on most processors that have it.
        for lane in map(integer, range(_DOT_LANES)):
            column = builder.sext(
                builder.load(columns.at(builder, builder.add(entry, lane))), ir.IntType(64)
            )
            picked = builder.insert_element(picked, builder.load(dense.at(builder, column)), lane)
        return multiply_add(builder, values.load(builder, entry, _DOT_LANES), picked, sums)

    _add_lanes(builder, fold_run(builder, first, count, zero, add_vector), out, place)


@Loop
def _times_vector(
    chunk: int,
    start: int,
    stop: int,
    offsets: Pointer,
    columns: Pointer,
    runs: int,
    values: Pointer,
    dense: Pointer,
    wide_zero: Pointer,
    out: Pointer,
) -> None:
    readable = offsets[runs] - _DOT_LANES
    for run in range(first_run(offsets, runs, start), first_run(offsets, runs, stop)):
        i, end = offsets[run], offsets[run + 1]
        out[run] = 0
        if end <= min(readable, i + _DOT_LANES * _PIECE):  # Nearly every row.
            _add_picked_dot(columns, values, i, end - i, dense, out, run)
            continue
        total = wide_zero[0]
        while i < min(end, readable):
            count = min(min(end, readable) - i, _DOT_LANES * _PIECE)
            _add_picked_dot(columns, values, i, count, dense, out, run)
            total, out[run], i = total + out[run], 0, i + count
        while i < end:
            total += values[i] * dense[columns[i]]
            i = opaque(i + 1)
        out[run] = total


@Loop
def _times_complex(
    chunk: int,
    start: int,
    stop: int,
    offsets: Pointer,
    columns: Pointer,
    runs: int,
    values: Pointer,
    dense: Pointer,
    width: int,
    out: Pointer,
) -> None:
    for run in range(first_run(offsets, runs, start), first_run(offsets, runs, stop)):
        for column in range(width):
            real, imag = 0.0, 0.0
            for i in range(offsets[run], offsets[run + 1]):
                j = 2 * (columns[i] * width + column)
                real += values[2 * i] * dense[j] - values[2 * i + 1] * dense[j + 1]
                imag += values[2 * i] * dense[j + 1] + values[2 * i + 1] * dense[j]
            out[2 * (run * width + column)], out[2 * (run * width + column) + 1] = real, imag


@intrinsic
def _add_dot(
    builder: Builder,
    left: Items,
    i: Value,
    right: Items,
    j: Value,
    vectors: Value,
    out: Items,
    place: Value,
) -> None:
    """Add the dot product of one or more vectors of `_DOT_LANES` items to ``out[place]``."""

    def add_vector(number: Value, sums: list[Value]) -> list[Value]:
        offset = builder.mul(number, integer(_DOT_LANES))
        a = left.load(builder, builder.add(i, offset), _DOT_LANES)
        b = right.load(builder, builder.add(j, offset), _DOT_LANES)
        return [multiply_add(builder, a, b, sums[0])]

    zero = ir.Constant(ir.VectorType(left.element, _DOT_LANES), None)
    _add_lanes(builder, repeat(builder, integer(0), vectors, [zero], add_vector)[0], out, place)


@Loop
def _dots(
    chunk: int,
    start: int,
    stop: int,
    left: Pointer,
    right: Pointer,
    heads: int,
    width: int,
    left_rows: Pointer,
    right_rows: Pointer,
    out: Pointer,
    fixed: int,
) -> None:
    width = fixed if fixed else width
    whole, size = width - width % _DOT_LANES, heads * width
    for pair in range(start, stop):
        later = right_rows[min(pair + _AHEAD, stop - 1)] * size
        for line in range(address(right, later), address(right, later + min(size, 128)), LINE):
            prefetch(line)
        i, j = left_rows[pair] * size, right_rows[pair] * size
        for place in range(pair * heads, pair * heads + heads):
            out[place] = 0
            for first in range(0, whole, _DOT_LANES * _PIECE):
                vectors = min((whole - first) // _DOT_LANES, _PIECE)
                _add_dot(left, i + first, right, j + first, vectors, out, place)
            for column in range(whole, width):
                out[place] += left[i + column] * right[j + column]
            i, j = i + width, j + width


@Loop
def _add_products(
    chunk: int,
    start: int,
    stop: int,
    done: int,
    longest: int,
    offsets: Pointer,
    columns: Pointer,
    runs: int,
    values: Pointer,
    dense: Pointer,
    width: int,
    size: int,
    tables: Pointer,
) -> None:
    """Take up to `longest` more steps, each an entry or a row's end, into the chunk's table."""
    table, final = chunk * size * width, offsets[runs] - 1
    for place in range(0 if done else min(size * width, _MAX_CLEARED)):
        tables[table + place] = 0
    start, stop = start + done, min(start + done + longest, stop)
    for run in range(first_run(offsets, runs, start + 1) - 1, first_run(offsets, runs, stop)):
        begin, end = max(offsets[run], start - run), min(offsets[run + 1], stop - run)
        if width == 1:
            factor = dense[run]
            for i in range(begin, end):
                if size > _CACHED_SUMS:
                    prefetch(address(tables, table + columns[min(i + 4 * _AHEAD, final)]))
                tables[table + columns[i]] += values[i] * factor
            continue
        for i in range(begin, end):
            first, value = table + columns[i] * width, values[i]
            for column in range(width):
                tables[first + column] += value * dense[run * width + column]

"""The loop that aggregates over a graph.

A run is folded in registers, a panel of columns at a time. A panel is several whole heads or a part
of one, and the last overlaps the one before. Its shape is compiled in, to fill the vectors.
"""

from __future__ import annotations

import math

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import aggregation

from .._instructions import LINE, emit_prefetch
from .._jit import Loop, Pointer, Split, intrinsic, ir, target
from .._jit.emit import Builder, Items, Value, integer, multiply_add, repeat, splat
from .._memory import Buffer, empty
from .._rows import first_run
from .reductions import MAX, MIN, SUM

_AHEAD = 12  # Entries.


def _work(runs: Segments[Buffer], rows: Buffer, *_: object) -> int:
    return (len(runs.keys) + len(runs.offsets)) * (4 * math.prod(rows.shape[1:]) + 8)


@implements(aggregation.aggregate_sum, work=_work)
def aggregate_sum(
    split: Split, runs: Segments[Buffer], rows: Buffer, weights: Buffer | None, order: Buffer
) -> Buffer:
    return _aggregate(split, runs, rows, weights, order, SUM, winners=order)


@implements(aggregation.aggregate_extreme, work=_work)
def aggregate_extreme(
    split: Split,
    runs: Segments[Buffer],
    rows: Buffer,
    weights: Buffer | None,
    order: Buffer,
    is_max: bool,
) -> tuple[Buffer, Buffer]:
    winners = empty((len(runs.offsets) - 1, *rows.shape[1:]), np.int32)
    return _aggregate(split, runs, rows, weights, order, MAX if is_max else MIN, winners), winners


def _aggregate(
    split: Split,
    runs: Segments[Buffer],
    rows: Buffer,
    weights: Buffer | None,
    order: Buffer,
    fold: int,
    winners: Buffer,
) -> Buffer:
    count, (_, heads, width) = len(runs.offsets) - 1, rows.shape
    out = empty((count, heads, width), rows.dtype)
    if weights is None:
        heads, width = 1, heads * width
    most = (8 if fold == SUM else 4) * target.VECTOR_BYTES // rows.itemsize
    group = max(min(most // width, heads), 1)
    _fold_runs(
        *(len(order) + count, split.step(8 + heads * width * rows.itemsize // 4), *runs, count),
        *(rows, heads, width, rows if weights is None else weights, order, out, winners),
        lanes=min(group * width, most),
        weighted=0 if weights is None else group,
        fold=fold,
    )
    return out


@intrinsic
def _fold_panel(
    builder: Builder,
    keys: Items,
    order: Items,
    first: Value,
    last: Value,
    final: Value,
    rows: Items,
    row_size: Value,
    column: Value,
    weights: Items,
    heads: Value,
    head: Value,
    out: Items,
    winners: Items,
    place: Value,
    lanes: Value,
    weighted: Value,
    fold: Value,
) -> None:
    """Write, from `place`, one panel of the fold of the entries in ``[first, last)``."""
    count, group, is_integer = lanes.constant, weighted.constant, rows.element == ir.IntType(64)

    def start_of(index: Items, entry: Value, size: Value, offset: Value) -> Value:
        row = builder.sext(builder.load(index.at(builder, entry)), ir.IntType(64))
        return builder.add(builder.mul(row, size), offset)

    def read(entry: Value, items: Items, length: int, index: Items, *where: Value) -> Value:
        later = builder.add(entry, integer(_AHEAD))
        later = builder.select(builder.icmp_signed("<", later, final), later, final)
        ahead = start_of(index, later, *where)
        for lane in {*range(0, length, LINE // items.size), length - 1}:
            emit_prefetch(builder, items.at(builder, builder.add(ahead, integer(lane))))
        return items.load(builder, start_of(index, entry, *where), length)

    def factors(entry: Value) -> tuple[Value, Value]:
        row = read(entry, rows, count, keys, row_size, column)
        if not group:
            return row, ir.Constant(row.type, [1] * count)
        own = read(entry, weights, group, order, heads, head)
        owners = [lane * group // count for lane in range(count)]
        return row, builder.shuffle_vector(own, own, ir.VectorType(ir.IntType(32), count)(owners))

    def add_entry(entry: Value, sums: list[Value]) -> list[Value]:
        return [multiply_add(builder, *factors(entry), sums[0])]

    def candidate(entry: Value) -> list[Value]:
        term = (builder.mul if is_integer else builder.fmul)(*factors(entry))
        return [term, splat(builder, builder.load(order.at(builder, entry)), count)]

    def compare_entry(entry: Value, best: list[Value]) -> list[Value]:
        new, beyond = candidate(entry), ">" if fold.constant == MAX else "<"
        if is_integer:
            wins = builder.icmp_signed(beyond, new[0], best[0])
        else:
            is_open = builder.fcmp_ordered("==", best[0], best[0])
            wins = builder.and_(builder.fcmp_unordered(beyond, new[0], best[0]), is_open)
        return [builder.select(wins, *pair) for pair in zip(new, best, strict=True)]

    if fold.constant == SUM:
        zero = ir.Constant(ir.VectorType(rows.element, count), None)
        results = repeat(builder, first, last, [zero], add_entry)
    else:
        results = repeat(builder, first, last, candidate(first), compare_entry)
    for items, vector in zip((out, winners), results, strict=False):
        items.store(builder, place, vector)


@Loop
def _fold_runs(
    chunk: int,
    start: int,
    stop: int,
    offsets: Pointer,
    keys: Pointer,
    runs: int,
    rows: Pointer,
    heads: int,
    width: int,
    weights: Pointer,
    order: Pointer,
    out: Pointer,
    winners: Pointer,
    lanes: int,
    weighted: int,
    fold: int,
) -> None:
    """A panel has `lanes` columns, which read the weights of `weighted` heads, perhaps none."""
    final, size, group = offsets[runs] - 1, heads * width, max(weighted, 1)
    for run in range(first_run(offsets, runs, start), first_run(offsets, runs, stop)):
        first, last = offsets[run], offsets[run + 1]
        if first == last:
            for place in range(run * size, run * size + size):
                out[place] = 0
                if fold != SUM:
                    winners[place] = -1
            continue
        for next_head in range(0, heads, group):
            head = min(next_head, heads - group)
            for panel in range(0, group * width, lanes):
                column = head * width + min(panel, group * width - lanes)
                _fold_panel(
                    keys, order, first, last, final, rows, size, column, weights, heads, head,
                    out, winners, run * size + column, lanes, weighted, fold,
                )  # fmt: skip

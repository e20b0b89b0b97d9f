"""Sums and extremes of segments of single numbers, a vector at a time.

A chunk has the segments that start in its share of the entries. A very long segment is cut into
pieces at fixed places first, so that threads share it and a float32 sum stays accurate.
"""

from __future__ import annotations

import numpy as np

from .._jit import Loop, Pointer, Split, intrinsic
from .._jit._emit import INT, Builder, Items, Value, integer, repeat
from .._memory import empty
from .._plain import Buffer
from ._machine import opaque
from ._reduce import FOLDS, MAX, SUM, fold_in, identity
from ._rows import first_run

_LANES = 8
_LONGEST = 2**13


def reduce_segments(split: Split, values: Buffer, offsets: Buffer, reduction: str) -> Buffer:
    if len(values) > _LONGEST and np.diff(offsets).max() > _LONGEST:
        pieces = np.union1d(offsets, np.arange(0, len(values), _LONGEST))
        partial = reduce_segments(split, values, pieces, reduction)
        return reduce_segments(split, partial, np.searchsorted(pieces, offsets), reduction)
    runs = len(offsets) - 1
    out, initial = empty((runs,), values.dtype), identity(reduction, values.dtype)
    step = split.step(values.itemsize)
    _fold_lines(
        len(values) + runs, step, offsets, runs, values, initial, out, fold=FOLDS[reduction]
    )
    return out


@intrinsic
def _fold_vectors(
    builder: Builder, values: Items, first: Value, count: Value, out: Items, at: Value, fold: Value
) -> None:
    """Write the fold of two or more vectors of `_LANES` items to ``out[at]``."""
    is_integer = values.element == INT

    def combine(total: Value, value: Value) -> Value:
        if fold.constant == SUM:
            return (builder.add if is_integer else builder.fadd)(total, value)
        beyond = ">" if fold.constant == MAX else "<"
        if is_integer:
            return builder.select(builder.icmp_signed(beyond, value, total), value, total)
        is_nan = builder.fcmp_unordered("!=", value, value)
        wins = builder.or_(builder.fcmp_ordered(beyond, value, total), is_nan)
        return builder.select(wins, value, total)

    def take(number: Value, totals: list[Value]) -> list[Value]:
        place = builder.add(first, builder.mul(number, integer(_LANES)))
        return [combine(totals[0], values.load(builder, place, _LANES))]

    (lanes,) = repeat(builder, integer(1), count, [values.load(builder, first, _LANES)], take)
    parts = [builder.extract_element(lanes, integer(lane)) for lane in range(_LANES)]
    while len(parts) > 1:
        parts = [*parts[2:], combine(parts[0], parts[1])]
    builder.store(parts[0], out.at(builder, at))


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
    for run in range(first_run(offsets, runs, start), first_run(offsets, runs, stop)):
        i, end = offsets[run], offsets[run + 1]
        total, vectors = initial[0], (end - i) // _LANES
        if vectors > 1:
            _fold_vectors(values, i, vectors, out, run, fold)
            total, i = out[run], i + vectors * _LANES
        while i < end:
            total = fold_in(fold, total, values[i])
            i = opaque(i + 1)
        out[run] = total

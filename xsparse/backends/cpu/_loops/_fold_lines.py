"""Sums and extremes of segments of single numbers, a vector at a time.

A chunk has the segments that start in its share of the entries. A very long segment is cut into
pieces at fixed places first, so that threads share it and a float32 sum stays accurate.
"""

from __future__ import annotations

import numpy as np

from .._jit import Loop, Pointer, Split, intrinsic
from .._jit._emit import INT, Builder, Items, Value, fold_lanes, fold_run, splat
from .._memory import empty
from .._plain import Buffer
from ._machine import opaque
from ._reduce import FOLDS, MAX, SUM, fold_in, identity
from ._rows import first_run

_LANES = 16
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
    """Fold `count` items into ``out[at]``, which holds the identity. It reads whole vectors."""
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

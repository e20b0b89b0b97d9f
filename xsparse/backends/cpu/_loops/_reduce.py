"""Folding each segment of rows, in order."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._jit import Loop, Pointer, Split, helper
from .._memory import empty
from .._plain import Buffer

_SUM, _PROD, _MIN, _MAX = range(4)
_FOLDS = {"sum": _SUM, "prod": _PROD, "min": _MIN, "max": _MAX}


def segment_reduce(
    split: Split, rows: Buffer, offsets: Buffer, reduction: str, initial: np.generic
) -> Buffer:
    segments, width = len(offsets) - 1, rows.shape[1]
    out = empty((segments, width), rows.dtype)
    step = split.step((len(rows) // max(segments, 1) + 4) * width * rows.itemsize)
    first = np.full(1, initial, rows.dtype)
    _reduce(segments, step, rows, width, offsets, first, _FOLDS[reduction], out)
    return out


@helper
def _fold(fold: int, total: Any, value: Any) -> Any:
    if fold == _SUM:
        return total + value
    if fold == _PROD:
        return total * value
    # Complex rows never get here, but `real` lets the same source compile for them.
    is_beyond = value.real < total.real if fold == _MIN else value.real > total.real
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
    for segment in range(start, stop):
        first, last = offsets[segment], offsets[segment + 1]
        if width == 1 and fold == _SUM and last - first >= 16:
            # Four sums, so that an addition need not wait for the one before.
            a, b, c, d = rows[first], rows[first + 1], rows[first + 2], rows[first + 3]
            whole = last - (last - first) % 4
            for row in range(first + 4, whole, 4):
                a, b, c, d = a + rows[row], b + rows[row + 1], c + rows[row + 2], d + rows[row + 3]
            for row in range(whole, last):
                a += rows[row]
            out[segment] = initial[0] + ((a + b) + (c + d))
            continue
        if width < 8:
            for column in range(width):
                total = initial[0]
                for row in range(first, last):
                    total = _fold(fold, total, rows[row * width + column])
                out[segment * width + column] = total
            continue
        for column in range(width):
            out[segment * width + column] = initial[0]
        for row in range(first, last):
            for column in range(width):
                place = segment * width + column
                out[place] = _fold(fold, out[place], rows[row * width + column])

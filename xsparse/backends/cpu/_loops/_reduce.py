"""Folding each segment of rows, in order."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._jit import Loop, Pointer, Split, helper
from .._memory import empty
from .._plain import Buffer

SUM, PROD, MIN, MAX = range(4)
FOLDS = {"sum": SUM, "prod": PROD, "min": MIN, "max": MAX}


def segment_reduce(
    split: Split, rows: Buffer, offsets: Buffer, reduction: str, initial: np.generic
) -> Buffer:
    segments, width = len(offsets) - 1, rows.shape[1]
    out = empty((segments, width), rows.dtype)
    step = split.step((len(rows) // max(segments, 1) + 4) * width * rows.itemsize)
    first = np.full(1, initial, rows.dtype)
    _reduce(segments, step, rows, width, offsets, first, FOLDS[reduction], out)
    return out


def identity(reduction: str, dtype: np.dtype[Any]) -> Buffer:
    """Return, as an array of one, the sum, least or greatest of nothing."""
    low, high = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return np.full(1, {"sum": 0, "min": high, "max": low}[reduction], dtype)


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
    for segment in range(start, stop):
        first, last = offsets[segment], offsets[segment + 1]
        if width < 8:
            for column in range(width):
                total = initial[0]
                for row in range(first, last):
                    total = fold_in(fold, total, rows[row * width + column])
                out[segment * width + column] = total
            continue
        for column in range(width):
            out[segment * width + column] = initial[0]
        for row in range(first, last):
            for column in range(width):
                place = segment * width + column
                out[place] = fold_in(fold, out[place], rows[row * width + column])

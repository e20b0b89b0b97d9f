"""Sums by index. Each chunk has its own table, so no sum depends on the order of threads."""

from __future__ import annotations

import numpy as np

from .._jit import Loop, Pointer, Split, chunk_count
from .._memory import empty
from .._plain import Buffer
from ._rows import signed, wide_sum


def scatter_reduce(split: Split, rows: Buffer, index: Buffer, size: int, reduction: str) -> Buffer:
    assert reduction == "sum"
    return _tally(split, rows, 1, index, size)


def count_index(split: Split, index: Buffer, size: int) -> Buffer:
    return _tally(split, np.ones((1, 1), np.int64), 0, index, size)[:, 0]


def _tally(split: Split, rows: Buffer, stride: int, index: Buffer, size: int) -> Buffer:
    width = rows.shape[1]
    # Clearing and adding up the tables must stay a small part of the work.
    step = max(split.step(8 * width), 8 * size, len(index) // 64)
    tables = empty((chunk_count(len(index), step), size, width), wide_sum(rows.dtype))
    _add_rows(len(index), step, signed(rows), stride, width, index, size, tables)
    with np.errstate(all="ignore"):
        return np.asarray(tables.sum(axis=0), rows.dtype)


@Loop
def _add_rows(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    stride: int,
    width: int,
    index: Pointer,
    size: int,
    tables: Pointer,
) -> None:
    table = chunk * size * width
    for place in range(size * width):
        tables[table + place] = 0
    if width == 1:
        for i in range(start, stop):
            tables[table + index[i]] += rows[i * stride]
        return
    for i in range(start, stop):
        first = table + index[i] * width
        for column in range(width):
            tables[first + column] += rows[i * width + column]

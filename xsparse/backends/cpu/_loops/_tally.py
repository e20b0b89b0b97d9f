"""Reductions by index. Each chunk has its own table, so none depends on the order of threads."""

from __future__ import annotations

import numpy as np

from array_api.backend import Segments

from .._jit import Loop, Pointer, Split, chunk_count
from .._memory import empty
from .._plain import Buffer
from ._machine import STREAM_AHEAD, address, prefetch
from ._reduce import FOLDS, fold_in, identity
from ._rows import first_run, signed, wide_sum

_BATCH = 16


def scatter_reduce(split: Split, rows: Buffer, index: Buffer, size: int, reduction: str) -> Buffer:
    return _tally(split, rows, 1, index, size, reduction)


def count_index(split: Split, index: Buffer, size: int) -> Buffer:
    return _tally(split, np.ones((1, 1), np.int64), 0, index, size, "sum")[:, 0]


def columns_times_dense(
    split: Split, rows: Segments[Buffer], values: Buffer, dense: Buffer, size: int
) -> Buffer:
    runs, width = dense.shape
    length = len(values) + runs
    step = _step(split, length, size, width)
    # A table of one column is small enough to be kept in the wider type.
    dtype = wide_sum(dense.dtype) if width == 1 else signed(dense).dtype
    tables = empty((chunk_count(length, step), size, width), dtype)
    _add_products(length, step, *rows, runs, signed(values), signed(dense), width, size, tables)
    with np.errstate(all="ignore"):
        return np.asarray(tables.sum(axis=0), dense.dtype)


def _step(split: Split, length: int, size: int, width: int) -> int:
    """Cut work evenly into so few chunks that their tables stay a small part of it."""
    most = max(length // max(split.step(8 * width), 8 * size), 1)
    return max(chunk_count(length, min(1 << most.bit_length() - 1, 8)), 1)


def _tally(
    split: Split, rows: Buffer, stride: int, index: Buffer, size: int, reduction: str
) -> Buffer:
    width, is_sum = rows.shape[1], reduction == "sum"
    step = _step(split, len(index), size, width)
    source = signed(rows) if is_sum else rows
    initial = identity(reduction, np.dtype(wide_sum(rows.dtype)) if is_sum else rows.dtype)
    tables = empty((chunk_count(len(index), step), size, width), initial.dtype)
    arguments = source, stride, width, index, size, initial, tables
    _fold_rows(len(index), step, *arguments, fold=FOLDS[reduction])
    with np.errstate(all="ignore"):
        return np.asarray(getattr(tables, reduction)(axis=0, initial=initial[0]), rows.dtype)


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
    fold: int,
) -> None:
    table = chunk * size * width
    for place in range(size * width):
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


@Loop
def _add_products(
    chunk: int,
    start: int,
    stop: int,
    offsets: Pointer,
    columns: Pointer,
    runs: int,
    values: Pointer,
    dense: Pointer,
    width: int,
    size: int,
    tables: Pointer,
) -> None:
    table = chunk * size * width
    for place in range(size * width):
        tables[table + place] = 0
    for run in range(first_run(offsets, runs, start), first_run(offsets, runs, stop)):
        if width == 1:
            factor = dense[run]
            for i in range(offsets[run], offsets[run + 1]):
                tables[table + columns[i]] += values[i] * factor
            continue
        for i in range(offsets[run], offsets[run + 1]):
            first, value = table + columns[i] * width, values[i]
            for column in range(width):
                tables[first + column] += value * dense[run * width + column]

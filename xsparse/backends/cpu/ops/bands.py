"""Matrices of a few diagonals. Every load of their product is contiguous, and so a whole vector."""

from __future__ import annotations

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import bands as declared

from .._jit import Loop, Pointer, Split
from .._memory import Buffer, empty
from .ordering import merge_path

_BLOCK = 512  # Items of the result that stay in the first cache while the diagonals are added.


@implements(declared.to_bands, work=lambda _, values, *__: 4 * values.size)
def to_bands(
    split: Split, rows: Segments[Buffer], values: Buffer, width: int, most: int
) -> tuple[Buffer, Buffer]:
    height = len(rows.offsets) - 1
    step = split.step(16 * (values.size // height + 1))
    is_used = np.zeros(height + width, np.uint8)
    _mark(values.size + height, split.step(16), *rows, height, is_used)
    places = np.flatnonzero(is_used.view(np.bool))
    places = places if len(places) <= most else places[:0]
    offsets, bands = places.astype(np.int64) - height, empty((len(places), height), values.dtype)
    if len(places):
        _spread(height, step, *rows, values, offsets, len(offsets), height, bands)
    return offsets, bands


@implements(declared.bands_times_vector, work=lambda bands, *_: 4 * bands.size)
def bands_times_vector(split: Split, bands: Buffer, offsets: Buffer, vector: Buffer) -> Buffer:
    count, height = bands.shape
    out = empty((height,), bands.dtype)
    step = split.step(8 * bands.itemsize)
    _multiply(height, step, bands, offsets, count, height, vector, vector.size, out)
    return out


@Loop
def _mark(
    chunk: int, start: int, stop: int, ends: Pointer, columns: Pointer, height: int, used: Pointer
) -> None:
    first, start = merge_path(ends, height, start)
    last, stop = merge_path(ends, height, stop)
    for row in range(first, min(last + 1, height)):
        for i in range(max(ends[row], start), min(ends[row + 1], stop)):
            # Threads share these few places, and only a write takes their line from the others.
            if not used[height + columns[i] - row]:
                used[height + columns[i] - row] = 1


@Loop
def _spread(
    chunk: int,
    start: int,
    stop: int,
    ends: Pointer,
    columns: Pointer,
    values: Pointer,
    offsets: Pointer,
    count: int,
    height: int,
    bands: Pointer,
) -> None:
    for row in range(start, stop):
        i, end = ends[row], ends[row + 1]
        for band in range(count):
            if i < end and columns[i] - row == offsets[band]:
                bands[band * height + row] = values[i]
                i += 1
            else:
                bands[band * height + row] = 0


@Loop
def _multiply(
    chunk: int,
    start: int,
    stop: int,
    bands: Pointer,
    offsets: Pointer,
    count: int,
    height: int,
    vector: Pointer,
    width: int,
    out: Pointer,
) -> None:
    for first in range(start, stop, _BLOCK):
        last = min(first + _BLOCK, stop)
        for i in range(first, last):
            out[i] = 0
        for band in range(count):
            offset, at = offsets[band], band * height
            for i in range(max(first, -offset), min(last, width - offset)):
                out[i] += bands[at + i] * vector[i + offset]

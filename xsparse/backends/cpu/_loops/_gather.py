"""Moving rows from, or to, the places that an index names."""

from __future__ import annotations

import numpy as np

from .._jit import Loop, Pointer, Split
from .._memory import check_fits, empty
from .._plain import Buffer
from ._expand import expand
from ._machine import LINE, address, choose, prefetch
from ._rows import as_bytes, copy_row, fixed_size


def gather(split: Split, blocks: Buffer, index: Buffer, fill: np.generic | None = None) -> Buffer:
    outer, length, inner = blocks.shape
    out = empty((outer, len(index), inner), blocks.dtype)
    if out.size:
        size = inner * blocks.itemsize
        row = np.empty(0) if fill is None else np.full(inner, fill, blocks.dtype)
        rows = as_bytes(blocks), length, size, index, len(index), as_bytes(row), len(row)
        step = split.step(size + 8)
        _gather(outer * len(index), step, *rows, as_bytes(out), fixed=fixed_size(size))
    return out


def scatter(split: Split, rows: Buffer, index: Buffer, size: int, fill: np.generic) -> Buffer:
    width = rows.shape[1]
    check_fits((size, width), rows.dtype)
    out = expand(split, np.full((1, 1, 1), fill, rows.dtype), size * width).reshape(size, width)
    row = width * rows.itemsize
    arguments = as_bytes(rows), row, index, as_bytes(out)
    _scatter(len(index), split.step(row + 8), *arguments, fixed=fixed_size(row))
    return out


@Loop
def _gather(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    length: int,
    any_size: int,
    index: Pointer,
    count: int,
    fill: Pointer,
    has_fill: int,
    out: Pointer,
    fixed: int,
) -> None:
    size = fixed if fixed else any_size
    ahead = 64 if fixed else max(2, min(32, 2048 // size))
    for outer in range(start // count, (stop - 1) // count + 1):
        base = address(rows, outer * length * size)
        # A negative index leads to `origin + index * stride`: the fill, or a row from the end.
        origin = address(fill, 0) if has_fill else base + length * size
        stride = 0 if has_fill else size
        to = address(out, outer * count * size)
        for i in range(max(start - outer * count, 0), min(stop - outer * count, count)):
            if i + ahead < count:
                later = base + index[i + ahead] * size
                prefetch(later)
                if not fixed:
                    for line in range(LINE, min(size, 8 * LINE), LINE):
                        prefetch(later + line)
                    prefetch(later + size - 1)
            place = index[i]
            source = choose(place < 0, origin + place * stride, base + place * size)
            copy_row(to + i * size, source, size)


@Loop
def _scatter(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    any_size: int,
    index: Pointer,
    out: Pointer,
    fixed: int,
) -> None:
    size = fixed if fixed else any_size
    for i in range(start, stop):
        prefetch(address(out, index[min(i + 32, stop - 1)] * size))
        copy_row(address(out, index[i] * size), address(rows, i * size), size)

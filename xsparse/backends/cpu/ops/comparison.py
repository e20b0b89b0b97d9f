"""Finding the rows that hold anything but a fill value, by their bits."""

from __future__ import annotations

import numpy as np

from array_api.backend import implements
from array_api.extend import DType
from xsparse.ops import comparison

from .._jit import Loop, Pointer, Split, helper
from .._memory import Buffer, empty


@implements(comparison.rows_differ, work=lambda rows, _: rows.size // 2)
def rows_differ(split: Split, rows: Buffer, fill: np.generic) -> Buffer:
    out = empty((len(rows),), np.uint8)
    _differ(len(rows), split.step(rows.shape[1] * rows.itemsize), *_as_bits(rows, fill), out)
    return out.view(np.bool)


@implements(comparison.all_differ, when=lambda rows, fill: rows.shape[1] == 1 and fill == fill)
def plain_all_differ(_: Split, rows: Buffer, fill: np.generic) -> bool:
    return not np.count_nonzero(rows == fill)


@implements(comparison.all_differ, work=lambda rows, _: rows.size // 2)
def all_differ(split: Split, rows: Buffer, fill: np.generic) -> bool:
    found = np.zeros(1, np.int64)
    _find_equal(len(rows), split.step(rows.shape[1] * rows.itemsize), *_as_bits(rows, fill), found)
    return not found[0]


def _as_bits(rows: Buffer, fill: np.generic) -> tuple[Buffer, int, Buffer, int]:
    """Return the rows' words, their width, each part's `_equal_range`, and 1 for two parts."""
    parts = [fill.real, fill.imag] if isinstance(fill, np.complexfloating) else [fill]
    part = rows.real.dtype
    bits = np.dtype(f"u{part.itemsize}")
    ranges = np.array([_equal_range(np.asarray(each, part), bits) for each in parts], bits)
    return rows.view(bits), rows.shape[1] * len(parts), ranges, len(parts) - 1


def _equal_range(fill: Buffer, bits: DType) -> tuple[int, int, int]:
    """Return `mask`, `low` and `high`: a value equals `fill` if its masked bits lie between."""
    every, pattern = np.iinfo(bits).max, int(fill.view(bits))
    if fill.dtype.kind == "b" and fill:
        return every, 1, every
    if fill.dtype.kind == "f" and fill == 0:
        return every >> 1, 0, 0
    if fill != fill:
        return every >> 1, int(np.array(np.inf, fill.dtype).view(bits)) + 1, every >> 1
    return every, pattern, pattern


@helper
def _row_differs(rows: Pointer, row: int, width: int, ranges: Pointer, is_complex: int) -> bool:
    if width == 2 and is_complex:  # Without a branch, so that the caller's loop is vectorised.
        real, imag = rows[2 * row] & ranges[0], rows[2 * row + 1] & ranges[3]
        return bool(
            (real < ranges[1]) | (real > ranges[2]) | (imag < ranges[4]) | (imag > ranges[5])
        )
    for column in range(width):
        part = 3 * (column & is_complex)
        bits = rows[row * width + column] & ranges[part]
        if bits < ranges[part + 1] or bits > ranges[part + 2]:
            return True
    return False


@Loop
def _find_equal(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    width: int,
    ranges: Pointer,
    is_complex: int,
    found: Pointer,
) -> None:
    if found[0]:
        return
    every = True
    if width == 1:
        mask, low, high = ranges[0], ranges[1], ranges[2]
        for i in range(start, stop):
            every &= (rows[i] & mask < low) | (rows[i] & mask > high)
    else:
        for i in range(start, stop):
            every &= _row_differs(rows, i, width, ranges, is_complex)
    if not every:
        found[0] = 1


@Loop
def _differ(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    width: int,
    ranges: Pointer,
    is_complex: int,
    out: Pointer,
) -> None:
    if width == 1:
        mask, low, high = ranges[0], ranges[1], ranges[2]
        for i in range(start, stop):
            out[i] = (rows[i] & mask < low) | (rows[i] & mask > high)
        return
    for i in range(start, stop):
        out[i] = _row_differs(rows, i, width, ranges, is_complex)

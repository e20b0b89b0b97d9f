"""Finding the rows that hold anything but a fill value, by their bits."""

from __future__ import annotations

import numpy as np

from array_api.backend import implements
from array_api.extend import DType
from xsparse.ops import comparison

from .._jit import Loop, Pointer, Split
from .._memory import Buffer, empty


@implements(comparison.rows_differ, work=lambda rows, _: rows.size // 2)
def rows_differ(split: Split, rows: Buffer, fill: np.generic) -> Buffer:
    if isinstance(fill, np.complexfloating):
        parts = rows.view(fill.real.dtype)
        return _parts_differ(split, parts, [fill.real, fill.imag])
    return _parts_differ(split, rows, [fill])


def _parts_differ(split: Split, rows: Buffer, fills: list[np.generic]) -> Buffer:
    length, width = rows.shape
    bits = np.dtype(f"u{rows.itemsize}")
    ranges = np.array([_equal_range(np.asarray(fill, rows.dtype), bits) for fill in fills], bits)
    out = empty((length,), np.uint8)
    step = split.step(width * rows.itemsize)
    _differ(length, step, rows.view(bits), width, ranges, len(fills) - 1, out)
    return out.view(np.bool)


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


@implements(comparison.all_finite)
def plain_all_finite(_: Split, x: Buffer) -> bool:
    return x.dtype.kind not in "fc" or bool(np.isfinite(x).all())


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
        out[i] = 0
        for column in range(width):
            part = 3 * (column & is_complex)
            bits = rows[i * width + column] & ranges[part]
            if bits < ranges[part + 1] or bits > ranges[part + 2]:
                out[i] = 1
                break

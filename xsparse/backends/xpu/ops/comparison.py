"""The launches that compare values with a fill value."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from array_api.backend import implements
from xsparse.ops import comparison

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher, bits
from .._runtime.words import full

_PIECE = 32  # The words of a row that one work-item compares.


@implements(comparison.rows_differ)
def rows_differ(run: Launcher, rows: Buffer, fill: np.generic) -> Buffer:
    value = np.asarray(fill, rows.dtype)
    parts = (value.real, value.imag) if value.dtype.kind == "c" else (value, value)
    word = parts[0].itemsize
    count, width = rows.shape[0], rows.shape[1] * rows.itemsize // word
    pieces = max(-(-width // _PIECE), 1)
    shape, dtype = (count,), np.dtype(np.bool)
    out = run.empty(shape, dtype) if pieces == 1 else full(run, shape, fill=False, dtype=dtype)
    tests = run.stream.table([_equality_test(part) for part in parts])
    tiling = run.tile(count * pieces, cost=1 if 0 < width <= 2 else 8)
    run(("rows_differ", f"u{word}"), tiling, rows, width, pieces, _PIECE, tests, out)
    return out


def _equality_test(fill: NDArray[np.generic]) -> tuple[int, int, int]:
    """Return a mask, and the range of masked bits that equal a real or boolean `fill`."""
    dtype = fill.dtype
    if dtype.kind == "b" and fill:
        return -1, 1, 255
    magnitude = (1 << 8 * dtype.itemsize - 1) - 1
    if dtype.kind == "f" and np.isnan(fill):
        return magnitude, bits(math.inf, dtype) + 1, magnitude
    if dtype.kind == "f" and fill == 0:
        return magnitude, 0, 0
    return -1, bits(fill, dtype), bits(fill, dtype)

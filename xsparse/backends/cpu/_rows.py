"""Views and moves that let one compiled loop serve several dtypes."""

from __future__ import annotations

import numpy as np

from array_api.extend import DType

from ._instructions import LINE, copy_bytes, prefetch
from ._jit import Pointer, helper
from ._memory import Buffer

SUMMED = np.int64, np.uint64, np.float32, np.float64
_WIDE_SUMS: dict[str, type[np.generic]] = {"f": np.float64, "c": np.complex128}


def as_bytes(buffer: Buffer) -> Buffer:
    """View a contiguous buffer as bytes."""
    return buffer.reshape(-1).view(np.uint8)


def signed(buffer: Buffer) -> Buffer:
    """View unsigned integers as signed ones, which add and multiply to the same bits."""
    return buffer.view(f"i{buffer.itemsize}") if buffer.dtype.kind == "u" else buffer


def wide_sum(dtype: DType) -> type[np.generic]:
    """Return the type in which a long serial sum of `dtype` stays accurate."""
    return _WIDE_SUMS.get(dtype.kind, np.int64)


def fixed_size(size: int) -> int:
    """Return a row's size if it has loops of its own, or zero for the general ones."""
    return size if size in (1, 2, 4, 8, 16) else 0


@helper
def copy_row(to: int, source: int, size: int) -> None:
    """Copy with two moves that overlap, or a few: for a short row a call costs more."""
    if size > 512:
        copy_bytes(to, source, size)
    elif size > 32:
        done = 0
        while done < size - 32:
            copy_bytes(to + done, source + done, 32)
            done += 32
        copy_bytes(to + size - 32, source + size - 32, 32)
    elif size >= 16:
        copy_bytes(to, source, 16)
        if size > 16:
            copy_bytes(to + size - 16, source + size - 16, 16)
    elif size >= 8:
        copy_bytes(to, source, 8)
        if size > 8:
            copy_bytes(to + size - 8, source + size - 8, 8)
    elif size >= 4:
        copy_bytes(to, source, 4)
        if size > 4:
            copy_bytes(to + size - 4, source + size - 4, 4)
    else:
        if size & 2:
            copy_bytes(to, source, 2)
        if size & 1:
            copy_bytes(to + size - 1, source + size - 1, 1)


@helper
def prefetch_row(source: int, size: int) -> None:
    """Start to load a row into the cache."""
    for done in range(0, size, LINE):
        prefetch(source + done)


@helper
def first_run(offsets: Pointer, runs: int, at: int) -> int:
    """Return the first run that starts at or after `at` steps, each an entry or a run's end."""
    low = 0
    while low < runs:
        middle = (low + runs) >> 1
        if offsets[middle] + middle < at:
            low = middle + 1
        else:
            runs = middle
    return low

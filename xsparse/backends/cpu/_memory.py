"""Host allocation that fails with a size, before the operating system has to step in."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from array_api.backend import allocation_error, check_allocation
from array_api.extend import DTypeLike

from ._recycling import Recycler

Buffer: TypeAlias = NDArray[Any]


def _physical_memory() -> int:
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own size, and then the total.
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return status[1]
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


_LIMIT = _physical_memory()
_RECYCLED_FROM = 2**17  # Below this the C library reuses memory itself.
_RECYCLER = Recycler(limit=min(2**28, _LIMIT // 32))


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> Buffer:
    """Allocate a result."""
    size = check_allocation(shape, dtype, _LIMIT)
    try:
        if size < _RECYCLED_FROM:
            return np.empty(shape, dtype)
        return np.ndarray(shape, dtype, _RECYCLER.lend(size))
    except MemoryError:
        _RECYCLER.release()
        raise allocation_error(shape, dtype, "the host is out of memory") from None


def check_fits(shape: tuple[int, ...], dtype: DTypeLike) -> None:
    """Refuse a result that NumPy would allocate itself."""
    check_allocation(shape, dtype, _LIMIT)


def release() -> None:
    """Give the memory that is kept for reuse back to the system."""
    _RECYCLER.release()

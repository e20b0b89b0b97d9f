"""Host allocation that fails with a size, before the operating system has to step in."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from array_api.backend import allocation_error, check_allocation

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


def _physical_memory() -> int:
    if sys.platform == "win32":
        return sys.maxsize  # Windows does not overcommit, so the allocation itself fails.
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


_LIMIT = _physical_memory()


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Allocate a result."""
    check_allocation(shape, dtype, _LIMIT)
    try:
        return np.empty(shape, dtype)
    except MemoryError:
        raise allocation_error(shape, dtype, "the host is out of memory") from None


def check_fits(shape: tuple[int, ...], dtype: DTypeLike) -> None:
    """Refuse a result that NumPy would allocate itself."""
    check_allocation(shape, dtype, _LIMIT)

"""Memory that another library holds too, and so may read or change with no call of ours."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Protocol, cast

import numpy as np

from array_api.extend import Buffer, HostArray

from ..codegen import Engine

MAX_RANGES = 64


class _Storage(Protocol):
    def data_ptr(self) -> int: ...
    def nbytes(self) -> int: ...


class _Tensor(Protocol):
    def untyped_storage(self) -> _Storage: ...


class _Allocation(Protocol):
    nbytes: int
    __sycl_usm_array_interface__: dict[str, tuple[int, bool]]


class OutsideMemory:
    """Ranges of addresses, each with what tells whether the other library still has it."""

    def __init__(self) -> None:
        self.ranges: dict[tuple[int, int], Callable[[], object]] = {}

    def add(self, span: tuple[int, int], holder: HostArray | None = None) -> None:
        """Note a range: for as long as a NumPy array or a view of it lives, or else for good."""
        while holder is not None and isinstance(holder.base, np.ndarray):
            holder = holder.base
        ranges = {each: held for each, held in self.ranges.items() if held() is not None}
        if len(ranges) >= MAX_RANGES:
            spans = [*ranges, span]
            ranges, span, holder = {}, (min(spans)[0], max(end for _, end in spans)), None
        ranges[span] = object if holder is None or span in ranges else weakref.ref(holder)
        self.ranges = ranges

    def holds(self, engine: Engine[Buffer], buffer: Buffer) -> bool:
        """Tell whether a buffer lies in such memory."""
        if not self.ranges or not buffer.size:
            return False
        low, high = engine.span(buffer)
        ranges = self.ranges.items()
        return any(
            start < high and low < end and held() is not None for (start, end), held in ranges
        )

    def add_arrays(self, arrays: Iterable[object]) -> None:
        """Note arrays of NumPy or dpnp, PyTorch tensors, or objects with a buffer of bytes."""
        for x in arrays:
            # A sparse tensor has no storage of its own, and a file's map may have been closed.
            with suppress(RuntimeError, ValueError):
                if isinstance(x, np.ndarray):
                    self.add(np.lib.array_utils.byte_bounds(x), x)
                else:
                    start, size = _allocation_of(x)
                    self.add((start, start + size))


def _allocation_of(x: object) -> tuple[int, int]:
    """Return the address and the size of all the memory that an object views."""
    if hasattr(x, "untyped_storage"):
        storage = cast("_Tensor", x).untyped_storage()
        return storage.data_ptr(), storage.nbytes()
    if hasattr(type(x), "__sycl_usm_array_interface__"):
        array = x.get_array() if hasattr(x, "get_array") else x
        memory = cast("_Allocation", getattr(array, "usm_data", array))
        return memory.__sycl_usm_array_interface__["data"][0], memory.nbytes
    raw = np.frombuffer(cast("bytearray", x), np.uint8)
    return raw.ctypes.data, raw.size

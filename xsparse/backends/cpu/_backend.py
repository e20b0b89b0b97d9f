"""The host as a device."""

from __future__ import annotations

import platform
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from array_api.backend import Backend

from . import _dense, _memory
from ._plain import Buffer
from ._primitives import CpuPrimitives


class CpuBackend(Backend[Buffer]):
    """NumPy arrays in host memory."""

    library = "numpy"
    small_subscript = 2**11
    modes = ("numpy", "numba")

    def __init__(self) -> None:
        self.name = f"host CPU ({platform.machine()})"
        self.primitives = CpuPrimitives(self)

    @classmethod
    def discover(cls) -> Sequence[Self]:
        return [cls()]

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
        return _memory.empty(shape, dtype)

    def from_host(self, array: Buffer) -> Buffer:
        return array

    def to_host(self, buffer: Buffer) -> Buffer:
        return buffer

    def adopt(self, obj: object) -> Buffer | None:
        return np.asarray(obj) if isinstance(obj, np.ndarray) else None

    def contiguous(self, buffer: Buffer) -> Buffer:
        flags = buffer.flags
        if flags.c_contiguous and flags.aligned:
            return buffer
        copy = _memory.empty(buffer.shape, buffer.dtype)
        copy[...] = buffer
        return copy

    def strides(self, buffer: Buffer) -> tuple[int, ...]:
        return tuple(stride // buffer.itemsize for stride in buffer.strides)

    def read_only(self, buffer: Buffer) -> Buffer:
        view = buffer.view()
        view.flags.writeable = False
        return view

    def function(self, name: str) -> Callable[..., Any]:
        return _dense.function(name, self)

    def release_memory(self) -> None:
        _memory.release()

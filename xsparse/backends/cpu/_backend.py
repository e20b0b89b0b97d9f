"""The host as a device."""

from __future__ import annotations

import functools
import platform
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from array_api.backend import Backend, Override, Overrides, note_step
from array_api.extend import DType

from . import _dense, _memory, _streaming
from ._jit import MIN_WORK, Split
from ._memory import Buffer

if TYPE_CHECKING:
    from ...codegen import Engine

# Forced chunks are tiny, so that small tests cross their edges.
_SPLIT, _FORCED_SPLIT = Split(budget=2**18), Split(budget=2**10)


class CpuBackend(Backend[Buffer]):
    """NumPy arrays in host memory."""

    library = "numpy"
    small_subscript = 2**11
    modes = ("numpy", "numba")

    def __init__(self) -> None:
        self.name = f"host CPU ({platform.machine()})"
        self.primitives = Overrides(f"{__package__}.ops", self._split_for)

    def _split_for(self, override: Override, arguments: tuple[object, ...]) -> Split | None:
        """Pass over compiled loops where the work is small, unless a mode is forced."""
        work, mode = override.work, self.mode
        if work and (mode == "numpy" or (mode is None and work(*arguments) < MIN_WORK)):
            return None
        note_step("numba" if work else "numpy", override.name, launches=not work)
        return _FORCED_SPLIT if mode else _SPLIT

    @classmethod
    def discover(cls) -> Sequence[Self]:
        return [cls()]

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Buffer:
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

    def assign(
        self, buffer: Buffer, key: EllipsisType | tuple[Buffer, ...], value: Buffer | complex
    ) -> None:
        # NumPy misses an overlap between lines of different strides.
        if isinstance(value, np.ndarray) and value.strides != buffer.strides:
            value = value.copy() if np.may_share_memory(buffer, value) else value
        if key is ... and isinstance(value, np.ndarray):
            _streaming.copy(buffer, value)
        else:
            buffer[key] = value

    def strides(self, buffer: Buffer) -> tuple[int, ...]:
        return tuple(stride // buffer.itemsize for stride in buffer.strides)

    def read_only(self, buffer: Buffer) -> Buffer:
        view = buffer.view()
        view.flags.writeable = False
        return view

    def part(self, buffer: Buffer, name: str) -> Buffer:
        return buffer.real if name == "real" else buffer.imag

    def function(self, name: str) -> Callable[..., Any]:
        return _dense.function(name, self)

    @property
    def engine(self) -> Engine[Buffer]:
        """What runs the kernels of `xs.fuse`."""
        return _engine(self.mode == "numba")

    def release_memory(self) -> None:
        _memory.release()


@functools.cache
def _engine(is_forced: bool) -> Engine[Buffer]:
    from ._engine import LlvmEngine  # A program that fuses nothing does not import the generator.

    return LlvmEngine(is_forced)

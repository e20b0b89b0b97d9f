"""The arrays that kernels read and write: dpnp's, seen through the few parts that we use."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol

import dpnp
import numpy as np
from dpctl.memory import MemoryUSMDevice, as_usm_memory
from dpnp.tensor import usm_ndarray
from dpnp.tensor._flags import Flags

from array_api.extend import DType, DTypeLike

from .pool import Lease


class Buffer(Protocol):
    """A ``dpnp.ndarray``. dpnp ships no types."""

    shape: tuple[int, ...]
    size: int
    ndim: int
    nbytes: int
    itemsize: int
    dtype: DType
    flags: Flags
    mT: Buffer

    def get_array(self) -> usm_ndarray: ...
    def reshape(self, shape: tuple[int, ...]) -> Buffer: ...
    def __getitem__(self, key: object) -> Buffer: ...


wrap: Callable[[usm_ndarray], Buffer] = dpnp.ndarray._create_from_usm_ndarray


class Pooled(dpnp.ndarray):  # type: ignore[misc]
    """A contiguous, writable array in memory from the pool.

    Making dpnp's own record of an array, or reading it, costs a good part of a launch. Most arrays
    only pass between our kernels, so that record is made when somebody first asks for it.
    """

    __slots__ = ("address", "dtype", "itemsize", "lease", "shape", "size")

    def __init__(self, lease: Lease, address: int, shape: tuple[int, ...], dtype: DType) -> None:
        self.lease, self.address, self.shape, self.dtype = lease, address, shape, dtype
        self.size, self.itemsize = math.prod(shape), dtype.itemsize

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def __getattr__(self, name: str) -> usm_ndarray:
        if name != "_array_obj":
            raise AttributeError(f"an array has no attribute {name!r}")
        skip = (self.address - self.lease._pointer) // self.itemsize if self.size else 0
        array = usm_ndarray(
            self.shape, self.dtype, buffer=self.lease, offset=skip, array_namespace=dpnp
        )
        setattr(self, name, array)
        return array

    def __getitem__(self, key: object) -> Buffer:
        first, *rest = key if type(key) is tuple and key else (key,)
        if self.size and self.shape and (not rest or (len(rest) == 1 and rest[0] is ...)):
            length, inner = self.shape[0], self.shape[1:]
            if type(first) is int and 0 <= first < length:
                return view(self, inner, self.dtype, self.size // length * first)
            if type(first) is slice and (rows := range(length)[first]) and rows.step == 1:
                return view(self, (len(rows), *inner), self.dtype, self.size // length * rows.start)
        return wrap(self._array_obj).__getitem__(key)


def is_contiguous(buffer: Buffer) -> bool:
    """Tell whether an array is row-major and without gaps."""
    return type(buffer) is Pooled or buffer.get_array().flags.c_contiguous


def address_of(buffer: Buffer) -> int:
    """Return where an array's first element is in the device's memory."""
    return buffer.address if type(buffer) is Pooled else int(buffer.get_array()._pointer)


def memory_of(buffer: Buffer) -> MemoryUSMDevice:
    """Return USM memory that starts at a contiguous array's first element."""
    if type(buffer) is Pooled and buffer.address == buffer.lease._pointer:
        return buffer.lease
    array = buffer.get_array()
    memory = array.usm_data
    if array._pointer == memory._pointer or not array.size:
        return memory
    return MemoryUSMDevice(array) if isinstance(memory, MemoryUSMDevice) else as_usm_memory(array)


def view(buffer: Buffer, shape: tuple[int, ...], dtype: DTypeLike, skip: int = 0) -> Buffer:
    """See a contiguous array's bytes, after `skip` items, with another shape and aligned dtype."""
    if type(buffer) is Pooled:
        dtype = np.dtype(dtype)
        return Pooled(buffer.lease, buffer.address + skip * dtype.itemsize, shape, dtype)
    array = buffer.get_array()
    memory = array.usm_data
    offset = (array._pointer - memory._pointer) // np.dtype(dtype).itemsize if array.size else 0
    seen = usm_ndarray(shape, dtype, buffer=memory, offset=offset + skip, array_namespace=dpnp)
    if not array.flags.writable:
        seen.flags.writable = False
    return wrap(seen)

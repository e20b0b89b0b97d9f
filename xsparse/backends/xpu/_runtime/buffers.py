"""The arrays that kernels read and write: dpnp's, seen through the few parts that we use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import dpnp
import numpy as np
from dpctl.memory import MemoryUSMDevice, as_usm_memory
from dpnp.tensor import usm_ndarray
from dpnp.tensor._flags import Flags

from array_api.extend import DType, DTypeLike


class Buffer(Protocol):
    """A ``dpnp.ndarray``. dpnp ships no types."""

    shape: tuple[int, ...]
    size: int
    ndim: int
    nbytes: int
    itemsize: int
    dtype: DType
    flags: Flags

    def get_array(self) -> usm_ndarray: ...
    def reshape(self, shape: tuple[int, ...]) -> Buffer: ...
    def __getitem__(self, key: object) -> Buffer: ...


wrap: Callable[[usm_ndarray], Buffer] = dpnp.ndarray._create_from_usm_ndarray


def address_of(buffer: Buffer) -> int:
    """Return where an array's first element is in the device's memory."""
    return int(buffer.get_array()._pointer)


def memory_of(buffer: Buffer) -> MemoryUSMDevice:
    """Return USM memory that starts at a contiguous array's first element."""
    array = buffer.get_array()
    memory = array.usm_data
    if array._pointer == memory._pointer or not array.size:
        return memory
    return MemoryUSMDevice(array) if isinstance(memory, MemoryUSMDevice) else as_usm_memory(array)


def view(buffer: Buffer, shape: tuple[int, ...], dtype: DTypeLike, skip: int = 0) -> Buffer:
    """See a contiguous array's bytes, after `skip` items, with another shape and aligned dtype."""
    array = buffer.get_array()
    memory = array.usm_data
    offset = (array._pointer - memory._pointer) // np.dtype(dtype).itemsize if array.size else 0
    seen = usm_ndarray(shape, dtype, buffer=memory, offset=offset + skip, array_namespace=dpnp)
    if not array.flags.writable:
        seen.flags.writable = False
    return wrap(seen)

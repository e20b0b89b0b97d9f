"""The arrays that kernels read and write: dpnp's, seen through the few parts that we use."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Protocol

import dpnp
import numpy as np
from dpctl import SyclQueue
from dpctl.memory import MemoryUSMDevice, as_usm_memory
from dpnp.tensor import usm_ndarray
from dpnp.tensor._flags import Flags

from array_api.extend import DenseFunction, DType, DTypeLike, Storage

from ....codegen.graph import ArrayType
from ....codegen.strided import BasicKey, View, is_row_major, parts, row_major, subscripted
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
    __dlpack__: DenseFunction
    __dlpack_device__: DenseFunction

    def get_array(self) -> usm_ndarray: ...
    def __getitem__(self, key: object) -> Buffer: ...


wrap: Callable[[usm_ndarray], Buffer] = dpnp.ndarray._create_from_usm_ndarray


class Borrowed:
    """Another library's memory. It may be reused at once, but only by work on `shared_queue`."""

    __slots__ = ("_own_queue", "_pointer", "shared_queue", "storage")

    def __init__(self, storage: Storage, shared_queue: SyclQueue, own_queue: SyclQueue) -> None:
        self.storage, self.shared_queue, self._own_queue = storage, shared_queue, own_queue
        self._pointer = storage.data_ptr()

    @property
    def memory(self) -> MemoryUSMDevice:
        """The same memory, as dpnp takes it."""
        return MemoryUSMDevice(self if self._pointer else 1, queue=self._own_queue)

    @property
    def __sycl_usm_array_interface__(self) -> dict[str, object]:
        layout = {"shape": (self.storage.nbytes(),), "strides": None, "typestr": "|u1"}
        return {"version": 1, "data": (self._pointer, False), "syclobj": self._own_queue, **layout}


class Leased(dpnp.ndarray):  # type: ignore[misc]
    """An array in memory from the pool, or `Borrowed`.

    Making dpnp's own record of an array, or reading it, costs a good part of a launch. Most arrays
    only pass between our kernels, so that record is made when somebody first asks for it.

    dpnp's functions call the methods that it inherits, so those stay dpnp's, and give plain arrays.
    A subscript, `view` or `restrided` gives another of these.
    """

    __slots__ = ("address", "dtype", "itemsize", "kind", "lease", "shape", "size")
    address: int
    itemsize: int
    kind: ArrayType
    lease: Lease | Borrowed
    size: int
    is_writable = True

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
        strides = None if type(self) is Pooled or not self.size else self.kind[2] or None
        memory = self.lease.memory if isinstance(self.lease, Borrowed) else self.lease
        array = usm_ndarray(self.shape, self.dtype, strides, memory, skip, array_namespace=dpnp)
        array.flags.writable = self.is_writable
        setattr(self, name, array)
        return array

    def __getitem__(self, key: BasicKey | tuple[BasicKey, ...]) -> Buffer:
        return restrided(self, subscripted(View(self.shape, self.kind[2]), key))


class Pooled(Leased):
    """A contiguous, writable one."""

    __slots__ = ("derived",)
    derived: dict[Hashable, Buffer]

    def __init__(
        self, lease: Lease | Borrowed, address: int, shape: tuple[int, ...], dtype: DType
    ) -> None:
        self.lease, self.address, self.shape, self.dtype = lease, address, shape, dtype
        self.size, self.itemsize = math.prod(shape), dtype.itemsize
        self.kind = dtype, shape, row_major(shape)


class Strided(Leased):
    """Any other view of one."""

    __slots__ = ("is_writable",)

    def __init__(
        self, lease: Lease | Borrowed, address: int, kind: ArrayType, is_writable: bool
    ) -> None:
        self.lease, self.address, self.kind, self.is_writable = lease, address, kind, is_writable
        self.dtype, self.shape, _ = kind
        self.size, self.itemsize = math.prod(kind[1]), kind[0].itemsize


def kind_of(buffer: Buffer) -> ArrayType:
    """Return an array's dtype, extents and strides."""
    if isinstance(buffer, Leased):
        return buffer.kind
    array = buffer.get_array()
    return array.dtype, array.shape, array.strides


def layout_of(buffer: Buffer) -> View:
    """Return an array's extents and strides."""
    return View(*kind_of(buffer)[1:])


def is_writable(buffer: Buffer) -> bool:
    """Tell whether an array may be assigned to."""
    return buffer.is_writable if isinstance(buffer, Leased) else buffer.flags.writable


def restrided(buffer: Buffer, view: View, may_write: bool = True) -> Buffer:
    """View an array's memory. The offset counts from its first element."""
    (shape, strides, offset), dtype = view, buffer.dtype
    may_write = may_write and is_writable(buffer)
    if isinstance(buffer, Leased):
        address = buffer.address + offset * buffer.itemsize
        if may_write and is_row_major(shape, strides):
            return Pooled(buffer.lease, address, shape, dtype)
        return Strided(buffer.lease, address, (dtype, shape, strides), may_write)
    array = buffer.get_array()
    memory, is_empty = array.usm_data, 0 in shape
    start = 0 if is_empty else (array._pointer - memory._pointer) // dtype.itemsize + offset
    seen = usm_ndarray(
        shape, dtype, None if is_empty else strides or None, memory, start, array_namespace=dpnp
    )
    seen.flags.writable = may_write
    return wrap(seen)


def part_of(buffer: Buffer, name: str) -> Buffer:
    """View the real or the imaginary parts of a complex array."""
    if not isinstance(buffer, Leased):
        part = getattr(buffer.get_array(), name)
        part.flags.writable = is_writable(buffer)
        return wrap(part)
    dtype, (shape, strides, skip) = np.finfo(buffer.dtype).dtype, parts(layout_of(buffer), name)
    address = buffer.address + skip * dtype.itemsize
    return Strided(buffer.lease, address, (dtype, shape, strides), buffer.is_writable)


def derived_from(buffer: Buffer) -> dict[Hashable, Buffer]:
    """Return a table for what is worked out from an array that never changes. It dies with that."""
    if type(buffer) is not Pooled:
        return {}
    if not hasattr(buffer, "derived"):
        buffer.derived = {}
    return buffer.derived


def is_contiguous(buffer: Buffer) -> bool:
    """Tell whether an array is row-major and without gaps."""
    return type(buffer) is Pooled or is_row_major(*kind_of(buffer)[1:])


def address_of(buffer: Buffer) -> int:
    """Return where an array's first element is in the device's memory."""
    return buffer.address if isinstance(buffer, Leased) else int(buffer.get_array()._pointer)


def memory_of(buffer: Buffer) -> MemoryUSMDevice:
    """Return USM memory that starts at a contiguous array's first element."""
    if (
        type(buffer) is Pooled
        and type(buffer.lease) is Lease
        and buffer.address == buffer.lease._pointer
    ):
        return buffer.lease
    array = buffer.get_array()
    memory = array.usm_data
    if array._pointer == memory._pointer or not array.size:
        return memory
    return MemoryUSMDevice(array) if isinstance(memory, MemoryUSMDevice) else as_usm_memory(array)


def view(buffer: Buffer, shape: tuple[int, ...], dtype: DTypeLike, skip: int = 0) -> Buffer:
    """See a contiguous array's bytes, after `skip` items, with another shape and aligned dtype."""
    if isinstance(buffer, Leased):
        dtype = np.dtype(dtype)
        address = buffer.address + skip * dtype.itemsize
        if buffer.is_writable:
            return Pooled(buffer.lease, address, shape, dtype)
        return Strided(buffer.lease, address, (dtype, shape, row_major(shape)), False)
    array = buffer.get_array()
    memory = array.usm_data
    offset = (array._pointer - memory._pointer) // np.dtype(dtype).itemsize if array.size else 0
    seen = usm_ndarray(shape, dtype, buffer=memory, offset=offset + skip, array_namespace=dpnp)
    if not array.flags.writable:
        seen.flags.writable = False
    return wrap(seen)

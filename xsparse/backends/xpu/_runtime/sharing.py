"""PyTorch's queue and allocator, as those of our stream.

The stream moves to the queue whenever memory changes hands, so each side's work follows the other's
with no event and no wait. It stays there until dpnp or another queue needs it.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from array_api.extend import Allocator, DType, Shape, Storage

from ....codegen.strided import is_row_major
from .advice import torch_clash
from .buffers import Borrowed, Buffer, Leased, Pooled, Strided
from .checked_queue import CheckedQueue
from .stream import Stream
from .submit import are_same_queue

_CAPSULE_NAME = b"SyclQueueRef"  # A capsule keeps the address of its name.
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


def share_queue(stream: Stream, address: int) -> SharedSyclQueue | None:
    """Wrap the ``sycl::queue`` at an address, if our kernels and memory are valid on it."""
    if (torch := sys.modules.get("torch")) and (clash := torch_clash(torch.__version__)):
        raise BufferError(clash)
    queue, own = CheckedQueue(_new_capsule(address, _CAPSULE_NAME, None)), stream.queue
    is_alike = queue.sycl_device == own.sycl_device and queue.sycl_context == own.sycl_context
    return SharedSyclQueue(stream, queue) if is_alike and queue.is_in_order else None


class SharedSyclQueue:
    """A `SharedQueue`."""

    def __init__(self, stream: Stream, queue: CheckedQueue) -> None:
        self._stream, self._queue, self._handle = stream, queue, queue.addressof_ref()

    def is_at(self, address: int) -> bool:
        return bool(are_same_queue(self._handle, address))

    @contextmanager
    def allocating(self, allocate: Allocator) -> Iterator[None]:
        lenders, outer = self._stream.lenders, self._stream.lenders.lend
        try:
            lenders.lend = lambda nbytes: self._borrow(allocate(nbytes))
            yield
        finally:
            lenders.lend = outer

    def view(
        self, storage: Storage, address: int, dtype: DType, shape: Shape, strides: Shape
    ) -> Buffer:
        lease = self._borrow(storage)
        address = lease._pointer if 0 in shape else address
        if is_row_major(shape, strides):
            return Pooled(lease, address, shape, dtype)
        return Strided(lease, address, (dtype, shape, strides), True)

    def locate(self, buffer: Buffer) -> tuple[Storage, int] | None:
        if not isinstance(buffer, Leased) or type(lease := buffer.lease) is not Borrowed:
            return None
        self._stream.move_to(self._queue)
        return lease.storage, buffer.address - lease._pointer

    def _borrow(self, storage: Storage) -> Borrowed:
        self._stream.move_to(self._queue)  # Work on the queue may still be using the memory.
        return Borrowed(storage, self._queue, self._stream.queue)

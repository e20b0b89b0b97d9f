"""One device's in-order queue: its memory, its transfers, and the lifetime of what is queued."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import dpctl
import numpy as np
from dpctl.memory import USMAllocationError
from numpy.typing import DTypeLike, NDArray

from array_api.backend import allocation_error, check_allocation, note_transfer, note_wait

from . import _compat
from .buffers import Borrowed, Buffer, Leased, Pooled, memory_of
from .checked_queue import CheckedQueue
from .dlpack import reclaim_exports
from .host_process import keeping_signal_handlers
from .pool import Lease, Pool
from .submit import Route

_MAX_IDLE_BYTES = 1 << 30


class _Lenders(threading.local):
    lend: Callable[[int], Borrowed] | None = None  # In place of the pool.


class Stream:
    """Everything that is sent to a device goes through its one stream, and runs in that order.

    It starts on a queue of its own, and may move to another library's and back.
    """

    def __init__(self, device: dpctl.SyclDevice, has_float64: bool) -> None:
        self.device = device
        self.has_float64 = has_float64
        with keeping_signal_handlers():
            self._queue = CheckedQueue(device, property="in_order")
        self._process = os.getpid()
        self._max_allocation = device.max_mem_alloc_size
        self.route, self.lenders = Route(self._queue), _Lenders()
        self.pool = Pool(self._queue, self.wait, min(_MAX_IDLE_BYTES, device.global_mem_size // 8))
        self._in_flight: deque[tuple[dpctl.SyclEvent, object]] = deque()
        self._in_flight_lock = threading.Lock()
        self.last_launch: object = None
        self._announced: object = None
        self._order = _compat.lock_order_manager(self._queue)
        _compat.wait_around_blocking_calls(self._queue)
        _compat.avoid_vector_maths(self._queue)
        # One thread at a time, so that a queue emptied for oneMKL stays free of dpnp's tasks.
        self.dpnp_turn = threading.RLock()

    @property
    def queue(self) -> CheckedQueue:
        """Our own queue. A forked child lacks the driver's threads, and would wait for ever."""
        if os.getpid() != self._process:
            raise RuntimeError(
                "an xpu device cannot be used in a process forked after the device was opened. "
                "Start workers with multiprocessing's 'spawn' or 'forkserver' method, or use the "
                "cpu device in them"
            )
        return self._queue

    def move_to(self, queue: dpctl.SyclQueue) -> None:
        """Send later work to an in-order queue, on which it waits for all that went before."""
        route = self.route
        if queue is not route.queue:
            handle = queue.addressof_ref()
            with self.dpnp_turn, route.lock:
                queue.submit_barrier([route.queue.submit_barrier()])
                route.queue, route.handle.value, self.last_launch = queue, handle, object()

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Buffer:
        """Allocate a contiguous array."""
        self.queue  # noqa: B018 (refuses a forked child)
        dtype = np.dtype(dtype)
        if not self.has_float64 and dtype.char in "dD":
            raise TypeError(
                f"{self.device.name} has no float64, so it cannot hold {dtype}: "
                "use float32 or complex64"
            )
        nbytes = check_allocation(shape, dtype, self._max_allocation)
        reclaim_exports()
        try:
            lease = (self.lenders.lend or self.pool.lend)(nbytes)
        except USMAllocationError as error:
            raise allocation_error(shape, dtype, "the device is out of memory") from error
        return Pooled(lease, lease._pointer, tuple(map(int, shape)), dtype)

    def upload(self, array: NDArray[Any]) -> Buffer:
        """Copy a host array to the device. The caller may change it as soon as this returns."""
        buffer = self.empty(array.shape, array.dtype.newbyteorder("="))
        if array.size:
            source = np.ascontiguousarray(array, buffer.dtype).reshape(-1).view(np.uint8)
            self._copy(memory_of(buffer), source, source.size)
        note_transfer(array.nbytes)
        return buffer

    def table(self, values: object, dtype: DTypeLike = np.int64) -> Buffer:
        """Send a few parameters to the device without waiting for it."""
        source = np.array(values, dtype).reshape(-1)
        buffer = self.empty(source.shape, source.dtype)
        if source.size:
            with self.route.lock:
                event = self.route.queue.memcpy_async(memory_of(buffer), source, source.nbytes)
                self._keep_until(event, (source, buffer))
        note_transfer(source.nbytes)
        return buffer

    def download(self, buffer: Buffer) -> NDArray[Any]:
        """Wait for a contiguous array and copy it to the host."""
        array = np.empty(buffer.shape, buffer.dtype)
        if array.size:
            self._copy(array.reshape(-1).view(np.uint8), memory_of(buffer), array.nbytes)
        note_transfer(array.nbytes)
        return array

    def _copy(self, target: object, source: object, nbytes: int) -> None:
        self.wait()  # On the CPU device this helps with the work, as a transfer's wait does not.
        self.queue.memcpy(target, source, nbytes)

    def wait(self) -> None:
        """Wait for everything that is queued."""
        self.queue  # noqa: B018 (refuses a forked child)
        note_wait()
        self.route.queue.wait()
        self._release_finished()

    def announce_launches(self) -> None:
        """Make dpnp's next call wait for our kernels.

        The queue's order is not enough: on the CPU device oneMKL computes at once, on the host,
        after only the events that dpnp hands it. Hold `dpnp_turn` until that call has returned.
        """
        self.move_to(self.queue)
        if (launch := self.last_launch) is not self._announced:
            barrier = self.queue.submit_barrier()
            self._order.add_event_pair(barrier, barrier)
            self._announced = launch

    def note_launch(self, buffers: Iterable[Buffer]) -> None:
        """Keep a kernel's arrays until it has run, unless only later work can reuse them."""
        self.last_launch, route, needed = object(), self.route, []
        for buffer in buffers:
            if isinstance(buffer, Leased):
                if (queue := buffer.lease.shared_queue) is not None and queue is not route.queue:
                    needed.append(buffer)
            elif not isinstance((array := buffer.get_array()).usm_data, Lease):
                needed.append(array)
        if needed:
            with route.lock:
                self._keep_until(route.queue.submit_barrier(), needed)

    def _keep_until(self, event: dpctl.SyclEvent, needed: object) -> None:
        self._release_finished()
        self._in_flight.append((event, needed))

    def _release_finished(self) -> None:
        if self._in_flight and not self._in_flight_lock.locked():
            with self._in_flight_lock:
                while self._in_flight and self._queue.has_happened(self._in_flight[0][0]):
                    self._in_flight.popleft()

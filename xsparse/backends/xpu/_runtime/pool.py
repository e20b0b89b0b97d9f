"""A bounded cache of USM allocations, because fresh ones cost a driver call and page faults."""

from __future__ import annotations

import ctypes
import functools
import gc
import mmap
import sys
import threading
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from dpctl import SyclQueue
from dpctl.memory import MemoryUSMDevice, USMAllocationError

_T = TypeVar("_T")
_MIN_BLOCK_BYTES = 512
_HUGE_PAGE = 2 << 20
_ALWAYS_KEPT = 16 << 20
_MAX_IDLE_BLOCKS = 256


class Receipt(functools.partial[None]):
    """Makes its call as it dies. Give it a built-in, such as a deque's ``append``.

    No Python code runs then. Python would ignore a Ctrl-C that it raised inside a finalizer.
    """

    __del__ = functools.partial.__call__


class Lease(MemoryUSMDevice):  # type: ignore[misc]
    """A block on loan. It goes back to its pool when the last array that views it dies."""

    __slots__ = ("receipt",)
    receipt: Receipt
    shared_queue = None


class Pool:
    """Lends blocks for use on one stream.

    A block may be lent again while kernels that use it are queued, since the borrower's work runs
    after them. Only freeing one must wait for the queue, so what exceeds `idle_limit` is freed by
    the next loan, and not by whichever thread drops an array.
    """

    def __init__(self, queue: SyclQueue, wait: Callable[[], None], idle_limit: int) -> None:
        self._queue, self._wait = queue, wait
        self._idle_limit = idle_limit
        self._wants_huge_pages = queue.sycl_device.is_cpu and sys.platform == "linux"
        # Signal handlers run at any moment, even while this thread holds the lock.
        # They then find the pool busy, and leave the idle blocks alone.
        self._lock = threading.RLock()
        self._is_busy = False
        self._returned: deque[MemoryUSMDevice] = deque()
        self._idle: list[MemoryUSMDevice] = []  # Oldest first.
        self._idle_bytes = 0
        self._lent_bytes = 0
        self._peak_bytes = 0

    @property
    def idle_bytes(self) -> int:
        """The memory that is held and not in use."""
        self._exclusively(self._collect_returned)
        return self._idle_bytes

    def lend(self, nbytes: int) -> Lease:
        """Return at least `nbytes` of device memory, or raise `USMAllocationError`."""
        size = _size_class(nbytes)
        may_exceed = self._idle_bytes + self._lent_bytes > self._idle_limit
        if may_exceed or (block := self._just_returned(size)) is None:
            block = self._exclusively(self._find, size, nbytes)
            if block is None:
                block = MemoryUSMDevice(size, queue=self._queue)
            self._lent_bytes += block.nbytes
            self._peak_bytes = max(self._peak_bytes, self._lent_bytes)
        lease = Lease(block)
        lease.receipt = Receipt(self._returned.append, block)
        return lease

    def _just_returned(self, size: int) -> MemoryUSMDevice | None:
        """Take the last block back if it fits. It still counts as lent, so this needs no lock."""
        try:
            block = self._returned.pop()
        except IndexError:
            return None
        if block.nbytes == size:
            return block
        self._returned.append(block)
        return None

    def clear(self) -> None:
        """Free every block that is not in use."""
        self._exclusively(self._free_all)

    def _exclusively(self, action: Callable[..., _T], *arguments: int) -> _T | None:
        """Work on the idle blocks, unless this interrupts such work."""
        with self._lock:
            if self._is_busy:
                return None
            try:
                self._is_busy = True
                return action(*arguments)
            finally:
                self._is_busy = False

    def _find(self, size: int, needed: int) -> MemoryUSMDevice:
        self._collect_returned()
        block = self._take_idle(size)
        return self._allocate(size, needed) if block is None else block

    def _free_all(self) -> None:
        self._wait()
        self._collect_returned()
        self._trim(0)
        self._peak_bytes = self._lent_bytes

    def _collect_returned(self) -> None:
        while self._returned:
            try:
                block = self._returned.popleft()
            except IndexError:  # Another thread has borrowed it again.
                break
            self._lent_bytes -= block.nbytes
            self._idle_bytes += block.nbytes
            self._idle.append(block)
        self._trim(self._idle_limit)

    def _take_idle(self, size: int) -> MemoryUSMDevice | None:
        best, best_size = None, 2 * size
        for place in range(len(self._idle) - 1, -1, -1):  # The newest is likeliest to be cached.
            found = self._idle[place].nbytes
            if size <= found < best_size:
                best, best_size = place, found
                if found == size:
                    break
        if best is None:
            return None
        self._idle_bytes -= best_size
        return self._idle.pop(best)

    def _trim(self, limit: int) -> None:
        if self._idle_bytes > limit or len(self._idle) > _MAX_IDLE_BLOCKS:
            self._wait()
            while self._idle_bytes > limit or len(self._idle) > _MAX_IDLE_BLOCKS * 3 // 4:
                self._idle_bytes -= self._idle.pop(0).nbytes

    def _allocate(self, size: int, needed: int) -> MemoryUSMDevice:
        # Caching may add a quarter to the most that the program has had in use at once.
        in_use = self._lent_bytes + size
        self._trim(max(self._peak_bytes, in_use) * 5 // 4 + _ALWAYS_KEPT - in_use)
        try:
            block = MemoryUSMDevice(size, queue=self._queue)
        except USMAllocationError:
            gc.collect()
            self._free_all()
            block = MemoryUSMDevice(max(needed, 1), queue=self._queue)
        if self._wants_huge_pages and block.nbytes >= 2 * _HUGE_PAGE:
            _advise_huge_pages(block._pointer, block.nbytes)
        return block


def _size_class(nbytes: int) -> int:
    """Round up by at most an eighth, so that similar sizes share blocks."""
    if nbytes <= _MIN_BLOCK_BYTES:
        return _MIN_BLOCK_BYTES
    step = max(_MIN_BLOCK_BYTES, 1 << nbytes.bit_length() - 4)
    return -(-nbytes // step) * step


def _advise_huge_pages(address: int, nbytes: int) -> None:
    skipped = -address % mmap.PAGESIZE
    start, length = ctypes.c_void_p(address + skipped), ctypes.c_size_t(nbytes - skipped)
    ctypes.CDLL(None).madvise(start, length, mmap.MADV_HUGEPAGE)  # Advice: failure is harmless.

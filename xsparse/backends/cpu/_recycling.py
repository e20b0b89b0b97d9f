"""Reuses the memory of large results, as touching fresh pages costs more than most loops do."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from array_api.extend import receipt

Bytes: TypeAlias = NDArray[np.uint8]

_ALIGNMENT = 64
_MOST_IDLE = 256  # Blocks. A step of training frees several for each layer, all at once.


class Recycler:
    """Lends blocks of memory, and keeps up to `limit` bytes of those that come back.

    NumPy makes every view of a loan refer to the loan, and an export refers to its view. So a
    block comes back only when nothing can reach it.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._largest = 0
        self._idle: list[Bytes] = []
        self._loans: dict[int, tuple[weakref.ref[Bytes], object]] = {}
        self._unlock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._unlock)

    def lend(self, size: int) -> Bytes:
        """Return `size` uninitialised bytes that start on a cache line."""
        block = self._reuse(size)
        if block is None:
            if size > self._largest:  # The work is growing, so idle blocks would add to its peak.
                self._largest = size
                self.release()
            fresh = np.empty(size + _ALIGNMENT, np.uint8)
            block = fresh[-fresh.ctypes.data % _ALIGNMENT :][:size]
        # Through a memoryview, or views would refer to the block and pass over the loan.
        loan = np.frombuffer(block.data, np.uint8, size)
        if len(block) <= self._limit:
            watch = weakref.ref(loan, functools.partial(self._loans.pop, id(loan)))
            self._loans[id(loan)] = watch, receipt(block, self._idle, self._trim)
        return loan

    def release(self) -> None:
        """Give the idle blocks back to the system."""
        self._trim(0)

    def _reuse(self, size: int) -> Bytes | None:
        if self._lock.locked():  # Perhaps by this thread, under a signal handler.
            return None
        with self._lock:
            if self._idle and len(self._idle[-1]) == size:  # As in any iteration on vectors.
                return self._idle.pop()
            fits = [(len(b), -i) for i, b in enumerate(self._idle) if size <= len(b) <= size * 1.5]
            return self._idle.pop(-min(fits)[1]) if fits else None

    def _trim(self, blocks: int = _MOST_IDLE) -> None:
        # The collector or a signal handler may call this while its own thread holds the lock.
        if not self._lock.locked():
            with self._lock:
                while len(self._idle) > blocks or sum(map(len, self._idle)) > self._limit:
                    del self._idle[0]

    def _unlock(self) -> None:
        self._lock = threading.Lock()

"""Reuses the memory of large results, as touching fresh pages costs more than most loops do."""

from __future__ import annotations

import weakref
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]

_ALIGNMENT = 64
_MAX_BLOCKS = 256  # A step of training frees several for each layer, all at once.


class Recycler:
    """Lends blocks of memory, and holds on to the most recent, up to `limit` bytes.

    NumPy makes every view of a loan refer to the loan, and an export refers to its view. So a
    block is idle once its loan has died. Whoever pops it from the dictionary has it, which needs
    no lock and no finalizer.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._largest = 0
        self._blocks: dict[object, tuple[Bytes, weakref.ref[Bytes]]] = {}  # Oldest loan first.

    def lend(self, size: int) -> Bytes:
        """Return `size` uninitialised bytes that start on a cache line."""
        block = self._reuse(size)
        if block is None:
            if size > self._largest:  # The work is growing, so idle blocks would add to its peak.
                self._largest = size
                self.release()
            if size <= self._limit:
                self._trim(self._limit - size)
            fresh = np.empty(size + _ALIGNMENT, np.uint8)
            block = fresh[-fresh.ctypes.data % _ALIGNMENT :][:size]
        # Through a memoryview, or views would refer to the block and pass over the loan.
        loan = np.frombuffer(block.data, np.uint8, size)
        if size <= self._limit:
            self._blocks[object()] = block, weakref.ref(loan)
        return loan

    def release(self) -> None:
        """Give the idle blocks back to the system."""
        for key, (_, loan) in self._blocks.copy().items():
            if loan() is None:
                self._blocks.pop(key, None)

    def _reuse(self, size: int) -> Bytes | None:
        """Take the smallest idle block that fits, and of those the newest."""
        best, best_size = None, size + size // 2 + 1
        for key, (block, loan) in reversed(self._blocks.copy().items()):
            if loan() is None and size <= len(block) < best_size:
                best, best_size = key, len(block)
                if best_size == size:
                    break
        found = self._blocks.pop(best, None)
        return found[0] if found else None

    def _trim(self, limit: int) -> None:
        """Forget the older blocks. One that is on loan is then freed with the loan."""
        for count, (key, (block, _)) in enumerate(reversed(self._blocks.copy().items()), 1):
            if len(block) > limit or count >= _MAX_BLOCKS:
                self._blocks.pop(key, None)
            else:
                limit -= len(block)

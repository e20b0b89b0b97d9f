"""Queueing a kernel through dpctl's C interface, with all that does not change laid out once.

``SyclQueue.submit_async`` takes a microsecond to find the type of each argument.
"""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Sequence
from ctypes import c_int, c_size_t, c_void_p
from pathlib import Path

import dpctl
from dpctl.program import SyclKernel

_NAME = "DPCTLSyclInterface.dll" if sys.platform == "win32" else "libDPCTLSyclInterface.so"
_LIBRARY = ctypes.PyDLL(str(Path(dpctl.__file__).with_name(_NAME)))
_submit = ctypes.PYFUNCTYPE(c_void_p, *[c_void_p] * 10)(("DPCTLQueue_SubmitNDRange", _LIBRARY))
_delete_event = ctypes.PYFUNCTYPE(None, c_void_p)(("DPCTLEvent_Delete", _LIBRARY))
_INT64, _POINTER, _LOCAL_ACCESSOR = 6, 10, 11  # Of `DPCTLKernelArgType`.
_PLAN_NUMBERS = 4  # The size, span and tiles of a tiling, and the launch's first work-group.


class _LocalAccessor(ctypes.Structure):
    _fields_ = (("axes", c_size_t), ("dtype", c_int), ("extents", c_size_t * 3))


class Submitter:
    """Queues one kernel. It takes a plan, and then pointers and integers as `are_pointers` says."""

    def __init__(
        self,
        queue: dpctl.SyclQueue,
        kernel: SyclKernel,
        are_pointers: Sequence[bool],
        lanes: int,
        scratch_words: int,
    ) -> None:
        self._kernel, self._lanes = kernel, lanes
        self._handles = kernel.addressof_ref(), queue.addressof_ref()
        self._scratch = _LocalAccessor(1, _INT64, (scratch_words, 1, 1))
        kinds = [*[_INT64] * _PLAN_NUMBERS, _LOCAL_ACCESSOR]
        kinds += [_POINTER if is_pointer else _INT64 for is_pointer in are_pointers]
        self._kinds = (c_int * len(kinds))(*kinds)
        self._pointers = [at for at, kind in enumerate(kinds) if kind == _POINTER]
        # A GPU's addresses have their top bit set.
        own = "".join("Q" if is_pointer else "q" for is_pointer in are_pointers)
        self._values = struct.Struct(f"{_PLAN_NUMBERS}q8x{own}2q")
        self._frames: list[tuple[memoryview, tuple[int, ...]]] = []  # Each call takes its own.

    def __call__(
        self, tiling: Sequence[int], first: int, groups: int, arguments: Sequence[int]
    ) -> None:
        """Launch `groups` work-groups, counted from `first`. An address stands for an array."""
        try:
            words, call = frame = self._frames.pop()
        except IndexError:
            words, call = frame = self._new_frame()
        lanes, table = self._lanes, len(self._kinds) + 2
        size, span, tiles, _ = tiling
        self._values.pack_into(
            words, 0, size, span, tiles, first, *arguments, groups * lanes, lanes
        )
        for at in self._pointers:
            words[table + at] = words[at]
        event = _submit(*call)
        self._frames.append(frame)
        if not event:
            name = self._kernel.get_function_name()
            raise dpctl.SyclKernelSubmitError(f"the device's driver refused to launch {name}")
        _delete_event(event)

    def _new_frame(self) -> tuple[memoryview, tuple[int, ...]]:
        """Lay out the values, the two ranges, and a table with a pointer or a number's address."""
        count = len(self._kinds)
        memory = (ctypes.c_int64 * (2 * count + 2))()
        start = ctypes.addressof(memory)
        memory[count + 2 :] = list(range(start, start + 8 * count, 8))
        memory[count + 2 + _PLAN_NUMBERS] = ctypes.addressof(self._scratch)
        whole, group, table = (start + 8 * (count + each) for each in range(3))
        kinds = ctypes.addressof(self._kinds)
        call = *self._handles, table, kinds, count, whole, group, 1, 0, 0
        return memoryview(memory).cast("B").cast("q"), call

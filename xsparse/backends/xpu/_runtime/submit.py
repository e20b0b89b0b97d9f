"""All that we use of dpctl's C interface, chiefly to queue kernels with their arguments laid out.

``SyclQueue.submit_async`` takes a microsecond to find the type of each argument. dpctl has a
ceiling, and ``tests/xpu/test_compat.py`` holds these declarations to its own.
"""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_void_p, py_object
from pathlib import Path
from threading import RLock

import dpctl
import dpctl.program._program
from dpctl.program import SyclKernel

_NAME = "DPCTLSyclInterface.dll" if sys.platform == "win32" else "libDPCTLSyclInterface.so"
_LIBRARY = ctypes.PyDLL(str(Path(dpctl.__file__).with_name(_NAME)))
_submit = ctypes.PYFUNCTYPE(c_void_p, *[c_void_p] * 10)(("DPCTLQueue_SubmitNDRange", _LIBRARY))
_delete_event = ctypes.PYFUNCTYPE(None, c_void_p)(("DPCTLEvent_Delete", _LIBRARY))
delete_kernel = ctypes.PYFUNCTYPE(None, c_void_p)(("DPCTLKernel_Delete", _LIBRARY))
are_same_queue = ctypes.PYFUNCTYPE(ctypes.c_bool, c_void_p, c_void_p)(
    ("DPCTLQueue_AreEq", _LIBRARY)
)
_INT64, _POINTER, _LOCAL_ACCESSOR = 6, 10, 11  # Of `DPCTLKernelArgType`.
_CODES = {"q": _INT64, "P": _POINTER, "L": _LOCAL_ACCESSOR}


def kernel_maker() -> Callable[[object, bytes], SyclKernel]:
    """Return `SyclKernel_Make` of dpctl's C API, which wraps a copy of a ``sycl::kernel``."""
    capsule = dpctl.program._program.__pyx_capi__["SyclKernel_Make"]
    name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    address = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p)(address(capsule, name(capsule)))


class _LocalAccessor(ctypes.Structure):
    _fields_ = (("axes", c_size_t), ("dtype", c_int), ("extents", c_size_t * 3))


class Route:
    """The queue that launches go to. Whoever submits to it, or changes it, holds the lock."""

    def __init__(self, queue: dpctl.SyclQueue) -> None:
        self.queue, self.handle, self.lock = queue, c_void_p(queue.addressof_ref()), RLock()


class Submitter:
    """Queues one kernel.

    `kinds` has a letter for each argument: ``q`` for an int64, ``P`` for a pointer, and ``L`` for
    local memory of `scratch_words`, which takes no value.
    """

    def __init__(
        self,
        route: Route,
        kernel: SyclKernel,
        kinds: str,
        lanes: int,
        scratch_words: int = 0,
    ) -> None:
        self._kernel, self._lanes, self._kinds = kernel, lanes, kinds
        self._route = route
        self._scratch = _LocalAccessor(1, _INT64, (scratch_words, 1, 1))
        self._codes = (c_int * len(kinds))(*map(_CODES.__getitem__, kinds))
        self._pointers = [at for at, kind in enumerate(kinds) if kind == "P"]
        # A GPU's addresses have their top bit set.
        self._pack = struct.Struct(kinds.replace("P", "Q").replace("L", "8x") + "q").pack_into
        self._frames: list[tuple[memoryview, tuple[c_void_p, ...]]] = []  # Each call takes its own.

    def __call__(self, groups: int, *arguments: int) -> None:
        """Launch `groups` work-groups. An address stands for an array."""
        try:
            words, call = frame = self._frames.pop()
        except IndexError:
            words, call = frame = self._new_frame()
        table = len(self._kinds) + 2
        self._pack(words, 0, *arguments, groups * self._lanes)
        for at in self._pointers:
            words[table + at] = words[at]
        with self._route.lock:
            event = _submit(*call)
        self._frames.append(frame)
        if not event:
            name = self._kernel.get_function_name()
            raise RuntimeError(f"the device's driver refused to launch {name}")
        _delete_event(event)

    def _new_frame(self) -> tuple[memoryview, tuple[c_void_p, ...]]:
        """Lay out the values, the two ranges, and a table with a pointer or a number's address."""
        count = len(self._kinds)
        memory = (ctypes.c_int64 * (2 * count + 2))()
        start, scratch = ctypes.addressof(memory), ctypes.addressof(self._scratch)
        memory[count + 1] = self._lanes
        memory[count + 2 :] = [
            scratch if kind == "L" else start + 8 * at for at, kind in enumerate(self._kinds)
        ]
        whole, group, table = (start + 8 * (count + each) for each in range(3))
        rest = table, ctypes.addressof(self._codes), count, whole, group, 1, 0, 0
        call = c_void_p(self._kernel.addressof_ref()), self._route.handle, *map(c_void_p, rest)
        return memoryview(memory).cast("B").cast("q"), call

"""Sharing device memory with other SYCL libraries, PyTorch above all, through DLPack.

DLPack leaves two things open on oneAPI. Each library numbers the devices in its own way, so only
the pointer says where an array is. And PyTorch neither orders its queue with the other side's nor
waits for it before letting go of memory, so we wait for it before we read or reuse memory.
"""

from __future__ import annotations

import ctypes
import sys
from collections import deque
from typing import Protocol, cast

import dpnp
from dpctl import SyclQueue
from dpctl.memory import as_usm_memory
from dpnp.tensor import usm_ndarray

from .advice import torch_clash
from .buffers import Buffer
from .pool import Receipt

_ONEAPI = 14
# Where each kind of capsule keeps `DLTensor.device.device_id`.
_DEVICE_ID_OFFSETS = {b"dltensor": 12, b"dltensor_versioned": 44}
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_released: deque[object] = deque()  # Let go of by a consumer whose queue may still be using it.


class _Producer(Protocol):
    def __dlpack__(self, **options: object) -> object: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


class _Renumbered:
    """Another library's array, claiming to be on the device that dpctl knows by `number`."""

    def __init__(self, producer: _Producer, number: int) -> None:
        self._producer, self._number = producer, number

    def __dlpack_device__(self) -> tuple[int, int]:
        return _ONEAPI, self._number

    def __dlpack__(self, max_version: tuple[int, int] | None = None, **_: object) -> object:
        options = {} if max_version is None else {"max_version": max_version}
        capsule = self._producer.__dlpack__(**options)
        name = _capsule_name(capsule)
        field = _capsule_address(capsule, name) + _DEVICE_ID_OFFSETS[name]
        ctypes.c_int32.from_address(field).value = self._number
        return capsule


class _Loan:
    """An array's memory for as long as a consumer has it."""

    def __init__(self, array: usm_ndarray) -> None:
        self.__sycl_usm_array_interface__ = array.__sycl_usm_array_interface__
        self._receipt = Receipt(_released.append, array)


def view_foreign(obj: object, queue: SyclQueue) -> usm_ndarray | None:
    """View a oneAPI array if its pointer is known to the platform of `queue`."""
    producer = cast("_Producer", obj)
    if not hasattr(obj, "__dlpack_device__") or producer.__dlpack_device__()[0] != _ONEAPI:
        return None
    torch = sys.modules.get("torch")
    if torch and isinstance(obj, torch.Tensor) and (clash := torch_clash(torch.__version__)):
        raise BufferError(clash)
    try:
        array = dpnp.tensor.from_dlpack(_Renumbered(producer, queue.sycl_device.get_device_id()))
    except BufferError as error:
        if "not bound to" in str(error):
            return None
        raise
    wait_for_consumers()
    return array


def export(buffer: Buffer, **options: object) -> object:
    """Return a capsule whose memory is not reused until its consumer has finished with it."""
    array = buffer.get_array()
    # On memory that starts with the view. dpnp gives a 0-d view the wrong byte offset, and some
    # consumers ignore that field.
    memory = as_usm_memory(_Loan(array)) if array.size else array.usm_data
    start = (array._pointer - memory._pointer) // array.itemsize if array.size else 0
    lent = usm_ndarray(
        array.shape, array.dtype, buffer=memory, strides=array.strides or None, offset=start
    )
    lent.flags.writable = array.flags.writable
    reclaim_exports()
    return lent.__dlpack__(**options)


def wait_for_consumers() -> None:
    """Wait for PyTorch's queues, and free the exported memory that was let go of before."""
    finished = []
    while _released:
        try:
            finished.append(_released.popleft())
        except IndexError:  # Another thread was first.
            break
    torch = sys.modules.get("torch")
    if torch and torch.xpu.is_initialized():
        for index in range(torch.xpu.device_count()):
            torch.xpu.synchronize(index)


def reclaim_exports() -> None:
    """Do `wait_for_consumers` if one has let go of memory."""
    if _released:
        wait_for_consumers()

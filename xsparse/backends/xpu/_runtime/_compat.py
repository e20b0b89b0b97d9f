"""Every patch of dpctl and dpnp. Each acts only on our own queue, or on a call that would abort.

They replace private names, so both libraries have an upper bound, and `tests/xpu/test_compat.py`
fails when a patch no longer takes effect.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Self

import dpctl.memory
from dpctl import SyclDevice, SyclQueue
from dpctl.utils import SequentialOrderManager
from dpctl.utils._order_manager import _SequentialOrderManager
from dpnp.backend.extensions.fft import _fft_impl
from dpnp.backend.extensions.lapack import _lapack_impl
from dpnp.backend.extensions.vm import _vm_impl
from dpnp.fft import dpnp_utils_fft
from dpnp.tensor import _tensor_impl


def survive_default_device(usable: SyclDevice) -> None:
    """Let dpnp work although SYCL's default device has no unified shared memory.

    On first use, each compiled module of dpctl and dpnp allocates a byte on the default device.
    That is any GPU before the CPU, and if its driver is Mesa's the process aborts.
    """
    if dpctl.select_default_device().has_aspect_usm_host_allocations:
        return

    class MemoryUSMHost(dpctl.memory.MemoryUSMHost):  # type: ignore[misc]
        def __new__(cls, other: object, *, queue: SyclQueue | None = None, **options: int) -> Self:
            if queue and not queue.sycl_device.has_aspect_usm_host_allocations:
                queue = SyclQueue(usable)
            memory: Self = super().__new__(cls, other, queue=queue, **options)
            return memory

    dpctl.memory.MemoryUSMHost = MemoryUSMHost


def lock_order_manager(queue: SyclQueue) -> _SequentialOrderManager:
    """Return dpctl's record of the events that dpnp waits for, made safe for several threads.

    It deadlocks if two enter it: one holds its mutex and waits for the GIL, while the other holds
    the GIL and waits for the mutex. Waiting for a Python lock instead gives the GIL up.
    """
    manager = SequentialOrderManager[queue]
    manager._state = _Locked(manager._state)
    return manager


def wait_around_blocking_calls(queue: SyclQueue) -> None:
    """Empty the queue before and after dpnp's uploads, and its calls of oneMKL's LAPACK and FFT.

    Some of oneMKL's wait for the whole in-order queue while they hold the GIL, and the queue may
    hold a task that needs the GIL to let go of an array, such as one that came through DLPack.
    An upload frees its source after one wait, which can return early behind such a task.
    """
    waiting = [
        (dpnp_utils_fft, "_commit_descriptor"),
        (_tensor_impl, "_copy_numpy_ndarray_into_usm_ndarray"),
    ]
    for module in (_fft_impl, _lapack_impl):
        routines = (n for n in dir(module) if n.startswith("_") and not n.startswith("__"))
        waiting += [(module, name) for name in routines]
    for module, name in waiting:
        setattr(module, name, functools.partial(_when_idle, queue, getattr(module, name)))


def avoid_vector_maths(queue: SyclQueue) -> None:
    """On the CPU device, have dpnp use its own kernels in place of oneMKL's vector maths.

    That can deadlock there as LAPACK does, and is too common to wait for.
    """
    for name in dir(_vm_impl) if queue.sycl_device.is_cpu else ():
        if name.endswith("_to_call"):
            setattr(_vm_impl, name, functools.partial(_unless, queue, getattr(_vm_impl, name)))


class _Locked:
    """Lets one thread at a time call an object's methods."""

    def __init__(self, record: object) -> None:
        self._record = record
        self._lock = threading.RLock()

    def __getattr__(self, name: str) -> Callable[..., object]:
        method = getattr(self._record, name)

        def call(*args: object) -> object:
            with self._lock:
                return method(*args)

        setattr(self, name, call)
        return call


def _when_idle(
    queue: SyclQueue, function: Callable[..., object], *args: object, **options: object
) -> object:
    """Wait without the GIL first, and again after: freeing a transform's descriptor waits too."""
    if not any(getattr(each, "sycl_queue", None) == queue for each in (*args, *options.values())):
        return function(*args, **options)
    queue.wait()
    result = function(*args, **options)
    queue.wait()
    return result


def _unless(
    declined: SyclQueue, test: Callable[..., bool], queue: SyclQueue, *arrays: object
) -> bool:
    return queue != declined and test(queue, *arrays)

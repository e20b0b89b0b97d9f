"""A pytest plugin that puts every buffer of a kernel against a page that cannot be touched.

With ``-p tests.steadiness.guard_pages --guard end`` (or ``start``), each argument and allocation
of a primitive ends (or starts) at such a page. The processor then checks every load and store, and
a stray one ends the run with the traceback of the call. It works on ``cpu`` and on the SYCL CPU
device, whose memory is the host's.
"""

import ctypes
import mmap
import types

import numpy as np
import pytest

import xsparse as xs
from array_api.backend import Operation, Pairs, Segments
from xsparse.backends.cpu import _memory

PAGE = mmap.PAGESIZE
_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def pytest_addoption(parser):
    parser.addoption("--guard", choices=["start", "end"], default="end")


def span(size):
    return (-(-size // PAGE) + 2) * PAGE


def protect_ends(address, length, access):
    for page in (address, address + length - PAGE):
        assert _mprotect(page, PAGE, access) == 0


def offset(size, side):
    return PAGE if side == "start" else span(size) - PAGE - size


class HostFences:
    """Stands in for the cpu backend's recycler."""

    def __init__(self, side):
        self._side = side

    def lend(self, size):
        whole = np.frombuffer(mmap.mmap(-1, span(size), mmap.MAP_PRIVATE), np.uint8)
        protect_ends(whole.ctypes.data, len(whole), 0)
        return whole[offset(size, self._side) :][:size]

    def release(self):
        pass


class UsmFences:
    """Stands in for the xpu backend's pool."""

    def __init__(self, side, queue):
        self._side, self._queue, self._returned = side, queue, []

    def lend(self, size):
        from dpctl.memory import MemoryUSMDevice

        from xsparse.backends.xpu._runtime.pool import Lease, Receipt

        self.clear()
        size = max(size, 16 * (size == 0))
        block = MemoryUSMDevice(span(size), alignment=PAGE, queue=self._queue)
        protect_ends(block._pointer, block.nbytes, 0)
        part = {"data": (block._pointer + offset(size, self._side), False), "shape": (size,)}
        interface = block.__sycl_usm_array_interface__ | part
        lease = Lease(types.SimpleNamespace(__sycl_usm_array_interface__=interface))
        lease.receipt = Receipt(self._returned.append, block)
        return lease

    def clear(self):
        done = [self._returned.pop() for _ in range(len(self._returned))]
        self._queue.wait()
        for block in done:
            protect_ends(block._pointer, block.nbytes, mmap.PROT_READ | mmap.PROT_WRITE)


def fence(patch, side, device):
    """Fence what `device` allocates, and copy each argument of a primitive into such memory."""
    if device.kind == "cpu":
        patch.setattr(_memory, "_RECYCLED_FROM", 0)
        patch.setattr(_memory, "_RECYCLER", HostFences(side))
    elif device.is_gpu:
        raise pytest.UsageError("a GPU's memory cannot be fenced from the host")
    elif not isinstance((stream := device._backend._stream).pool, UsmFences):
        # For good: blocks that outlive the test must find their way back to be unprotected.
        stream.pool = UsmFences(side, stream.queue)
    plain = Operation.overridden

    def overridden(operation, *arguments, **named):
        return plain(operation, *map(_copied, arguments), **named)

    patch.setattr(Operation, "overridden", overridden)


def _copied(value):
    if isinstance(value, Pairs | Segments):
        return value._make(map(_copied, value))
    return xs.asarray(value, copy=True) if isinstance(value, xs.Array) else value


@pytest.fixture(autouse=True)
def _fenced(request, monkeypatch):
    if "device" in request.fixturenames:
        fence(monkeypatch, request.config.getoption("guard"), request.getfixturevalue("device"))

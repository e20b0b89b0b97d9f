"""Sharing memory with a library that, like PyTorch, has its own queues and device numbers."""

import ctypes
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import xsparse as xs


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_int32),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    )


def described(capsule, name=b"dltensor"):
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    return DLTensor.from_address(address + (0 if name == b"dltensor" else 32))


class Tensor:
    """Device memory on a device whose number dpctl does not know."""

    def __init__(self, array, pointer=None):
        self.array, self.pointer = array, pointer

    def __dlpack_device__(self):
        return 14, 7

    def __dlpack__(self, max_version=None):
        capsule = self.array.__dlpack__(max_version=max_version)
        fields = described(capsule, b"dltensor_versioned" if max_version else b"dltensor")
        fields.device_id, fields.data = 7, self.pointer or fields.data
        return capsule


class OldTensor(Tensor):
    def __dlpack__(self):
        return super().__dlpack__()


@pytest.fixture
def torch(xpu, monkeypatch):
    waits = []
    gpus = SimpleNamespace(
        is_initialized=lambda: True, device_count=lambda: 2, synchronize=waits.append
    )
    module = SimpleNamespace(
        __version__="2.13.0+xpu", Tensor=Tensor, xpu=gpus, waits=waits, strided="strided"
    )
    monkeypatch.setitem(sys.modules, "torch", module)
    return module


def address(x):
    return x._data.get_array()._pointer


@pytest.mark.parametrize("kind", [Tensor, OldTensor])
def test_a_tensor_is_found_by_its_pointer_and_waited_for(xpu, torch, kind):
    owner = xs.reshape(xs.arange(12, device=xpu), (3, 4))[1:, ::2]
    x = xs.from_dlpack(kind(owner._data), copy=False)
    assert torch.waits == [0, 1]
    assert (x.device, address(x)) == (xpu, address(owner))
    assert xs.to_numpy(x + 1).tolist() == [[5, 7], [9, 11]]


def test_a_pointer_of_no_device_of_ours_is_refused(xpu):
    host = np.zeros(4)
    with pytest.raises(BufferError, match="no installed backend"):
        xs.from_dlpack(Tensor(xs.zeros(4, device=xpu)._data, host.ctypes.data))


def test_a_pytorch_with_another_runtime_is_refused(xpu, torch):
    torch.__version__ = "2.12.1+xpu"
    with pytest.raises(BufferError, match=r"2\.13 or later"):
        xs.from_dlpack(Tensor(xs.zeros(4, device=xpu)._data))


@pytest.mark.parametrize("copy", [None, True])
def test_exported_memory_is_reused_only_after_the_consumers_queue(xpu, backend, torch, copy):
    pool = backend._stream.pool
    held = [xs.empty(1 << 16, device=xpu).__dlpack__(copy=copy)]
    xs.release_memory()
    idle_while_waiting = []
    torch.xpu.synchronize = lambda _: idle_while_waiting.append(pool.idle_bytes)
    held.clear()
    assert pool.idle_bytes == 0
    xs.empty(1, device=xpu)
    assert idle_while_waiting == [0, 0]
    assert pool.idle_bytes >= 4 << 16


def test_another_thread_leaves_the_wait_for_later(xpu, backend, torch):
    held = [xs.empty(1 << 16, device=xpu).__dlpack__()]
    xs.release_memory()
    torch.waits.clear()
    thread = threading.Thread(target=held.clear)
    thread.start()
    thread.join()
    assert (torch.waits, backend._stream.pool.idle_bytes) == ([], 0)
    held.append(xs.ones(1, device=xpu).__dlpack__())
    assert torch.waits == [0, 1]
    assert backend._stream.pool.idle_bytes >= 4 << 16


@pytest.mark.parametrize(
    "key", [(1, 2), (2, ...), (..., 3), (slice(1, None), slice(None, None, -2)), (slice(0), ...)]
)
def test_a_view_is_exported_where_it_is(xpu, key):
    import dpnp

    expected = np.arange(12).reshape(3, 4)
    x = xs.asarray(expected, device=xpu)[key]
    np.testing.assert_array_equal(dpnp.from_dlpack(x).asnumpy(), expected[key])
    if x.size:
        capsule = x.__dlpack__()
        fields = described(capsule)
        assert fields.data + fields.byte_offset == address(x)
        assert fields.byte_offset == 0 or min(x._data.strides) < 0

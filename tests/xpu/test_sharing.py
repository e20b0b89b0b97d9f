"""Running on another library's queue. `tests/torch_gpu` does the same with PyTorch itself."""

import numpy as np
import pytest

import xsparse as xs
from array_api.extend import wrap


class Storage:
    def __init__(self, nbytes, queue):
        from dpctl.memory import MemoryUSMDevice

        self.memory = MemoryUSMDevice(nbytes, queue=queue)

    def data_ptr(self):
        return self.memory._pointer

    def nbytes(self):
        return self.memory.nbytes


@pytest.fixture
def theirs(xpu):
    import dpctl

    stream = xpu._hardware._stream
    yield dpctl.SyclQueue(stream.queue.sycl_context, stream.device, property="in_order")
    stream.move_to(stream.queue)


def test_a_result_lies_in_their_memory_and_follows_their_work_with_no_wait(xpu, theirs):
    shared, given = xpu._hardware.share_queue(theirs.addressof_ref()), np.arange(2**16, dtype="i4")
    storage, found = Storage(given.nbytes, theirs), np.empty_like(given)
    theirs.memcpy_async(storage.memory, given, given.nbytes)
    x = wrap(shared.view(storage, storage.data_ptr(), given.dtype, given.shape, (1,)), xpu)
    with shared.allocating(lambda nbytes: Storage(nbytes, theirs)), xs.profile() as calls:
        y = x * 3
    result, offset = shared.locate(y._data)
    theirs.memcpy(found, result.memory, found.nbytes)
    np.testing.assert_array_equal(found, given * 3)
    assert offset == sum(call.waits for call in calls) == 0
    assert shared.locate((x * 3)._data) is None


@pytest.mark.parametrize(("size", "is_writable"), [(6, False), (6, True), (0, True)])
def test_a_reshaped_array_is_still_found_in_their_memory(xpu, theirs, size, is_writable):
    backend, shape = xpu._hardware, (size // 2, 2)
    shared, given = backend.share_queue(theirs.addressof_ref()), np.arange(8, dtype="i4")
    storage = Storage(given.nbytes, theirs)
    theirs.memcpy(storage.memory, given, given.nbytes)
    line = shared.view(storage, storage.data_ptr(), given.dtype, (8,), (1,))[2 : 2 + size]
    matrix = backend.reshape(line if is_writable else backend.read_only(line), shape)
    assert shared.locate(matrix) == (storage, 2 * given.itemsize if size else 0)
    assert matrix.flags.writable == is_writable
    np.testing.assert_array_equal(backend.to_host(matrix), given[2 : 2 + size].reshape(shape))


def test_a_queue_that_keeps_no_order_is_refused(xpu, theirs):
    unordered = type(theirs)(theirs.sycl_context, theirs.sycl_device)
    assert xpu._hardware.share_queue(unordered.addressof_ref()) is None

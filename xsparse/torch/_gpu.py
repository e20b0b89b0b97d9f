"""Tensors on an Intel GPU. Our kernels run on PyTorch's current stream, in PyTorch's memory.

So a layer is ordered as PyTorch's own operators are, and nothing waits. Its result belongs to the
caching allocator, which ``record_stream``, ``empty_cache`` and the memory statistics rely on.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

import array_api as xp
from array_api import Array, Device
from array_api.extend import ALL, SharedQueue, strides, wrap

_TORCH_DTYPES = {dtype: getattr(torch, dtype.name) for dtype in ALL}
_DTYPES = {theirs: ours for ours, theirs in _TORCH_DTYPES.items()}
_DTYPES[torch.bfloat16] = np.dtype(np.uint16)


class GpuStream(NamedTuple):
    """One of PyTorch's streams, and the device of ours that can run on it."""

    index: int  # type: ignore[assignment]
    device: Device
    queue: SharedQueue


class _Local(threading.local):
    stream: GpuStream | None = None  # That of the operator which is running.


_local = _Local()
_streams: dict[int, GpuStream] = {}  # By the address of their queue.


def current_stream(index: int) -> GpuStream:
    """Return the stream on which PyTorch would now run an operator, on its GPU `index`."""
    if (stream := _local.stream) and stream.index == index:
        return stream
    address = torch.xpu.current_stream(index).sycl_queue
    # A stream that came from another library may have died, and left its address to a new one.
    if (stream := _streams.get(address)) and stream.queue.is_at(address):
        return stream
    for device in xp.devices():
        if queue := device._hardware.share_queue(address):
            stream = _streams[address] = GpuStream(index, device, cast("SharedQueue", queue))
            return stream
    raise BufferError(
        f"a tensor is on PyTorch's xpu:{index}, which no installed backend drives; run "
        "`xsparse devices` to see why, or move it to the CPU"
    )


@contextmanager
def allocating_on(index: int) -> Iterator[None]:
    """Take new arrays from PyTorch's allocator, so that they can become tensors as they are."""
    stream, outer = current_stream(index), _local.stream
    allocate = functools.partial(torch.UntypedStorage, device=torch.device("xpu", index))
    try:
        _local.stream = stream
        with stream.queue.allocating(allocate):
            yield
    finally:
        _local.stream = outer


def view_tensor(tensor: Tensor) -> Array:
    """View a tensor that is on a GPU. bfloat16 gives its bits."""
    if (dtype := _DTYPES.get(tensor.dtype)) is None:
        raise TypeError(f"cannot take a tensor of {tensor.dtype}; convert it with .to()")
    _, device, queue = current_stream(tensor.get_device())
    layout = tensor.data_ptr(), dtype, tuple(tensor.shape), tensor.stride()
    return wrap(device._backend.shared(queue.view(tensor.untyped_storage(), *layout)), device)


def view_array(array: Array, home: torch.device) -> Tensor | None:
    """View an array as a tensor on `home`, if it lies in PyTorch's memory there."""
    _, device, queue = current_stream(home.index)
    if array._device is not device:
        return None
    found, steps = queue.locate(device._backend.shared(array._data)), strides(array)
    if found is None or min(steps, default=0) < 0:
        return None
    storage, dtype = cast("torch.UntypedStorage", found[0]), array.dtype
    tensor = torch.empty(0, dtype=_TORCH_DTYPES[dtype], device=home)
    return tensor.set_(storage, found[1] // dtype.itemsize, array.shape, steps)

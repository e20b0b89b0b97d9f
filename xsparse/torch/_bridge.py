"""Tensors as arrays and back."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

import array_api as xp
from array_api import Array, Device
from array_api.extend import DeviceLike, resolve_device, wrap

from ..nn.internal import as_float, widened
from ._dispatch import untraced
from ._gpu import current_stream, view_array, view_tensor


def check_home(tensor: Tensor) -> None:
    """Raise unless our kernels can reach a tensor's memory."""
    if not (tensor.is_cpu or tensor.is_xpu):
        raise ValueError(f"a tensor is on {tensor.device}; expected cpu or xpu, so move it there")


def kernel_device(device: DeviceLike | None, tensor: Tensor) -> Device:
    """Return the device asked for, or else that of a tensor on a GPU, or else the default."""
    if device or tensor.is_cpu:
        return resolve_device(device)
    check_home(tensor)
    return current_stream(tensor.get_device()).device


def device_name(device: DeviceLike | None, tensor: Tensor) -> str:
    """Name that device. A compiled graph leaves the default open, for its operators to look up."""
    is_open = torch.compiler.is_compiling() and (device is None or isinstance(device, str))
    return str(device or "") if is_open else _resolved_name(device, tensor)


@untraced
def _resolved_name(device: DeviceLike | None, tensor: Tensor) -> str:
    return str(kernel_device(device, tensor))


def as_array(tensor: Tensor, device: Device | None = None) -> Array:
    """View a tensor, or copy it if `device` is another. bfloat16, which we lack, gives its bits."""
    if tensor.is_xpu:
        array = view_tensor(tensor.resolve_neg())
        return array if device is None or device is array._device else array.to_device(device)
    tensor = tensor.detach().resolve_neg()
    tensor = tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor
    if tensor.is_cpu and device is not None and device.kind == "cpu":
        # `Tensor.numpy` would forbid the user to resize the tensor from then on.
        return wrap(device._backend.from_host(np.from_dlpack(tensor)), device)
    check_home(tensor)
    return xp.from_dlpack(tensor, device=device)


def as_tensor(array: Array, home: torch.device) -> Tensor:
    """View an array as a tensor on `home`. An XPU with no index is whichever holds the array."""
    device = array._device
    host = device._backend.to_host(array._data) if home.type == device.kind == "cpu" else None
    if host is not None and host.flags.carray:
        return torch.from_numpy(host)
    is_shared = home.type != "cpu" and device.is_gpu
    if is_shared and home.index is not None and (view := view_array(array, home)) is not None:
        return view
    tensor = from_dlpack(array if is_shared else array.to_device("cpu"))
    return tensor if is_shared and home.index is None else tensor.to(home)


def read_rows(tensor: Tensor, device: Device) -> Array:
    """Return features on the kernels' device, in the precision that they compute in."""
    return widened(as_array(tensor, device))


def write_rows(rows: Array, like: Tensor) -> Tensor:
    """Undo `read_rows`, giving the dtype and device of `like`."""
    if like.dtype == torch.bfloat16:
        return as_tensor(rows, like.device).bfloat16()
    return as_tensor(as_float(rows, np.dtype(f"f{like.element_size()}")), like.device)

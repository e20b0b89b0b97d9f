"""Tensors as arrays and back, through DLPack, and errors that say which layer raised them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

import array_api as xp
from array_api import Array, Device

from ..nn.internal import as_float, widened


def as_array(tensor: Tensor, device: Device | None = None) -> Array:
    """View a tensor, or copy it if `device` is another."""
    if tensor.device.type == "xpu":
        torch.xpu.synchronize(tensor.device)  # Our queue knows nothing of PyTorch's.
    elif tensor.device.type != "cpu":
        raise ValueError(f"a tensor is on {tensor.device}; expected cpu or xpu, so move it there")
    return xp.from_dlpack(tensor.detach().resolve_neg(), device=device)


def maybe_array(tensor: Tensor | None, device: Device | None = None) -> Array | None:
    """Do `as_array` for a parameter that may be absent."""
    return None if tensor is None else as_array(tensor, device)


def as_tensor(array: Array, home: torch.device) -> Tensor:
    """View an array as a tensor on `home`, having moved it to the host if that is the CPU."""
    return from_dlpack(array.to_device("cpu") if home.type == "cpu" else array).to(home)


def as_tensor_like(array: Array | None, like: Tensor | None) -> Tensor | None:
    """Give a gradient the dtype and device of what it is for."""
    return None if array is None or like is None else as_tensor(array, like.device).to(like.dtype)


def read_rows(tensor: Tensor, device: Device) -> Array:
    """Return features on the kernels' device, in the precision that they compute in."""
    return widened(as_array(tensor, device))


def write_rows(rows: Array, like: Tensor) -> Tensor:
    """Undo `read_rows`, giving the dtype and device of `like`."""
    return as_tensor(as_float(rows, np.dtype(f"f{like.element_size()}")), like.device)


@contextmanager
def error_context(layer: torch.nn.Module | str) -> Iterator[None]:
    """Put a layer's description before the message of an error about its arguments."""
    try:
        yield
    except (TypeError, ValueError) as error:
        name = getattr(layer, "name", None)
        error.args = (f"{name}, a {layer}: {error}" if name else f"{layer}: {error}",)
        raise

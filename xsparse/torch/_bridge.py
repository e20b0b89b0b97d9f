"""Tensors as arrays and back, through DLPack, and errors that say which layer raised them."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

import array_api as xp
from array_api import Array, Device
from array_api.extend import wrap

from ..nn.internal import as_float, widened

_Function = TypeVar("_Function", bound=Callable[..., object])
_PLAIN = Tensor, torch.nn.Parameter


def is_traced() -> bool:
    """Tell whether ``torch.jit.trace`` is running, which warns of every look at a shape."""
    return bool(torch.jit.is_tracing())  # type: ignore[attr-defined,no-untyped-call]


def is_eager() -> bool:
    """Tell whether tensors hold values that Python may look at: nothing is recording a graph."""
    return not (torch.compiler.is_compiling() or is_traced())


def are_plain(tensors: list[Tensor]) -> bool:
    """Tell whether no graph, subclass, mode or transform wants to see what is done to tensors."""
    return (
        is_eager()
        and all(type(each) in _PLAIN for each in tensors)
        and not torch._C._len_torch_dispatch_stack()
        and not torch._C._len_torch_function_stack()
        and not torch._C._are_functorch_transforms_active()
    )


def untraced(function: _Function) -> _Function:
    """Keep ``torch.compile`` out of a function that works on our arrays."""
    guarded: list[Callable[..., object]] = []

    @functools.wraps(function)
    def call(*arguments: object, **options: object) -> object:
        if "torch._dynamo" not in sys.modules:  # Importing the compiler takes a second.
            return function(*arguments, **options)
        if not guarded:
            guarded.append(torch.compiler.disable(function))  # type: ignore[no-untyped-call]
        return guarded[0](*arguments, **options)

    return cast("_Function", call)


def check_home(tensor: Tensor) -> None:
    """Raise unless our kernels can reach a tensor's memory."""
    if not (tensor.is_cpu or tensor.is_xpu):
        raise ValueError(f"a tensor is on {tensor.device}; expected cpu or xpu, so move it there")


def as_array(tensor: Tensor, device: Device | None = None) -> Array:
    """View a tensor, or copy it if `device` is another. bfloat16, which we lack, is widened."""
    check_home(tensor)
    tensor = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
    tensor = tensor.detach().resolve_neg()
    if tensor.is_cpu and device is not None and device.kind == "cpu":  # The usual case, made short.
        return wrap(device._backend.from_host(np.from_dlpack(tensor)), device)
    return xp.from_dlpack(tensor, device=device)


def maybe_array(tensor: Tensor | None, device: Device | None = None) -> Array | None:
    """Do `as_array` for a parameter that may be absent."""
    return None if tensor is None else as_array(tensor, device)


def as_tensor(array: Array, home: torch.device) -> Tensor:
    """View an array as a tensor on `home`. An XPU with no index is whichever holds the array."""
    if home.type == array.device.kind == "cpu" and (host := np.asarray(array)).flags.carray:
        return torch.from_numpy(host)
    is_shared = home.type != "cpu" and array.device.is_gpu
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


def copied(tensor: Tensor) -> Tensor:
    """Return a contiguous copy of a tensor of indices."""
    # PyTorch would wake OpenMP's threads, which then spin on the cores that the kernels need.
    if not (tensor.is_cpu and are_plain([tensor])):
        return tensor.clone(memory_format=torch.contiguous_format)
    source = tensor.resolve_neg().contiguous()
    copy = source.new_empty(source.shape)
    ctypes.memmove(copy.data_ptr(), source.data_ptr(), source.nbytes)
    return copy


def equal(first: Tensor, second: Tensor) -> bool:
    """Compare two tensors of indices, which may be on different devices."""
    if first.is_cpu and second.is_cpu and are_plain([first, second]):  # As in `copied`.
        # `Tensor.numpy` would forbid the user to resize theirs from then on.
        ours, theirs = (np.from_dlpack(each.resolve_neg()) for each in (first, second))
        return np.array_equal(ours, theirs)
    return torch.equal(first, second.to(first.device))


@contextmanager
def error_context(layer: torch.nn.Module | str) -> Iterator[None]:
    """Put a layer's description before the message of an error about its arguments."""
    try:
        yield
    except (TypeError, ValueError) as error:
        name = getattr(layer, "name", None)
        error.args = (f"{name}, a {layer}: {error}" if name else f"{layer}: {error}",)
        raise

"""The ``TorchFunctionMode`` that sends tensors meant for CUDA to the target."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..._dispatch import TransparentMode
from ..._private import parse_to
from ._namespace import tensor_type
from ._target import Target, is_asked_by_pytorch

# PyTorch hands a mode any of its functions, with any arguments.
Function: TypeAlias = Callable[..., Any]
Arguments: TypeAlias = tuple[Any, ...]
Options: TypeAlias = dict[str, Any]

_HALVES = {torch.float16: torch.float32, torch.bfloat16: torch.float32}
_INTEGERS = torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64
# Functions that CUDA has for a dtype and the CPU lacks, and the dtype to compute in instead.
_WIDER_ON_CPU: dict[Function, dict[torch.dtype, torch.dtype]] = {
    **dict.fromkeys((torch.histc, Tensor.histc), dict.fromkeys(_INTEGERS, torch.float64)),
    functional.avg_pool3d: _HALVES,
    functional.multi_margin_loss: _HALVES,
    functional.multilabel_margin_loss: _HALVES,
}
# The CPU's autocast would turn the halves that these join into its own dtype.
_AUTOCAST_ONLY_ON_CPU = (
    *(torch.cat, torch.concat, torch.concatenate, torch.stack, torch.hstack, torch.vstack),
    *(torch.index_copy, Tensor.index_copy),
)
_LOCAL = threading.local()


class CudaMode(TransparentMode):
    """It sees every call on a tensor, so an ordinary one costs it one look-up."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._handlers: dict[object, Callable[[Function, Arguments, Options], object]] = {
            torch.device: self._device,
            parse_to: self._module_to,
            Tensor.to: self._to,
            Tensor.cuda: self._cuda,
            Tensor.type: self._type,
            Tensor.backward: self._backward,
            torch.autograd.backward: self._backward,
            torch.autograd.grad: self._backward,
        }
        if target.is_cpu:
            self._handlers |= dict.fromkeys(_WIDER_ON_CPU, _widened)
            self._handlers |= dict.fromkeys(_AUTOCAST_ONLY_ON_CPU, _without_autocast)
            self._handlers |= dict.fromkeys((torch.as_tensor, torch.asarray), self._as_tensor)
            self._handlers[Tensor.cpu] = _moved
            self._handlers[Tensor.pin_memory] = lambda _, args, __: args[0].clone()
            self._handlers[Tensor.record_stream] = lambda *_: None
        else:
            self._handlers[Tensor.is_cuda.__get__] = self._is_cuda  # type: ignore[attr-defined]

    def __torch_function__(
        self, func: Function, types: object, args: Arguments = (), kwargs: Options | None = None
    ) -> object:
        handler = self._handlers.get(func)
        if not kwargs:
            return func(*args) if handler is None else handler(func, args, {})
        if device := self._target.translate(kwargs.get("device")):
            kwargs = {**kwargs, "device": device}
        if self._target.is_cpu and kwargs.get("pin_memory"):
            kwargs = {**kwargs, "pin_memory": False}
        return func(*args, **kwargs) if handler is None else handler(func, args, kwargs)

    def _device(self, func: Function, args: Arguments, kwargs: Options) -> object:
        kind, *index = *args, *(kwargs[key] for key in ("device", "type", "index") if key in kwargs)
        if kind == "cuda":
            return self._target.device(*index)
        return self._target.translate(kind) or func(*args, **kwargs)

    def _module_to(self, func: Function, args: Arguments, kwargs: Options) -> object:
        if args and (device := self._target.translate(args[0])):
            args = device, *args[1:]
        return func(*args, **kwargs)

    def _to(self, func: Function, args: Arguments, kwargs: Options) -> object:
        given = args[1] if len(args) > 1 else kwargs.get("device")
        device = self._target.translate(given)
        if device and len(args) > 1:
            args = args[0], device, *args[2:]
        if self._target.is_cpu and (device or (isinstance(given, str) and given == "cpu")):
            return _moved(func, args, kwargs)
        return func(*args, **kwargs)

    def _as_tensor(self, func: Function, args: Arguments, kwargs: Options) -> object:
        """With CUDA as its device this is a move too, so it shares no memory with the host."""
        if args and kwargs.get("device") is self._target.default and kwargs.get("copy") is None:
            if isinstance(args[0], Tensor):
                return _moved(func, args, kwargs)
            if isinstance(args[0], np.ndarray):
                args = args[0].copy(order="K"), *args[1:]
        return func(*args, **kwargs)

    def _cuda(self, func: Function, args: Arguments, kwargs: Options) -> object:
        options = dict(zip(("device", "non_blocking"), args[1:], strict=False)) | kwargs
        device = self._target.translate(options.pop("device", None)) or self._target.default
        return self._to(Tensor.to, (args[0], device), options)

    def _type(self, func: Function, args: Arguments, kwargs: Options) -> object:
        dtype = tensor_type(args[1] if len(args) > 1 else kwargs.get("dtype"))
        if dtype is None:
            return func(*args, **kwargs)
        return self._to(Tensor.to, (args[0], self._target.default, dtype), {})

    def _is_cuda(self, func: Function, args: Arguments, kwargs: Options) -> bool:
        return args[0].device.type == self._target.type and not is_asked_by_pytorch(2)

    def _backward(self, func: Function, args: Arguments, kwargs: Options) -> object:
        """Stay active for custom gradients and hooks. A mode is off during a call that it sees."""
        if redispatch := getattr(torch.overrides, "redispatch_function", None):
            with self:
                return redispatch(func, (), args, kwargs)
        if func is not Tensor.backward:
            return func(*args, **kwargs)
        with self:  # In those older versions, `torch.autograd.backward` does not ask the modes.
            torch.autograd.backward(args[0], kwargs.pop("gradient"), **kwargs)
        return None


def _moved(func: Function, args: Arguments, kwargs: Options) -> Tensor:
    """Copy, as a move between the host and CUDA would, so that a later write stays on its side.

    Parameters are left as they are, since optimizers and modules know them by identity.
    """
    source: Tensor = args[0]
    result: Tensor = func(*args, **kwargs)
    is_parameter = isinstance(source, torch.nn.Parameter) or (
        source.requires_grad and source.is_leaf
    )
    return result.clone() if result is source and not is_parameter else result


def _widened(func: Function, args: Arguments, kwargs: Options) -> object:
    wider = _WIDER_ON_CPU[func].get(args[0].dtype) if args else None
    if wider is None:
        return func(*args, **kwargs)
    options = {name: value for name, value in kwargs.items() if name != "out"}
    result, out = func(args[0].to(wider), *args[1:], **options), kwargs.get("out")
    return result.to(args[0].dtype) if out is None else out.resize_(result.shape).copy_(result)


def _without_autocast(func: Function, args: Arguments, kwargs: Options) -> object:
    if not torch.is_autocast_enabled("cpu"):
        return func(*args, **kwargs)
    with torch.autocast("cpu", enabled=False):
        return func(*args, **kwargs)


class _Stay:
    """Keeps a mode active in a thread, until Python drops that thread's locals.

    PyTorch would free it after `join` has returned, which aborts a process that is exiting by then.
    """

    def __init__(self, mode: CudaMode) -> None:
        self._mode, self._thread = mode, threading.get_ident()
        mode.__enter__()  # type: ignore[no-untyped-call]

    def __del__(self, this_thread: Callable[[], int] = threading.get_ident) -> None:
        if this_thread() == self._thread:  # A fork or the exit drops other threads' locals too.
            self._mode.__exit__(None, None, None)  # type: ignore[no-untyped-call]


def enter_everywhere(target: Target) -> None:
    """Activate the mode for good, in this thread and in each that starts later."""
    mode, profiler = CudaMode(target), threading.getprofile()

    def enter_in_new_thread(frame: FrameType, event: str, argument: object) -> None:
        sys.setprofile(profiler)
        _LOCAL.stay = _Stay(mode)

    # Modes are local to a thread, and this is Python's only hook at the start of one.
    threading.setprofile(enter_in_new_thread)
    mode.__enter__()  # type: ignore[no-untyped-call]

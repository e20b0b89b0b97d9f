"""The rest of PyTorch that takes "cuda" or "nccl" by name: precision, defaults and processes."""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import TypeAlias

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import Module, SyncBatchNorm
from torch.nn.parallel import DistributedDataParallel

from ..._private import set_autocast_dtype
from ._namespace import tensor_type
from ._target import DeviceLike, Target

_Arguments: TypeAlias = dict[str, object]


def apply(target: Target) -> None:
    """Wrap each of them."""
    _redirect_autocast(target)
    _redirect_defaults(target)
    if dist.is_available():
        _redirect_processes(target)
    if target.is_cpu:
        # The CPU's generator is always forked, and there is no other.
        _edit_arguments(torch.random, "fork_rng", lambda arguments: arguments.update(devices=()))
        warnings.filterwarnings("ignore", "'pin_memory' argument is set as true but no accelerator")


def _edit_arguments(owner: object, name: str, edit: Callable[[_Arguments], None]) -> None:
    """Wrap a function, so that `edit` may change its arguments, by name, before each call."""
    original = getattr(owner, name)
    signature = inspect.signature(original)

    @functools.wraps(original)
    def call(*arguments: object, **options: object) -> object:
        bound = signature.bind(*arguments, **options)
        bound.apply_defaults()
        edit(bound.arguments)
        return original(*bound.args, **bound.kwargs)

    setattr(owner, name, call)


def _redirect_autocast(target: Target) -> None:
    def retype(key: str, arguments: _Arguments) -> None:
        if target.translate(arguments[key]):
            arguments[key] = target.type

    _edit_arguments(torch.amp.GradScaler, "__init__", functools.partial(retype, "device"))
    for name in ("custom_fwd", "custom_bwd"):
        _edit_arguments(torch.amp, name, functools.partial(retype, "device_type"))
    original = torch.autocast.__init__

    @functools.wraps(original)
    def start(
        self: torch.autocast,
        device_type: str,
        dtype: torch.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        is_cuda = target.translate(device_type) is not None
        # Most CPUs emulate halves, slowly, and PyTorch keeps in them sums that CUDA would widen.
        # A program that passes `device.type` says "cpu" where it means CUDA.
        if target.is_cpu and (is_cuda or device_type == "cpu"):
            original(self, "cpu", torch.bfloat16, enabled, cache_enabled)
            set_autocast_dtype(self, torch.float32)
        else:
            original(self, target.type if is_cuda else device_type, dtype, enabled, cache_enabled)

    torch.autocast.__init__ = start  # type: ignore[method-assign]


def _redirect_defaults(target: Target) -> None:
    """Wrap the two that take a device without asking the modes."""
    set_type, generator = torch.set_default_tensor_type, torch.Generator

    @functools.wraps(set_type)
    def set_default_tensor_type(t: type[Tensor] | str, /) -> None:
        if (dtype := tensor_type(t)) is None:
            set_type(t)
        else:
            torch.set_default_dtype(dtype)
        if not target.is_cpu:
            torch.set_default_device(None if dtype is None else target.default)

    class GeneratorType(type(generator)):  # type: ignore[misc]
        def __call__(cls, device: DeviceLike = "cpu") -> torch.Generator:
            return generator(target.translate(device) or device)

        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, generator)

    torch.set_default_tensor_type = set_default_tensor_type
    torch.Generator = GeneratorType("Generator", (generator,), {"__module__": "torch"})  # type: ignore[misc]


def _redirect_processes(target: Target) -> None:
    def choose_backend(arguments: _Arguments) -> None:
        if "nccl" in str(arguments["backend"]).lower():
            arguments["backend"] = "gloo" if target.is_cpu else "cpu:gloo,xpu:xccl"
        if device := arguments.get("device_id"):
            arguments["device_id"] = target.translate(device) or device
        if target.is_cpu and "device_id" in arguments:
            arguments["device_id"] = None

    def drop_devices(arguments: _Arguments) -> None:
        arguments.update({key: None for key in ("device_ids", "output_device") if key in arguments})

    for name in ("init_process_group", "new_group"):
        _edit_arguments(dist, name, choose_backend)
    if not target.is_cpu:
        return
    _edit_arguments(dist, "barrier", drop_devices)
    _edit_arguments(DistributedDataParallel, "__init__", drop_devices)
    convert = SyncBatchNorm.convert_sync_batchnorm

    def convert_sync_batchnorm(module: Module, process_group: object = None) -> Module:
        """PyTorch has it only for GPUs. In one process, the plain layer is the same."""
        is_alone = not dist.is_initialized() or dist.get_world_size() == 1
        return module if is_alone else convert(module, process_group)  # type: ignore[no-untyped-call]

    SyncBatchNorm.convert_sync_batchnorm = staticmethod(convert_sync_batchnorm)  # type: ignore[method-assign]

"""Lets device-agnostic code call a backend's primitives and fused paths with arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np

from ._array import Array, wrap
from ._device import Device
from .backend import Pairs, Primitives, Segments

_P = ParamSpec("_P")
_R = TypeVar("_R")
_PLAIN = (int, float, np.generic, type(NotImplemented))


class _OnArrays:
    __slots__ = ("_device",)

    def __init__(self, device: Device) -> None:
        self._device = device

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._device._backend.primitives, name)
        return functools.partial(_call, method, self._device)


def primitives(x: Array) -> Primitives[Array]:
    """Return the primitives of `x`'s device, taking and giving dense arrays of any strides."""
    return cast("Primitives[Array]", _OnArrays(x._device))


def fusable(composed: Callable[_P, _R]) -> Callable[_P, _R]:
    """Let a backend replace this function with a `Primitives` method of the same name.

    The first argument is an array, a `Segments` or a device, and all are passed by position.
    """

    @functools.wraps(composed)
    def call(*args: Any) -> Any:
        first = args[0].keys if isinstance(args[0], Segments) else args[0]
        device = first if isinstance(first, Device) else first._device
        fused = getattr(device._backend.primitives, composed.__name__, None)
        result = NotImplemented if fused is None else _call(fused, device, *args)
        return cast("Any", composed)(*args) if result is NotImplemented else result

    return cast("Callable[_P, _R]", call)


def reshaped(x: Array, *shape: int) -> Array:
    """View dense `x` in a shape of the same size, copying it first unless it is contiguous."""
    backend = x._device._backend
    buffer = backend.contiguous(x._data)
    return wrap(buffer if buffer.shape == shape else backend.reshape(buffer, shape), x._device)


def _call(method: Callable[..., Any], device: Device, *args: Any) -> Any:
    return _to_arrays(method(*[_to_buffers(arg, device) for arg in args]), device)


def _to_buffers(value: Any, device: Device) -> Any:
    if isinstance(value, Array):
        return device._backend.contiguous(value._data)
    if type(value) is Segments:
        return Segments(_to_buffers(value.offsets, device), _to_buffers(value.keys, device))
    if type(value) is Pairs:
        sources, targets, starts = value
        return Pairs(_to_buffers(sources, device), _to_buffers(targets, device), starts)
    return value


def _to_arrays(value: Any, device: Device) -> Any:
    if not isinstance(value, tuple):
        return value if isinstance(value, _PLAIN) else wrap(value, device)
    if isinstance(value, Pairs):
        return Pairs(wrap(value.sources, device), wrap(value.targets, device), value.starts)
    if isinstance(value, Segments):
        return Segments(wrap(value.offsets, device), wrap(value.keys, device))
    return tuple([_to_arrays(item, device) for item in value])

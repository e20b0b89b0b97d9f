"""Sends a checked call to the operands' backend, or to the code registered for their format."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

from ._array import Array, wrap
from ._device import Device
from ._dtypes import DType
from ._shapes import check_fits

_Function = TypeVar("_Function", bound=Callable[..., object])

# Found by name, so a checker cannot know which result each gives.
_Handler: TypeAlias = Callable[..., Any]

_handlers: dict[tuple[str, bool], _Handler] = {}


def handles(name: str, *, dense: bool = False) -> Callable[[_Function], _Function]:
    """Register what the function `name` does when an operand is not dense.

    With `dense`, register instead the dense form of a function that no backend supplies whole.
    """

    def register(handler: _Function) -> _Function:
        _handlers[name, dense] = handler
        return handler

    return register


def handler(name: str, dense: bool = False) -> _Handler:
    """Return a registered form of `name`. It takes arguments that are checked and normalised."""
    if (found := _handlers.get((name, dense))) is None:
        raise TypeError(
            f"{name} has no sparse form; call xs.to_dense on the array first if it fits in memory"
        )
    return found


def delegate(name: str, /, *args: object, **options: object) -> Array:
    """Run the form of `name` for operands that are not all dense."""
    result: Array = handler(name)(*args, **options)
    return result


def compose(name: str, x: Array, /, *args: object) -> Array:
    """Run the form of `name` for the format of `x`, dense or not."""
    result: Array = handler(name, x.format == "dense")(x, *args)
    return result


def all_dense(*arrays: Array) -> bool:
    """Tell whether every array is dense."""
    for array in arrays:  # noqa: SIM110 (a generator would double the cost of a small call)
        if array.format != "dense":
            return False
    return True


def common_device(arrays: Iterable[Array]) -> Device:
    """Return the one device that the arrays are on."""
    others = iter(arrays)
    first = next(others)._device
    for array in others:
        if array._device is not first:
            check_same_device(first, array._device)
    return first


def check_same_device(first: Device, other: Device) -> None:
    """Raise unless two operands' devices are the same."""
    if other is not first:
        raise ValueError(
            f"the operands are on different devices, {first} and {other}; "
            "move one with .to_device()"
        )


def route(name: str, /, *operands: Array, **options: object) -> Array:
    """Call the standard's function `name` on arrays, with options that hold no array."""
    device, buffers = operands[0]._device, []
    for x in operands:
        if x.format != "dense" or x._device is not device:
            common_device(operands)
            return delegate(name, *operands, **options)
        buffers.append(x._data)
    return wrap(device._functions[name](*buffers, **options), device)


def is_fusing(device: Device) -> bool:
    """Tell whether calls on a device may be put off just now, by `xs.fuse`."""
    return device._backend is not device._hardware


def put_off(name: str, /, *operands: Array) -> Array | None:
    """Offer `xs.fuse` one of the generator's own calls. Return None if it is not taken."""
    device = operands[0]._device
    record = getattr(device._backend, "record", None)
    buffer = record and record(name, [x._data for x in operands])
    return None if buffer is None else wrap(buffer, device)


def route_alike(name: str, x: Array, result_dtype: DType, /, **options: object) -> Array:
    """Do `route` for a result of `x`'s size, which may be vast if `x` is a broadcast view."""
    if x.format == "dense":
        check_fits(x.shape, result_dtype, x._device)
    return route(name, x, **options)


def route_many(name: str, x: Array, /, **options: object) -> list[Array]:
    """Do `route` for a function of one array that returns several."""
    if x.format != "dense":
        return list(handler(name)(x, **options))
    buffers = x._device._functions[name](x._data, **options)
    return [wrap(buffer, x._device) for buffer in buffers]

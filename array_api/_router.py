"""Sends a checked call to the operands' backend, or to the code registered for their format."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ._array import Array, wrap
from ._device import Device
from ._dtypes import DType
from ._shapes import check_fits

_Function = TypeVar("_Function", bound=Callable[..., Any])

_implementations: dict[str, Callable[..., Any]] = {}


def implements(name: str) -> Callable[[_Function], _Function]:
    """Register what the function `name` does when an operand is not dense."""

    def register(implementation: _Function) -> _Function:
        _implementations[name] = implementation
        return implementation

    return register


def delegate(name: str, /, *args: Any, **options: Any) -> Any:
    """Run the registered form of `name`, on arguments that have been checked and normalised."""
    if name not in _implementations:
        raise TypeError(
            f"{name} has no sparse form; call xs.to_dense on the array first if it fits in memory"
        )
    return _implementations[name](*args, **options)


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


def route(name: str, /, *operands: Array, **options: Any) -> Array:
    """Call the standard's function `name` on arrays, with options that hold no array."""
    device, buffers = operands[0]._device, []
    for x in operands:
        if x.format != "dense" or x._device is not device:
            common_device(operands)
            return delegate(name, *operands, **options)  # type: ignore[no-any-return]
        buffers.append(x._data)
    return wrap(device._functions[name](*buffers, **options), device)


def route_alike(name: str, x: Array, result_dtype: DType, /, **options: Any) -> Array:
    """Do `route` for a result of `x`'s size, which may be vast if `x` is a broadcast view."""
    if x.format == "dense":
        check_fits(x.shape, result_dtype, x._device)
    return route(name, x, **options)


def route_many(name: str, x: Array, /, **options: Any) -> list[Array]:
    """Do `route` for a function of one array that returns several."""
    if x.format != "dense":
        return list(delegate(name, x, **options))
    buffers = x._device._functions[name](x._data, **options)
    return [wrap(buffer, x._device) for buffer in buffers]

"""What every reduction does before it reaches a backend."""

from __future__ import annotations

from typing import Any

from ._array import Array, wrap
from ._router import delegate
from ._shapes import MAX_DIMENSIONS, Axes, as_axes

_EVERY_AXIS = [tuple(range(ndim)) for ndim in range(MAX_DIMENSIONS + 1)]


def reduced_axes(x: Array, axis: Axes | None) -> tuple[int, ...]:
    """Return the axes that a reduction removes, sorted."""
    if axis is None:
        return _EVERY_AXIS[len(x.shape)]
    return tuple(sorted(as_axes(axis, len(x.shape))))


def check_not_empty(name: str, x: Array, axes: tuple[int, ...]) -> None:
    """Raise if a reduction that has no identity would be of no elements."""
    shape = x.shape
    if 0 in shape and any(shape[axis] == 0 for axis in axes):
        raise ValueError(f"{name} of no elements is undefined: shape {shape}, axes {axes}")


def reduce(name: str, x: Array, axis: Any, keepdims: bool, **options: Any) -> Array:
    """Run the reduction `name` over checked axes."""
    if x.format != "dense":
        return delegate(name, x, axis=axis, keepdims=bool(keepdims), **options)
    device = x._device
    return wrap(
        device._functions[name](x._data, axis=axis, keepdims=bool(keepdims), **options), device
    )

"""Checks of shapes, axes and sizes, made once for every device."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.exceptions import AxisError

if TYPE_CHECKING:
    from ._device import Device
    from ._dtypes import DType, DTypeLike

Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = int | Sequence[int]

MAX_DIMENSIONS = 64
LARGE = 2**26
"""The number of elements from which a result's size is checked before it is computed."""


def as_integer(value: Any, name: str) -> int:
    """Return an argument that must be an integer as an int."""
    if type(value) is int:
        return value
    try:
        if isinstance(value, bool | np.bool):
            raise TypeError
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {value!r}") from None


def as_integers(values: Any, name: str) -> tuple[int, ...]:
    """Return an argument that is an integer or a sequence of them as a tuple."""
    if type(values) is int:
        return (values,)
    if isinstance(values, (tuple, list, range)) or getattr(values, "ndim", 0) == 1:
        return tuple([each if type(each) is int else as_integer(each, name) for each in values])
    return (as_integer(values, name),)


def as_shape(shape: object) -> Shape:
    """Check a ``shape`` argument."""
    if type(shape) is int and shape >= 0:
        return (shape,)
    extents = as_integers(shape, "shape")
    if extents and min(extents) < 0:
        raise ValueError(f"shape must not hold a negative extent, got {extents}")
    check_rank(len(extents))
    return extents


def check_rank(ndim: int) -> None:
    """Raise if a result would have too many axes."""
    if ndim > MAX_DIMENSIONS:
        raise ValueError(f"an array has at most {MAX_DIMENSIONS} axes, got {ndim}")


def as_axis(axis: object, ndim: int) -> int:
    """Return one axis of `ndim`, counted from the start."""
    number = axis if type(axis) is int else as_integer(axis, "axis")
    if not -ndim <= number < ndim:
        raise AxisError(number, ndim)
    return number % ndim


def as_axes(axes: object, ndim: int) -> tuple[int, ...]:
    """Return distinct axes in the order given, counted from the start. None means all."""
    if axes is None:
        return tuple(range(ndim))
    if type(axes) is int:
        return (as_axis(axes, ndim),)
    numbers = tuple([as_axis(axis, ndim) for axis in as_integers(axes, "axis")])
    if len(set(numbers)) != len(numbers):
        raise ValueError(f"the axes {axes} name one axis twice")
    return numbers


def broadcast(*shapes: Shape) -> Shape:
    """Return the shape that checked shapes broadcast to. Unlike NumPy's, it may be of any size."""
    result: Shape = ()
    for shape in shapes:
        longer, shorter = (shape, result) if len(shape) > len(result) else (result, shape)
        lead = len(longer) - len(shorter)
        if longer[lead:] == shorter:
            result = longer
            continue
        extents = list(longer)
        for axis, extent in enumerate(shorter, lead):
            if extents[axis] == 1:
                extents[axis] = extent
            elif extent != 1 and extent != extents[axis]:
                raise ValueError(
                    f"the shapes {' and '.join(map(str, shapes))} do not broadcast: counted from "
                    "the end, extents must be equal or 1"
                )
        result = tuple(extents)
    return result


def check_broadcasts_to(shape: Shape, target: Shape) -> None:
    """Raise unless `shape` can be stretched to exactly `target`."""
    if shape != target and broadcast(shape, target) != target:
        raise ValueError(f"the shape {shape} does not broadcast to {target}")


def check_fits(shape: Shape, dtype: DType, device: Device, name: str | None = None) -> None:
    """Raise if a dense result could not be allocated, or is beyond the backend's `name`."""
    if math.prod(shape) >= LARGE:
        device._backend.empty(shape, dtype)  # Never written to, so it costs next to nothing.
        if name:
            device._backend.check_result(name, math.prod(shape))


def check_choice(value: object, name: str, *choices: object) -> None:
    """Raise unless an option is one of `choices`."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_matrices(name: str, shape: Shape) -> tuple[int, int]:
    """Return the rows and columns of a stack of matrices, or raise if `shape` is not one."""
    if len(shape) < 2:
        raise ValueError(f"{name} needs a matrix or a stack of them, got shape {shape}")
    return shape[-2], shape[-1]


def allocation_error(shape: tuple[int, ...], dtype: DTypeLike, reason: str) -> MemoryError:
    """Make the error for an array that cannot be allocated.

    Parameters
    ----------
    shape, dtype
        The array's.
    reason
        The end of the message.

    Returns
    -------
    MemoryError
        For the caller to raise. It gives the size in bytes.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return MemoryError(
        f"cannot allocate {size:,} bytes ({size / 2**30:,.1f} GiB) for an array of shape {shape} "
        f"and dtype {np.dtype(dtype)}: {reason}"
    )


def check_allocation(shape: tuple[int, ...], dtype: DTypeLike, limit: int) -> int:
    """Check that an array is not too large for a device.

    Parameters
    ----------
    shape, dtype
        The array's.
    limit
        The most bytes that one allocation may have.

    Returns
    -------
    int
        The array's size in bytes.

    Raises
    ------
    MemoryError
        If that is over `limit`.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > limit:
        raise allocation_error(shape, dtype, f"the device's limit is {limit / 2**30:,.1f} GiB")
    return size

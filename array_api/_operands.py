"""Brings a function's operands to one device and one dtype."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _conversion, _creation, _type_functions
from ._array import Array
from ._device import Device, resolve_device
from ._dtypes import DType, DTypeLike, Promotable, Scalar, promotable, promote, python_scalar
from ._router import common_device
from ._transfer import is_host

SCALARS = (int, float, complex, np.number, np.bool)


def as_array(
    x: object, device: Device | None = None, empty_dtype: DTypeLike | None = None
) -> Array:
    """Return `x` if it is an array; else put it on `device`. ``[]`` gets `empty_dtype`."""
    if isinstance(x, Array):
        return x
    array = _conversion.asarray(x, device=device)
    if empty_dtype is not None and array.size == 0 and isinstance(x, list | tuple | range):
        return _creation.empty(array.shape, dtype=empty_dtype, device=array.device)
    return array


def cast_first(x: object, dtype: DTypeLike | None) -> Array:
    """Do `as_array` for a function with a `dtype`, which applies before duplicates are summed."""
    if dtype is None or isinstance(x, Array | np.ndarray):
        return as_array(x)
    foreign = _conversion.from_foreign(x, None, dtype)
    return as_array(x) if foreign is None or foreign.format == "dense" else _placed(foreign)


def _placed(x: Array) -> Array:
    """Move what was found in host memory to the default device, as `asarray` does."""
    return x.to_device(resolve_device(None)) if is_host(x._device) else x


def gathered(operands: Iterable[object]) -> tuple[list[Array | Scalar], Device]:
    """Return operands as arrays and scalars, and their one device. Lists are put there."""
    given: list[Any] = list(operands)
    arrays = [each for each in given if isinstance(each, Array)]
    device = common_device(arrays) if arrays else None
    for place, each in enumerate(given):
        if not isinstance(each, Array) and not isinstance(each, SCALARS):
            given[place] = _conversion.asarray(each, device=device)
            device = given[place]._device
    return given, device or resolve_device(None)


def type_of(operand: Array | Scalar) -> Promotable:
    """Return what promotion sees of an array or a scalar."""
    return operand.dtype if isinstance(operand, Array) else promotable(operand)


def with_dtype(operand: Array | Scalar, dtype: DType, device: Device) -> Array:
    """Return an array or a scalar as an array of `dtype`."""
    if not isinstance(operand, Array):
        return _creation.full((), python_scalar(operand, dtype), dtype=dtype, device=device)
    return operand if operand.dtype == dtype else _type_functions.astype(operand, dtype)


def promoted(*operands: object) -> list[Array]:
    """Return the operands as arrays of their common dtype, on their one device."""
    first = operands[0]
    if type(first) is Array:
        dtype, device = first._data.dtype, first._device
        for each in operands:
            if type(each) is not Array or each._device is not device or each._data.dtype != dtype:
                break
        else:
            return list(operands)  # type: ignore[arg-type]
    given, device = gathered(operands)
    dtype = promote(device.has_float64, *map(type_of, given))
    return [with_dtype(each, dtype, device) for each in given]


def check_kind(name: str, dtype: DType, kinds: str, expected: str) -> None:
    """Raise unless `dtype` is of one of NumPy's `kinds`, which `expected` puts into words."""
    if dtype.kind not in kinds:
        raise TypeError(f"{name} needs {expected}, got {dtype}; convert it with astype")

"""The arguments that the solvers share: their device and dtype, vectors, tolerances and counts."""

from __future__ import annotations

import math
import numbers

import numpy as np

from array_api import Array, Device, extend
from array_api.extend import DType, as_integer, reshaped

from ..sparse import to_dense


def stated_device(*operands: object) -> Device | None:
    """Return the one device of those operands that have one of ours."""
    found = [each for one in operands if isinstance(each := getattr(one, "device", None), Device)]
    for other in found[1:]:
        extend.check_same_device(found[0], other)
    return found[0] if found else None


def device_of(*operands: object) -> Device:
    """Return the `stated_device`, or else the default."""
    return extend.resolve_device(stated_device(*operands))


def working_dtype(device: Device, *dtypes: DType) -> DType:
    """Return what to compute in. As in SciPy, integers count as the default float."""
    floats = (each if each.kind in "fc" else np.float64 for each in dtypes)
    return extend.narrowed(np.result_type(np.float32, *floats), device.has_float64)


def is_array(value: object) -> bool:
    """Tell whether `asarray` is the way to take a matrix."""
    is_foreign = hasattr(value, "__dlpack__") or hasattr(value, "asformat")
    return is_foreign or isinstance(value, Array | list | tuple)


def square_array(A: object, caller: str, device: Device | None = None) -> Array:
    """Take a matrix whose entries are to be read. Another library's array goes to `device`."""
    if not is_array(A):
        raise TypeError(
            f"{caller} needs an array, to read its entries; got {type(A).__name__}. The iterative "
            "solvers take an operator"
        )
    matrix = extend.as_array(A, device)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"A must be square, got shape {matrix.shape}")
    return matrix


def dense_on(device: Device, value: object) -> Array:
    """Return a vector or a few as a dense array, which it is by nature."""
    array = extend.as_array(value, device)
    extend.check_same_device(device, array.device)
    return to_dense(array)


def as_vector(value: object, name: str, size: int, device: Device) -> Array:
    """Take a vector or a column of `size` elements."""
    vector = dense_on(device, value)
    if vector.shape not in ((size,), (size, 1)):
        raise ValueError(f"{name} has shape {vector.shape}, but the matrix needs ({size},)")
    return reshaped(vector, size)


def as_vectors(value: object, name: str, size: int, device: Device) -> Array:
    """Do `as_vector`, or take a block of any other number of columns."""
    block = dense_on(device, value)
    if block.ndim == 2 and block.shape[0] == size and block.shape[1] != 1:
        return reshaped(block, *block.shape)
    return as_vector(block, name, size, device)


def tolerance(value: float, name: str) -> float:
    """Take a real number that is not negative."""
    number = float(value) if isinstance(value, numbers.Real | Array) else math.nan
    if not number >= 0:
        raise ValueError(f"{name} must be a real number that is not negative, got {value!r}")
    return number


def positive(value: float | None, name: str, default: int) -> int:
    """Take a count of at least one, which may be written as a float such as ``1e4``."""
    if value is None:
        return max(default, 1)
    count = (
        int(value) if isinstance(value, float) and value.is_integer() else as_integer(value, name)
    )
    if count < 1:
        raise ValueError(f"{name} must be at least 1, got {value}")
    return count

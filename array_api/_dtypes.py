"""The data types, their defaults on each device, and the rules of promotion."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from ._device import Device

DType: TypeAlias = np.dtype[Any]
DTypeLike: TypeAlias = DType | type | str
Scalar: TypeAlias = bool | int | float | complex | np.generic

# A Python bool, int, float or complex. Which one follows a dtype, which a checker cannot see.
Number: TypeAlias = Any

# What promotion sees of an operand: a dtype, or the type of a Python number, which is weak.
Promotable: TypeAlias = DType | type

bool_: DType = np.dtype("bool")
int8: DType = np.dtype("int8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
uint8: DType = np.dtype("uint8")
uint16: DType = np.dtype("uint16")
uint32: DType = np.dtype("uint32")
uint64: DType = np.dtype("uint64")
float16: DType = np.dtype("float16")
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")
complex64: DType = np.dtype("complex64")
complex128: DType = np.dtype("complex128")

INTEGERS = (int8, int16, int32, int64, uint8, uint16, uint32, uint64)
ALL = (bool_, *INTEGERS, float16, float32, float64, complex64, complex128)
INTEGER_RANGE = {dtype: (np.iinfo(dtype).min, np.iinfo(dtype).max) for dtype in INTEGERS}
PYTHON_TYPE = {"b": bool, "i": int, "u": int, "f": float, "c": complex}

_CANONICAL = {dtype: dtype for dtype in ALL}
_SINGLE = {float64: float32, complex128: complex64}


def as_dtype(dtype: DTypeLike, device: Device | None = None) -> DType:
    """Turn a ``dtype=`` argument into one of ours, which `device` must support."""
    try:
        found = _CANONICAL.get(dtype)  # type: ignore[arg-type]
        if found is None:
            if dtype is None:
                raise TypeError
            found = _CANONICAL[np.dtype(dtype).newbyteorder("=")]
    except (TypeError, ValueError, KeyError):
        raise TypeError(
            f"the dtype {dtype} is not supported; expected one of {', '.join(map(str, ALL))}"
        ) from None
    if device is not None and not device.has_float64 and found in _SINGLE:
        raise ValueError(
            f"{device} ({device.name}) has no float64, so it cannot hold {found}; "
            f"use {_SINGLE[found]}"
        )
    return found


def narrowed(dtype: DType, has_float64: bool) -> DType:
    """Return the dtype that stands in for a promoted or default `dtype` on a device."""
    return dtype if has_float64 else _SINGLE.get(dtype, dtype)


def default_float(device: Device) -> DType:
    """Return the widest real floating dtype of `device`."""
    return float64 if device.has_float64 else float32


def floating(dtype: DType, device: Device) -> DType:
    """Return `dtype` if it is real or complex floating, else the default float."""
    return dtype if dtype.kind in "fc" else default_float(device)


def real_dtype(dtype: DType) -> DType:
    """Return the dtype of the parts of a complex dtype, or any other dtype itself."""
    return dtype if dtype.kind != "c" else float32 if dtype == complex64 else float64


def promotable(scalar: Scalar) -> Promotable:
    """Return what promotion sees of a scalar. NumPy's keep their dtype, as they do in NumPy."""
    if isinstance(scalar, np.generic):
        return as_dtype(scalar.dtype)
    if isinstance(scalar, bool):
        return bool_
    return int if isinstance(scalar, int) else float if isinstance(scalar, float) else complex


# Typed, because a dtype equals the Python type that it is the default for.
@functools.lru_cache(maxsize=4096, typed=True)
def promote(has_float64: bool, *types: Promotable) -> DType:
    """Return the dtype that holds all of `types`: the standard's, or NumPy's where it is silent."""
    common = np.result_type(*(each() if isinstance(each, type) else each for each in types))
    return narrowed(_CANONICAL[common], has_float64)


def needs_cast(source: DType, target: DType) -> bool:
    """Tell whether the standard leaves the promotion from `source` to `target` undefined."""
    if source == target:
        return False
    return float16 in (source, target) or not (
        source.itemsize < target.itemsize and PYTHON_TYPE[source.kind] is PYTHON_TYPE[target.kind]
    )


def python_scalar(scalar: Scalar, dtype: DType) -> Number:
    """Convert a scalar to the Python number that goes with `dtype`, which must hold it."""
    if dtype.kind in "iuf" and isinstance(scalar, complex | np.complexfloating):
        raise TypeError(f"cannot convert the complex {scalar} to {dtype}; take its real part first")
    number = PYTHON_TYPE[dtype.kind](scalar)
    if dtype.kind in "iu":
        least, greatest = INTEGER_RANGE[dtype]
        if not least <= number <= greatest:
            raise OverflowError(f"{number} is out of range for {dtype}, {least} to {greatest}")
    return number

"""Functions that convert an array's dtype or answer questions about dtypes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from . import _operands, _transfer
from ._array import Array, wrap
from ._device import DeviceLike, resolve_device
from ._dtypes import DType, DTypeLike, Scalar, as_dtype, promotable, promote, real_dtype
from ._profile import recorded
from ._router import delegate
from ._shapes import check_choice, check_fits

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


@dataclass(frozen=True)
class FloatInfo:
    """The limits of a floating dtype, or of each part of a complex one."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        """NumPy's other name for `smallest_normal`."""
        return self.smallest_normal


@dataclass(frozen=True)
class IntegerInfo:
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int
    dtype: DType


@recorded
def astype(
    x: Array, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike | None = None
) -> Array:
    """Convert `x` to `dtype`, and move it to `device` if that is given.

    With ``copy=False``, `x` itself is returned if there is nothing to change. Complex numbers do
    not convert to real ones: take `real` or `abs` first.

    Any other result has values of its own. A sparse one keeps every stored entry.

    Examples
    --------
    >>> xs.astype(xs.asarray([1.9, -1.9]), xs.int32)
    Array([ 1, -1], dtype=int32)
    """
    x = x if isinstance(x, Array) else _operands.cast_first(x, dtype)
    source = x._device
    target = source if device is None else resolve_device(device)
    dtype = as_dtype(dtype, target)
    if dtype == x.dtype:
        return _transfer.copied(x) if copy and target is source else _transfer.moved(x, target)
    check_cast(x.dtype, dtype)
    if target is not source:
        # Convert on the side that has float64, as the other may not be able to.
        if source.has_float64:
            return _transfer.moved(astype(x, dtype), target)
        return astype(_transfer.moved(x, target), dtype)
    if x.format != "dense":
        return delegate("astype", x, dtype)
    check_fits(x._data.shape, dtype, source)
    return wrap(source._functions["astype"](x._data, dtype), source)


def check_cast(source: DType, target: DType) -> None:
    """Refuse a conversion that would drop imaginary parts."""
    if source.kind == "c" and target.kind not in "cb":
        raise TypeError(f"cannot convert {source} to {target}; take real(x) or abs(x) first")


def _dtype_of(value: Array | DTypeLike | np.generic) -> DType:
    return as_dtype(value.dtype if isinstance(value, Array | np.ndarray | np.generic) else value)


def can_cast(from_: DTypeLike | Array, to: DTypeLike, /) -> bool:
    """Tell whether promotion turns `from_` into `to`, on the device of `from_` if it has one.

    Examples
    --------
    >>> xs.can_cast(xs.int8, xs.int32), xs.can_cast(xs.int32, xs.int8)
    (True, False)
    """
    has_float64 = not isinstance(from_, Array) or from_._device.has_float64
    return promote(has_float64, _dtype_of(from_), as_dtype(to)) == as_dtype(to)


def finfo(type: DTypeLike | Array, /) -> FloatInfo:
    """Return the limits of a floating dtype, or of an array's.

    Examples
    --------
    >>> xs.finfo(xs.float32).eps
    1.1920928955078125e-07
    """
    dtype = real_dtype(_dtype_of(type))
    if dtype.kind != "f":
        raise ValueError(f"finfo needs a floating dtype, got {dtype}; use iinfo for integers")
    info = np.finfo(dtype)
    eps, greatest, least, smallest = map(float, (info.eps, info.max, info.min, info.tiny))
    return FloatInfo(info.bits, eps, greatest, least, smallest, dtype)


def iinfo(type: DTypeLike | Array, /) -> IntegerInfo:
    """Return the limits of an integer dtype, or of an array's.

    Examples
    --------
    >>> xs.iinfo(xs.int8).max
    127
    """
    dtype = _dtype_of(type)
    if dtype.kind not in "iu":
        raise ValueError(f"iinfo needs an integer dtype, got {dtype}; use finfo for floats")
    info = np.iinfo(dtype)
    return IntegerInfo(info.bits, info.max, info.min, dtype)


def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> bool:
    """Tell whether `dtype` is `kind`, or any of a tuple of kinds.

    A kind is a dtype, ``"bool"``, ``"signed integer"``, ``"unsigned integer"``, ``"integral"``,
    ``"real floating"``, ``"complex floating"`` or ``"numeric"``.

    Examples
    --------
    >>> xs.isdtype(xs.uint8, "integral")
    True
    """
    if isinstance(kind, tuple):
        return any([isdtype(dtype, each) for each in kind])  # noqa: C419 (checks every kind)
    if isinstance(kind, str):
        check_choice(kind, "kind", *_KINDS)
        return np.dtype(dtype).kind in _KINDS[kind]
    return bool(np.dtype(dtype) == np.dtype(kind))


def result_type(*arrays_and_dtypes: Array | DTypeLike | Scalar) -> DType:
    """Return the dtype that arrays, dtypes and Python numbers are promoted to.

    The answer is for the arrays' device, or the default device if there is no array.

    Examples
    --------
    >>> xs.result_type(xs.int8, xs.uint8, 1)
    dtype('int16')
    """
    if not arrays_and_dtypes:
        raise ValueError("result_type needs at least one array or dtype")
    arrays = [each for each in arrays_and_dtypes if isinstance(each, Array)]
    types = [
        promotable(each) if isinstance(each, _operands.SCALARS) else _dtype_of(each)
        for each in arrays_and_dtypes
    ]
    has_float64 = (arrays[0]._device if arrays else resolve_device(None)).has_float64
    # A double that was named stays one, whatever the device.
    named = any(not isinstance(each, type) and each.char in "dD" for each in types)
    return promote(has_float64 or (named and not arrays), *types)

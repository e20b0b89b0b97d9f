"""Functions that make an array from nothing but numbers and shapes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from . import _operands
from ._array import Array, wrap
from ._conversion import asarray, register_converter
from ._device import Device, DeviceLike, resolve_device
from ._dtypes import (
    DType,
    DTypeLike,
    Scalar,
    as_dtype,
    default_float,
    float64,
    promotable,
    promote,
    python_scalar,
)
from ._profile import recorded
from ._router import delegate
from ._shapes import Shape, as_integer, as_shape, check_fits

__all__ = [
    "arange",
    "asarray",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "linspace",
    "ones",
    "ones_like",
    "register_converter",
    "zeros",
    "zeros_like",
]


def _placement(dtype: DTypeLike | None, device: DeviceLike | None) -> tuple[DType, Device]:
    target = resolve_device(device)
    return default_float(target) if dtype is None else as_dtype(dtype, target), target


def _placement_like(
    x: Array, dtype: DTypeLike | None, device: DeviceLike | None
) -> tuple[DType, Device]:
    return _placement(x.dtype if dtype is None else dtype, x._device if device is None else device)


def _make(
    name: str, shape: Shape, dtype: DType, device: Device, *args: Any, **options: Any
) -> Array:
    check_fits(shape, dtype, device, name)
    return wrap(device._functions[name](*args, dtype=dtype, **options), device)


def _number(value: Any, name: str) -> Any:
    """Return an argument that must be one number, taking it out of a 0-d array."""
    if isinstance(value, _operands.SCALARS):
        return value
    if getattr(value, "shape", None) == ():
        return value.dtype.type(value.item())
    raise TypeError(f"{name} must be a number, got {value!r}")


@recorded
def empty(
    shape: int | Sequence[int], *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """Return an array whose elements have not been set.

    Examples
    --------
    >>> xs.empty((2, 3)).shape
    (2, 3)
    """
    dtype, device = _placement(dtype, device)
    return wrap(device._backend.empty(as_shape(shape), dtype), device)


@recorded
def zeros(
    shape: int | Sequence[int],
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    format: str = "dense",
) -> Array:
    """Return an array of zeros, stored in `format`: ``"dense"``, ``"coo"`` or ``"csr"``.

    Examples
    --------
    >>> xs.zeros(3)
    Array([0., 0., 0.], dtype=float64)
    """
    shape, device = as_shape(shape), resolve_device(device)
    dtype = default_float(device) if dtype is None else as_dtype(dtype, device)
    if format != "dense":
        return delegate("zeros", shape, dtype=dtype, device=device, format=format)
    check_fits(shape, dtype, device)
    return wrap(device._functions["zeros"](shape, dtype=dtype), device)


@recorded
def ones(
    shape: int | Sequence[int], *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """Return an array of ones.

    Examples
    --------
    >>> xs.ones(3, dtype=xs.int8)
    Array([1, 1, 1], dtype=int8)
    """
    shape = as_shape(shape)
    return _make("ones", shape, *_placement(dtype, device), shape)


@recorded
def full(
    shape: int | Sequence[int],
    fill_value: Scalar,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Return an array of `fill_value`, whose kind of number gives the default dtype.

    Examples
    --------
    >>> xs.full(3, 7)
    Array([7, 7, 7], dtype=int64)
    """
    shape, device, value = (
        as_shape(shape),
        resolve_device(device),
        _number(fill_value, "fill_value"),
    )
    dtype = (
        promote(device.has_float64, promotable(value)) if dtype is None else as_dtype(dtype, device)
    )
    return _make("full", shape, dtype, device, shape, python_scalar(value, dtype))


@recorded
def empty_like(
    x: Array, /, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """Do `empty` with the shape and, by default, the dtype and device of `x`.

    Examples
    --------
    >>> xs.empty_like(xs.ones((2, 3))).shape
    (2, 3)
    """
    return _like(empty, x, dtype, device)


@recorded
def zeros_like(
    x: Array, /, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """Do `zeros` with the shape and, by default, the dtype and device of `x`.

    Examples
    --------
    >>> xs.zeros_like(xs.asarray([4, 5]))
    Array([0, 0], dtype=int64)
    """
    return _like(zeros, x, dtype, device)


@recorded
def ones_like(
    x: Array, /, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Array:
    """Do `ones` with the shape and, by default, the dtype and device of `x`.

    Examples
    --------
    >>> xs.ones_like(xs.asarray([4, 5]))
    Array([1, 1], dtype=int64)
    """
    return _like(ones, x, dtype, device)


@recorded
def full_like(
    x: Array,
    /,
    fill_value: Scalar,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Do `full` with the shape and, by default, the dtype and device of `x`.

    Examples
    --------
    >>> xs.full_like(xs.asarray([4, 5]), 7)
    Array([7, 7], dtype=int64)
    """
    return _like(full, x, dtype, device, _number(fill_value, "fill_value"))


def _like(
    make: Any, x: Array, dtype: DTypeLike | None, device: DeviceLike | None, *fill: Scalar
) -> Array:
    x = _operands.as_array(x)
    dtype, device = _placement_like(x, dtype, device)
    if x.format != "dense":
        values = (python_scalar(value, dtype) for value in fill)
        return delegate(f"{make.__name__}_like", x, *values, dtype=dtype, device=device)
    return make(x.shape, *fill, dtype=dtype, device=device)  # type: ignore[no-any-return]


@recorded
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    format: str = "dense",
) -> Array:
    """Return a matrix with ones on the diagonal `k` places above the main one, in `format`.

    Examples
    --------
    >>> xs.eye(2, 3, k=1)
    Array([[0., 1., 0.],
           [0., 0., 1.]], dtype=float64)
    """
    rows, columns = shape = as_shape((n_rows, n_rows if n_cols is None else n_cols))
    k = max(-rows, min(as_integer(k, "k"), columns))
    dtype, device = _placement(dtype, device)
    if format != "dense":
        return delegate("eye", rows, columns, k=k, dtype=dtype, device=device, format=format)
    return _make("eye", shape, dtype, device, rows, columns, k=k)


@recorded
def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Array:
    """Count from `start` in steps, stopping short of `stop`. One argument counts from zero.

    Examples
    --------
    >>> xs.arange(1, 10, 3)
    Array([1, 4, 7], dtype=int64)
    """
    if stop is None:
        start, stop = 0, start
    if not type(start) is type(stop) is type(step) is int:
        start, stop, step = (_real(each) for each in (start, stop, step))
    if step == 0:
        raise ValueError("step must not be zero")
    integral = type(start) is type(stop) is type(step) is int
    device = resolve_device(device)
    dtype = (
        promote(device.has_float64, int if integral else float)
        if dtype is None
        else as_dtype(dtype, device)
    )
    _operands.check_kind("arange", dtype, "iufc", "a numeric dtype")
    length = -((start - stop) // step) if integral else (stop - start) / step
    if not (integral or math.isfinite(length)):
        raise ValueError(f"arange({start}, {stop}, {step}) has no finite length")
    count = math.ceil(length)
    if count <= 0:
        return empty(0, dtype=dtype, device=device)
    if dtype.kind in "iu":
        # As NumPy does, truncate the first two values and continue from them.
        start, step = python_scalar(start, dtype), int(start + step) - int(start)
        python_scalar(start + (count - 1) * step, dtype)
        if step == 0 or count == 1:
            return full(count, start, dtype=dtype, device=device)
        stop = start + count * step
    return _make("arange", (count,), dtype, device, start, stop, step)


def _real(value: Any) -> float:
    number = _number(value, "each of start, stop and step")
    return int(number) if hasattr(number, "__index__") else float(python_scalar(number, float64))


@recorded
def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    endpoint: bool = True,
) -> Array:
    """Return `num` evenly spaced numbers from `start` to `stop`, which `endpoint` includes.

    Examples
    --------
    >>> xs.linspace(0, 1, 5)
    Array([0.  , 0.25, 0.5 , 0.75, 1.  ], dtype=float64)
    """
    (count,) = as_shape(as_integer(num, "num"))
    device = resolve_device(device)
    ends = _number(start, "start"), _number(stop, "stop")
    natural = promote(device.has_float64, default_float(device), *map(promotable, ends))
    dtype = natural if dtype is None else as_dtype(dtype, device)
    _operands.check_kind(
        "linspace", dtype, "c" if natural.kind == "c" else "iufc", "a dtype that holds its ends"
    )
    first, last = (python_scalar(end, natural) for end in ends)
    return _make("linspace", (count,), dtype, device, first, last, count, endpoint=bool(endpoint))

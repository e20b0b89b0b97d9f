"""Functions that make an array from numbers and shapes, and grids and triangles from arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

from . import _dtypes, _manipulation, _operands, _transfer
from ._array import Array, wrap
from ._device import Device, DeviceLike, resolve_device
from ._dtypes import DType, DTypeLike, Scalar, as_dtype, promote, python_scalar
from ._profile import recorded
from ._router import delegate, route_alike
from ._shapes import Shape, as_integer, as_shape, check_choice, check_fits, check_matrices

_Maker: TypeAlias = Callable[..., Array]


def _placement(dtype: DTypeLike | None, device: DeviceLike | None) -> tuple[DType, Device]:
    target = resolve_device(device)
    return _dtypes.default_float(target) if dtype is None else as_dtype(dtype, target), target


def _make(
    name: str, shape: Shape, dtype: DType, device: Device, *args: object, **options: object
) -> Array:
    check_fits(shape, dtype, device, name)
    return wrap(device._functions[name](*args, dtype=dtype, **options), device)


def _number(value: Any, name: str) -> _dtypes.Number:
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
    """Return an array of zeros, dense or sparse.

    Parameters
    ----------
    shape
        The extent of every axis.
    dtype
        By default the widest real float of the device.
    device
        Where to put it.
    format
        ``"dense"``, ``"coo"`` or ``"csr"``.

    Returns
    -------
    Array
        A sparse one stores nothing.

    Raises
    ------
    ValueError
        If an extent is negative, `format` is unknown, or CSR is asked for other than two or three
        axes.
    MemoryError
        If it cannot be allocated.

    Notes
    -----
    In time and memory COO costs nothing, and CSR a pointer per row.

    Examples
    --------
    >>> xs.zeros(3)
    Array([0., 0., 0.], dtype=float64)
    """
    shape, device = as_shape(shape), resolve_device(device)
    dtype = _dtypes.default_float(device) if dtype is None else as_dtype(dtype, device)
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
    shape, device = as_shape(shape), resolve_device(device)
    value = _number(fill_value, "fill_value")
    dtype = (
        promote(device.has_float64, _dtypes.promotable(value))
        if dtype is None
        else as_dtype(dtype, device)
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
    make: _Maker, x: Array, dtype: DTypeLike | None, device: DeviceLike | None, *fill: Scalar
) -> Array:
    x = _operands.as_array(x)
    device = x._device if device is None else device
    dtype, device = _placement(x.dtype if dtype is None else dtype, device)
    if x.format != "dense":
        values = (python_scalar(value, dtype) for value in fill)
        return delegate(f"{make.__name__}_like", x, *values, dtype=dtype, device=device)
    return make(x.shape, *fill, dtype=dtype, device=device)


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
    """Return a matrix with ones on one diagonal, dense or sparse.

    Parameters
    ----------
    n_rows, n_cols
        Its shape. By default it is square.
    k
        How many places above the main diagonal the ones are.
    dtype
        By default the widest real float of the device.
    device
        Where to put it.
    format
        ``"dense"``, ``"coo"`` or ``"csr"``.

    Returns
    -------
    Array
        A sparse one stores the ones alone.

    Raises
    ------
    ValueError
        If an extent is negative or `format` is unknown.
    MemoryError
        If it cannot be allocated.

    Notes
    -----
    A sparse one takes time and memory in proportion to the diagonal, and for CSR to the rows too.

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
    kind = int if integral else float
    dtype = promote(device.has_float64, kind) if dtype is None else as_dtype(dtype, device)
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


def _real(value: object) -> float:
    number = _number(value, "each of start, stop and step")
    if hasattr(number, "__index__"):
        return int(number)
    return float(python_scalar(number, _dtypes.float64))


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
    types = _dtypes.default_float(device), *map(_dtypes.promotable, ends)
    natural = promote(device.has_float64, *types)
    dtype = natural if dtype is None else as_dtype(dtype, device)
    kinds = "c" if natural.kind == "c" else "iufc"
    _operands.check_kind("linspace", dtype, kinds, "a dtype that holds its ends")
    first, last = (python_scalar(end, natural) for end in ends)
    return _make("linspace", (count,), dtype, device, first, last, count, endpoint=bool(endpoint))


@recorded
def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """Spread each 1-D array along its own axis of a grid. ``"xy"`` swaps the first two axes.

    Examples
    --------
    >>> xs.meshgrid(xs.arange(2), xs.arange(3), indexing="ij")[1]
    Array([[0, 1, 2],
           [0, 1, 2]], dtype=int64)
    """
    check_choice(indexing, "indexing", "xy", "ij")
    given, device = _operands.gathered(arrays)
    lines = [_operands.as_array(each, device) for each in given]
    axes = list(range(len(lines)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    spread = [
        _manipulation.reshape(line, [line.size if place == axis else 1 for place in sorted(axes)])
        for line, axis in zip(lines, axes, strict=True)
    ]
    return tuple(map(_transfer.copied, _manipulation.broadcast_arrays(*spread)))


@recorded
def tril(x: Array, /, *, k: int = 0) -> Array:
    """Zero what lies above the diagonal `k` of each matrix, counted upwards from the main one.

    Examples
    --------
    >>> xs.tril(xs.asarray([[1, 2], [3, 4]]))
    Array([[1, 0],
           [3, 4]], dtype=int64)
    """
    return _triangle("tril", x, k)


@recorded
def triu(x: Array, /, *, k: int = 0) -> Array:
    """Zero what lies below the diagonal `k` of each matrix, counted upwards from the main one.

    Examples
    --------
    >>> xs.triu(xs.asarray([[1, 2], [3, 4]]))
    Array([[1, 2],
           [0, 4]], dtype=int64)
    """
    return _triangle("triu", x, k)


def _triangle(name: str, x: Array, k: int) -> Array:
    x = _operands.as_array(x)
    rows, columns = check_matrices(name, x.shape)
    return route_alike(name, x, x.dtype, k=max(-rows, min(as_integer(k, "k"), columns)))

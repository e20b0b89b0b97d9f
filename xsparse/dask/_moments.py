"""Variance that keeps chunks sparse. Dask's own subtracts the mean, which makes each one dense."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import dask.array as da
from dask.core import flatten

import array_api as xp
from array_api import Array

from ._chunks import as_lazy

Axes = int | tuple[int, ...] | None


class _Moments(NamedTuple):
    elements: int
    mean: Array
    variance: Array


def var(x: Any, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Any:
    """Do `xsparse.var` on a Dask array, in time and memory that follow the stored entries.

    Examples
    --------
    >>> import dask.array as da, xsparse.dask as xd
    >>> x = da.from_array(xs.coo([[0]], [4.0], (4,)), chunks=3)
    >>> round(float(xd.var(x).compute()), 6)
    3.0
    """
    (x,) = as_lazy(x)
    if x.dtype == xp.float16:
        return _widely(var, x, axis=axis, correction=correction, keepdims=keepdims)
    dtype = xp.var(xp.zeros(1, dtype=x.dtype, device=x._meta.device)).dtype
    return da.reduction(
        x,
        _of_chunk,
        functools.partial(_finish, correction=correction),
        combine=_combine,
        axis=axis,
        keepdims=keepdims,
        dtype=dtype,
        concatenate=False,
        meta=xp.astype(xp.real(x._meta) if x.dtype.kind == "c" else x._meta, dtype),
        name="var",
    )


def std(x: Any, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False) -> Any:
    """Return the square root of `var`.

    Examples
    --------
    >>> import dask.array as da, xsparse.dask as xd
    >>> float(xd.std(da.from_array(xs.coo([[0]], [4.0], (2,)), chunks=1)).compute())
    2.0
    """
    (x,) = as_lazy(x)
    if x.dtype == xp.float16:
        return _widely(std, x, axis=axis, correction=correction, keepdims=keepdims)
    return da.sqrt(var(x, axis=axis, correction=correction, keepdims=keepdims))


def _widely(moment: Any, x: Any, **options: Any) -> Any:
    """Squares overflow float16 long before their mean or its root does."""
    return moment(x.astype(xp.float32), **options).astype(xp.float16)


def _of_chunk(x: Array, axis: tuple[int, ...], keepdims: bool, computing_meta: bool = False) -> Any:
    if computing_meta:
        return x
    mean, variance = (fold(x, axis=axis, keepdims=True) for fold in (xp.mean, xp.var))
    return _Moments(math.prod(x.shape[each] for each in axis), mean, variance)


def _combine(parts: Any, axis: Any, keepdims: bool, computing_meta: bool = False) -> Any:
    return parts if computing_meta else functools.reduce(_pooled, flatten([parts]))


def _pooled(first: _Moments, second: _Moments) -> _Moments:
    if not first.elements or not second.elements:
        return first if first.elements else second
    elements = first.elements + second.elements
    left, right = first.elements / elements, second.elements / elements
    gap = second.mean - first.mean
    variance = first.variance * left + second.variance * right + xp.abs(gap) ** 2 * (left * right)
    return _Moments(elements, first.mean + gap * right, variance)


def _finish(
    parts: Any, axis: Any, keepdims: bool, correction: float, computing_meta: bool = False
) -> Any:
    if computing_meta:
        return parts
    elements, _, variance = _combine(parts, axis, keepdims)
    variance = variance * (
        elements / (elements - correction) if elements > correction else math.inf
    )
    return variance if keepdims else xp.squeeze(variance, axis)

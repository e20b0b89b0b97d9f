"""Variance that keeps chunks sparse. Dask's own subtracts the mean, which makes each one dense."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import dask.array as da
from dask.core import flatten

import array_api as xp
from array_api import Array

from ._chunks import Operand, as_lazy

Along = tuple[int, ...]
Axes = int | Along | None


class _Moments(NamedTuple):
    elements: int
    mean: Array
    variance: Array


def var(
    x: Operand, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> da.Array:
    """Do `xsparse.var` on a Dask array, in time and memory that follow the stored entries.

    Parameters
    ----------
    x
        A Dask array, dense or sparse, or an array in memory.
    axis, correction, keepdims
        As in `xsparse.var`.

    Returns
    -------
    dask.array.Array
        Real and floating.

    Examples
    --------
    >>> import dask.array as da, xsparse.dask as xd
    >>> x = da.from_array(xs.coo([[0]], [4.0], (4,)), chunks=3)
    >>> round(float(xd.var(x).compute()), 6)
    3.0
    """
    return _moment(as_lazy(x)[0], axis, correction, keepdims, root=False)


def std(
    x: Operand, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> da.Array:
    """Return the square root of `var`.

    Parameters
    ----------
    x
        A Dask array, dense or sparse, or an array in memory.
    axis, correction, keepdims
        As in `xsparse.std`.

    Returns
    -------
    dask.array.Array
        Real and floating.

    Examples
    --------
    >>> import dask.array as da, xsparse.dask as xd
    >>> float(xd.std(da.from_array(xs.coo([[0]], [4.0], (2,)), chunks=1)).compute())
    2.0
    """
    return _moment(as_lazy(x)[0], axis, correction, keepdims, root=True)


def _moment(x: da.Array, axis: Axes, correction: float, keepdims: bool, root: bool) -> da.Array:
    if x.dtype == xp.float16:  # Squares overflow it long before their mean or its root does.
        return _moment(x.astype(xp.float32), axis, correction, keepdims, root).astype(xp.float16)
    dtype = xp.var(xp.zeros(1, dtype=x.dtype, device=x._meta.device)).dtype
    meta = xp.astype(xp.real(x._meta) if x.dtype.kind == "c" else x._meta, dtype)
    finish = functools.partial(_finish, correction=correction)
    options = {"combine": _combine, "concatenate": False, "meta": meta, "name": "var"}
    variance = da.reduction(x, _of_chunk, finish, axis, keepdims, dtype, **options)
    return da.sqrt(variance) if root else variance


def _of_chunk(x: Array, axis: Along, keepdims: bool, computing_meta: bool = False) -> object:
    if computing_meta:
        return x
    mean, variance = (fold(x, axis=axis, keepdims=True) for fold in (xp.mean, xp.var))
    return _Moments(math.prod(x.shape[each] for each in axis), mean, variance)


def _combine(parts: object, axis: Along, keepdims: bool, computing_meta: bool = False) -> object:
    return parts if computing_meta else functools.reduce(_merged, flatten([parts]))


def _merged(first: _Moments, second: _Moments) -> _Moments:
    """Apply the pairwise update of Chan, Golub and LeVeque (1979)."""
    if not first.elements or not second.elements:
        return first if first.elements else second
    elements = first.elements + second.elements
    left, right = first.elements / elements, second.elements / elements
    gap = second.mean - first.mean
    variance = first.variance * left + second.variance * right + xp.abs(gap) ** 2 * (left * right)
    return _Moments(elements, first.mean + gap * right, variance)


def _finish(
    parts: object, axis: Along, keepdims: bool, correction: float, computing_meta: bool = False
) -> object:
    if computing_meta:
        return parts
    elements, _, variance = functools.reduce(_merged, flatten([parts]))
    scale = elements / (elements - correction) if elements > correction else math.inf
    return variance * scale if keepdims else xp.squeeze(variance * scale, axis)

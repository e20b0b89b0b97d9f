"""Tells Dask about our arrays when it first meets one. Importing this changes only our own class.

Dask has no entry point for its tables of chunk types, and a worker imports only what its tasks
name. So `Array` notices each way in which Dask can come to it:

- Dask looks the class up in a table, to count, divide, size or tokenize a chunk: `_ModuleName`.
- It asks whether an operand of an operator or a ufunc has ``__array_ufunc__``: `_UfuncMethod`.
- It declines a NumPy function because of our operand, and NumPy turns to us: `_hand_on`.
- A rechunk between workers reads ``base`` of each shard that it is about to send: `_base`.

The pickling and concatenation of chunks follow Python's and NumPy's protocols.
"""

from __future__ import annotations

import functools
import itertools
import math
import sys
from collections.abc import Callable, Iterable
from types import MethodType

import numpy as np
from numpy.typing import DTypeLike, NDArray

import array_api as xp
from array_api import Array

# Every format inherits from it, and no pickle names it.
(_BASE,) = Array.__bases__


def _register() -> None:
    if sys.modules.get("dask.array"):
        _register_chunks()


@functools.cache
def _register_chunks() -> None:
    from dask.array import chunk_types, dispatch

    chunk_types.register_chunk_type(Array)
    # A lookup that is under way has passed `Array` by the time it reaches `_ModuleName`.
    dispatch.numel_lookup.register(_BASE, _count_elements)
    dispatch.divide_lookup.register(_BASE, _divide)


@functools.cache
def _patch_shard_size() -> None:
    """A rechunk between workers sizes shards by the buffer protocol, which ours cannot offer."""
    from dask.core import flatten
    from distributed.shuffle import _core

    of_buffers: Callable[[Iterable[object]], int] = _core._mean_shard_size

    def mean_size(shards: Iterable[object]) -> int:
        ours = (each for each in flatten(shards, (tuple, list)) if isinstance(each, Array))
        sizes = [each.nbytes for each in itertools.islice(ours, 10)]
        return sum(sizes) // len(sizes) if sizes else of_buffers(shards)

    _core._mean_shard_size = mean_size


def _count_elements(
    x: Array,
    axis: tuple[int, ...] | None = None,
    keepdims: bool = False,
    dtype: DTypeLike = np.float64,
) -> NDArray[np.generic]:
    """Count what a mean is over: once, where Dask would count for each element of the result."""
    axes = np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    rank = x.ndim if keepdims else x.ndim - len(axes)
    return np.full((1,) * rank, math.prod(x.shape[each] for each in axes), dtype)


def _divide(total: Array, count: Array | float, dtype: np.dtype[np.generic] | None = None) -> Array:
    """Divide by one count as by a scalar, which keeps a sparse total sparse."""
    if isinstance(count, np.ndarray) and count.size == 1 and count.ndim <= total.ndim:
        count = count.item()
    quotient = xp.divide(total, count)
    return quotient if dtype is None else xp.astype(quotient, dtype, copy=False)


class _ModuleName(str):
    """A ``__module__`` that registers when a table splits it, in search of a lazy registration.

    Nothing later will do. A task may make a chunk and count its elements at once, and Dask's own
    count is as large as a dense result and cannot be joined to ours.
    """

    def partition(self, separator: str, /) -> tuple[str, str, str]:
        _register()
        return super().partition(separator)


class _UfuncMethod(property):
    """The method as NumPy finds it, on the class. Dask looks on the array, and that registers."""

    __call__ = __func__ = staticmethod(Array.__array_ufunc__)


def _bound_ufunc(x: Array) -> MethodType:
    _register()
    return MethodType(_UfuncMethod.__func__, x)


def _hand_on(
    x: Array, function: object, types: object, args: object, options: dict[str, object]
) -> object:
    """Give a Dask array among the operands the turn that it may have passed up."""
    if lazy := sys.modules.get("dask.array"):
        for each in sys.modules["dask.core"].flatten([args, *options.values()], (tuple, list)):
            if isinstance(each, lazy.Array):
                _register_chunks()
                return each.__array_function__(function, types, args, options)
    return NotImplemented


def _base(x: Array) -> None:
    """Always None: a view does not tell which array owns its memory."""
    if hasattr(sys.modules.get("distributed.shuffle._core"), "_mean_shard_size"):
        _patch_shard_size()


_BASE.__module__ = _ModuleName(_BASE.__module__)
Array.__array_ufunc__ = _UfuncMethod(_bound_ufunc)  # type: ignore[method-assign]
Array._hand_on = _hand_on  # type: ignore[assignment,method-assign]
Array.base = property(_base)  # type: ignore[assignment]

"""Sums of single precision in short blocks, for a backend whose own sums drift with length.

Each function takes a dense array, and calls the backend only on `BLOCK` terms at a time.
"""

from __future__ import annotations

from . import _manipulation
from ._array import Array
from ._dtypes import DType
from ._router import route

BLOCK = 64


def drifts(name: str, x: Array, dtype: DType, count: int) -> bool:
    """Tell whether the backend's function `name` cannot be trusted with `count` terms."""
    is_long = count > BLOCK and dtype.char in "fF" and x.format == "dense"
    return is_long and name not in x._device._backend.accurate_sums


def total(x: Array, axes: tuple[int, ...], keepdims: bool, dtype: DType) -> Array:
    """Do `sum`, an axis at a time."""
    for axis in axes:
        line = _manipulation.moveaxis(x, axis, -1)
        while line.shape[-1] > BLOCK:
            parts = _blocks(line)
            line = _manipulation.concat([_sum(part, dtype)[..., 0] for part in parts], axis=-1)
        x = _manipulation.moveaxis(_sum(line, dtype), -1, axis)
    return x if keepdims else _manipulation.squeeze(x, axes)


def running(x: Array, axis: int, dtype: DType, include_initial: bool) -> Array:
    """Do `cumulative_sum`: within each block, and then from the blocks before it."""
    line = _manipulation.moveaxis(x, axis, -1)
    if line.shape[-1] <= BLOCK:
        return route("cumulative_sum", x, axis=axis, dtype=dtype, include_initial=include_initial)
    whole, rest = (running(part, line.ndim, dtype, False) for part in _blocks(line))
    before = running(whole[..., -1], line.ndim - 1, dtype, True)[..., None]
    whole[..., 1:, :] += before[..., 1:-1, :]
    flat = _manipulation.reshape(whole, (*line.shape[:-1], line.shape[-1] - rest.shape[-1]))
    parts = [before[..., 0, :], flat, rest[..., 0, :] + before[..., -1, :]]
    joined = _manipulation.concat(parts[0 if include_initial else 1 :], axis=-1)
    return _manipulation.moveaxis(joined, -1, axis)


def _blocks(line: Array) -> tuple[Array, Array]:
    """Split the last axis into whole blocks and one shorter block, each along a new last axis."""
    count = line.shape[-1] // BLOCK
    whole = _manipulation.reshape(line[..., : count * BLOCK], (*line.shape[:-1], count, BLOCK))
    return whole, line[..., None, count * BLOCK :]


def _sum(x: Array, dtype: DType) -> Array:
    return route("sum", x, axis=(x.ndim - 1,), keepdims=True, dtype=dtype)

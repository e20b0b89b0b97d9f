"""Joining arrays of which some are sparse. The first sparse one gives the layout and fill value."""

from __future__ import annotations

import functools

import array_api as xp
from array_api import Array
from array_api.extend import handles

from ..ops.keys import regrid, row_major
from ._arrays import SparseArray, assemble
from ._layout import refilled, reordered, resized, sparse_axes
from ._lookup import blocks_at
from ._pattern import CooPattern, unite


@handles("concat")
def _concat(arrays: list[Array], *, axis: int) -> SparseArray:
    first = next(x for x in arrays if isinstance(x, SparseArray))
    parts = [refilled(x, sparse_axes(first), first._fill) for x in arrays]
    if axis >= sparse_axes(first):
        return _concat_blocks(parts, axis - sparse_axes(first) + 1)

    grid = resized(first._pattern.grid, axis, sum(x.shape[axis] for x in parts))
    weights, start, keys = row_major(grid), 0, []
    for x in parts:
        keys.append(regrid(x._pattern.keys(), x._pattern.grid, weights) + start * weights[axis])
        start += x.shape[axis]
    largest = max((x for x in parts if x.format == first.format), key=lambda x: x.nnz)
    return reordered(largest, xp.concat(keys), grid, xp.concat([x._values for x in parts]))


@handles("stack")
def _stack(arrays: list[Array], *, axis: int) -> Array:
    return xp.concat([xp.expand_dims(x, axis) for x in arrays], axis=axis)


def _concat_blocks(parts: list[SparseArray], axis: int) -> SparseArray:
    pattern = parts[0]._pattern
    if any(x._pattern is not pattern for x in parts):
        keys = functools.reduce(unite, (x._pattern.keys() for x in parts))
        pattern = CooPattern(keys, pattern.grid)
    blocks = [blocks_at(x, pattern, x.ndim) for x in parts]
    return assemble(pattern, xp.concat(blocks, axis=axis), parts[0]._fill)

"""Concatenating and stacking sparse arrays."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import cast

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Segments
from array_api.extend import Shape, handles, reshaped

from ..ops.lookups import take_ranges
from ..ops.scans import prefix_sum
from ..ops.segments import lengths
from ._arrays import SparseArray, assemble
from ._convert import convert
from ._growth import KEEP_ZERO, check_growth, is_growth, storage
from ._layout import (
    absent_unlike,
    affordable,
    as_csr,
    refilled,
    resized,
    sorted_entries,
    sparse_axes,
)
from ._lookup import blocks_at
from ._pattern import CooPattern, CsrPattern, Pattern, check_grid, column_dtype, unite
from ._placement import Canvas, Piece, are_many_and_small, entries_of


@handles("concat")
def _concat(arrays: list[Array], *, axis: int) -> SparseArray:
    """The first sparse array gives the layout, and the fill value unless another is far cheaper."""
    first = next(x for x in arrays if isinstance(x, SparseArray))
    extents = [x.shape[axis] for x in arrays]
    shape = resized(first.shape, axis, sum(extents))
    fill, split = _cheap_fill(arrays, first._fill), sparse_axes(first)
    if axis >= split:
        return _concat_blocks([refilled(x, split, fill) for x in arrays], axis - split + 1)
    grid = shape[:split]
    if not are_many_and_small(arrays):
        arrays = [refilled(x, split, fill) for x in arrays]
        if (joined := _concat_by_rows(cast("list[SparseArray]", arrays), grid, axis)) is not None:
            return joined
    return _laid_along(arrays, extents, axis, grid, split, fill)


@handles("stack")
def _stack(arrays: list[Array], *, axis: int) -> Array:
    first = next(x for x in arrays if isinstance(x, SparseArray))
    split = sparse_axes(first)
    is_sparse_axis = axis < split or split == first.ndim
    if not (is_sparse_axis and are_many_and_small(arrays)):
        return xp.concat([xp.expand_dims(x, axis) for x in arrays], axis=axis)
    grid = check_grid((*first.shape[:axis], len(arrays), *first.shape[axis:]))[: split + 1]
    return _laid_along(
        arrays, [1] * len(arrays), axis, grid, split, _cheap_fill(arrays, first._fill)
    )


def _laid_along(
    arrays: list[Array],
    extents: list[int],
    axis: int,
    grid: Shape,
    sparse_dim: int,
    fill: np.generic,
) -> SparseArray:
    """Join arrays of `sparse_dim` sparse axes, which take up `extents` along an axis of `grid`."""
    step, starts = math.prod(grid[axis + 1 :]), itertools.accumulate(extents, initial=0)
    pieces = [
        Piece(x, extent * step, start * step)
        for x, extent, start in zip(arrays, extents, starts, strict=False)
    ]
    keys, values = entries_of(pieces, Canvas(grid[axis] * step, sparse_dim, fill, arrays[0].device))
    keys, values = sorted_entries(keys, values, grid)
    return assemble(_kind_of_join(arrays, grid).from_keys(keys, grid), values, fill)


def _kind_of_join(arrays: Sequence[Array], grid: Shape) -> type[Pattern]:
    """The first sparse array's format, by the rule of `kind_like` for all that they store."""
    sparse = [x for x in arrays if isinstance(x, SparseArray)]
    stays = sparse[0].format == "csr" and len(grid) in (2, 3)
    return CsrPattern if stays and affordable(math.prod(grid[:-1]), *sparse) else CooPattern


def _concat_by_rows(parts: list[SparseArray], grid: Shape, axis: int) -> SparseArray | None:
    """Join arrays of one format without sorting, if they have row pointers or can afford them."""
    if any(x.format != parts[0].format for x in parts):
        return None
    if _kind_of_join(parts, grid) is CsrPattern:
        return _concat_rows(parts, grid, axis)
    if axis == 1 and len(grid) == parts[0].ndim == 2:
        rows = [each for each in map(as_csr, parts) if each is not None]
        if len(rows) == len(parts):
            return convert(_concat_rows(rows, grid, axis), CooPattern, 2)
    return None


def _cheap_fill(arrays: list[Array], fill: np.generic) -> np.generic:
    def added(value: np.generic) -> int:
        return sum(absent_unlike(x, value) for x in arrays)

    if (count := added(fill)) and is_growth(count, given := storage(*arrays)):
        fills = {x._fill.tobytes(): x._fill for x in arrays if isinstance(x, SparseArray)}
        fill = min(fills.values(), key=added)
        cause = f"the joined arrays have different fill values, and only {fill} can stay absent"
        check_growth(added(fill), given, cause, KEEP_ZERO)
    return fill


def _concat_rows(parts: list[SparseArray], grid: Shape, axis: int) -> SparseArray:
    """Join CSR arrays. For each position before `axis`, each part has one run of entries."""
    dtype, outer, is_last = column_dtype(grid[-1]), math.prod(grid[:axis]), axis == len(grid) - 1
    shifts = itertools.accumulate((x.shape[-1] * is_last for x in parts), initial=0)
    bases = itertools.accumulate((x.nnz for x in parts), initial=0)
    columns, starts, counts = [], [], []
    for x, shift, base in zip(parts, shifts, bases, strict=False):
        offsets, own = x._pattern.segments()
        own, rows = xp.astype(own, dtype, copy=False), math.prod(x.shape[axis:-1])
        columns.append(own + shift if shift else own)
        starts.append(reshaped(offsets[:-1] + base, outer, rows))
        counts.append(reshaped(lengths(offsets), outer, rows))
    values = xp.concat([x._values for x in parts])
    joined, start = xp.concat(columns), xp.reshape(xp.concat(starts, axis=1), -1)
    offsets = prefix_sum(xp.reshape(xp.concat(counts, axis=1), -1))
    if outer > 1:
        joined, values = (take_ranges(each, start, offsets) for each in (joined, values))
    offsets = xp.asarray(offsets[:: len(parts)], copy=True) if is_last else offsets
    return assemble(CsrPattern(Segments(offsets, joined), grid), values, parts[0]._fill)


def _concat_blocks(parts: list[SparseArray], axis: int) -> SparseArray:
    pattern = parts[0]._pattern
    if any(x._pattern is not pattern for x in parts):
        keys = functools.reduce(unite, (x._pattern.keys() for x in parts))
        pattern = CooPattern(keys, pattern.grid)
    blocks = [blocks_at(x, pattern, x.ndim) for x in parts]
    return assemble(pattern, xp.concat(blocks, axis=axis), parts[0]._fill)

"""Concatenating and stacking sparse arrays."""

from __future__ import annotations

import functools
import itertools
import math

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Segments
from array_api.extend import Shape, handles, reshaped

from ..ops.keys import row_major
from ..ops.lookups import take_ranges
from ..ops.scans import prefix_sum
from ..ops.segments import lengths
from ._arrays import SparseArray, assemble
from ._convert import convert
from ._growth import KEEP_ZERO, check_growth, is_growth, storage
from ._layout import absent_unlike, as_csr, kind_like, refilled, reordered, resized, sparse_axes
from ._lookup import blocks_at
from ._pattern import CooPattern, CsrPattern, column_dtype, unite


@handles("concat")
def _concat(arrays: list[Array], *, axis: int) -> SparseArray:
    """The first sparse array gives the layout, and the fill value unless another is far cheaper."""
    first = next(x for x in arrays if isinstance(x, SparseArray))
    fill, split = _cheap_fill(arrays, first._fill), sparse_axes(first)
    parts = [refilled(x, split, fill) for x in arrays]
    if axis >= split:
        return _concat_blocks(parts, axis - split + 1)
    grid = resized(first._pattern.grid, axis, sum(x.shape[axis] for x in parts))
    alike = [x for x in parts if x.format == first.format]
    like = max(alike, key=lambda x: x.nnz, default=first)
    values = xp.concat([x._values for x in parts])
    if len(alike) == len(parts) and kind_like(like, grid) is CsrPattern:
        return _concat_rows(parts, values, grid, axis)
    if axis == 1 and len(alike) == len(parts) and all(x.ndim == split == 2 for x in parts):
        rows = [each for each in map(as_csr, parts) if each is not None]
        if len(rows) == len(parts):  # That spares a sort.
            return convert(_concat_rows(rows, values, grid, axis), CooPattern, 2)
    weights, start, keys = row_major(grid), 0, []
    for x in parts:
        keys.append(xp.astype(x._pattern.weighted(weights), xp.int64, copy=False))
        keys[-1] = keys[-1] + start * weights[axis] if start else keys[-1]
        start += x.shape[axis]
    joined = reordered(like, xp.concat(keys), grid, values)
    return assemble(joined._pattern, joined._values, fill)


@handles("stack")
def _stack(arrays: list[Array], *, axis: int) -> Array:
    return xp.concat([xp.expand_dims(x, axis) for x in arrays], axis=axis)


def _cheap_fill(arrays: list[Array], fill: np.generic) -> np.generic:
    def added(value: np.generic) -> int:
        return sum(absent_unlike(x, value) for x in arrays)

    if is_growth(added(fill), given := storage(*arrays)):
        fills = {x._fill.tobytes(): x._fill for x in arrays if isinstance(x, SparseArray)}
        fill = min(fills.values(), key=added)
        cause = f"the joined arrays have different fill values, and only {fill} can stay absent"
        check_growth(added(fill), given, cause, KEEP_ZERO)
    return fill


def _concat_rows(parts: list[SparseArray], values: Array, grid: Shape, axis: int) -> SparseArray:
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

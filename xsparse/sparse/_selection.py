"""Selection by mask, by index and by count, when the array or the mask is sparse."""

from __future__ import annotations

import math

import array_api as xp
from array_api import Array
from array_api.extend import handles, reshaped, select_leading

from ..ops.gathering import repeat_rows, take_rows
from ..ops.keys import unravel
from ..ops.ordering import search_sorted
from ..ops.scans import prefix_sum
from ..ops.segments import lengths, ranges, segment_numbers
from ..ops.selection import keep_rows, positions
from ._arrays import SparseArray, assemble, returns_copy
from ._convert import prune, to_dense
from ._layout import coordinate, rebuilt, reordered, resized, sparse_axes, widened
from ._lookup import blocks_at
from ._pattern import CooPattern, check_grid, find_keys
from ._picking import Choice, pick, placed


@handles("select_leading")
@returns_copy
def _select_leading(x: Array, mask: Array) -> Array:
    mostly_true = isinstance(mask, SparseArray) and bool(mask._fill)
    if not isinstance(x, SparseArray):
        if mostly_true:
            return select_leading(x, to_dense(mask))
        keys = nonfill_keys(mask)
        blocks = blocks_at(x, CooPattern(keys, mask.shape), x.ndim)
        return xp.asarray(xp.broadcast_to(blocks, (keys.size, *x.shape[mask.ndim :])), copy=True)

    x, marked = widened(x, mask.ndim), nonfill_keys(mask)
    inner = x._pattern.grid[mask.ndim :]
    if not mostly_true:
        return pick(x, (mask.size, *inner), [marked, *map(range, inner)])
    keys, span = x._pattern.keys(), max(math.prod(inner), 1)
    outer = keys // span
    chosen = find_keys(marked, outer) < 0
    keys = keep_rows(keys - search_sorted(marked, outer) * span, chosen)
    return rebuilt(x, keys, (mask.size - marked.size, *inner), keep_rows(x._values, chosen))


def nonfill_keys(x: Array) -> Array:
    """Return the keys of the elements that differ from the fill value, or if dense, from zero."""
    if not isinstance(x, SparseArray):
        return positions(reshaped(x, x.size))
    x = widened(x, x.ndim)
    return prune(x._pattern, x._values, x._fill)._pattern.keys()


@handles("nonzero")
def _nonzero(x: SparseArray) -> tuple[Array, ...]:
    if x._fill != 0:
        return xp.nonzero(to_dense(x != 0))  # The result has about as many elements as `x`.
    if x.format == "csr" and x.ndim == 2:
        offsets, columns = prune(x._pattern, x._values, x._fill)._pattern.segments()
        return segment_numbers(offsets), xp.astype(columns, xp.int64)
    return xp.unstack(unravel(nonfill_keys(x), x.shape))


@handles("index_select")
@returns_copy
def _index_select(x: SparseArray, index: Array, axis: int) -> SparseArray:
    check_grid((*x.shape[:axis], index.size, *x.shape[axis + 1 :]))
    if axis >= sparse_axes(x):
        values = xp.index_select(x._values, index, axis - sparse_axes(x) + 1)
        return assemble(x._pattern, values, x._fill)
    grid = x._pattern.grid
    choices: list[Choice] = [*map(range, grid)]
    choices[axis] = index
    return pick(x, grid, choices)


@handles("repeat_interleave")
def _repeat_interleave(x: SparseArray, counts: Array | int, axis: int) -> SparseArray:
    if axis >= sparse_axes(x):
        values = xp.repeat_interleave(x._values, counts, axis - sparse_axes(x) + 1)
        check_grid(x._pattern.grid + values.shape[1:])
        return assemble(x._pattern, values, x._fill)
    old, keys = x._pattern.grid, x._pattern.keys()
    # Expanding blocks of no width checks the counts and totals them.
    nothing = xp.empty((old[axis], 0), dtype=xp.bool, device=x.device)
    grid = resized(x.shape, axis, repeat_rows(nothing, counts).shape[0])[: len(old)]
    along = coordinate(keys, old, axis)
    if isinstance(counts, int):
        starts, copies = along * counts, xp.full_like(along, counts)
    else:
        offsets = prefix_sum(counts)
        starts, copies = take_rows(offsets, along), take_rows(lengths(offsets), along)
    keys = placed(repeat_rows(keys, copies), old, grid, axis, ranges(starts, copies)[0])
    return reordered(x, keys, grid, repeat_rows(x._values, copies))

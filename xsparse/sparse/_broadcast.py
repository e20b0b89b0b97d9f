"""Broadcasting sets of keys, at a cost that follows the size of the result."""

from __future__ import annotations

import math

import array_api as xp
from array_api import Array
from array_api.extend import reshaped

from ..ops.gathering import repeat_rows, take_rows
from ..ops.keys import regrid, row_major
from ..ops.ordering import search_sorted, sort_keys, sorted_runs
from ..ops.scans import is_increasing
from ..ops.segments import count_up, lengths, ranges
from ._arrays import SparseArray, view_of
from ._pattern import CooPattern, Pattern


def broadcast_weights(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return row-major weights that ignore the coordinate along each axis of length one."""
    return tuple(w * (extent != 1) for w, extent in zip(row_major(shape), shape, strict=True))


def with_rank(x: SparseArray, ndim: int) -> SparseArray:
    """Put sparse axes of length one in front of `x` until it has `ndim` axes."""
    if x.ndim == ndim:
        return x
    grid = (1,) * (ndim - x.ndim) + x._pattern.grid
    return view_of(x, CooPattern(x._pattern.keys(), grid), x._values)


def broadcast_keys(keys: Array, small: tuple[int, ...], grid: tuple[int, ...]) -> Array:
    """Return the increasing keys in `grid` that increasing `keys` in `small` broadcast to."""
    if small == grid or keys.size == 0:
        return keys
    added = tuple(new if old == 1 else 1 for old, new in zip(small, grid, strict=True))
    copies = math.prod(added)
    # Allocated first, so that a result too large fails before any work.
    spread = xp.empty((keys.size, copies), dtype=xp.int64, device=keys.device)
    spread[...] = regrid(count_up(copies, keys), added, row_major(grid))
    spread += regrid(keys, small, row_major(grid))[:, None]
    return in_order(reshaped(spread, spread.size), grid)


def broadcast_intersection(left: Pattern, right: Pattern, grid: tuple[int, ...]) -> Array:
    """Return the increasing keys in `grid` that both patterns broadcast to."""
    shared = tuple(map(min, left.grid, right.grid))
    weights = broadcast_weights(shared)
    first, second = (regrid(side.keys(), side.grid, weights) for side in (left, right))
    from_left, from_right = join(first, second, math.prod(shared))
    del first, second
    # A third operand may make `grid` larger than these two would.
    joint = tuple(map(max, left.grid, right.grid))
    full = row_major(joint)
    right_only = tuple(w * (extent == 1) for w, extent in zip(full, left.grid, strict=True))
    keys = take_rows(regrid(left.keys(), left.grid, full), from_left)
    keys += take_rows(regrid(right.keys(), right.grid, right_only), from_right)
    return broadcast_keys(in_order(keys, joint), joint, grid)


def join(left: Array, right: Array, bound: int) -> tuple[Array, Array]:
    """Return every ``(i, j)`` with ``left[i] == right[j]``, in order, for keys below `bound`."""
    if bound <= left.size:
        order, offsets = sorted_runs(right, bound)
        starts, counts = take_rows(offsets, left), take_rows(lengths(offsets), left)
    else:
        left, (ordered, order) = xp.astype(left, xp.int64, copy=False), sort_keys(right, bound)
        starts = search_sorted(ordered, left)
        counts = search_sorted(ordered, left + 1) - starts
    places, _ = ranges(starts, counts)
    return repeat_rows(count_up(left.size, left), counts), take_rows(order, places)


def in_order(keys: Array, grid: tuple[int, ...]) -> Array:
    """Sort distinct keys, unless they are sorted."""
    return keys if is_increasing(keys) else sort_keys(keys, math.prod(grid))[0]

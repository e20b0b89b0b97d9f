"""Subscripts that hold arrays: reading gathers rows by a linear key, and assigning scatters."""

from __future__ import annotations

import math
from typing import NamedTuple

import array_api as xp
from array_api import Array, extend
from array_api.extend import KeyItem, Shape, assign, handles, reshaped, with_dtype

from ..ops.keys import row_major
from ..ops.ordering import sort_keys
from ._selection import fused_gather, take_along


class _Selection(NamedTuple):
    """A view of shape ``before + grid + after``, with one of `indices` for each axis of `grid`."""

    view: Array
    indices: list[Array]
    before: Shape
    grid: Shape
    after: Shape
    picked: Shape  # What the indices broadcast to.

    @property
    def shape(self) -> Shape:
        return (*self.before, *self.picked, *self.after)


@handles("getitem", dense=True)
def _read(x: Array, items: tuple[KeyItem, ...]) -> Array:
    """Do ``x[items]`` for a checked key."""
    if (mask := _leading_mask(x, items)) is not None:
        return extend.select_leading(x, mask)
    index, is_alone = items[0], len(items) == 2 and items[1] is Ellipsis
    if is_alone and isinstance(index, Array) and index.dtype.kind == "i" and index.ndim == 1:
        return take_along(x, index, 0)
    selection = select(x, items)
    extend.check_fits(selection.shape, x.dtype, x.device)
    if 0 in selection.shape:
        return xp.empty(selection.shape, dtype=x.dtype, device=x.device)
    extents = map(math.prod, (selection.before, selection.grid, selection.after))
    keys = linear_keys(selection)
    picked = fused_gather(reshaped(selection.view, *extents), reshaped(keys, keys.size))
    return reshaped(picked, *selection.shape)


@handles("setitem", dense=True)
def _write(x: Array, items: tuple[KeyItem, ...], value: Array | complex) -> None:
    """Do ``x[items] = value`` for a checked key and value. Of repeated indices, the last wins."""
    mask = _leading_mask(x, items)
    if mask is not None and (not isinstance(value, Array) or value.ndim <= x.ndim - mask.ndim):
        if isinstance(value, Array):
            extend.fitted(value, x.shape[mask.ndim :])
        mask = reshaped(mask, *mask.shape, *[1] * (x.ndim - mask.ndim))
        assign(x, xp.where(mask, value, x))
        return
    selection = select(x, items)
    value = extend.fitted(with_dtype(value, x.dtype, x.device), selection.shape)
    if 0 in selection.shape:
        x[None][:0] = 0  # Nothing to write, but a read-only array still refuses.
        return
    count, first = math.prod(selection.picked), len(selection.before)
    indices = [
        reshaped(xp.broadcast_to(index, selection.picked), count) for index in selection.indices
    ]
    # A copy, since the value may be a view of what is being written.
    rows = xp.broadcast_to(xp.asarray(value, copy=True), selection.shape)
    rows = xp.reshape(rows, (*selection.before, count, *selection.after))
    rows = xp.moveaxis(rows, first, 0)
    axes = range(len(indices))
    view = xp.moveaxis(selection.view, [first + axis for axis in axes], axes)
    if value.size > 1 and count > 1 and not _is_one_mask(items):
        last = _last_of_each(reshaped(linear_keys(selection), count), selection.grid)
        if last.size < count:
            indices, rows = [index[last] for index in indices], rows[last]
    assign(view, rows, indices)


def _is_one_mask(items: tuple[KeyItem, ...]) -> bool:
    return [item.dtype.kind for item in items if isinstance(item, Array)] == ["b"]


def _last_of_each(keys: Array, grid: Shape) -> Array:
    """Return the place of the last use of each key."""
    size = math.prod(grid)
    keys = with_dtype(keys, xp.int64, keys.device) % size
    ordered, places = sort_keys(keys, size)
    end = xp.ones(1, dtype=bool, device=keys.device)
    return places[xp.concat([ordered[1:] != ordered[:-1], end])]


def _leading_mask(x: Array, items: tuple[KeyItem, ...]) -> Array | None:
    """Return the mask, if the key is nothing but one over the leading axes."""
    mask = items[0]
    if len(items) == 2 and items[1] is Ellipsis and isinstance(mask, Array):
        return mask if mask.dtype.kind == "b" and mask.shape == x.shape[: mask.ndim] else None
    return None


def select(x: Array, items: tuple[KeyItem, ...]) -> _Selection:
    """Apply a key's slices, and bring the axes that its arrays index together."""
    basic: list[KeyItem] = []
    axes: list[int] = []
    indices: list[Array] = []
    places: list[int] = []  # Of arrays and integers in the key: NumPy counts both as advanced.
    axis = first = 0
    for place, item in enumerate(items):
        if not isinstance(item, Array | int):
            basic.append(item)
            axis += x.ndim - sum(map(extend.axes_used, items)) if item is Ellipsis else 1
            continue
        first = first if places else axis
        places.append(place)
        if isinstance(item, int):
            basic.append(item)
            continue
        is_mask = item.dtype.kind == "b"
        for index in xp.nonzero(item if item.ndim else item[None]) if is_mask else [item]:
            basic.append(None if is_mask and item.ndim == 0 else slice(None))
            axes.append(axis)
            indices.append(index)
            axis += 1
    try:
        picked = xp.broadcast_shapes(*(index.shape for index in indices))
    except ValueError as error:
        raise IndexError(f"the index arrays do not go together: {error}") from None
    if places[-1] - places[0] >= len(places):
        first = 0
    view = x[tuple(basic)]
    if axes != (together := list(range(first, first + len(axes)))):
        view = xp.moveaxis(view, axes, together)
    shape, last = view.shape, first + len(indices)
    return _Selection(view, indices, shape[:first], shape[first:last], shape[last:], picked)


def linear_keys(selection: _Selection) -> Array:
    """Return the row-major key of each pick. Those of a single index may be negative."""
    if len(selection.indices) == 1:
        return selection.indices[0]
    grid, terms = selection.grid, []
    for index, extent, weight in zip(selection.indices, grid, row_major(grid), strict=True):
        wide = with_dtype(index, xp.int64, index.device)
        terms.append(xp.where(wide < 0, wide + extent, wide) * weight)
    return sum(terms[1:], terms[0])

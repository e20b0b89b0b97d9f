"""Subscripts that hold arrays: reading gathers rows by a linear key, and assigning scatters."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from . import (
    _creation,
    _dtypes,
    _elementwise,
    _indexing,
    _manipulation,
    _operands,
    _selection,
    _transfer,
)
from ._array import Array
from ._kernels import primitives, reshaped
from ._keys import row_major, take_rows
from ._shapes import Shape, broadcast, check_fits


class _Selection(NamedTuple):
    """A view whose axes from `first` on are picked from, one by each of `indices`."""

    view: Array
    first: int
    indices: list[Array]
    picked: Shape  # What the indices broadcast to.

    @property
    def before(self) -> Shape:
        return self.view.shape[: self.first]

    @property
    def grid(self) -> Shape:
        return self.view.shape[self.first : self.first + len(self.indices)]

    @property
    def after(self) -> Shape:
        return self.view.shape[self.first + len(self.indices) :]

    @property
    def shape(self) -> Shape:
        return (*self.before, *self.picked, *self.after)


def read(x: Array, items: tuple[Any, ...]) -> Array:
    """Do ``x[items]`` for a checked key."""
    if (mask := _leading_mask(x, items)) is not None:
        return _selection.select_leading(x, mask)
    index = items[0]
    if len(items) == 2 and items[1] is Ellipsis and index.dtype.kind == "i" and index.ndim == 1:
        return take_rows(x, index)
    selection = select(x, items)
    check_fits(selection.shape, x.dtype, x._device)
    if 0 in selection.shape:
        return _creation.empty(selection.shape, dtype=x.dtype, device=x._device)
    extents = map(math.prod, (selection.before, selection.grid, selection.after))
    keys = linear(selection)
    picked = primitives(x).gather(reshaped(selection.view, *extents), reshaped(keys, keys.size))
    return reshaped(picked, *selection.shape)


def write(x: Array, items: tuple[Any, ...], value: Any) -> None:
    """Do ``x[items] = value`` for a checked key and value. Of repeated indices, the last wins."""
    mask = _leading_mask(x, items)
    if mask is not None and (not isinstance(value, Array) or value.ndim <= x.ndim - mask.ndim):
        if isinstance(value, Array):
            _indexing.fitted(value, x.shape[mask.ndim :])
        mask = reshaped(mask, *mask.shape, *[1] * (x.ndim - mask.ndim))
        _indexing.assign(x, _elementwise.where(mask, value, x))
        return
    selection = select(x, items)
    value = _indexing.fitted(_operands.with_dtype(value, x.dtype, x._device), selection.shape)
    if 0 in selection.shape:
        x[None][:0] = 0  # Nothing to write, but a read-only array still refuses.
        return
    count, first = math.prod(selection.picked), selection.first
    indices = [
        reshaped(_manipulation.broadcast_to(index, selection.picked), count)
        for index in selection.indices
    ]
    # A copy, since the value may be a view of what is being written.
    rows = _manipulation.broadcast_to(_transfer.copied(value), selection.shape)
    rows = _manipulation.reshape(rows, (*selection.before, count, *selection.after))
    rows = _manipulation.moveaxis(rows, first, 0)
    axes = range(len(indices))
    view = _manipulation.moveaxis(selection.view, [first + axis for axis in axes], axes)
    if value.size > 1 and count > 1 and not _only_masks(items):
        last = _last_of_each(reshaped(linear(selection), count), selection.grid)
        if last.size < count:
            indices, rows = [index[last] for index in indices], rows[last]
    x._device._backend.assign(view._data, tuple(index._data for index in indices), rows._data)


def _only_masks(items: tuple[Any, ...]) -> bool:
    return sum(isinstance(item, Array) for item in items) == 1 and any(
        isinstance(item, Array) and item.dtype.kind == "b" for item in items
    )


def _last_of_each(keys: Array, grid: Shape) -> Array:
    """Return the place of the last use of each key."""
    size = math.prod(grid)
    keys = _operands.with_dtype(keys, _dtypes.int64, keys._device) % size
    ordered, places = primitives(keys).sort_keys(keys, size)
    end = _creation.ones(1, dtype=bool, device=keys._device)
    return places[_manipulation.concat([ordered[1:] != ordered[:-1], end])]


def _leading_mask(x: Array, items: tuple[Any, ...]) -> Array | None:
    """Return the mask, if the key is nothing but one over the leading axes."""
    mask = items[0]
    if len(items) == 2 and items[1] is Ellipsis and mask.dtype.kind == "b":
        return mask if mask.shape == x.shape[: mask.ndim] else None
    return None


def select(x: Array, items: tuple[Any, ...]) -> _Selection:
    """Apply a key's slices, and bring the axes that its arrays index together."""
    basic: list[Any] = []
    axes: list[int] = []
    indices: list[Array] = []
    places: list[int] = []  # Of arrays and integers in the key: NumPy counts both as advanced.
    axis = first = 0
    for place, item in enumerate(items):
        if not isinstance(item, Array | int):
            basic.append(item)
            axis += x.ndim - sum(map(_indexing.axes_used, items)) if item is Ellipsis else 1
            continue
        first = first if places else axis
        places.append(place)
        if isinstance(item, int):
            basic.append(item)
            continue
        is_mask = item.dtype.kind == "b"
        for index in _selection.nonzero(item if item.ndim else item[None]) if is_mask else [item]:
            basic.append(None if is_mask and item.ndim == 0 else slice(None))
            axes.append(axis)
            indices.append(index)
            axis += 1
    try:
        picked = broadcast(*(index.shape for index in indices))
    except ValueError as error:
        raise IndexError(f"the index arrays do not go together: {error}") from None
    if places[-1] - places[0] >= len(places):
        first = 0
    view = x[tuple(basic)]
    if axes != (together := list(range(first, first + len(axes)))):
        view = _manipulation.moveaxis(view, axes, together)
    return _Selection(view, first, indices, picked)


def linear(selection: _Selection) -> Array:
    """Return the row-major key of each pick. Those of a single index may be negative."""
    if len(selection.indices) == 1:
        return selection.indices[0]
    terms = []
    for index, extent, weight in zip(
        selection.indices, selection.grid, row_major(selection.grid), strict=True
    ):
        wide = _operands.with_dtype(index, _dtypes.int64, index._device)
        terms.append(_elementwise.where(wide < 0, wide + extent, wide) * weight)
    return sum(terms[1:], terms[0])

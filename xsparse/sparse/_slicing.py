"""Reading a sparse array by subscript, with NumPy's meaning. `_picking` does the work."""

from __future__ import annotations

import itertools
import math
from typing import cast

import array_api as xp
from array_api import Array
from array_api.extend import Shape, expanded, handles, select_leading

from ..ops.keys import row_major
from ..ops.selection import positions
from ._arrays import SparseArray, returns_copy, view_of
from ._convert import convert, to_dense
from ._layout import kind_like, sparse_axes, widened
from ._picking import Choice, pick
from ._subscripts import Key, Part, as_indices, parse


@handles("getitem")
@returns_copy
def _getitem(x: Array, key: Key) -> Array:
    items = expanded(key, x.ndim)
    if isinstance(x, SparseArray) and _pins(items, sparse_axes(x)):
        return _block(x, key, cast("tuple[int, ...]", items[: sparse_axes(x)]))
    advanced = [at for at, item in enumerate(items) if isinstance(item, Array | int)]
    if len(advanced) == 1 and (selected := _by_sparse_mask(x, items, advanced[0])) is not None:
        return selected
    if not isinstance(x, SparseArray):
        dense = (as_indices(item) if isinstance(item, SparseArray) else (item,) for item in key)
        return x[tuple(itertools.chain(*dense))]
    if len(advanced) < 2 and (choices := _one_each(x, items)) is not None:
        result = pick(x, x.shape, choices)
        if advanced and isinstance(items[at := advanced[0]], int):
            return xp.reshape(result, result.shape[:at] + result.shape[at + 1 :])
        return result
    return _subscript(x, key)


@handles("unstack")
def _unstack(x: SparseArray, axis: int) -> tuple[Array, ...]:
    if axis < sparse_axes(x):  # One sort, rather than a search of every row for each slice.
        x, axis = cast("SparseArray", xp.moveaxis(x, axis, 0)), 0
    return tuple(x[(*[slice(None)] * axis, place, ...)] for place in range(x.shape[axis]))


def _one_each(x: SparseArray, items: Key) -> list[Choice] | None:
    """Return a choice for each axis, if the key neither adds nor moves one."""
    if not 0 < len(items) == x.ndim == sparse_axes(x):
        return None
    choices: list[Choice] = []
    for item, extent in zip(items, x.shape, strict=True):
        if isinstance(item, slice):
            choices.append(range(extent)[item])
        elif isinstance(item, int):
            choices.append(range(item, item + 1))
        elif type(item) is Array and item.ndim == 1:
            choices.append(positions(item) if item.dtype == xp.bool else item)
        else:
            return None
    return choices


def _pins(items: Key, split: int) -> bool:
    return split > 0 and all(type(item) is int for item in items[:split])


def _block(x: SparseArray, key: Key, at: tuple[int, ...]) -> Array:
    """With every sparse axis pinned, what is left is one block, which is dense."""
    position = sum(a * weight for a, weight in zip(at, row_major(x._pattern.grid), strict=True))
    first, last = x._pattern.between(position, position + 1)
    if first < last:
        block = xp.asarray(x._values[first, ...], copy=True)
    else:
        block = xp.full(x._values.shape[1:], x._fill, dtype=x.dtype, device=x.device)
    if not block.ndim and len(key) == len(at) + 1:
        return block
    items = expanded(key, x.ndim) if any(item is ... for item in key[: len(at)]) else key
    return block[None][(0, *items[len(at) :])]


def _by_sparse_mask(x: Array, items: Key, at: int) -> Array | None:
    """Select without listing the places where the mask is true, which may be nearly all."""
    mask = items[at]
    if not isinstance(mask, SparseArray) or mask.dtype != xp.bool:
        return None
    view = x[(*items[:at], *[slice(None)] * mask.ndim, *items[at + 1 :])]
    if view.shape[at : at + mask.ndim] != mask.shape:
        return None
    if at == 0:
        return select_leading(view, mask)
    leading = xp.moveaxis(view, tuple(range(at, at + mask.ndim)), tuple(range(mask.ndim)))
    return xp.moveaxis(select_leading(leading, mask), 0, at)


def _subscript(x: SparseArray, key: Key) -> Array:
    grid, parts, shape = parse(x.shape, key)
    source = x if grid == x.shape else cast("SparseArray", xp.reshape(x, grid))
    fancy = any(isinstance(item, Array) for item in key)
    return _arranged(x, _chosen(source, parts), parts, shape, fancy)


def _chosen(x: SparseArray, parts: list[Part]) -> Array:
    """Return an array with an axis for each part, but for integers along dense axes."""
    order = [axis for part in parts for axis in part.axes]
    if order != sorted(order):
        x = cast("SparseArray", xp.permute_dims(x, order))
    ends = [0, *itertools.accumulate(len(part.axes) for part in parts)]
    split = next(at for at, end in enumerate(ends) if end >= sparse_axes(x))
    x = widened(x, ends[split])
    extents = tuple(math.prod(x.shape[a:b]) for a, b in itertools.pairwise(ends))
    choices = [part.choice for part in parts]
    spans = [range(each, each + 1) if isinstance(each, int) else each for each in choices[:split]]
    cut = pick(x, extents[:split], spans)
    values = cut._values
    if split < len(parts):
        values = xp.reshape(values, (cut.nnz, *extents[split:]))
    for axis, choice in reversed(list(enumerate(choices[split:], 1))):
        if isinstance(choice, range):
            stop = choice.stop if choice.stop >= 0 else None
            values = values[(*[slice(None)] * axis, slice(choice.start, stop, choice.step), ...)]
        else:
            values = values[(*[slice(None)] * axis, choice, ...)]
    result = view_of(cut, cut._pattern, values)
    return to_dense(result) if split and all(type(c) is int for c in choices[:split]) else result


def _arranged(x: SparseArray, result: Array, parts: list[Part], shape: Shape, fancy: bool) -> Array:
    places = [place for part in parts for place in part.places if shape[place] != 1]
    if places != sorted(places):
        result = xp.reshape(result, [shape[place] for place in places])
        result = xp.permute_dims(result, [places.index(place) for place in sorted(places)])
    result = xp.reshape(result, shape)
    if fancy and result.format == "coo" and x.format == "csr":
        return convert(result, kind_like(x, shape), len(shape))
    return result

"""Subscripts of a sparse array, with NumPy's meaning. `_picking` does the work."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple, cast

import array_api as xp
from array_api import Array
from array_api.extend import KeyItem, Shape, expanded, handles, reshaped, select_leading

from ..ops.keys import row_major
from ..ops.selection import positions
from ._arrays import SparseArray, assemble
from ._convert import convert, to_dense
from ._layout import kind_like, sparse_axes, widened
from ._lookup import unbroadcast
from ._picking import Choice, pick


class _Part(NamedTuple):
    """What a key chooses along some axes of the array, and the result's axes that hold that."""

    axes: tuple[int, ...]
    choice: Choice | int
    places: tuple[int, ...]


@handles("getitem")
def _getitem(x: Array, key: tuple[KeyItem, ...]) -> Array:
    items = expanded(key, x.ndim)
    if isinstance(x, SparseArray) and _pins(items, sparse_axes(x)):
        return _block(x, key, cast("tuple[int, ...]", items[: sparse_axes(x)]))
    advanced = [at for at, item in enumerate(items) if isinstance(item, Array | int)]
    if len(advanced) == 1 and (selected := _by_sparse_mask(x, items, advanced[0])) is not None:
        return selected
    if not isinstance(x, SparseArray):
        return x[tuple(each for item in key for each in _as_indices(item, keep_dense=True))]
    if len(advanced) < 2 and (choices := _one_each(x, items)) is not None:
        return pick(x, x.shape, choices)
    return _subscript(x, key, items)


@handles("unstack")
def _unstack(x: SparseArray, axis: int) -> tuple[Array, ...]:
    if axis < sparse_axes(x):  # One sort, rather than a search of every row for each slice.
        x, axis = cast("SparseArray", xp.moveaxis(x, axis, 0)), 0
    return tuple(x[(*[slice(None)] * axis, place, ...)] for place in range(x.shape[axis]))


def _one_each(x: SparseArray, items: tuple[KeyItem, ...]) -> list[Choice] | None:
    """Return a choice for each axis, if the key leaves every axis in its place."""
    if not 0 < len(items) == x.ndim == sparse_axes(x):
        return None
    choices: list[Choice] = []
    for item, extent in zip(items, x.shape, strict=True):
        if isinstance(item, slice):
            choices.append(range(extent)[item])
        elif type(item) is Array and item.ndim == 1:
            choices.append(positions(item) if item.dtype == xp.bool else item)
        else:
            return None
    return choices


def _pins(items: tuple[KeyItem, ...], split: int) -> bool:
    return split > 0 and all(type(item) is int for item in items[:split])


def _block(x: SparseArray, key: tuple[KeyItem, ...], at: tuple[int, ...]) -> Array:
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


def _by_sparse_mask(x: Array, items: tuple[KeyItem, ...], at: int) -> Array | None:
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


def _as_indices(item: KeyItem, keep_dense: bool = False) -> tuple[KeyItem, ...]:
    if not isinstance(item, Array) or (keep_dense and item.format == "dense"):
        return (item,)
    return xp.nonzero(item) if item.dtype == xp.bool and item.ndim else (to_dense(item),)


def _subscript(x: SparseArray, key: tuple[KeyItem, ...], items: tuple[KeyItem, ...]) -> Array:
    items = tuple(each for item in items for each in _as_indices(item))
    source: list[KeyItem] = []
    given = x
    for item in items:
        if isinstance(item, Array) and item.dtype == xp.bool:  # It indexes a new axis.
            x = cast("SparseArray", xp.expand_dims(x, axis=len(source)))
            item = xp.nonzero(item[None])[0]
        source += [] if item is None else [item]
    arrays = {axis: item for axis, item in enumerate(source) if isinstance(item, Array)}
    try:
        picked = xp.broadcast_shapes(*(index.shape for index in arrays.values()))
    except ValueError as error:
        raise IndexError(f"the index arrays do not go together: {error}") from None

    # The arrays' axes go where the first of them is, or in front if anything lies between them.
    basic = [item is None or isinstance(item, slice) for item in items]
    marks = [at for at, item in enumerate(key) if isinstance(item, Array | int)]
    first = basic.index(False) if arrays and marks[-1] - marks[0] < len(marks) else 0
    shape: list[int] = []
    parts = _indexed(arrays, x.shape, picked, first)
    axes = iter(range(x.ndim))
    for item in items:
        axis = -1 if item is None else next(axes)
        if isinstance(item, int):
            parts.append(_Part((axis,), item, ()))
        elif isinstance(item, slice):
            span, place = range(x.shape[axis])[item], len(shape)
            parts.append(_Part((axis,), span, (place + len(picked) * (place >= first),)))
            shape.append(len(span))
        elif item is None:
            shape.append(1)
    shape[first:first] = picked
    parts.sort(key=lambda part: part.axes)
    return _arranged(given, _chosen(x, parts), parts, tuple(shape), bool(arrays))


def _indexed(arrays: dict[int, Array], extents: Shape, picked: Shape, first: int) -> list[_Part]:
    """Group the index arrays that vary together. Apart, as in an outer index, they stay small."""
    indices = {axis: unbroadcast(index, len(picked)) for axis, index in arrays.items()}
    if xp.broadcast_shapes(*(index.shape for index in indices.values())) != picked:
        indices = {axis: x[(None,) * (len(picked) - x.ndim)] for axis, x in arrays.items()}
    groups: list[tuple[set[int], set[int]]] = []
    for axis, index in indices.items():
        members, varying = {axis}, {at for at, extent in enumerate(index.shape) if extent != 1}
        for other in [group for group in groups if group[1] & varying]:
            groups.remove(other)
            members, varying = members | other[0], varying | other[1]
        groups.append((members, varying))
    parts = []
    for members, varying in groups:
        axes = tuple(sorted(members))
        keys = indices[axes[0]]
        for axis in axes[1:]:
            keys = keys * extents[axis] + indices[axis]
        places = tuple(first + at for at in sorted(varying))
        parts.append(_Part(axes, reshaped(keys, keys.size), places))
    return parts


def _chosen(x: SparseArray, parts: list[_Part]) -> Array:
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
    result = assemble(cut._pattern, values, x._fill)
    return to_dense(result) if split and all(type(c) is int for c in choices[:split]) else result


def _arranged(
    x: SparseArray, result: Array, parts: list[_Part], shape: Shape, fancy: bool
) -> Array:
    places = [place for part in parts for place in part.places if shape[place] != 1]
    if places != sorted(places):
        result = xp.reshape(result, [shape[place] for place in places])
        result = xp.permute_dims(result, [places.index(place) for place in sorted(places)])
    result = xp.reshape(result, shape)
    if fancy and result.format == "coo" and x.format == "csr":
        return convert(result, kind_like(x, shape), len(shape))
    return result

"""A key with NumPy's meaning, as independent choices along the axes of a sparse array."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import array_api as xp
from array_api import Array
from array_api.extend import KeyItem, Shape, expanded, reshaped

from ._convert import to_dense
from ._lookup import unbroadcast
from ._pattern import check_grid

Key: TypeAlias = tuple[KeyItem, ...]


class Part(NamedTuple):
    """What a key chooses along some axes, as row-major keys, and the result's axes that hold it."""

    axes: tuple[int, ...]
    choice: range | Array | int
    places: tuple[int, ...]


class Subscript(NamedTuple):
    """Every combination of `parts` in `grid`, arranged in `shape`.

    `grid` is the array's shape, with an axis of length one for each 0-d mask.
    """

    grid: Shape
    parts: list[Part]
    shape: Shape


def parse(shape: Shape, key: Key) -> Subscript:
    """Split a checked key. Index arrays that vary apart, as in an outer index, stay apart."""
    items = [each for item in expanded(key, len(shape)) for each in as_indices(item)]
    grid, arrays = list(shape), {}
    for axis, item in enumerate(item for item in items if item is not None):
        if isinstance(item, Array):
            if item.dtype == xp.bool:
                grid.insert(axis, 1)
                item = xp.nonzero(item[None])[0]
            arrays[axis] = item
    try:
        picked = xp.broadcast_shapes(*(index.shape for index in arrays.values()))
    except ValueError as error:
        raise IndexError(f"the index arrays do not go together: {error}") from None
    return with_slices(tuple(grid), key, items, _grouped(arrays, grid, picked), picked)


def with_slices(
    grid: Shape, key: Key, items: list[KeyItem], indexed: list[Part], picked: Shape
) -> Subscript:
    """Add the integers and slices of `items`, one for each axis, to the parts of index arrays.

    The places of those parts count among `picked`, the axes that the arrays give.
    """
    # The arrays' axes go where the first of them is, or in front if anything lies between them.
    basic = [item is None or isinstance(item, slice) for item in items]
    marks = [at for at, item in enumerate(key) if isinstance(item, Array | int)]
    first = basic.index(False) if indexed and marks[-1] - marks[0] < len(marks) else 0
    parts = [part._replace(places=tuple(first + at for at in part.places)) for part in indexed]
    shape: list[int] = []
    axes = iter(range(len(grid)))
    for item in items:
        axis = -1 if item is None else next(axes)
        if isinstance(item, int):
            parts.append(Part((axis,), item, ()))
        elif isinstance(item, slice):
            span, place = range(grid[axis])[item], len(shape)
            parts.append(Part((axis,), span, (place + len(picked) * (place >= first),)))
            shape.append(len(span))
        elif item is None:
            shape.append(1)
    shape[first:first] = picked
    return Subscript(grid, sorted(parts, key=lambda part: part.axes), check_grid(tuple(shape)))


def as_indices(item: KeyItem) -> Key:
    """Replace a mask by an index array for each of its axes, and a sparse index by a dense one."""
    if not isinstance(item, Array):
        return (item,)
    return xp.nonzero(item) if item.dtype == xp.bool and item.ndim else (to_dense(item),)


def _grouped(arrays: dict[int, Array], extents: list[int], picked: Shape) -> list[Part]:
    """Make a part of each group of index arrays that vary together."""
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
        parts.append(Part(axes, reshaped(keys, keys.size), tuple(sorted(varying))))
    return parts

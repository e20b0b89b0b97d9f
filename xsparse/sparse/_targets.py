"""Where an assignment writes: the key in `x` of any element of ``x[key]``, without listing all."""

from __future__ import annotations

import math

import array_api as xp
from array_api import Array
from array_api.extend import Shape, expanded

from ..ops.gathering import take_rows
from ..ops.keys import regrid, row_major
from ..ops.ordering import group_keys, search_sorted
from ..ops.scans import is_increasing
from ..ops.segments import count_up
from ._arrays import SparseArray
from ._selection import nonfill_keys
from ._subscripts import Key, Part, Subscript, parse, with_slices


class Targets:
    """The elements that a checked key selects in an array of `shape`."""

    def __init__(self, shape: Shape, key: Key) -> None:
        self._skipped: tuple[tuple[int, ...], Array] | None = None
        self._subscript = self._by_lone_mask(shape, key) or parse(shape, key)
        self.shape = self._subscript.shape

    def _by_lone_mask(self, shape: Shape, key: Key) -> Subscript | None:
        """Parse a key whose only array is a mask. If that is mostly true, list what it skips."""
        items = list(expanded(key, len(shape)))
        arrays = [(at, item) for at, item in enumerate(items) if isinstance(item, Array)]
        if len(arrays) != 1 or (mask := arrays[0][1]).dtype != xp.bool or not mask.ndim:
            return None
        at = arrays[0][0]
        first = sum(item is not None for item in items[:at])
        axes, marked = tuple(range(first, first + mask.ndim)), nonfill_keys(mask)
        part, count = Part(axes, marked, (0,)), marked.size
        if isinstance(mask, SparseArray) and mask.fill_value:
            self._skipped, count = (axes, marked), mask.size - marked.size
            part = Part(axes, range(count), (0,))
        items[at : at + 1] = [mask] * mask.ndim
        return with_slices(shape, key, items, [part], (count,))

    def locate(self, places: Array) -> tuple[Array, Array | None]:
        """Return the array's key for each row-major place in the selection, which is not empty.

        Of places with one key the last is written. If any is not, also mark those that are.
        """
        grid, parts, _ = self._subscript
        weights, origin, terms, written = row_major(grid), 0, [], None
        for axes, choice, result_axes in parts:
            if isinstance(choice, int):
                origin += choice * weights[axes[0]]
                continue
            chosen = self._number_along(result_axes, places)
            extents = tuple(grid[axis] for axis in axes)
            if isinstance(choice, Array):
                if (is_last := _last_uses(choice, math.prod(extents))) is not None:
                    marks = take_rows(is_last, chosen)
                    written = marks if written is None else written & marks
                chosen = take_rows(choice, chosen)
            elif self._skipped and self._skipped[0] == axes:
                skipped = self._skipped[1]
                chosen = chosen + search_sorted(
                    skipped - count_up(skipped.size, chosen), chosen + 1
                )
            else:
                origin += choice.start * weights[axes[0]]
                chosen = chosen if choice.step == 1 else chosen * choice.step
            if axes[-1] - axes[0] >= len(axes):
                terms.append(regrid(chosen, extents, tuple(weights[axis] for axis in axes)))
            else:
                terms.append(chosen * step if (step := weights[axes[-1]]) > 1 else chosen)
        keys = sum(terms[1:], terms[0]) if terms else places
        return keys + origin if origin else keys, written

    def _number_along(self, axes: tuple[int, ...], places: Array) -> Array:
        """Return the row-major number of each place among some axes of the selection."""
        extents = tuple(self.shape[axis] for axis in axes)
        if math.prod(extents) == math.prod(self.shape):
            return places
        weights = dict(zip(axes, row_major(extents), strict=True))
        return regrid(places, self.shape, tuple(weights.get(a, 0) for a in range(len(self.shape))))


def _last_uses(index: Array, bound: int) -> Array | None:
    """Mark the last use of each number in an index, or return None if no number is repeated."""
    if is_increasing(index) or (groups := group_keys(index, bound)).keys.size == index.size:
        return None
    is_last = xp.zeros(index.size, dtype=xp.bool, device=index.device)
    is_last[take_rows(groups.order, groups.offsets[1:] - 1)] = True
    return is_last

"""Views of memory as extents, strides and an offset, all counted in elements."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from types import EllipsisType
from typing import NamedTuple, TypeAlias

Shape: TypeAlias = tuple[int, ...]
BasicKey: TypeAlias = int | slice | EllipsisType | None


class View(NamedTuple):
    """Element ``i`` lies at ``offset + sum(i * strides)``."""

    shape: Shape
    strides: Shape
    offset: int = 0


@functools.lru_cache(maxsize=1024)
def row_major(shape: Shape) -> Shape:
    """Return the strides of a contiguous array."""
    return dense(shape, range(len(shape)))


@functools.lru_cache(maxsize=1024)
def is_row_major(shape: Shape, strides: Shape) -> bool:
    """Tell whether a view is contiguous."""
    steps = zip(shape, strides, row_major(shape), strict=True)
    return 0 in shape or all(extent == 1 or own == wanted for extent, own, wanted in steps)


def dense(shape: Shape, order: Sequence[int]) -> Shape:
    """Return the strides that store the axes without gaps, in `order` from the outermost."""
    strides, step = [1] * len(shape), 1
    for axis in reversed(order):
        strides[axis], step = step, step * (shape[axis] or 1)
    return tuple(strides)


def memory_order(strides: Shape) -> list[int]:
    """List the axes from the one with the longest stride. Those that only repeat come first."""
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis] or math.inf))


@functools.lru_cache(maxsize=1024)
def packed(shape: Shape, strides: Shape) -> Shape:
    """Return the strides of a copy that has the same order and no gaps."""
    return dense(shape, memory_order(strides))


def laid_out_like(shape: Shape, operands: Sequence[Shape]) -> Shape:
    """Return the strides of a result: in its operands' order if they agree on one, as NumPy's."""
    long = [axis for axis, extent in enumerate(shape) if extent > 1]
    whole = [each for each in operands if all(each[axis] for axis in long)] if len(long) > 1 else []
    orders = {tuple(axis for axis in memory_order(each) if axis in long) for each in whole}
    if len(orders) != 1 or (order := list(orders.pop())) == long:
        return row_major(shape)
    return dense(shape, [axis for axis in range(len(shape)) if axis not in long] + order)


def reach(view: View) -> tuple[int, int]:
    """Return the lowest and the highest offset in a view that is not empty."""
    low = high = view.offset
    for extent, stride in zip(view.shape, view.strides, strict=True):
        if stride < 0:
            low += (extent - 1) * stride
        else:
            high += (extent - 1) * stride
    return low, high


def distinct(view: View) -> int:
    """Count the elements of a view, less those that only repeat."""
    return math.prod([n for n, stride in zip(view.shape, view.strides, strict=True) if stride])


def subscripted(view: View, key: BasicKey | tuple[BasicKey, ...]) -> View:
    """Apply a basic subscript that is in range."""
    items = key if isinstance(key, tuple) else (key,)
    shape: list[int] = []
    strides: list[int] = []
    extents, steps, offset = view
    axis = 0
    for item in items:
        if isinstance(item, slice):
            start, stop, step = item.indices(extents[axis])
            shape.append(len(range(start, stop, step)))
            strides.append(steps[axis] * step)
            offset += steps[axis] * start if shape[-1] else 0
            axis += 1
        elif item is None:
            shape.append(1)
            strides.append(0)
        elif item is ...:
            end = axis + len(extents) - sum(each is not None for each in items) + 1
            shape += extents[axis:end]
            strides += steps[axis:end]
            axis = end
        else:
            offset += steps[axis] * (item % extents[axis])
            axis += 1
    return View((*shape, *extents[axis:]), (*strides, *steps[axis:]), offset)


def permuted(view: View, axes: Sequence[int]) -> View:
    """Do ``permute_dims``."""
    shape, strides, offset = view
    return View(tuple([shape[a] for a in axes]), tuple([strides[a] for a in axes]), offset)


def broadcast(view: View, shape: Shape) -> View:
    """Do ``broadcast_to``."""
    own = [0 if n == 1 else stride for n, stride in zip(view.shape, view.strides, strict=True)]
    return View(shape, (*[0] * (len(shape) - len(own)), *own), view.offset)


def parts(view: View, name: str) -> View:
    """Do ``.real`` or ``.imag`` of complex elements. The result counts in real ones."""
    shape, strides, offset = view
    return View(shape, tuple([2 * step for step in strides]), 2 * offset + (name == "imag"))


def wholes(view: View) -> tuple[View, str]:
    """Undo `parts`."""
    shape, strides, offset = view
    name = "imag" if offset % 2 else "real"
    return View(shape, tuple([step // 2 for step in strides]), offset // 2), name


def reshaped(view: View, shape: Shape) -> View | None:
    """Do ``reshape``, or return None if that takes a copy."""
    if is_row_major(view.shape, view.strides):
        return View(shape, row_major(shape), view.offset)
    return composed(view, row_major(view.shape), View(shape, row_major(shape)))


@functools.lru_cache(maxsize=1024)
def box_of(whole: View, part: View) -> tuple[Shape, Shape] | None:
    """Return the extents and the corner of a view of a dense array, if it is a box in it."""
    corner = [part.offset // step % n for n, step in zip(whole.shape, whole.strides, strict=True)]
    long = [(n, step) for n, step in zip(part.shape, part.strides, strict=True) if n > 1]
    extents = []
    for n, step, first in zip(whole.shape, whole.strides, corner, strict=True):
        extents.append(long.pop(0)[0] if long and n > 1 and long[0][1] == step else 1)
        if first + extents[-1] > n:
            return None
    return None if long else (tuple(extents), tuple(corner))


def coalesced(
    shape: Shape, operands: Sequence[Shape], order: Sequence[int]
) -> list[tuple[int, int]]:
    """Merge neighbours in `order` that are one run in every operand. Give extents and last axes."""
    runs: list[tuple[int, int]] = []
    for axis in order:
        extent = shape[axis]
        if extent == 1:
            continue
        if runs and all(each[runs[-1][1]] == extent * each[axis] for each in operands):
            extent *= runs.pop()[0]
        runs.append((extent, axis))
    return runs


def composed(source: View, stored: Shape, view: View) -> View | None:
    """Take a view of a copy of `source` that has the dense strides `stored`, without the copy.

    Return None if no strides can do that, as when a transposed matrix is flattened.
    """
    runs = coalesced(source.shape, [source.strides], memory_order(stored))

    def coordinates(offset: int) -> list[int]:
        return [offset // stored[axis] % extent for extent, axis in runs]

    def located(place: list[int]) -> int:
        return sum(i * source.strides[axis] for i, (_, axis) in zip(place, runs, strict=True))

    start = coordinates(view.offset)
    low, high, strides = list(start), list(start), []
    for extent, stride in zip(view.shape, view.strides, strict=True):
        after = coordinates(view.offset + stride) if extent > 1 else start
        step = [new - old for new, old in zip(after, start, strict=True)]
        for run, change in enumerate(step):
            (high if change > 0 else low)[run] += change * (extent - 1)
        strides.append(located(step))
    if any(i < 0 for i in low) or any(i >= n for i, (n, _) in zip(high, runs, strict=True)):
        return None
    return View(view.shape, tuple(strides), source.offset + located(start))

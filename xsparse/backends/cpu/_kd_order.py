"""Putting each item's points in the order of a balanced k-d tree.

Within an item, each aligned run of ``16 * 2**level`` places is a node, whose halves are split along
its widest axis. The points are sorted once along every axis, and each level then partitions those
lists stably (Brown, "Building a balanced k-d tree in O(kn log n) time", 2015). Only ranks decide,
so neither far outliers nor equal points can unbalance the tree.
"""

from __future__ import annotations

import numpy as np

from xsparse.ops.batches import Offsets, block_offsets, longest

from ._instructions import choose
from ._jit import Loop, Pointer, Split, helper
from ._lanes import LANES
from ._memory import Buffer, empty
from .ops.ordering import lower_bound, sort_into
from .ops.scans import running_totals

_MAX_AXES = 8  # With more, a tree excludes too little to pay for their lists.


def kd_order(split: Split, points: Buffer, offsets: Offsets) -> Buffer:
    """Return the int32 rows in that order. Equal points keep theirs."""
    (count, dims), items = points.shape, len(offsets)
    axes = min(dims, _MAX_AXES)
    lists, spare, ranks = (empty((axes, count), np.int32) for _ in range(3))
    words, bits = points.view(f"i{points.itemsize}"), 8 * points.itemsize
    kept = min(bits, 62 - items.bit_length())
    for axis in range(axes):
        keys = empty((count,), np.int64)
        _make_keys(count, split.step(32), words, dims, axis, bits, kept, offsets, items, keys)
        order = sort_into(split, keys, items - 1 << kept, keys)[1]
        _rank(count, split.step(32), order, lists[axis], ranks[axis])

    # A chunk is one block of an item. Nodes that are longer take a level at a time.
    block = split.step(8 * axes, minimum=2 * LANES)
    starts, span = block_offsets(offsets, block), 1 << (longest(offsets) - 1).bit_length()
    blocks = int(starts[-1])
    given = blocks, 1, points, dims, axes, count, offsets, items, starts, block, ranks
    while span > block:
        lefts = empty((axes, blocks), np.int64)
        _count_lefts(*given, span, lists, blocks, lefts)
        _split_long(*given, span, lists, blocks, running_totals(lefts), spare)
        lists, spare, span = spare, lists, span // 2
    _split_short(*given, span, lists, spare)
    levels = max(span // LANES, 1).bit_length() - 1  # The lists and the spare take turns.
    return (spare if levels % 2 else lists)[0, :]


@helper
def item_of(starts: Pointer, items: int, place: int) -> int:
    """Find the item that a row or a block is in."""
    return lower_bound(starts, 0, items, place + 1) - 1


@Loop
def _make_keys(
    chunk: int,
    start: int,
    stop: int,
    words: Pointer,
    dims: int,
    axis: int,
    bits: int,
    kept: int,
    offsets: Pointer,
    items: int,
    keys: Pointer,
) -> None:
    item = item_of(offsets, items, start)
    for row in range(start, stop):
        while offsets[item + 1] <= row:
            item += 1
        # The bits of a negative float run backwards.
        word = words[row * dims + axis] >> bits - kept
        keys[row] = item << kept | (~word if word < 0 else word | 1 << kept - 1)


@Loop
def _rank(chunk: int, start: int, stop: int, order: Pointer, rows: Pointer, ranks: Pointer) -> None:
    for place in range(start, stop):
        rows[place], ranks[order[place]] = order[place], place


@helper
def _block(
    offsets: Pointer, items: int, starts: Pointer, size: int, number: int
) -> tuple[int, ...]:
    """Return where a block starts and stops, and where its item does."""
    item = item_of(starts, items, number)
    first = offsets[item] + (number - starts[item]) * size
    return first, min(first + size, offsets[item + 1]), offsets[item], offsets[item + 1]


@helper
def _pivot(
    points: Pointer,
    dims: int,
    axes: int,
    count: int,
    ranks: Pointer,
    lists: Pointer,
    first: int,
    span: int,
    end: int,
) -> tuple[int, int]:
    """Return where the ranks along a node's widest axis are, and the least of its right half."""
    if first + span // 2 >= end:
        return 0, count
    last, best, widest = min(first + span, end) - 1, 0, 0.0
    for axis in range(axes):
        low, high = lists[axis * count + first], lists[axis * count + last]
        width = points[high * dims + axis] - points[low * dims + axis]
        best, widest = choose(width > widest, axis * count, best), max(width, widest)
    return best, ranks[best + lists[best + first + span // 2]]


@helper
def _partition(
    ranks: Pointer,
    pivot: tuple[int, int],
    lists: Pointer,
    first: int,
    stop: int,
    left: int,
    right: int,
    out: Pointer,
) -> None:
    for place in range(first, stop):
        row = lists[place]
        is_left = int(ranks[pivot[0] + row] < pivot[1])
        out[choose(is_left, left, right)] = row
        left, right = left + is_left, right + 1 - is_left


@Loop
def _count_lefts(
    chunk: int,
    start: int,
    stop: int,
    points: Pointer,
    dims: int,
    axes: int,
    count: int,
    offsets: Pointer,
    items: int,
    starts: Pointer,
    block: int,
    ranks: Pointer,
    span: int,
    lists: Pointer,
    blocks: int,
    lefts: Pointer,
) -> None:
    first, last, begin, end = _block(offsets, items, starts, block, start)
    node = begin + (first - begin & -span)
    along, least = _pivot(points, dims, axes, count, ranks, lists, node, span, end)
    for axis in range(axes):
        total = 0
        for place in range(axis * count + first, axis * count + last):
            total += ranks[along + lists[place]] < least
        lefts[axis * blocks + start] = total


@Loop
def _split_long(
    chunk: int,
    start: int,
    stop: int,
    points: Pointer,
    dims: int,
    axes: int,
    count: int,
    offsets: Pointer,
    items: int,
    starts: Pointer,
    block: int,
    ranks: Pointer,
    span: int,
    lists: Pointer,
    blocks: int,
    lefts: Pointer,
    out: Pointer,
) -> None:
    first, last, begin, end = _block(offsets, items, starts, block, start)
    node = begin + (first - begin & -span)
    pivot = _pivot(points, dims, axes, count, ranks, lists, node, span, end)
    for axis in range(axes):
        own, base = axis * blocks + start, axis * count
        before = lefts[own] - lefts[own - (first - node) // block]
        left, right = base + node + before, base + first + span // 2 - before
        _partition(ranks, pivot, lists, base + first, base + last, left, right, out)


@Loop
def _split_short(
    chunk: int,
    start: int,
    stop: int,
    points: Pointer,
    dims: int,
    axes: int,
    count: int,
    offsets: Pointer,
    items: int,
    starts: Pointer,
    block: int,
    ranks: Pointer,
    span: int,
    lists: Pointer,
    out: Pointer,
) -> None:
    first, last, _, _ = _block(offsets, items, starts, block, start)
    while span > LANES:
        for node in range(first, last, span):
            pivot = _pivot(points, dims, axes, count, ranks, lists, node, span, last)
            for axis in range(axes if span > 2 * LANES else 1):
                own, size = axis * count + node, min(span, last - node)
                _partition(ranks, pivot, lists, own, own + size, own, own + span // 2, out)
        lists, out, span = out, lists, span // 2

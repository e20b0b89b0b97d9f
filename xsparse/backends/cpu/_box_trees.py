"""A tree of bounding boxes over each item's points, which are packed sixteen to a leaf.

An item's leaves are rounded up to a power of two, `c`. Its nodes are 1 to ``2c - 1``, as in a heap:
the children of `v` are ``2v`` and ``2v + 1``, and the leaves are the nodes from `c` on. A node with
no points has a box that is infinitely far from everything.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xsparse.ops.batches import Offsets, block_offsets, heap_offsets, longest

from ._jit import Loop, Pointer, Split
from ._kd_order import item_of, kd_order
from ._lanes import LANES
from ._memory import Buffer, empty


class Leaves(NamedTuple):
    """Packed points. A lane with no point has infinite coordinates and the row -1."""

    starts: Buffer  # Each item's first leaf, and then their number.
    coordinates: Buffer  # (leaves, d, LANES)
    rows: Buffer  # (leaves, LANES)


class Nodes(NamedTuple):
    """What is known of the points under each node."""

    starts: Buffer  # Where each item's nodes are counted from.
    boxes: Buffer  # (nodes, 2, d): the least and the greatest coordinates.
    firsts: Buffer  # The lowest row.
    sizes: Buffer  # How many there are.


def pack(split: Split, points: Buffer, offsets: Offsets) -> Leaves:
    """Put points in leaves, in the order of a k-d tree."""
    order = kd_order(split, points, offsets)
    starts, dims = block_offsets(offsets, LANES), points.shape[1]
    count = int(starts[-1])
    coordinates, rows = empty((count, dims, LANES), points.dtype), empty((count, LANES), np.int32)
    step = split.step(LANES * dims * points.itemsize)
    _pack(count, step, points, dims, order, offsets, len(offsets), starts, coordinates, rows)
    return Leaves(starts, coordinates, rows)


def bound(split: Split, leaves: Leaves) -> Nodes:
    """Find the box of every node."""
    (count, dims, _), dtype = leaves.coordinates.shape, leaves.coordinates.dtype
    starts, items = heap_offsets(leaves.starts), len(leaves.starts)
    boxes, firsts = empty((int(starts[-1]), 2, dims), dtype), empty((int(starts[-1]),), np.int32)
    boxes[:, 0], boxes[:, 1], firsts[:] = np.inf, -np.inf, 2**31 - 1
    nodes, most = Nodes(starts, boxes, firsts, np.zeros_like(firsts)), longest(leaves.starts)
    cost = dims * dtype.itemsize
    _bound_leaves(count, split.step(LANES * cost), items, dims, *leaves, *nodes)
    _bound_parents(items - 1, split.step(most * cost), dims, *nodes)
    return nodes


@Loop
def _pack(
    chunk: int,
    start: int,
    stop: int,
    points: Pointer,
    dims: int,
    order: Pointer,
    offsets: Pointer,
    items: int,
    starts: Pointer,
    coordinates: Pointer,
    rows: Pointer,
) -> None:
    for leaf in range(start, stop):
        item = item_of(starts, items, leaf)
        first = offsets[item] + (leaf - starts[item]) * LANES
        for lane in range(LANES):
            row = order[first + lane] if first + lane < offsets[item + 1] else -1
            rows[leaf * LANES + lane] = row
            for axis in range(dims):
                value = points[row * dims + axis] if row >= 0 else np.inf
                coordinates[(leaf * dims + axis) * LANES + lane] = value


@Loop
def _bound_leaves(
    chunk: int,
    start: int,
    stop: int,
    items: int,
    dims: int,
    starts: Pointer,
    coordinates: Pointer,
    rows: Pointer,
    node_starts: Pointer,
    boxes: Pointer,
    firsts: Pointer,
    sizes: Pointer,
) -> None:
    for leaf in range(start, stop):
        item, size, first = item_of(starts, items, leaf), 0, rows[leaf * LANES]
        node = (node_starts[item] + node_starts[item + 1] >> 1) + leaf - starts[item]
        while size < LANES and rows[leaf * LANES + size] >= 0:
            first, size = min(first, rows[leaf * LANES + size]), size + 1
        firsts[node], sizes[node] = first, size
        for axis in range(dims):
            place = (leaf * dims + axis) * LANES
            low = high = coordinates[place]
            for lane in range(size):
                value = coordinates[place + lane]
                low, high = value if value < low else low, value if value > high else high
            boxes[2 * node * dims + axis], boxes[(2 * node + 1) * dims + axis] = low, high


@Loop
def _bound_parents(
    chunk: int,
    start: int,
    stop: int,
    dims: int,
    starts: Pointer,
    boxes: Pointer,
    firsts: Pointer,
    sizes: Pointer,
) -> None:
    for item in range(start, stop):
        base = starts[item]
        for number in range((starts[item + 1] - base >> 1) - 1, 0, -1):
            node, left = base + number, base + 2 * number
            firsts[node] = min(firsts[left], firsts[left + 1])
            sizes[node] = sizes[left] + sizes[left + 1]
            for axis in range(dims):
                own, child = 2 * node * dims + axis, 2 * left * dims + axis
                boxes[own] = min(boxes[child], boxes[child + 2 * dims])
                boxes[own + dims] = max(boxes[child + dims], boxes[child + 3 * dims])

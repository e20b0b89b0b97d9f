"""The launches that build a tree of boxes over each item's points. See `kernels/_leaves.py`."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from xsparse.ops.batches import Offsets, block_offsets, heap_offsets, longest

from .._runtime.buffers import Buffer, view
from .._runtime.launch import Launcher, bits, build_of
from .._runtime.plans import SUB_GROUP_WIDTH as LANES
from .._runtime.plans import Tiling
from .ordering import radix_sort

_MAX_AXES = 8  # With more, a tree excludes too little to pay for their lists.


class BoxTree(NamedTuple):
    """Packed points, and what is known of those under each node."""

    leaf_starts: Buffer  # Each item's first leaf, and then their number.
    coordinates: Buffer  # (leaves, d, LANES)
    rows: Buffer  # (leaves, LANES)
    node_starts: Buffer  # Where each item's nodes are counted from.
    boxes: Buffer  # (nodes, 2, d)
    firsts: Buffer  # The lowest row.
    sizes: Buffer  # How many points there are.


def box_tree(run: Launcher, points: Buffer, offsets: Offsets) -> BoxTree:
    """Build each item's tree. The host does not wait."""
    leaf_offsets, items = block_offsets(offsets, LANES), len(offsets) - 1
    node_offsets, (_, dims), dtype = heap_offsets(leaf_offsets), points.shape, points.dtype
    leaves, nodes = int(leaf_offsets[-1]), int(node_offsets[-1])
    starts, leaf_starts, node_starts = map(run.stream.table, (offsets, leaf_offsets, node_offsets))
    tiling = run.tile(leaves, cost=64, grain=0)
    order = _kd_order(run, points, longest(offsets), (starts, leaf_starts, items), tiling)
    tree = BoxTree(
        leaf_starts,
        run.empty((leaves, dims, LANES), dtype),
        run.empty((leaves, LANES), np.int32),
        node_starts,
        run.empty((nodes, 2, dims), dtype),
        *(run.empty((nodes,), np.int32) for _ in range(2)),
    )
    build, shape = build_of(points), (dims, bits(math.inf, dtype))
    run.grouped(("pack_leaves", build), tiling, points, order, starts, items, *shape, *tree)
    run.grouped(("bound_nodes", build), one_each(items), *shape, leaf_starts, *tree[3:])
    return tree


def one_each(items: int) -> Tiling:
    """Give each item a work-group."""
    return Tiling(items, 1, items)


def _kd_order(
    run: Launcher, points: Buffer, most: int, batch: tuple[Buffer, Buffer, int], leaves: Tiling
) -> Buffer:
    """Return lists of the int32 rows, of which the first is in the order of a k-d tree."""
    (count, dims), (starts, _, items) = points.shape, batch
    axes, kept = min(dims, _MAX_AXES), min(8 * points.itemsize, 62 - items.bit_length())
    lists, spare, ranks = (run.empty((axes, count), np.int32) for _ in range(3))
    if not count:
        return lists
    each_point = run.tile(count, cost=4)
    for axis in range(axes):
        keys, kernel = run.empty((count,), np.int64), ("coordinate_keys", f"u{points.itemsize}")
        run(kernel, each_point, points, dims, axis, kept, starts, items, keys)
        order = radix_sort(run, keys, items << kept, np.int32, overwrite=True)[1]
        own = (view(each, (count,), np.int32, axis * count) for each in (lists, ranks))
        run("rank_rows", each_point, order, *own)

    masks, counts = (run.empty((axes * leaves.size,), np.int32) for _ in range(2))
    lefts, span = run.empty((counts.size + 1,), np.int64), 1 << (most - 1).bit_length()
    while span > LANES:
        level = leaves, *batch, axes, span, lists
        run.grouped(("mark_halves", build_of(points)), *level, points, dims, ranks, masks, counts)
        run.grouped("move_halves", *level, masks, run.running_totals(counts, lefts), spare)
        lists, spare, span = spare, lists, span // 2
    return lists

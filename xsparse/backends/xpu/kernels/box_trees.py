"""Packing ordered points into leaves, and finding the box of each node above them.

A node also has the lowest row under it, by which equal points are pruned, and its number of points.
"""

from __future__ import annotations

from ._arithmetic import narrow, small_steps, steps
from ._declare import FLOATS, Int32s, Int64s, NdItem, Plan, Values, kernel
from ._declare import SUB_GROUP_WIDTH as LANES
from ._leaves import GROUPS, NO_ROW, greater, item_of, lesser, own_lane
from ._pointers import from_bits
from ._sub_groups import shuffle
from ._team import global_barrier, join


@kernel(plans=GROUPS, Values=FLOATS)
def pack_leaves(
    item: NdItem,
    plan: Plan,
    points: Values,
    order: Int32s,
    offsets: Int64s,
    items: int,
    dims: int,
    infinity: int,
    leaf_starts: Int64s,
    coordinates: Values,
    rows: Int32s,
    node_starts: Int64s,
    boxes: Values,
    firsts: Int32s,
    sizes: Int32s,
) -> None:
    """Give each leaf to a sub-group, which copies its points and bounds them."""
    team = join(item, plan)
    (own, lane), top = own_lane(team), from_bits(points, infinity)
    for leaf in steps(team.start + own, team.stop, team.lanes >> 4):
        number = item_of(leaf_starts, items, leaf)
        node = (node_starts[number] + node_starts[number + 1] >> 1) + leaf - leaf_starts[number]
        start = offsets[number] + (leaf - leaf_starts[number]) * LANES
        size = min(offsets[number + 1] - start, LANES)
        first = row = order[start + min(lane, size - 1)]
        rows[leaf * LANES + lane] = row if lane < size else -1
        for axis in small_steps(0, dims, 1):
            low = high = points[row * dims + axis]
            coordinates[(leaf * dims + axis) * LANES + lane] = low if lane < size else top
            for level in steps(0, 4, 1):
                low = lesser(low, shuffle(low, lane ^ 1 << level))
                high = greater(high, shuffle(high, lane ^ 1 << level))
            if lane == 0:
                boxes[2 * node * dims + axis], boxes[(2 * node + 1) * dims + axis] = low, high
        for level in steps(0, 4, 1):
            first = narrow(min(first, shuffle(first, lane ^ 1 << level)))
        if lane == 0:
            firsts[node], sizes[node] = first, size


@kernel(plans=GROUPS, Values=FLOATS)
def bound_nodes(
    item: NdItem,
    plan: Plan,
    dims: int,
    infinity: int,
    leaf_starts: Int64s,
    node_starts: Int64s,
    boxes: Values,
    firsts: Int32s,
    sizes: Int32s,
) -> None:
    """Give each item to a work-group, which goes up its tree a level at a time."""
    team = join(item, plan)
    base, top = node_starts[team.tile], from_bits(boxes, infinity)
    width = node_starts[team.tile + 1] - base >> 1
    filled = base + width + leaf_starts[team.tile + 1] - leaf_starts[team.tile]
    for node in steps(filled + team.lane, base + 2 * width, team.lanes):
        firsts[node], sizes[node] = NO_ROW, 0
        for axis in small_steps(0, dims, 1):
            boxes[2 * node * dims + axis], boxes[(2 * node + 1) * dims + axis] = top, -top
    while width > 1:
        global_barrier(team)
        for number in steps((width >> 1) + team.lane, width, team.lanes):
            node, left = base + number, base + 2 * number
            firsts[node] = min(firsts[left], firsts[left + 1])
            sizes[node] = sizes[left] + sizes[left + 1]
            for axis in small_steps(0, dims, 1):
                box, child = boxes + (2 * node * dims + axis), boxes + (2 * left * dims + axis)
                box[0] = lesser(child[0], child[2 * dims])
                box[dims] = greater(child[dims], child[3 * dims])
        width >>= 1

"""Putting each item's points in the order of a balanced k-d tree.

Within an item, each aligned run of ``16 * 2**level`` places is a node, whose halves are split along
its widest axis. The points are sorted once along every axis, and each level then partitions those
lists stably (Brown, "Building a balanced k-d tree in O(kn log n) time", 2015): it marks the sides,
sixteen places to a sub-group, scans their counts and moves the rows. The host never waits.
"""

from __future__ import annotations

from ._arithmetic import narrow, small_steps, steps
from ._declare import FLOATS, Int32s, Int64s, NdItem, Plan, Values, Words, kernel
from ._declare import SUB_GROUP_WIDTH as LANES
from ._leaves import GROUPS, NO_ROW, item_of, own_lane
from ._pointers import from_bits, item_size
from ._spirv import count_ones
from ._sub_groups import lanes_where
from ._team import join


@kernel(Words=("u4", "u8"))
def coordinate_keys(
    item: NdItem,
    plan: Plan,
    points: Words,
    dims: int,
    axis: int,
    kept: int,
    offsets: Int64s,
    items: int,
    keys: Int64s,
) -> None:
    """Write each point's item, and then the `kept` top bits of a float in an order that sorts."""
    team = join(item, plan)
    for row in steps(team.start + team.lane, team.stop, team.lanes):
        word = int(points[row * dims + axis] >> 8 * item_size(points) - kept) & (1 << kept) - 1
        flipped = (1 << kept) - 1 if word >> kept - 1 else 1 << kept - 1
        keys[row] = item_of(offsets, items, row) << kept | word ^ flipped


@kernel()
def rank_rows(item: NdItem, plan: Plan, order: Int32s, rows: Int32s, ranks: Int32s) -> None:
    """Copy a permutation, and invert it."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        rows[place], ranks[order[place]] = order[place], place


@kernel(plans=GROUPS, Values=FLOATS)
def mark_halves(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    leaf_starts: Int64s,
    items: int,
    axes: int,
    span: int,
    lists: Int32s,
    points: Values,
    dims: int,
    ranks: Int32s,
    masks: Int32s,
    counts: Int32s,
) -> None:
    """For each leaf's places in each list, mark and count the rows that go to the left half."""
    team = join(item, plan)
    (own, lane), count = own_lane(team), offsets[items]
    for leaf in steps(team.start + own, team.stop, team.lanes >> 4):
        number = item_of(leaf_starts, items, leaf)
        within, end = (leaf - leaf_starts[number]) * LANES, offsets[number + 1]
        first, place = offsets[number] + (within & -span), offsets[number] + within + lane
        last, best, widest = min(first + span, end) - 1, 0, from_bits(points, 0)
        for axis in small_steps(0, axes, 1):
            low, high = lists[axis * count + first], lists[axis * count + last]
            width = points[high * dims + axis] - points[low * dims + axis]
            if width > widest:
                best, widest = axis * count, width
        along, middle = ranks + best, first + (span >> 1)
        pivot = along[lists[best + middle]] if middle < end else narrow(NO_ROW)
        for axis in small_steps(0, axes, 1):
            mask = lanes_where(place < end and along[lists[axis * count + place]] < pivot, lane)
            if lane == 0:
                masks[axis * team.size + leaf] = mask
                counts[axis * team.size + leaf] = count_ones(mask)


@kernel(plans=GROUPS)
def move_halves(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    leaf_starts: Int64s,
    items: int,
    axes: int,
    span: int,
    lists: Int32s,
    masks: Int32s,
    lefts: Int64s,
    out: Int32s,
) -> None:
    """Move each row to its half of its node. `lefts` has the running totals of the counts."""
    team = join(item, plan)
    (own, lane), count = own_lane(team), offsets[items]
    for leaf in steps(team.start + own, team.stop, team.lanes >> 4):
        number = item_of(leaf_starts, items, leaf)
        within = (leaf - leaf_starts[number]) * LANES
        done, start = within & span - 1, offsets[number] + within
        if start + lane < offsets[number + 1]:
            for axis in small_steps(0, axes, 1):
                at, first = axis * team.size + leaf, axis * count + start - done
                left = lefts[at] - lefts[at - (done >> 4)] + count_ones(masks[at] & (1 << lane) - 1)
                to = left if masks[at] >> lane & 1 else (span >> 1) + done + lane - left
                (out + first)[narrow(to)] = lists[first + done + lane]

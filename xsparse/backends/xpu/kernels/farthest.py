"""Farthest-point sampling. A work-group makes many picks of one item, with a barrier for each.

A point's clearance is its squared distance from the nearest pick. The nodes of one level of the
tree are buckets, each of which belongs to one lane and knows its widest clearance. For each pick
the lanes test their buckets, and a sub-group updates those that the pick is nearer to than that.
Adjacent buckets belong to different sub-groups, which so share the work. A clearance and a bucket
are only ever touched by one lane, so nothing passes through device memory.
"""

from __future__ import annotations

from ._arithmetic import narrow, small_steps, steps
from ._declare import FLOATS, Int32s, Int64s, NdItem, Plan, Values, inline, kernel
from ._declare import SUB_GROUP_WIDTH as LANES
from ._leaves import (
    GROUPS,
    NO_ROW,
    Real,
    greater,
    is_before,
    lesser,
    own_lane,
    to_box,
    to_point,
    vote,
)
from ._pointers import from_bits, retype
from ._spirv import count_ones, lowest_bit
from ._sub_groups import broadcast, shuffle
from ._team import MAX_SUB_GROUPS, barrier, join


@inline
def _widest_of_lanes(clearance: Real, row: int, lane: int) -> tuple[Real, int]:
    widest = clearance
    for level in steps(0, 4, 1):
        widest = greater(widest, shuffle(widest, lane ^ 1 << level))
    lowest = narrow(row if clearance == widest else NO_ROW)
    for level in steps(0, 4, 1):
        lowest = narrow(min(lowest, shuffle(lowest, lane ^ 1 << level)))
    return widest, broadcast(lowest, 0)


@kernel(plans=GROUPS, scratch=(3 * MAX_SUB_GROUPS, 0), Values=FLOATS)
def pick_farthest(
    item: NdItem,
    plan: Plan,
    points: Values,
    dims: int,
    infinity: int,
    leaf_starts: Int64s,
    coordinates: Values,
    rows: Int32s,
    node_starts: Int64s,
    boxes: Values,
    clearances: Values,
    widest: Values,
    owners: Int32s,
    starts: Int64s,
    pick_offsets: Int64s,
    done: int,
    most: int,
    picks: Int64s,
) -> None:
    """Make up to `most` picks after the start and `done` more. Clearances begin as infinity."""
    team = join(item, plan)
    (own, lane), sub_groups = own_lane(team), narrow(team.lanes >> 4)
    first, stop = pick_offsets[team.tile] + done, pick_offsets[team.tile + 1]
    pick = narrow(picks[first] if done and first < stop else starts[team.tile])
    gone = -from_bits(points, infinity)
    if team.lane == 0 and not done and first < stop:
        picks[first] = pick

    base, first_leaf = node_starts[team.tile], leaf_starts[team.tile]
    width = node_starts[team.tile + 1] - base >> 1
    leaves = narrow(leaf_starts[team.tile + 1] - first_leaf)
    # A pick tests every bucket and updates a few, so their size goes with the root of the item's.
    height = max((lowest_bit(max(width, 1)) >> 1) - 2, 0)
    buckets, level = narrow((leaves - 1 >> height) + 1), base + (width >> height)
    shared, shared_rows = (
        retype(team.scratch, points),
        retype(team.scratch + 2 * MAX_SUB_GROUPS, rows),
    )

    for place in steps(first + 1, min(first + 1 + most, stop), 1):
        point, best, best_row = points + broadcast(pick, 0) * dims, gone, narrow(NO_ROW)
        for start in small_steps(own, buckets, team.lanes):
            bucket = narrow(start + lane * sub_groups)
            clearance, row, is_hit = gone, narrow(NO_ROW), False
            if bucket < buckets:
                clearance, row = widest[level + bucket], owners[level + bucket]
                gap = to_box(point, 1, dims, boxes + 2 * (level + bucket) * dims)[0]
                # Among equal points the widest clearance is zero, but the pick must still go.
                is_hit = (gap < clearance) | (row == pick)
            hits = vote(1 << lane if is_hit else 0)
            for _ in small_steps(0, count_ones(hits), 1):
                hit, hits = broadcast(lowest_bit(hits), 0), narrow(hits & hits - 1)
                begin, found, found_row = start + hit * sub_groups << height, gone, narrow(NO_ROW)
                for leaf in steps(
                    first_leaf + begin, first_leaf + min(begin + (1 << height), leaves), 1
                ):
                    square = to_point(coordinates + (leaf * dims * LANES + lane), dims, point)
                    its_row = rows[leaf * LANES + lane]
                    its = lesser(square, clearances[leaf * LANES + lane])
                    its = gone if (its_row == pick) | (its_row < 0) else its
                    clearances[leaf * LANES + lane] = its
                    if is_before(found, its_row, its, found_row):
                        found, found_row = its, its_row
                found, found_row = _widest_of_lanes(found, found_row, lane)
                if lane == hit:
                    clearance, row = found, found_row
                    widest[level + bucket], owners[level + bucket] = clearance, row
            if is_before(best, row, clearance, best_row):
                best, best_row = clearance, row

        # Picks take turns with two halves of local memory, which spares a second barrier.
        best, best_row = _widest_of_lanes(best, best_row, lane)
        half = narrow((place & 1) * MAX_SUB_GROUPS)
        if lane == 0:
            shared[half + own], shared_rows[half + own] = best, best_row
        barrier(team)
        other = narrow(half + (lane & sub_groups - 1))
        pick = _widest_of_lanes(shared[other], shared_rows[other], lane)[1]
        if team.lane == 0:
            picks[place] = pick

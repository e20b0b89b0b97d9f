"""Selecting each query's nearest points (kNN), or its lowest rows within a radius.

A sub-group takes a leaf of sixteen adjacent queries, a packet, and walks the tree as one: it enters
a node if any lane may find a better point there, and the lanes vote on which child is first. So it
never diverges in the tree, and reads a leaf in one load for each axis. The 16 by 16 distances are a
tile in registers. Where boxes exclude nothing, as in many dimensions, that is a tiled brute force.

A lane keeps its best so far in order, in slots that lie beside its neighbours'. An insertion may
move them all, so the host finds a long list in several passes, each after the last one's end.
"""

from __future__ import annotations

from ._arithmetic import narrow, small_steps, steps
from ._declare import FLOATS, Array, Indices, Int32s, Int64s, NdItem, Plan, Values, inline, kernel
from ._declare import SUB_GROUP_WIDTH as LANES
from ._leaves import (
    GROUPS,
    Real,
    is_before,
    item_of,
    own_lane,
    own_packet,
    to_box,
    to_lanes,
    to_point,
    vote,
)
from ._pointers import from_bits
from ._registers import registers
from ._spirv import lowest_bit
from ._sub_groups import broadcast
from ._team import join


@inline
def _ranked(square: Real, radius: tuple[int, Real, Real, Real]) -> Real:
    """Within a radius all points are equally near, so that their rows decide."""
    by_row, bound, zero, top = radius
    if by_row:
        return zero if square < bound else top
    return square


@inline
def _insert(kept: Array, kept_rows: Array, slots: int, square: Real, row: int) -> tuple[Real, int]:
    """Drop the last of the slots from 1 on, and return the new last. Slot 0 precedes any point."""
    place = narrow(slots * LANES)
    held, held_row = kept[place - LANES], kept_rows[place - LANES]
    last, last_row = (held, held_row) if is_before(square, row, held, held_row) else (square, row)
    while True:
        held, held_row = kept[narrow(place - LANES)], kept_rows[narrow(place - LANES)]
        moves = is_before(square, row, held, held_row)
        kept[place], kept_rows[place] = held if moves else square, held_row if moves else row
        if not moves:
            return last, last_row
        place = narrow(place - LANES)


@kernel(plans=GROUPS, Values=FLOATS)
def select_nearest(
    item: NdItem,
    plan: Plan,
    first_packet: int,
    items: int,
    dims: int,
    packet_starts: Int64s,
    queries: Values,
    query_rows: Int32s,
    leaf_starts: Int64s,
    coordinates: Values,
    rows: Int32s,
    node_starts: Int64s,
    boxes: Values,
    firsts: Int32s,
    points: Values,
    infinity: int,
    by_row: int,
    bound_bits: int,
    starts: Int64s,
    width: int,
    done: int,
    slots: int,
    all_kept: Values,
    all_kept_rows: Int32s,
    out_rows: Indices,
    out: Values,
) -> None:
    """Write `slots` more of each query's results, after `done`, in rows of `width`.

    `by_row`, it takes the lowest rows under a bound instead, to fill the runs that `starts` gives.
    """
    team = join(item, plan)
    packet, lane, is_own = own_packet(team, first_packet)
    room = (team.start + own_lane(team)[0]) * (slots + 1) * LANES + lane
    kept, kept_rows = all_kept + room, all_kept_rows + room
    point = queries + (packet * dims * LANES + lane)
    query = query_rows[packet * LANES + lane] if is_own else -1
    zero, top = from_bits(out, 0), from_bits(out, infinity)
    radius, tile = (by_row, from_bits(out, bound_bits), zero, top), registers(zero)

    first, wanted = query * width + done, narrow(slots if query >= 0 else 0)
    if by_row and query >= 0:
        first = starts[query] + done
        wanted = narrow(min(starts[query + 1] - first, slots))
    worst, worst_row, floor, floor_row = top if wanted > 0 else -top, narrow(-1), -top, narrow(-1)
    if done and wanted > 0:
        floor = zero if by_row else out[first - 1]
        floor_row = narrow(out_rows[first - 1])
    kept[0], kept_rows[0] = floor, floor_row
    for slot in small_steps(1, slots + 1, 1):
        kept[slot * LANES], kept_rows[slot * LANES] = worst, worst_row

    number = item_of(packet_starts, items, packet)
    base = node_starts[number]
    count, leaves = narrow(node_starts[number + 1] - base >> 1), leaf_starts[number]
    own_boxes, own_firsts = boxes + 2 * base * dims, firsts + base
    # `trail` has a bit for each level whose other child is still to come.
    node, trail = narrow(min(count, 1)), narrow(0)
    while True:
        node = broadcast(node, 0)  # Tells the compiler that the lanes stay together.
        if not node:
            break
        if node < count:
            left_row, right_row = own_firsts[2 * node], own_firsts[2 * node + 1]
            left, left_far = to_box(point, LANES, dims, own_boxes + 4 * node * dims)
            right, right_far = to_box(point, LANES, dims, own_boxes + (4 * node + 2) * dims)
            to_left = is_before(_ranked(left, radius), left_row, worst, worst_row)
            to_right = is_before(_ranked(right, radius), right_row, worst, worst_row)
            lead = int((right < left) | ((right == left) & (right_far < left_far)))
            lead -= int((left < right) | ((left == right) & (left_far < right_far)))
            lead = lead if (to_left | to_right) & (by_row == 0) else 0
            votes = vote(lead << 16 | int(to_right) << 8 | int(to_left))
            if votes & 0xFFFF:
                has_both = (votes & 0xFF != 0) & (votes & 0xFF00 != 0)
                prefers_right = 2 * (votes >> 16) + (right_row < left_row) > 0
                is_right = prefers_right if has_both else votes & 0xFF == 0
                node, trail = narrow(2 * node + is_right), narrow(2 * trail + has_both)
                continue
        else:
            near = to_box(point, LANES, dims, own_boxes + 2 * node * dims)[0]
            enters = is_before(_ranked(near, radius), own_firsts[node], worst, worst_row)
            if vote(enters):
                leaf = leaves + node - count
                to_lanes(point, dims, coordinates + (leaf * dims * LANES + lane), LANES, tile)
                shared = rows[leaf * LANES + lane]
                for other in steps(0, LANES, 1):
                    square, row = _ranked(tile[other], radius), broadcast(shared, other)
                    is_new = is_before(floor, floor_row, square, row)
                    if is_new & is_before(square, row, worst, worst_row):
                        worst, worst_row = _insert(kept, kept_rows, slots, square, row)
        up = lowest_bit(trail | 1 << 30)
        node, trail = narrow(node >> up ^ 1 if trail else 0), narrow(trail >> up ^ 1)

    for slot in small_steps(0, wanted, 1):
        square, row = kept[(slot + 1) * LANES], kept_rows[(slot + 1) * LANES]
        out[first + slot] = to_point(point, dims, points + row * dims) if by_row else square
        out_rows[first + slot] = row

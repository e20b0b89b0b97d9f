"""Finding all the points within a radius of each query, in the order of their rows.

A sub-group takes a leaf of sixteen adjacent queries, a packet, and walks the tree as one. A first
walk counts each query's points, and those that any query of the packet finds. A second lists the
latter as keys. Once those are sorted, each lane takes its own from the list, so sixteen rows of the
result cost one short sort.
"""

from __future__ import annotations

from ._arithmetic import narrow, steps
from ._declare import FLOATS, Int32s, Int64s, NdItem, Plan, Values, kernel
from ._declare import SUB_GROUP_WIDTH as LANES
from ._leaves import GROUPS, item_of, own_packet, to_box, to_lanes, vote
from ._pointers import from_bits
from ._registers import registers
from ._spirv import count_ones, lowest_bit
from ._sub_groups import broadcast, shuffle
from ._team import join


@kernel(plans=GROUPS, Values=FLOATS)
def find_within(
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
    sizes: Int32s,
    bound_bits: int,
    limit: int,
    lists: int,
    shift: int,
    unions: Int64s,
    out: Int64s,
) -> None:
    """Count for each query in `out`, up to `limit`, and for each packet in `unions`.

    If it `lists`, it writes each packet's keys to `out` instead, from where `unions` says.
    """
    team = join(item, plan)
    packet, lane, is_own = own_packet(team, first_packet)
    point, bound = queries + (packet * dims * LANES + lane), from_bits(queries, bound_bits)
    number, tile = item_of(packet_starts, items, packet), registers(bound)
    base = node_starts[number]
    count, leaves = narrow(node_starts[number + 1] - base >> 1), leaf_starts[number]
    node, found, union = narrow(min(count, int(is_own))), narrow(0), unions[packet] if lists else 0
    while True:
        node = broadcast(node, 0)  # Tells the compiler that the lanes stay together.
        if not node:
            break
        near, far = to_box(point, LANES, dims, boxes + 2 * (base + node) * dims)
        touches = (near < bound) & (found < narrow(limit))
        votes = vote(int(touches & (far >= bound)) << 8 | int(touches))
        if votes == 0:
            pass
        elif votes < 0x100 and not lists:
            # Counting whole nodes finds out quickly that a result is too large.
            union += sizes[base + node]
            found = narrow(found + (sizes[base + node] if touches else 0))
        elif node < count:
            node = narrow(2 * node)
            continue
        else:
            leaf, inside = leaves + node - count, narrow(0)
            to_lanes(point, dims, coordinates + (leaf * dims * LANES + lane), LANES, tile)
            for other in steps(0, LANES, 1):
                inside = narrow(inside | (1 << other if tile[other] < bound else 0))
            found = narrow(found + count_ones(inside))
            for level in steps(0, 4, 1):
                inside = narrow(inside | shuffle(inside, lane ^ 1 << level))
            inside = broadcast(inside, 0)
            if lists and inside >> lane & 1:
                place = count_ones(inside & (1 << lane) - 1)
                (out + union)[place] = packet << shift | rows[leaf * LANES + lane]
            union += count_ones(inside)
        node = narrow(node + 1 >> lowest_bit(node + 1))
        node = narrow(0 if node == 1 else node)
    if is_own and not lists:
        query = query_rows[packet * LANES + lane]
        if query >= 0:
            out[query] = min(found, limit)
        if lane == 0:
            unions[packet] = union


@kernel(plans=GROUPS, Values=FLOATS)
def fill_within(
    item: NdItem,
    plan: Plan,
    first_packet: int,
    points: Values,
    dims: int,
    queries: Values,
    query_rows: Int32s,
    bound_bits: int,
    shift: int,
    unions: Int64s,
    keys: Int64s,
    starts: Int64s,
    out_rows: Int32s,
    out: Values,
) -> None:
    """Go through a packet's sorted keys sixteen at a time, each lane writing its query's row."""
    team = join(item, plan)
    packet, lane, is_own = own_packet(team, first_packet)
    point, bound = queries + (packet * dims * LANES + lane), from_bits(queries, bound_bits)
    cursor, tile = starts[max(query_rows[packet * LANES + lane], 0)], registers(bound)
    stop = unions[packet + is_own]
    for first in steps(unions[packet], stop, LANES):
        size = narrow(min(stop - first, LANES))
        shared = narrow(keys[first + min(lane, size - 1)] & (1 << shift) - 1)
        to_lanes(point, dims, points + shared * dims, 1, tile)
        for other in steps(0, LANES, 1):
            row = broadcast(shared, other)
            if (other < size) & (tile[other] < bound):
                out_rows[cursor], out[cursor] = row, tile[other]
                cursor += 1

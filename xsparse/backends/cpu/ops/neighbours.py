"""Searches in which a packet of sixteen adjacent queries, one in each lane, walks a tree of boxes.

A packet enters a node if any lane may find a point there, and compares all its queries with all the
points of a leaf at once. Where boxes exclude nothing, as in many dimensions, those are the tiles of
a brute-force search.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import neighbours
from xsparse.ops.batches import Offsets, longest, pair_count

from .._box_trees import Leaves, bound, pack
from .._instructions import count_bits, lowest_bit
from .._jit import Loop, Pointer, Scratch, Split, helper
from .._kd_order import item_of
from .._lanes import (
    LANES,
    flatten,
    insert,
    lanes_before,
    lanes_under,
    tally,
    to_box,
    to_leaf,
    to_point,
)
from .._memory import Buffer, check_fits, empty
from .ordering import sort_into
from .scans import running_totals

_SLOTS = 64  # The neighbours that one pass finds. An insertion moves all of them.


class _Search(NamedTuple):
    packets: int
    step: int
    dims: int
    arguments: tuple[int | Buffer, ...]  # What every walk starts with.
    queries: Leaves


def _work(*given: Buffer) -> int:
    points, offsets, _, query_offsets, *_ = given
    pairs = pair_count(offsets, query_offsets)
    return pairs * (int(points.shape[1]) + 8) + 2**14 * len(offsets)


@implements(neighbours.nearest, work=_work)
def nearest(
    split: Split,
    points: Buffer,
    offsets: Offsets,
    queries: Buffer | None,
    query_offsets: Offsets,
    k: int,
) -> tuple[Buffer, Buffer]:
    search = _prepare(split, points, offsets, queries, query_offsets)
    queries = points if queries is None else queries
    squares, rows = empty((len(queries), k), points.dtype), empty((len(queries), k), np.int64)
    _check_room(squares, rows)
    most = min(k, longest(offsets))
    squares[:, most:], rows[:, most:] = np.inf, -1
    _select_all(search, np.arange(len(queries) + 1) * k, most, None, rows, squares)
    return squares, rows


@implements(neighbours.within, work=_work)
def within(
    split: Split,
    points: Buffer,
    offsets: Offsets,
    queries: Buffer | None,
    query_offsets: Offsets,
    bound: float,
    limit: int,
) -> tuple[Segments[Buffer], Buffer]:
    search = _prepare(split, points, offsets, queries, query_offsets)
    queries = points if queries is None else queries
    (packets, step, dims, arguments, leaves), dtype = search, points.dtype
    bounds = np.full(LANES, bound, dtype)
    scratch = Scratch(LANES * LANES, dtype), Scratch(LANES, dtype), Scratch(LANES, np.int32)
    walk = *arguments, bounds, limit, *scratch
    counts, unions = empty((len(queries),), np.int64), empty((packets,), np.int64)
    _gather(packets, step, *walk, unions, 0, counts, False)
    starts = running_totals(counts)
    rows, squares = empty((int(starts[-1]),), np.int32), empty((int(starts[-1]),), dtype)
    _check_room(squares, rows)
    if counts.max(initial=0) == limit:
        _select_all(search, starts, limit, bounds, rows, squares)
        step = split.step(8 * dims * limit)
        _measure(len(queries), step, points, queries, dims, starts, rows, squares)
    else:
        # Sorting each packet's points, whichever lane found them, sorts sixteen rows at once.
        firsts, shift = running_totals(unions), len(points).bit_length()
        keys = empty((int(firsts[-1]),), np.int64)
        _gather(packets, step, *walk, firsts, shift, keys, True)
        keys = sort_into(split, keys, packets << shift, keys)[0]
        step = split.step(8 * dims * int(unions.max(initial=0)))
        listed = points, dims, *leaves[1:], firsts, shift, keys, bounds, scratch[1], Scratch(LANES)
        _fill(packets, step, *listed, starts, rows, squares)
    return Segments(starts, rows), squares


def _check_room(squares: Buffer, rows: Buffer) -> None:
    """Refuse, before they are written, parts that each fit but not together with the roots."""
    try:
        check_fits((2 * squares.nbytes + rows.nbytes,), np.uint8)
    except MemoryError as error:
        raise MemoryError(f"{rows.size:,} neighbours are too many: {error}") from None


def _prepare(
    split: Split,
    points: Buffer,
    offsets: Offsets,
    queries: Buffer | None,
    query_offsets: Offsets,
) -> _Search:
    leaves, dims = pack(split, points, offsets), points.shape[1]
    packets = leaves if queries is None else pack(split, queries, query_offsets)
    # At worst a packet meets every point of its item.
    step = split.step(dims * longest(offsets) // 16 + 2**12)
    arguments = len(offsets), dims, *packets, *leaves, *bound(split, leaves)
    return _Search(len(packets.rows), step, dims, arguments, packets)


def _select_all(
    search: _Search, starts: Buffer, most: int, bounds: Buffer | None, rows: Buffer, squares: Buffer
) -> None:
    """Fill up to `most` places from each of `starts`: the nearest, or the lowest under `bounds`."""
    size, dtype = (_SLOTS + 1) * LANES, squares.dtype
    scratch = Scratch(LANES * LANES, dtype), Scratch(size, dtype), Scratch(size, np.int32)
    for done in range(0, most, _SLOTS):
        wanted = starts, done, min(most - done, _SLOTS), squares if bounds is None else bounds
        _select(
            search.packets,
            search.step,
            *(*search.arguments, *wanted, *scratch, rows, squares),
            bounds is not None,
        )


@Loop
def _select(
    chunk: int,
    start: int,
    stop: int,
    items: int,
    dims: int,
    packet_starts: Pointer,
    queries: Pointer,
    query_rows: Pointer,
    leaf_starts: Pointer,
    points: Pointer,
    rows: Pointer,
    node_starts: Pointer,
    boxes: Pointer,
    firsts: Pointer,
    sizes: Pointer,
    starts: Pointer,
    done: int,
    slots: int,
    bounds: Pointer,
    tile: Pointer,
    kept: Pointer,
    kept_rows: Pointer,
    out_rows: Pointer,
    out: Pointer,
    by_row: int,
) -> None:
    # `kept` has a vector for each slot, after one for the last neighbour of the pass before.
    for packet in range(start, stop):
        for lane in range(LANES):
            query = query_rows[packet * LANES + lane]
            is_open = query >= 0 and starts[query] + done < starts[query + 1]
            kept[lane], kept_rows[lane] = -1, -1
            if is_open and done:
                before = starts[query] + done - 1
                kept[lane], kept_rows[lane] = 0 if by_row else out[before], out_rows[before]
            for slot in range(1, slots + 1):
                kept[slot * LANES + lane] = np.inf if is_open else -1
                kept_rows[slot * LANES + lane] = -1

        item = item_of(packet_starts, items, packet)
        base, count = node_starts[item], node_starts[item + 1] - node_starts[item] >> 1
        node, trail = min(count, 1), 0  # `trail` has a bit for each level with a sibling to come.
        while node:
            if node < count:
                left = base + 2 * node
                to_box(queries, packet, dims, boxes, left, tile, 0)
                to_box(queries, packet, dims, boxes, left + 1, tile, 2)
                if by_row:
                    flatten(tile, 0, bounds)
                    flatten(tile, 2, bounds)
                to_left = lanes_before(tile, 0, firsts[left], kept, kept_rows, slots)
                to_right = lanes_before(tile, 2, firsts[left + 1], kept, kept_rows, slots)
                if to_left and to_right:
                    lead = 0 if by_row else _lead_of_right(tile, to_left | to_right)
                    is_right = 2 * lead + (firsts[left + 1] < firsts[left]) > 0
                    node, trail = 2 * node + is_right, 2 * trail + 1
                    continue
                if to_left or to_right:
                    node, trail = 2 * node + (to_left == 0), 2 * trail
                    continue
            else:
                to_box(queries, packet, dims, boxes, base + node, tile, 0)
                if by_row:
                    flatten(tile, 0, bounds)
                if lanes_before(tile, 0, firsts[base + node], kept, kept_rows, slots):
                    leaf = leaf_starts[item] + node - count
                    to_leaf(queries, packet, dims, points, leaf, tile)
                    for lane in range(LANES):
                        row = rows[leaf * LANES + lane]
                        if by_row:
                            flatten(tile, lane, bounds)
                        if lanes_before(tile, lane, row, kept, kept_rows, slots):
                            insert(tile, lane, row, kept, kept_rows, slots)
            if not trail:
                break
            up = lowest_bit(trail)
            node, trail = node >> up ^ 1, trail >> up ^ 1

        for lane in range(LANES):
            query = query_rows[packet * LANES + lane]
            if query >= 0:
                first = starts[query] + done
                for slot in range(min(slots, starts[query + 1] - first)):
                    place = (slot + 1) * LANES + lane
                    out_rows[first + slot], out[first + slot] = kept_rows[place], kept[place]


@helper
def _lead_of_right(tile: Pointer, lanes: int) -> int:
    """Let lanes vote for the child whose nearest point is nearer, or else its farthest."""
    left, right = lanes_under(tile, 0, tile, 2), lanes_under(tile, 2, tile, 0)
    tied = ~(left | right)
    left |= tied & lanes_under(tile, 1, tile, 3)
    right |= tied & lanes_under(tile, 3, tile, 1)
    lead: int = count_bits(right & lanes) - count_bits(left & lanes)
    return lead


@Loop
def _gather(
    chunk: int,
    start: int,
    stop: int,
    items: int,
    dims: int,
    packet_starts: Pointer,
    queries: Pointer,
    query_rows: Pointer,
    leaf_starts: Pointer,
    points: Pointer,
    rows: Pointer,
    node_starts: Pointer,
    boxes: Pointer,
    firsts: Pointer,
    sizes: Pointer,
    bound: Pointer,
    limit: int,
    tile: Pointer,
    bounds: Pointer,
    counts: Pointer,
    unions: Pointer,
    shift: int,
    out: Pointer,
    lists: int,
) -> None:
    # It counts each query's points in `out`, and in `unions` those that any lane of a packet finds.
    # If it `lists`, it writes the latter to `out` as keys, from where `unions` then says.
    for packet in range(start, stop):
        for lane in range(LANES):
            bounds[lane], counts[lane] = bound[lane], 0
        item = item_of(packet_starts, items, packet)
        base, count = node_starts[item], node_starts[item + 1] - node_starts[item] >> 1
        node, union = min(count, 1), unions[packet] if lists else 0
        while node:
            to_box(queries, packet, dims, boxes, base + node, tile, 0)
            touching = lanes_under(tile, 0, bounds, 0)
            if not touching:
                pass
            elif not lists and touching == lanes_under(tile, 1, bounds, 0):
                # Counting whole nodes finds out quickly that a result is too large.
                union += sizes[base + node]
                for lane in range(LANES):
                    counts[lane] += sizes[base + node] * (touching >> lane & 1)
            elif node < count:
                node *= 2
                continue
            else:
                leaf = leaf_starts[item] + node - count
                to_leaf(queries, packet, dims, points, leaf, tile)
                found = tally(tile, bounds, counts, limit)
                while found:
                    if lists:
                        out[union] = packet << shift | rows[leaf * LANES + lowest_bit(found)]
                    found, union = found & found - 1, union + 1
            node = node + 1 >> lowest_bit(node + 1)
            if node == 1:
                break
        if not lists:
            unions[packet] = union
            for lane in range(LANES):
                query = query_rows[packet * LANES + lane]
                if query >= 0:
                    out[query] = min(counts[lane], limit)


@Loop
def _fill(
    chunk: int,
    start: int,
    stop: int,
    points: Pointer,
    dims: int,
    queries: Pointer,
    query_rows: Pointer,
    unions: Pointer,
    shift: int,
    keys: Pointer,
    bound: Pointer,
    squares: Pointer,
    cursors: Pointer,
    starts: Pointer,
    out_rows: Pointer,
    out: Pointer,
) -> None:
    for packet in range(start, stop):
        for lane in range(LANES):
            cursors[lane] = starts[max(query_rows[packet * LANES + lane], 0)]
        for place in range(unions[packet], unions[packet + 1]):
            row = keys[place] & (1 << shift) - 1
            to_point(queries, packet, dims, points, row, squares)
            inside = lanes_under(squares, 0, bound, 0)
            while inside:
                lane, inside = lowest_bit(inside), inside & inside - 1
                cursor = cursors[lane]
                out_rows[cursor], out[cursor], cursors[lane] = row, squares[lane], cursor + 1


@Loop
def _measure(
    chunk: int,
    start: int,
    stop: int,
    points: Pointer,
    queries: Pointer,
    dims: int,
    starts: Pointer,
    rows: Pointer,
    out: Pointer,
) -> None:
    for query in range(start, stop):
        for place in range(starts[query], starts[query + 1]):
            out[place] = 0
            for axis in range(dims):
                difference = queries[query * dims + axis] - points[rows[place] * dims + axis]
                out[place] += difference * difference

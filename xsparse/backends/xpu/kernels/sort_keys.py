"""One pass of a stable radix sort, which runs from the lowest digit up.

A tile must know where its keys of each digit go, so one launch counts digits per tile, a scan of
that table, digit-major, gives the places, and another launch moves the keys. A digit is the `bits`
bits above `shift`: at most 11 on the "chunks" plan and at most 8 on "groups". With `numbered`, a
key's place is where it stands, and `places` is not read.
"""

from __future__ import annotations

import numpy as np

from ._arithmetic import narrow, small_quotient, small_steps, steps
from ._declare import SUB_GROUP_WIDTH, Array, Indices, Int64s, NdItem, Plan, inline, kernel
from ._pointers import retype
from ._spirv import count_ones, fetch_add, lowest_bit
from ._sub_groups import lanes_like, shuffle
from ._team import MAX_SUB_GROUPS, Team, barrier, join, scan, sub_group

_CHUNK_DIGITS = 2048
_DIGITS = 256
_GRAIN = 8  # Keys per lane per round, on the "groups" plan.
_STAGE = _GRAIN * SUB_GROUP_WIDTH * MAX_SUB_GROUPS  # Words. They first hold the table of counts.


@kernel(scratch=(_CHUNK_DIGITS // 2, 0))
def count_digits_chunks(
    item: NdItem, plan: Plan, keys: Int64s, shift: int, bits: int, counts: Int64s
) -> None:
    """Write how many keys of each digit each tile has."""
    team = join(item, plan)
    table, digits = retype(team.scratch, np.int32), 1 << bits
    for digit in steps(0, digits, 1):
        table[digit] = 0
    for place in steps(team.start, team.stop, 1):
        table[(keys[place] >> shift) & (digits - 1)] += 1
    for digit in steps(0, digits, 1):
        counts[digit * team.tiles + team.tile] = table[digit]


@inline
def _digit(key: int, shift: int, digits: int) -> int:
    return narrow((key >> shift) & (digits - 1))  # type: ignore[no-any-return]


@kernel(scratch=(_DIGITS // 2, 0))
def count_digits_groups(
    item: NdItem, plan: Plan, keys: Int64s, shift: int, bits: int, counts: Int64s
) -> None:
    """Write how many keys of each digit each tile has. Integers may be added in any order."""
    team = join(item, plan)
    table, digits, own = retype(team.scratch, np.int32), 1 << bits, keys + team.start
    for digit in small_steps(team.lane, digits, team.lanes):
        table[digit] = 0
    barrier(team)
    for place in small_steps(team.lane, team.stop - team.start, team.lanes):
        fetch_add(table, _digit(own[place], shift, digits), 1)
    barrier(team)
    for digit in small_steps(team.lane, digits, team.lanes):
        counts[digit * team.tiles + team.tile] = table[digit]


@kernel(scratch=(_CHUNK_DIGITS, 0))
def move_digits_chunks(
    item: NdItem,
    plan: Plan,
    keys: Int64s,
    places: Indices,
    numbered: int,
    shift: int,
    bits: int,
    bases: Int64s,
    out_keys: Int64s,
    out_places: Indices,
) -> None:
    """Append each key in turn to its digit's slice."""
    team = join(item, plan)
    cursors, digits = team.scratch, 1 << bits
    for digit in steps(0, digits, 1):
        cursors[digit] = bases[digit * team.tiles + team.tile]
    for place in steps(team.start, team.stop, 1):
        key = keys[place]
        digit = (key >> shift) & (digits - 1)
        slot = cursors[digit]
        cursors[digit] = slot + 1
        out_keys[slot] = key
        out_places[slot] = place if numbered else places[place]


@inline
def _rank_in_sub_groups(
    team: Team, keys: Array, count: int, shift: int, digits: int, table: Array, ranks: Array
) -> None:
    """Count each sub-group's digits in its row of `table`, and rank its keys among their like.

    A rank is stored above the key's digit.
    """
    part, lane = sub_group(team)
    start = narrow(part * _GRAIN * SUB_GROUP_WIDTH)
    for first in small_steps(start, min(start + _GRAIN * SUB_GROUP_WIDTH, count), SUB_GROUP_WIDTH):
        place = narrow(first + lane)
        digit = _digit(keys[place], shift, digits) if place < count else narrow(-1)
        peers = narrow(lanes_like(digit))
        leader, earlier = lowest_bit(peers), narrow(0)
        if (lane == leader) & (digit >= 0):
            earlier = fetch_add(table, narrow(part * _DIGITS + digit), count_ones(peers))
        rank = shuffle(earlier, leader) + count_ones(peers & narrow((1 << lane) - 1))
        ranks[place] = rank << 8 | digit


@inline
def _place_digits(team: Team, digits: int, table: Array, cursors: Array, gaps: Array) -> None:
    """Turn `table` into first ranks, and note how far each digit's ranks are from their slots."""
    running, cells = narrow(0), (team.lanes >> 4) * _DIGITS
    for first in small_steps(0, digits, team.lanes):
        digit, count = narrow(first + team.lane), narrow(0)
        stop = cells if digit < digits else 0
        for cell in small_steps(digit, stop, _DIGITS):
            count = narrow(count + table[cell])
        before, total = scan(team, count)
        rank, running = narrow(running + before), narrow(running + total)
        if digit < digits:
            gaps[digit] = cursors[digit] - rank
            cursors[digit] += count
        for cell in small_steps(digit, stop, _DIGITS):
            rank, table[cell] = narrow(rank + table[cell]), rank


@kernel(scratch=(2 * _DIGITS + _STAGE, _GRAIN // 2 + _GRAIN // 8))
def move_digits_groups(
    item: NdItem,
    plan: Plan,
    keys: Int64s,
    places: Indices,
    numbered: int,
    shift: int,
    bits: int,
    bases: Int64s,
    out_keys: Int64s,
    out_places: Indices,
) -> None:
    """Sort a round of keys in local memory, so that adjacent lanes touch adjacent words."""
    team = join(item, plan)
    lane, lanes, digits = narrow(team.lane), narrow(team.lanes), narrow(1 << bits)
    cursors, gaps, staged = team.scratch, team.scratch + _DIGITS, team.scratch + 2 * _DIGITS
    table, ranks = retype(staged, np.int32), retype(staged + _STAGE, np.int32)
    staged_digits = retype(ranks + _GRAIN * lanes, np.uint8)
    for digit in small_steps(lane, digits, lanes):
        cursors[digit] = bases[digit * team.tiles + team.tile]
    for first in steps(team.start, team.stop, _GRAIN * lanes):
        count, own = narrow(min(_GRAIN * lanes, team.stop - first)), keys + first
        for cell in small_steps(lane, (lanes >> 4) * _DIGITS, lanes):
            table[cell] = 0
        barrier(team)
        _rank_in_sub_groups(team, own, count, shift, digits, table, ranks)
        barrier(team)
        _place_digits(team, digits, table, cursors, gaps)
        barrier(team)
        for place in small_steps(lane, count, lanes):
            digit, part = ranks[place] & 255, small_quotient(place, _GRAIN * SUB_GROUP_WIDTH)
            rank = narrow((ranks[place] >> 8) + table[narrow(part * _DIGITS + digit)])
            ranks[place], staged_digits[rank] = rank, digit
        barrier(team)
        for place in small_steps(lane, count, lanes):
            staged[ranks[place]] = own[place]
        barrier(team)
        for rank in small_steps(lane, count, lanes):
            out_keys[gaps[staged_digits[rank]] + rank] = staged[rank]
        barrier(team)
        for place in small_steps(lane, count, lanes):
            staged[ranks[place]] = first + place if numbered else places[first + place]
        barrier(team)
        for rank in small_steps(lane, count, lanes):
            out_places[gaps[staged_digits[rank]] + rank] = staged[rank]
        barrier(team)

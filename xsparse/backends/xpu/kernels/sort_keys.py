"""One pass of a stable radix sort, which runs from the lowest digit up.

A tile must know where its keys of each digit go, so one launch counts digits per tile, a scan of
that table, digit-major, gives the places, and another launch moves the keys. A digit is the `bits`
bits above `shift`: at most 11 on the "chunks" plan and exactly 4 on "groups". With `numbered`, a
key's place is where it stands, and `places` is not read.
"""

from __future__ import annotations

import numpy as np

from ._arithmetic import steps
from ._declare import Array, Indices, Int64s, NdItem, Plan, inline, kernel
from ._pointers import retype
from ._team import Team, barrier, join, scan

_CHUNK_DIGITS = 2048
_DIGITS = 16
_GRAIN = 8  # Keys per lane per round, on the "groups" plan.


@inline
def _count_digits(team: Team, keys: Array, shift: int, bits: int, counts: Array) -> None:
    """Count in a column of local memory per lane, which needs no atomics."""
    columns = retype(team.scratch, np.int32)
    digits, lanes = 1 << bits, team.lanes
    for cell in steps(team.lane, digits * lanes, lanes):
        columns[cell] = 0
    for place in steps(team.start + team.lane, team.stop, lanes):
        columns[((keys[place] >> shift) & (digits - 1)) * lanes + team.lane] += 1
    barrier(team)
    for digit in steps(team.lane, digits, lanes):
        total = 0
        for cell in steps(digit * lanes, digit * lanes + lanes, 1):
            total += columns[cell]
        counts[digit * team.tiles + team.tile] = total


@kernel(scratch=(_CHUNK_DIGITS // 2, 0))
def count_digits_chunks(
    item: NdItem, plan: Plan, keys: Int64s, shift: int, bits: int, counts: Int64s
) -> None:
    """Write how many keys of each digit each tile has."""
    _count_digits(join(item, plan), keys, shift, bits, counts)


@kernel(scratch=(0, _DIGITS // 2))
def count_digits_groups(
    item: NdItem, plan: Plan, keys: Int64s, shift: int, bits: int, counts: Int64s
) -> None:
    """Write how many keys of each digit each tile has."""
    _count_digits(join(item, plan), keys, shift, bits, counts)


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
def _rank_round(
    team: Team, keys: Array, count: int, shift: int, table: Array, order: Array
) -> None:
    """Sort the places of `count` keys into `order`. Each row of `table` then ends in its end."""
    lane, lanes = team.lane, team.lanes
    start, stop = _GRAIN * lane, min(_GRAIN * lane + _GRAIN, count)
    for cell in steps(lane, _DIGITS * lanes, lanes):
        table[cell] = 0
    for place in steps(start, stop, 1):
        table[((keys[place] >> shift) & (_DIGITS - 1)) * lanes + lane] += 1
    barrier(team)
    total = 0
    for cell in steps(_DIGITS * lane, _DIGITS * lane + _DIGITS, 1):
        total += table[cell]
    running = scan(team, total)[0]
    for cell in steps(_DIGITS * lane, _DIGITS * lane + _DIGITS, 1):
        running, table[cell] = running + table[cell], running
    barrier(team)
    for place in steps(start, stop, 1):
        cell = ((keys[place] >> shift) & (_DIGITS - 1)) * lanes + lane
        order[table[cell]] = place
        table[cell] += 1
    barrier(team)


@kernel(scratch=(_DIGITS, (_DIGITS + _GRAIN) // 4))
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
    """Rank a round of keys in local memory first, so that adjacent lanes write adjacent slots."""
    team = join(item, plan)
    lane, lanes, cursors = team.lane, team.lanes, team.scratch
    table = retype(team.scratch + _DIGITS, np.int16)
    order = table + _DIGITS * lanes
    for digit in steps(lane, _DIGITS, lanes):
        cursors[digit] = bases[digit * team.tiles + team.tile]
    for first in steps(team.start, team.stop, _GRAIN * lanes):
        count = min(_GRAIN * lanes, team.stop - first)
        _rank_round(team, keys + first, count, shift, table, order)
        for rank in steps(lane, count, lanes):
            place = first + order[rank]
            digit = (keys[place] >> shift) & (_DIGITS - 1)
            slot = cursors[digit] + rank - (table[digit * lanes - 1] if digit else 0)
            out_keys[slot] = keys[place]
            out_places[slot] = place if numbered else places[place]
        barrier(team)
        for digit in steps(lane, _DIGITS, lanes):
            earlier = table[digit * lanes - 1] if digit else 0
            cursors[digit] += table[digit * lanes + lanes - 1] - earlier
        barrier(team)

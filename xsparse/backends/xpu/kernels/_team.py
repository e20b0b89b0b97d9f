"""A work-group's tile of the work, and how its work-items, or lanes, cooperate.

Built for the "chunks" plan there is one lane, and the compiler removes every barrier here.
"""

from __future__ import annotations

from typing import NamedTuple

from numba_dpex import kernel_api

from ._arithmetic import small_quotient, steps
from ._declare import Array, NdItem, Plan, inline
from ._pointers import is_solo

_RAKE = 16  # Lanes whose values one lane scans serially.
SCRATCH = (_RAKE, 1)  # The local memory of `scan`, which every kernel gets before its own.


class Team(NamedTuple):
    """Where a work-item stands. A launch covers ``[0, size)`` with `tiles` tiles, in each layer."""

    item: NdItem
    solo: bool
    lane: int
    lanes: int
    group: int  # layer * tiles + tile
    layer: int
    tile: int
    tiles: int
    start: int
    stop: int
    size: int
    sums: Array  # Local memory for `scan`: a word per lane, and one per rake of up to 256 lanes.
    scratch: Array  # The local memory that the kernel asked for.


@inline
def join(item: NdItem, plan: Plan) -> Team:
    """Locate the calling work-item."""
    size, span, tiles, first_group, local = plan
    solo = is_solo(local)
    lane = 0 if solo else item.get_local_id(0)
    lanes = 1 if solo else item.get_local_range(0)
    group = first_group + item.get_group().get_group_id(0)
    layer = small_quotient(group, tiles)
    tile = group - layer * tiles
    start = tile * span
    stop = start + min(span, size - start)
    scratch = local + (lanes + _RAKE)
    return Team(
        item, solo, lane, lanes, group, layer, tile, tiles, start, stop, size, local, scratch
    )


@inline
def barrier(team: Team) -> None:
    """Wait for the other lanes and their writes. Every lane must call it."""
    if not team.solo:
        kernel_api.group_barrier(team.item.get_group())


@inline
def scan(team: Team, value: int) -> tuple[int, int]:
    """Sum the values of the earlier lanes, and of all. Every lane must call it."""
    if team.solo:
        return 0, value
    sums, lane, lanes = team.sums, team.lane, team.lanes
    sums[lane] = value
    barrier(team)
    if lane * _RAKE < lanes:
        running = 0
        for place in steps(lane * _RAKE, min(lane * _RAKE + _RAKE, lanes), 1):
            running, sums[place] = running + sums[place], running
        sums[lanes + lane] = running
    barrier(team)
    before, total = sums[lane], 0
    for rake in steps(0, small_quotient(lanes + _RAKE - 1, _RAKE), 1):
        total += sums[lanes + rake]
        if rake * _RAKE + _RAKE <= lane:
            before += sums[lanes + rake]
    barrier(team)
    return before, total


@inline
def publish_total(team: Team, value: int, totals: Array) -> None:
    """Store the sum of the lanes' values as this work-group's total. Every lane must call it."""
    total = scan(team, value)[1]
    if team.lane == 0:
        totals[team.group] = total


@inline
def extremes(team: Team, least: int, greatest: int, scratch: Array) -> tuple[int, int]:
    """Combine the lanes' bounds, in two items of `scratch` per lane. Every lane must call it."""
    if team.solo:
        return least, greatest
    lane, lanes = team.lane, team.lanes
    scratch[lane], scratch[lanes + lane] = least, greatest
    half = lanes >> 1
    while half > 0:
        barrier(team)
        if lane < half:
            scratch[lane] = min(scratch[lane], scratch[lane + half])
            scratch[lanes + lane] = max(scratch[lanes + lane], scratch[lanes + lane + half])
        half >>= 1
    barrier(team)
    return scratch[0], scratch[lanes]

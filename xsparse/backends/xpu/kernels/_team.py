"""A work-group's tile of the work, and how its work-items, or lanes, cooperate.

Built for the "chunks" plan there is one lane, and the compiler removes every barrier here.
"""

from __future__ import annotations

from typing import NamedTuple

from ._arithmetic import like, narrow, small_quotient, steps
from ._declare import SUB_GROUP_WIDTH, Array, NdItem, Plan, inline
from ._pointers import is_solo, retype_as
from ._spirv import full_barrier, local_barrier
from ._sub_groups import broadcast, shuffle, sum_before

MAX_SUB_GROUPS = 16  # In a work-group.
_SUMS = MAX_SUB_GROUPS + 1
SCRATCH = (_SUMS, 0)  # The local memory of `scan`, which every kernel gets before its own.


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
    sums: Array  # Local memory for `scan`: a word per sub-group.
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
    scratch = local + _SUMS
    return Team(
        item, solo, lane, lanes, group, layer, tile, tiles, start, stop, size, local, scratch
    )


@inline
def sub_group(team: Team) -> tuple[int, int]:
    """Return the lane's sub-group, which the compiler then knows is shared, and its place there."""
    return broadcast(narrow(team.lane >> 4), 0), narrow(team.lane & (SUB_GROUP_WIDTH - 1))


@inline
def barrier(team: Team) -> None:
    """Wait for the other lanes and their writes to local memory. Every lane must call it."""
    if not team.solo:
        local_barrier()


@inline
def global_barrier(team: Team) -> None:
    """Do `barrier`, and wait for the writes to arrays too."""
    if not team.solo:
        full_barrier()


@inline
def scan(team: Team, value: int) -> tuple[int, int]:
    """Sum the values of the earlier lanes, and of all, in their type. Every lane must call it."""
    if team.solo:
        return like(value, 0), value
    sums, (own, lane) = retype_as(team.sums, value), sub_group(team)
    before = sum_before(value)
    if lane == SUB_GROUP_WIDTH - 1:
        sums[own] = before + value
    barrier(team)
    part = sums[lane] if lane * SUB_GROUP_WIDTH < team.lanes else like(value, 0)
    barrier(team)
    earlier = sum_before(part)
    total = broadcast(like(value, earlier + part), SUB_GROUP_WIDTH - 1)
    return like(value, before + broadcast(earlier, own)), total


@inline
def publish_total(team: Team, value: int, totals: Array) -> None:
    """Store the sum of the lanes' values as this work-group's total. Every lane must call it."""
    total = scan(team, value)[1]
    if team.lane == 0:
        totals[team.group] = total


@inline
def extremes(team: Team, least: int, greatest: int, scratch: Array) -> tuple[int, int]:
    """Combine the lanes' bounds, in two items of `scratch` per sub-group. All must call it."""
    if team.solo:
        return least, greatest
    own, lane = sub_group(team)
    for level in steps(0, 4, 1):
        least = min(least, shuffle(least, lane ^ (1 << level)))
        greatest = max(greatest, shuffle(greatest, lane ^ (1 << level)))
    if lane == 0:
        scratch[2 * own], scratch[2 * own + 1] = least, greatest
    barrier(team)
    least, greatest = scratch[0], scratch[1]
    for other in steps(1, team.lanes >> 4, 1):
        least, greatest = min(least, scratch[2 * other]), max(greatest, scratch[2 * other + 1])
    return least, greatest

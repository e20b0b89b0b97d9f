"""Running totals.

Work-groups cannot wait for each other, so there are three launches: each tile's total, a scan of
those totals by one work-group, and a scan of each tile from its base. In a scan a work-item takes
a few adjacent counts per round. The other primitives use the middle launch on totals of their own.
"""

from __future__ import annotations

from ._arithmetic import narrow, small_steps, steps
from ._declare import BOTH_PLANS, Array, Indices, Int64s, NdItem, Plan, inline, kernel
from ._registers import registers
from ._team import Team, barrier, join, publish_total, scan

_GRAIN_BITS = 3
_GRAIN = 1 << _GRAIN_BITS  # Counts per lane per round, on the "groups" plan.


@kernel(plans=BOTH_PLANS)
def tile_sums(item: NdItem, plan: Plan, counts: Indices, totals: Int64s) -> None:
    """Write the sum of each tile."""
    team = join(item, plan)
    total = 0
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        total += counts[place]
    publish_total(team, total, totals)


@inline
def _finish(team: Team, total: int, signs: int, out: Array, checked: int) -> None:
    if team.lane == 0 and team.stop == team.size:
        out[team.size] = total
    if checked and signs < 0:
        out[team.size + 1] = 1


@kernel()
def scan_tiles_chunks(
    item: NdItem, plan: Plan, counts: Indices, bases: Int64s, out: Int64s, checked: int
) -> None:
    """Write the sum of the counts before each place, and then of all. `out` may be `counts`.

    The first tile does not read `bases`. If `checked`, a negative count or sum sets the entry after
    those to 1, which the caller has cleared.
    """
    team = join(item, plan)
    running, signs = bases[team.tile] if team.tile > 0 else 0, 0
    for place in steps(team.start, team.stop, 1):
        count = counts[place]
        out[place] = running
        running += count
        # The first sum of counts that passes 2**63 wraps to a negative number.
        signs |= count | running
    _finish(team, running, signs, out, checked)


@inline
def _cell(place: int) -> int:
    """Leave a gap after each lane's counts, so that lanes use different banks of local memory."""
    return narrow(place + (place >> _GRAIN_BITS))  # type: ignore[no-any-return]


@kernel(scratch=(0, _GRAIN + 1))
def scan_tiles_groups(
    item: NdItem, plan: Plan, counts: Indices, bases: Int64s, out: Int64s, checked: int
) -> None:
    """Do the same by way of local memory, so that adjacent lanes touch adjacent words."""
    team = join(item, plan)
    running, signs = bases[team.tile] if team.tile > 0 else 0, 0
    staged, own = team.scratch, team.scratch + _cell(narrow(_GRAIN * team.lane))
    for first in steps(team.start, team.stop, _GRAIN * team.lanes):
        left = narrow(min(team.stop - first, _GRAIN * team.lanes))
        for place in small_steps(team.lane, _GRAIN * team.lanes, team.lanes):
            staged[_cell(place)] = counts[first + place] if place < left else 0
        barrier(team)
        values, subtotal = registers(running), 0
        for each in steps(0, _GRAIN, 1):
            values[each] = own[each]
            subtotal += values[each]
        before, total = scan(team, subtotal)
        before += running
        for each in steps(0, _GRAIN, 1):
            own[each] = before
            before += values[each]
            signs |= values[each] | before
        barrier(team)
        for place in small_steps(team.lane, left, team.lanes):
            (out + first)[place] = staged[_cell(place)]
        running += total
    _finish(team, running, signs, out, checked)

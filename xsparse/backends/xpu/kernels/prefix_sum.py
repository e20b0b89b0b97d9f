"""Running totals.

Work-groups cannot wait for each other, so there are three launches: each tile's total, a scan of
those totals by one work-group, and a scan of each tile from its base. In a scan a work-item takes
a few adjacent counts per round. The other primitives use the middle launch on totals of their own.
"""

from __future__ import annotations

from ._arithmetic import narrow, steps
from ._declare import BOTH_PLANS, Indices, Int64s, NdItem, Plan, kernel
from ._registers import registers
from ._team import join, publish_total, scan

_GRAIN = 8  # Counts per lane per round, on the "groups" plan.


@kernel(plans=BOTH_PLANS)
def tile_sums(item: NdItem, plan: Plan, counts: Indices, totals: Int64s) -> None:
    """Write the sum of each tile."""
    team = join(item, plan)
    total = 0
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        total += counts[place]
    publish_total(team, total, totals)


@kernel(plans=BOTH_PLANS)
def scan_tiles(
    item: NdItem, plan: Plan, counts: Indices, bases: Int64s, out: Int64s, checked: int
) -> None:
    """Write the sum of the counts before each place, and then of all. `out` may be `counts`.

    The first tile does not read `bases`. If `checked`, a negative count or sum sets the entry after
    those to 1, which the caller has cleared.
    """
    team = join(item, plan)
    running = bases[team.tile] if team.tile > 0 else 0
    signs = 0
    for first in steps(team.start, team.stop, 1 if team.solo else _GRAIN * team.lanes):
        start, grain = first + _GRAIN * team.lane, 1 if team.solo else _GRAIN
        own, left, subtotal = registers(running), narrow(team.stop - start), 0
        for each in steps(0, grain, 1):
            own[each] = counts[start + each] if team.solo or each < left else 0
            subtotal += own[each]
        before, total = scan(team, subtotal)
        before += running
        for each in steps(0, grain, 1):
            if team.solo or each < left:
                out[start + each] = before
            before += own[each]
            # The first sum of counts that passes 2**63 wraps to a negative number.
            signs |= own[each] | before
        running += total
    if team.lane == 0 and team.stop == team.size:
        out[team.size] = running
    if checked and signs < 0:
        out[team.size + 1] = 1

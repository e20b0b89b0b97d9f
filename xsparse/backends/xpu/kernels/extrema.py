"""The least and greatest of an index.

A work-item bounds its share of a tile, and the work-group writes one pair. Work-groups cannot wait
for each other, so a second launch of one work-group runs the same kernel over those pairs.
"""

from __future__ import annotations

from ._arithmetic import steps
from ._declare import BOTH_PLANS, Indices, Int64s, NdItem, Plan, kernel
from ._team import MAX_SUB_GROUPS, extremes, join


@kernel(plans=BOTH_PLANS, scratch=(2 * MAX_SUB_GROUPS, 0))
def extrema(item: NdItem, plan: Plan, index: Indices, bounds: Int64s) -> None:
    """Write each tile's least and greatest. No tile is empty."""
    team = join(item, plan)
    least = greatest = index[team.start]
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        least, greatest = min(least, index[place]), max(greatest, index[place])
    least, greatest = extremes(team, least, greatest, team.scratch)
    if team.lane == 0:
        bounds[2 * team.tile], bounds[2 * team.tile + 1] = least, greatest

"""The bounds of a cloud of x, y, z points, and the voxel that each point is in.

A work-item takes one point at a time. Each tile writes its bounds as two points, so a second launch
of one work-group can bound those; an empty tile's are infinite, and are skipped like any other.
"""

from __future__ import annotations

from ._arithmetic import steps
from ._declare import BOTH_PLANS, FLOATS, Array, Int64s, NdItem, Plan, Values, inline, kernel
from ._pointers import from_bits, retype
from ._team import Team, barrier, extremes, join, publish_total


@inline
def _publish(team: Team, least: int, greatest: int, bounds: Array) -> None:
    least, greatest = extremes(team, least, greatest, retype(team.scratch, bounds))
    if team.lane == 0:
        bounds[6 * team.tile], bounds[6 * team.tile + 3] = least, greatest
    barrier(team)


@kernel(plans=BOTH_PLANS, scratch=(0, 2), Values=FLOATS)
def finite_bounds(
    item: NdItem, plan: Plan, points: Values, infinity: int, bounds: Values, totals: Int64s
) -> None:
    """Count and bound each tile's finite points. `infinity` is given as its bits."""
    team = join(item, plan)
    top = from_bits(points, infinity)
    low_x = low_y = low_z = top
    high_x = high_y = high_z = -top
    count = 0
    for place in steps(3 * (team.start + team.lane), 3 * team.stop, 3 * team.lanes):
        x, y, z = points[place], points[place + 1], points[place + 2]
        if (-top < x < top) & (-top < y < top) & (-top < z < top):
            low_x, low_y, low_z = min(low_x, x), min(low_y, y), min(low_z, z)
            high_x, high_y, high_z = max(high_x, x), max(high_y, y), max(high_z, z)
            count += 1
    _publish(team, low_x, high_x, bounds)
    _publish(team, low_y, high_y, bounds + 1)
    _publish(team, low_z, high_z, bounds + 2)
    publish_total(team, count, totals)


@kernel(Values=FLOATS)
def quantize(
    item: NdItem, plan: Plan, points: Values, axes: Int64s, base: int, keys: Int64s
) -> None:
    """Write each point's key, or -1.

    For x, y and z, `axes` has the bits of the lower bound, upper bound and voxel size, then the
    extent. There is no product of floats, so nothing can be contracted.
    """
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        key, weight, inside = base, 1, True
        for axis in steps(0, 3, 1):
            along, limits = points[3 * place + axis], axes + 4 * axis
            lower, size = from_bits(points, limits[0]), from_bits(points, limits[2])
            inside &= (along >= lower) & (along < from_bits(points, limits[1]))
            if inside:
                key += min(int((along - lower) / size), limits[3] - 1) * weight
            weight *= limits[3]
        keys[place] = key if inside else -1

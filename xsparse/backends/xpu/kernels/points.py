"""The bounds of a cloud of x, y, z points, and the voxel that each point is in.

A work-item takes one point at a time. Each tile writes its bounds as two points, so a second launch
of one work-group can bound those; an empty tile's are infinite, and are skipped like any other.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ._arithmetic import steps
from ._declare import BOTH_PLANS, FLOATS, Array, Int64s, NdItem, Plan, Values, inline, kernel
from ._pointers import from_bits, retype
from ._team import MAX_SUB_GROUPS, Team, barrier, extremes, join, publish_total


@inline
def _publish(team: Team, least: int, greatest: int, bounds: Array) -> None:
    least, greatest = extremes(team, least, greatest, retype(team.scratch, bounds))
    if team.lane == 0:
        bounds[6 * team.tile], bounds[6 * team.tile + 3] = least, greatest
    barrier(team)


@kernel(plans=BOTH_PLANS, scratch=(2 * MAX_SUB_GROUPS, 0), Values=FLOATS)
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


class _Axis(NamedTuple):
    lower: Any
    upper: Any
    size: Any
    extent: int


@inline
def _axis(points: Array, fields: Array) -> _Axis:
    lower, upper = from_bits(points, fields[0]), from_bits(points, fields[1])
    return _Axis(lower, upper, from_bits(points, fields[2]), fields[3])


@inline
def _holds(axis: _Axis, coordinate: Any) -> Any:
    return (coordinate >= axis.lower) & (coordinate < axis.upper)


@inline
def _cell(axis: _Axis, coordinate: Any) -> int:
    return min(int((coordinate - axis.lower) / axis.size), axis.extent - 1)


@kernel(Values=FLOATS)
def quantize(
    item: NdItem, plan: Plan, points: Values, axes: Int64s, base: int, keys: Int64s
) -> None:
    """Write each point's key, or -1.

    For x, y and z, `axes` has the bits of the lower bound, upper bound and voxel size, then the
    extent. There is no product of floats, so nothing can be contracted.
    """
    team = join(item, plan)
    across, along, up = _axis(points, axes), _axis(points, axes + 4), _axis(points, axes + 8)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        x, y, z = points[3 * place], points[3 * place + 1], points[3 * place + 2]
        key = -1
        if _holds(across, x) & _holds(along, y) & _holds(up, z):
            row = _cell(up, z) * along.extent + _cell(along, y)
            key = base + row * across.extent + _cell(across, x)
        keys[place] = key

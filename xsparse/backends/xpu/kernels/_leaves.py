"""Leaves of sixteen points, which a sub-group holds one in each lane, and the trees over them.

A leaf has a row of sixteen for each axis. A lane with no point has infinite coordinates and the row
number -1. An item's leaves are rounded up to a power of two, `c`, and its nodes are 1 to ``2c - 1``
as in a heap, with the leaves from `c` on. A node's box is its least coordinates and then its
greatest. No product is fused with a sum, so a box's distance never exceeds that of a point in it.
"""

from __future__ import annotations

from typing import TypeAlias

from ._arithmetic import lower_bound, narrow, small_steps, steps
from ._declare import SUB_GROUP_WIDTH as LANES
from ._declare import Array, inline
from ._pointers import from_bits
from ._sub_groups import broadcast, sum_all
from ._team import Team, sub_group

Real: TypeAlias = float  # Of the build's dtype.

GROUPS = ("groups",)  # The CPU device runs these builds too, with a sub-group in a vector.
NO_ROW = 2**31 - 1


@inline
def own_lane(team: Team) -> tuple[int, int]:
    """Do `sub_group`, so that the CPU device's compiler sees adjacent lanes read adjacent items."""
    own = sub_group(team)[0]
    return own, team.lane - own * LANES


@inline
def own_packet(team: Team, first: int) -> tuple[int, int, bool]:
    """Return the sub-group's leaf of queries, the lane, and whether the leaf is really its own.

    A spare sub-group must idle, not return: the CPU device would then mask every later branch.
    """
    own, lane = own_lane(team)
    return first + min(team.start + own, team.stop - 1), lane, team.start + own < team.stop


@inline
def vote(value: int) -> int:
    """Sum the lanes' 32 bits. Only a broadcast tells the CPU device that they all get the same."""
    total: int = broadcast(sum_all(narrow(value)), 0)
    return total


@inline
def item_of(starts: Array, items: int, place: int) -> int:
    """Find the item that a row or a leaf is in."""
    return lower_bound(starts, 0, items, place + 1) - 1


@inline
def lesser(left: Real, right: Real) -> Real:
    """Do `min`, with no care for NaN."""
    return left if left < right else right


@inline
def greater(left: Real, right: Real) -> Real:
    """Do `max`, with no care for NaN."""
    return left if left > right else right


@inline
def is_before(square: Real, row: int, other: Real, other_row: int) -> bool:
    """Compare squared distances, and then rows."""
    return (square < other) | ((square == other) & (row < other_row))


@inline
def to_box(point: Array, stride: int, dims: int, box: Array) -> tuple[Real, Real]:
    """Return the squared distances from a point to the nearest of a box, and to the farthest."""
    near = far = zero = from_bits(box, 0)
    for axis in small_steps(0, dims, 1):
        own = point[axis * stride]
        below, above = box[axis] - own, own - box[narrow(dims + axis)]
        gap, reach = greater(greater(below, above), zero), lesser(below, above)
        near, far = near + gap * gap, far + reach * reach
    return near, far


@inline
def to_point(point: Array, dims: int, other: Array) -> Real:
    """Return the squared distance from a point of a leaf to one whose coordinates are adjacent."""
    total: Real = from_bits(point, 0)
    for axis in small_steps(0, dims, 1):
        difference = point[axis * LANES] - other[axis]
        total += difference * difference
    return total


@inline
def to_lanes(point: Array, dims: int, other: Array, stride: int, tile: Array) -> None:
    """Put in registers the squared distances from a point of a leaf to each lane's `other`."""
    for lane in steps(0, LANES, 1):
        tile[lane] = from_bits(point, 0)
    for axis in small_steps(0, dims, 1):
        own, shared = point[axis * LANES], other[axis * stride]
        for lane in steps(0, LANES, 1):
            difference = own - broadcast(shared, lane)
            tile[lane] += difference * difference

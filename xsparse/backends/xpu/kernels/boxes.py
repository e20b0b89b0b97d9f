"""Rotated boxes, as `xsparse.ops.boxes` describes them. A work-item takes a pair at a time.

The overlap needs no list of vertices, so it stays in registers and has one branch that matters:
most pairs are far apart, and cost one comparison.

Suppression goes through the boxes in blocks, so that its memory and each launch stay bounded. One
launch marks, in words of 32 bits, the later boxes that each of a block's overlaps. One work-group
then settles the block in order, and strikes out what its kept boxes have marked.
"""

from __future__ import annotations

import numpy as np

from ._arithmetic import divide, narrow, small_steps, steps
from ._declare import (
    BOTH_PLANS,
    FLOATS,
    SUB_GROUP_WIDTH,
    Array,
    Bytes,
    Divisor,
    Int32s,
    Int64s,
    NdItem,
    Plan,
    Values,
    inline,
    kernel,
)
from ._leaves import Real, greater, item_of, lesser
from ._pointers import from_bits
from ._spirv import lowest_bit
from ._team import Team, global_barrier, join, sub_group

X, Y, Z, HALF_X, HALF_Y, HALF_Z, COS, SIN, FIELDS = range(9)
_WORD = 32


@inline
def _abs(value: Real) -> Real:
    """The built-in one would import a function that no GPU has."""
    return greater(value, -value)


@inline
def _clamp(value: Real, half: Real) -> Real:
    return lesser(greater(value, -half), half)


@inline
def _in_frame(box: Array, point: Array) -> tuple[Real, Real, Real]:
    x, y = point[X] - box[X], point[Y] - box[Y]
    return x * box[COS] + y * box[SIN], y * box[COS] - x * box[SIN], point[Z] - box[Z]


@inline
def _are_near(a: Array, b: Array) -> bool:
    x, y, reach = b[X] - a[X], b[Y] - a[Y], (a[HALF_X] + a[HALF_Y]) + (b[HALF_X] + b[HALF_Y])
    return bool(x * x + y * y < reach * reach)


@inline
def _swept(x0: Real, y0: Real, x1: Real, y1: Real, half_x: Real, half_y: Real) -> Real:
    """Integrate x over y along an edge, with both clamped to the box."""
    start, stop = _clamp(y0, half_y), _clamp(y1, half_y)
    if start == stop:
        return stop - start
    enter = x0 + (x1 - x0) * ((start - y0) / (y1 - y0))
    leave = x1 + (x1 - x0) * ((stop - y1) / (y1 - y0))
    low, high = lesser(enter, leave), greater(enter, leave)
    inner_low, inner_high = _clamp(low, half_x), _clamp(high, half_x)
    left = lesser(high, -half_x) - lesser(low, -half_x)
    right = greater(high, half_x) - greater(low, half_x)
    inside = inner_high - inner_low
    two: Real = np.float32(2)  # type: ignore[assignment]
    moment = (right - left) * half_x + inside * (inner_low + inner_high) / two
    mean = moment / (left + inside + right) if inner_high > inner_low else inner_low
    return mean * (stop - start)


@inline
def _overlap(a: Array, b: Array, has_height: int) -> Real:
    zero: Real = from_bits(a, 0)
    x, y, z = _in_frame(a, b)
    ax, ay, az, bx, by, bz = a[HALF_X], a[HALF_Y], a[HALF_Z], b[HALF_X], b[HALF_Y], b[HALF_Z]
    cos, sin = b[COS] * a[COS] + b[SIN] * a[SIN], b[SIN] * a[COS] - b[COS] * a[SIN]
    if sin == zero:
        cos = cos / _abs(cos)
    ux, uy, vx, vy = bx * cos, bx * sin, -by * sin, by * cos
    if not (
        (_abs(x) < ax + _abs(ux) + _abs(vx))
        & (_abs(y) < ay + _abs(uy) + _abs(vy))
        & (_abs(x * cos + y * sin) < bx + ax * _abs(cos) + ay * _abs(sin))
        & (_abs(y * cos - x * sin) < by + ax * _abs(sin) + ay * _abs(cos))
    ):
        return zero
    shared, x0, y0 = zero, x + (ux - vx), y + (uy - vy)
    for _ in small_steps(0, 4, 1):
        x1, y1 = x + (ux + vx), y + (uy + vy)
        shared += _swept(x0, y0, x1, y1, ax, ay)
        x0, y0, ux, uy, vx, vy = x1, y1, vx, vy, -ux, -uy
    own, other = (ax + ax) * (ay + ay), (bx + bx) * (by + by)
    shared = lesser(shared, lesser(own, other))
    if has_height:
        height = lesser(lesser(az, z + bz) - greater(-az, z - bz), lesser(az + az, bz + bz))
        shared, own, other = shared * greater(height, zero), own * (az + az), other * (bz + bz)
    return shared / (own + other - shared) if shared > zero else zero


@inline
def _first_place(team: Team) -> int:
    """Go by the sub-group, which fixes its width. With 32 lanes, float64 would spill."""
    if team.solo:
        return team.start
    own, lane = sub_group(team)
    return team.start + own * SUB_GROUP_WIDTH + lane


@kernel(plans=BOTH_PLANS, Values=FLOATS)
def box_overlaps(
    item: NdItem,
    plan: Plan,
    boxes: Values,
    others: Values,
    width: Divisor,
    has_height: int,
    out: Values,
) -> None:
    """Write the IoU of each pair."""
    team = join(item, plan)
    for place in steps(_first_place(team), team.stop, team.lanes):
        row, column = divide(place, width)
        a, b = boxes + row * FIELDS, others + column * FIELDS
        out[place] = _overlap(a, b, has_height) if _are_near(a, b) else from_bits(out, 0)


@kernel(plans=BOTH_PLANS, Values=FLOATS)
def mark_overlaps(
    item: NdItem,
    plan: Plan,
    boxes: Values,
    offsets: Int64s,
    items: int,
    threshold: int,
    first: int,
    block: Divisor,
    struck: Int32s,
    masks: Int32s,
) -> None:
    """Write a word for each 32 boxes from `first` on, and within that for each box of the block.

    Adjacent lanes have adjacent boxes of the block, so they all read the same later one.
    """
    team = join(item, plan)
    for place in steps(_first_place(team), team.stop, team.lanes):
        word, row = divide(place, block)
        row, begin, mask = first + row, first + word * _WORD, narrow(0)
        if row < begin + _WORD and not struck[row >> 5] >> (row & 31) & 1:
            a, later, gone = boxes + row * FIELDS, boxes + begin * FIELDS, struck[begin >> 5]
            size = narrow(min(offsets[item_of(offsets, items, row) + 1] - begin, _WORD))
            near = narrow(0)
            for bit in small_steps(0, size, 1):
                near = narrow(near | (1 << bit if _are_near(a, later + bit * FIELDS) else 0))
            near = narrow(near & ~gone & (-2 << row - begin if row >= begin else -1))
            while near:
                bit, near = lowest_bit(near), narrow(near & near - 1)
                if _overlap(a, later + bit * FIELDS, 0) > from_bits(boxes, threshold):
                    mask = narrow(mask | 1 << bit)
        masks[place] = mask


@kernel(plans=BOTH_PLANS)
def strike_overlaps(
    item: NdItem, plan: Plan, masks: Int32s, block: int, struck: Int32s, is_kept: Bytes
) -> None:
    """Settle a block, 32 boxes at a time. `struck` and `is_kept` begin at its first box.

    Every lane works out which of the 32 are kept, and then has its own share of the later words.
    """
    team = join(item, plan)
    for word in small_steps(0, block + _WORD - 1 >> 5, 1):
        begin, size = word * _WORD, min(block - word * _WORD, _WORD)
        gone, own = struck[word], masks + (word * block + word * _WORD)
        for bit in small_steps(0, size, 1):
            gone = narrow(gone | (0 if gone >> bit & 1 else own[bit]))
        for bit in small_steps(team.lane, size, team.lanes):
            is_kept[begin + bit] = ~gone >> bit & 1
        for later in steps(word + 1 + team.lane, team.size, team.lanes):
            marked, theirs = struck[later], masks + (later * block + begin)
            for bit in small_steps(0, size, 1):
                marked = narrow(marked | (0 if gone >> bit & 1 else theirs[bit]))
            struck[later] = marked
        global_barrier(team)


@kernel(Values=FLOATS)
def enclosing_boxes(
    item: NdItem,
    plan: Plan,
    first: int,
    points: Values,
    offsets: Int64s,
    items: int,
    boxes: Values,
    box_offsets: Int64s,
    out: Int64s,
) -> None:
    """Take a point from `first` on, and try its item's boxes in order."""
    team = join(item, plan)
    for row in steps(first + team.start + team.lane, first + team.stop, team.lanes):
        number, found = item_of(offsets, items, row), narrow(-1)
        for place in small_steps(box_offsets[number], box_offsets[number + 1], 1):
            box = boxes + place * FIELDS
            x, y, z = _in_frame(box, points + 3 * row)
            if (_abs(x) <= box[HALF_X]) & (_abs(y) <= box[HALF_Y]) & (_abs(z) <= box[HALF_Z]):
                found = place
                break
        out[row] = found

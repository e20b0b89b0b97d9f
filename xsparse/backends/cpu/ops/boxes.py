"""Rotated boxes, a pair at a time. Most pairs are far apart, and cost one comparison."""

from __future__ import annotations

import numpy as np

from array_api.backend import implements
from xsparse.ops import boxes as family
from xsparse.ops.batches import Offsets, longest, pair_count
from xsparse.ops.boxes import COS, FIELDS, HALF_X, HALF_Y, HALF_Z, SIN, X, Y, Z

from .._jit import Loop, Pointer, Split, helper
from .._kd_order import item_of
from .._memory import Buffer, empty

_BLOCK = 256  # Boxes that one thread settles in order, before all threads strike out later ones.


@implements(family.box_overlaps, work=lambda boxes, others, _: 2**7 * len(boxes) * len(others))
def box_overlaps(split: Split, boxes: Buffer, others: Buffer, has_height: bool) -> Buffer:
    out = empty((len(boxes), len(others)), boxes.dtype)
    _compare(out.size, split.step(16), boxes, others, len(others), int(has_height), out)
    return out


@implements(family.unsuppressed, work=lambda boxes, *_: 2**12 * len(boxes))
def unsuppressed(split: Split, boxes: Buffer, offsets: Offsets, threshold: float) -> Buffer:
    is_kept, limit = np.ones(len(boxes), np.uint8), np.array([threshold], boxes.dtype)
    owners = np.repeat(offsets[:-1], np.diff(offsets))
    for first in range(0, len(boxes), _BLOCK):
        stop = min(first + _BLOCK, len(boxes))
        # The block's own boxes are one chunk, so each sees what became of those before it.
        block, kept = (boxes, owners, limit, is_kept), np.flatnonzero(is_kept[first:stop]) + first
        _strike(stop - first, _BLOCK, *block, first, kept, kept.size)
        end, kept = int(offsets[offsets.searchsorted(stop)]), kept[is_kept[kept] > 0]
        _strike(end - stop, split.step(8 * kept.size), *block, stop, kept, kept.size)
    return is_kept.view(np.bool)


def _work(_: Buffer, offsets: Offsets, __: Buffer, box_offsets: Offsets) -> int:
    return 16 * pair_count(offsets, box_offsets) + 2**14 * len(offsets)


@implements(family.enclosing_boxes, work=_work)
def enclosing_boxes(
    split: Split, points: Buffer, offsets: Offsets, boxes: Buffer, box_offsets: Offsets
) -> Buffer:
    out, step = empty((len(points),), np.int64), split.step(longest(box_offsets) + 16)
    _enclose(len(points), step, points, offsets, len(offsets), boxes, box_offsets, out)
    return out


@Loop
def _compare(
    chunk: int,
    start: int,
    stop: int,
    boxes: Pointer,
    others: Pointer,
    width: int,
    has_height: int,
    out: Pointer,
) -> None:
    row, column = divmod(start, width)
    for place in range(start, stop):
        a, b = row * FIELDS, column * FIELDS
        is_near = _are_near(boxes, a, others, b)
        out[place] = _overlap(boxes, a, others, b, has_height) if is_near else 0
        row, column = (row + 1, 0) if column + 1 == width else (row, column + 1)


@Loop
def _strike(
    chunk: int,
    start: int,
    stop: int,
    boxes: Pointer,
    item_starts: Pointer,
    threshold: Pointer,
    is_kept: Pointer,
    first: int,
    earlier: Pointer,
    count: int,
) -> None:
    for row in range(first + start, first + stop):
        for place in range(count if is_kept[row] else 0):
            other = earlier[place]
            if other >= row:
                break
            if (
                _are_near(boxes, other * FIELDS, boxes, row * FIELDS)
                and is_kept[other] > 0
                and other >= item_starts[row]
                and _overlap(boxes, other * FIELDS, boxes, row * FIELDS, 0) > threshold[0]
            ):
                is_kept[row] = 0
                break


@Loop
def _enclose(
    chunk: int,
    start: int,
    stop: int,
    points: Pointer,
    offsets: Pointer,
    items: int,
    boxes: Pointer,
    box_offsets: Pointer,
    out: Pointer,
) -> None:
    item = item_of(offsets, items, start)
    for row in range(start, stop):
        while offsets[item + 1] <= row:
            item += 1
        found = -1
        for box in range(box_offsets[item], box_offsets[item + 1]):
            a = box * FIELDS
            x, y, z = _in_frame(boxes, a, points, 3 * row)
            is_over = (abs(x) <= boxes[a + HALF_X]) & (abs(y) <= boxes[a + HALF_Y])
            if is_over & (abs(z) <= boxes[a + HALF_Z]):
                found = box
                break
        out[row] = found


@helper
def _in_frame(boxes: Pointer, a: int, points: Pointer, b: int) -> tuple[float, float, float]:
    x, y = points[b + X] - boxes[a + X], points[b + Y] - boxes[a + Y]
    cos, sin = boxes[a + COS], boxes[a + SIN]
    return x * cos + y * sin, y * cos - x * sin, points[b + Z] - boxes[a + Z]


@helper
def _are_near(boxes: Pointer, a: int, others: Pointer, b: int) -> bool:
    x, y = others[b + X] - boxes[a + X], others[b + Y] - boxes[a + Y]
    reach = (boxes[a + HALF_X] + boxes[a + HALF_Y]) + (others[b + HALF_X] + others[b + HALF_Y])
    return bool(x * x + y * y < reach * reach)


@helper
def _overlap(boxes: Pointer, a: int, others: Pointer, b: int, has_height: int) -> float:
    """Follow the composed form. A literal number would widen the arithmetic to float64."""
    x, y, z = _in_frame(boxes, a, others, b)
    ax, ay, az = boxes[a + HALF_X], boxes[a + HALF_Y], boxes[a + HALF_Z]
    bx, by, bz = others[b + HALF_X], others[b + HALF_Y], others[b + HALF_Z]
    cos = others[b + COS] * boxes[a + COS] + others[b + SIN] * boxes[a + SIN]
    sin = others[b + SIN] * boxes[a + COS] - others[b + COS] * boxes[a + SIN]
    zero = ax - ax
    if sin == zero:
        cos = cos / abs(cos)
    ux, uy, vx, vy = bx * cos, bx * sin, -by * sin, by * cos
    if not (
        (abs(x) < ax + abs(ux) + abs(vx))
        & (abs(y) < ay + abs(uy) + abs(vy))
        & (abs(x * cos + y * sin) < bx + ax * abs(cos) + ay * abs(sin))
        & (abs(y * cos - x * sin) < by + ax * abs(sin) + ay * abs(cos))
    ):
        return zero  # type: ignore[no-any-return]
    shared, x0, y0 = zero, x + (ux - vx), y + (uy - vy)
    for _ in range(4):
        x1, y1 = x + (ux + vx), y + (uy + vy)
        shared += _swept(x0, y0, x1, y1, ax, ay)
        x0, y0, ux, uy, vx, vy = x1, y1, vx, vy, -ux, -uy
    own, other = (ax + ax) * (ay + ay), (bx + bx) * (by + by)
    shared = min(shared, min(own, other))
    if has_height:
        height = min(min(az, z + bz) - max(-az, z - bz), min(az + az, bz + bz))
        shared, own, other = shared * max(height, zero), own * (az + az), other * (bz + bz)
    return shared / (own + other - shared) if shared > zero else zero  # type: ignore[no-any-return]


@helper
def _swept(x0: float, y0: float, x1: float, y1: float, half_x: float, half_y: float) -> float:
    start, stop = min(max(y0, -half_y), half_y), min(max(y1, -half_y), half_y)
    if start == stop:
        return stop - start
    enter = x0 + (x1 - x0) * ((start - y0) / (y1 - y0))
    leave = x1 + (x1 - x0) * ((stop - y1) / (y1 - y0))
    low, high = min(enter, leave), max(enter, leave)
    inner_low, inner_high = min(max(low, -half_x), half_x), min(max(high, -half_x), half_x)
    left, right = min(high, -half_x) - min(low, -half_x), max(high, half_x) - max(low, half_x)
    inside = inner_high - inner_low
    two: float = np.float32(2)  # type: ignore[assignment]
    moment = (right - left) * half_x + inside * (inner_low + inner_high) / two
    return (moment / (left + inside + right) if inside > 0 else inner_low) * (stop - start)

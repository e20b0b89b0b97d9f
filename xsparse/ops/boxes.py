"""Boxes that are turned about z: their overlaps, and the points in them.

A box is a row of float32 or float64: its centre's x, y and z, half its sizes along its own axes,
and the cosine and sine of its heading. Sizes are not negative, and no volume overflows.

Two boxes meet in the frame of the first, so their distance from the origin costs no precision.
There the outline of the second is clamped to the first, and the area that it then encloses is the
intersection, by Green's theorem. That area is continuous in the corners, so edges that coincide or
touch need no case of their own. Boxes that an axis of either separates get exactly zero.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import TypeAlias

import array_api as xp
from array_api import Array
from array_api.backend import operation

from .batches import Offsets, items_of
from .segments import count_up

X, Y, Z, HALF_X, HALF_Y, HALF_Z, COS, SIN, FIELDS = range(9)
Fields: TypeAlias = Sequence[Array]

_BLOCK_PAIRS = 2**18
_CORNERS = (1, 1), (-1, 1), (-1, -1), (1, -1)  # Anticlockwise.


@operation
def box_overlaps(boxes: Array, others: Array, has_height: bool) -> Array:
    """Divide the intersection of each pair of boxes by their union (rotated IoU).

    Parameters
    ----------
    boxes, others
        ``(n, 8)`` and ``(m, 8)`` of one dtype. Either may be empty.
    has_height
        Whether to compare volumes, or else the areas seen from above.

    Returns
    -------
    Array
        ``(n, m)`` of that dtype, from 0 to 1. It is zero where either box is flat.
    """
    out = xp.empty((boxes.shape[0], others.shape[0]), dtype=boxes.dtype, device=boxes.device)
    for rows in _blocks(0, boxes.shape[0], others.shape[0]):
        out[rows, :] = _overlaps(boxes[rows, :], others, has_height)
    return out


@operation
def unsuppressed(boxes: Array, offsets: Offsets, threshold: float) -> Array:
    """Go through each item's boxes, and keep those that overlap no kept one (greedy NMS).

    Parameters
    ----------
    boxes
        ``(n, 8)``, each item's best first. `n` is below 2**31, and may be zero.
    offsets
        The items.
    threshold
        Not negative, and exact in the boxes' dtype. A box goes if `box_overlaps` of a kept box and
        it, from above, is greater.

    Returns
    -------
    Array
        ``(n,)`` booleans, true for a box that is kept.
    """
    is_kept = xp.ones(boxes.shape[0], dtype=xp.bool, device=boxes.device)
    for ((first, stop),) in items_of(offsets):
        for rows in _blocks(first, stop, stop - first):
            is_over = _overlaps(boxes[rows, :], boxes[first:stop, :], False) > threshold
            for row in range(rows.start, min(rows.stop, stop - 1)):
                later = is_over[row - rows.start, row + 1 - first :]
                is_kept[row + 1 : stop] &= ~(later & is_kept[row])
    return is_kept


@operation
def enclosing_boxes(points: Array, offsets: Offsets, boxes: Array, box_offsets: Offsets) -> Array:
    """Find the first box of its item that holds each point. A box's faces belong to it.

    Parameters
    ----------
    points
        ``(n, 3)`` of the boxes' dtype. `n` may be zero.
    offsets, box_offsets
        The items of the points and of the boxes, equally many.
    boxes
        ``(m, 8)``. `m` is below 2**31, and may be zero.

    Returns
    -------
    Array
        ``(n,)`` int64 rows of `boxes`, or -1.
    """
    out = xp.full(points.shape[0], -1, dtype=xp.int64, device=points.device)
    for own, (first, stop) in items_of(offsets, box_offsets):
        box = xp.unstack(boxes[first:stop, :, None], axis=1)
        numbers = count_up(stop - first, points)[:, None] + first
        for rows in _blocks(*own, stop - first) if first < stop else ():
            x, y, z = _in_frame(box, xp.unstack(points[None, rows, :], axis=2))
            holds = (abs(x) <= box[HALF_X]) & (abs(y) <= box[HALF_Y]) & (abs(z) <= box[HALF_Z])
            found = xp.min(xp.where(holds, numbers, stop), axis=0)
            out[rows] = xp.where(found < stop, found, -1)
    return out


def _blocks(first: int, stop: int, width: int) -> Iterator[slice]:
    step = max(_BLOCK_PAIRS // max(width, 1), 1)
    return (slice(start, min(start + step, stop)) for start in range(first, stop, step))


def as_fields(xp: ModuleType, boxes: Array) -> Array:
    """Turn rows of a centre, sizes and a heading into boxes as the operations take them."""
    parts = boxes[:, :3], boxes[:, 3:6] / 2, xp.cos(boxes[:, 6:]), xp.sin(boxes[:, 6:])
    return xp.concat(parts, axis=1)  # type: ignore[no-any-return]


def _in_frame(box: Fields, point: Fields) -> tuple[Array, Array, Array]:
    x, y = point[X] - box[X], point[Y] - box[Y]
    return x * box[COS] + y * box[SIN], y * box[COS] - x * box[SIN], point[Z] - box[Z]


def _overlaps(boxes: Array, others: Array, has_height: bool) -> Array:
    a, b = xp.unstack(boxes[:, None, :], axis=2), xp.unstack(others[None, :, :], axis=2)
    return overlaps(xp, a, b, has_height)


def overlaps(xp: ModuleType, a: Fields, b: Fields, has_height: bool) -> Array:
    """Return the IoU of boxes whose fields broadcast. PyTorch can be `xp`, and differentiate it."""
    x, y, z = _in_frame(a, b)
    cos, sin = b[COS] * a[COS] + b[SIN] * a[SIN], b[SIN] * a[COS] - b[COS] * a[SIN]
    cos = xp.where(sin == 0, xp.sign(cos), cos)  # So that equal boxes give exactly one.
    ux, uy, vx, vy = b[HALF_X] * cos, b[HALF_X] * sin, -b[HALF_Y] * sin, b[HALF_Y] * cos
    meets = (abs(x) < a[HALF_X] + abs(ux) + abs(vx)) & (abs(y) < a[HALF_Y] + abs(uy) + abs(vy))
    meets = meets & (
        abs(x * cos + y * sin) < b[HALF_X] + a[HALF_X] * abs(cos) + a[HALF_Y] * abs(sin)
    )
    meets = meets & (
        abs(y * cos - x * sin) < b[HALF_Y] + a[HALF_X] * abs(sin) + a[HALF_Y] * abs(cos)
    )
    x, y = xp.where(meets, x, 0), xp.where(meets, y, 0)  # Far boxes must not overflow.
    corners = [(x + (i * ux + j * vx), y + (i * uy + j * vy)) for i, j in _CORNERS]
    edges = (_swept(xp, *corners[i - 1], *corners[i], a[HALF_X], a[HALF_Y]) for i in range(4))
    own, other = 4 * a[HALF_X] * a[HALF_Y], 4 * b[HALF_X] * b[HALF_Y]
    shared = xp.minimum(sum(edges, next(edges)), xp.minimum(own, other))
    meets = meets & (shared > 0)
    if has_height:
        height = xp.minimum(a[HALF_Z], z + b[HALF_Z]) - xp.maximum(-a[HALF_Z], z - b[HALF_Z])
        shared = shared * xp.minimum(xp.clip(height, 0), 2 * xp.minimum(a[HALF_Z], b[HALF_Z]))
        own, other = own * (2 * a[HALF_Z]), other * (2 * b[HALF_Z])
        meets = meets & (shared > 0)
    return xp.where(meets, shared / xp.where(meets, own + other - shared, 1), 0)  # type: ignore[no-any-return]


def _swept(
    xp: ModuleType, x0: Array, y0: Array, x1: Array, y1: Array, half_x: Array, half_y: Array
) -> Array:
    """Integrate x over y along an edge, with both clamped to the box."""
    start, stop = xp.clip(y0, -half_y, half_y), xp.clip(y1, -half_y, half_y)
    rise = xp.where(start == stop, 1, y1 - y0)
    enter, leave = x0 + (x1 - x0) * ((start - y0) / rise), x1 + (x1 - x0) * ((stop - y1) / rise)
    low, high = xp.minimum(enter, leave), xp.maximum(enter, leave)
    inner_low, inner_high = xp.clip(low, -half_x, half_x), xp.clip(high, -half_x, half_x)
    left = xp.minimum(high, -half_x) - xp.minimum(low, -half_x)
    right = xp.maximum(high, half_x) - xp.maximum(low, half_x)
    inside = inner_high - inner_low
    run = left + inside + right
    moment = (right - left) * half_x + inside * (inner_low + inner_high) / 2
    mean = xp.where(inside > 0, moment / xp.where(inside > 0, run, 1), inner_low)
    area: Array = mean * (stop - start)
    return area

"""Boxes that are turned about z, as 3-D detectors predict them."""

from __future__ import annotations

from typing import Literal

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, check_choice, check_fits, infer_device, recorded

from ..ops.boxes import as_fields, box_overlaps, enclosing_boxes, unsuppressed
from ..ops.gathering import take_rows
from ..ops.ordering import sort_keys
from ..ops.segments import segment_numbers
from ..ops.selection import keep_rows, positions
from ._arguments import (
    bad_row,
    check_rows,
    checked_offsets,
    float_arrays,
    not_negative,
    paired_offsets,
)


@recorded
def box_iou(a: ArrayLike, b: ArrayLike, *, mode: Literal["3d", "bev"] = "3d") -> Array:
    """Divide the intersection of each pair of boxes by their union.

    Parameters
    ----------
    a, b
        ``(n, 7)`` and ``(m, 7)``. A box is its centre's x, y and z, its sizes along its own x, y
        and z, and its heading: the angle in radians from the x axis towards the y axis.
    mode
        ``"3d"`` compares volumes, and ``"bev"`` the areas seen from above.

    Returns
    -------
    Array
        ``(n, m)`` float32 or float64, from 0 to 1. Equal boxes give one. A box that has no volume,
        or from above no area, gives zero with any other.

    Raises
    ------
    TypeError
        If the boxes are not dense real numbers.
    ValueError
        If a box is not finite or has a negative size, or a shape, a device or `mode` is wrong.
    MemoryError
        If the result would not fit.

    Examples
    --------
    >>> cube, beside = [0.0, 0, 0, 2, 2, 2, 0], [1.0, 0, 1, 2, 2, 2, 0]
    >>> xs.to_numpy(xs.spatial.box_iou([cube], [cube, beside], mode="bev")).round(2)
    array([[1.  , 0.33]])
    """
    check_choice(mode, "mode", "3d", "bev")
    first, second = float_arrays(a=a, b=b)
    first, second = _prepared(first, "a"), _prepared(second, "b")
    check_fits((first.shape[0], second.shape[0]), first.dtype, first.device)
    return box_overlaps(first, second, mode == "3d")


@recorded
def nms(
    boxes: ArrayLike, scores: ArrayLike, threshold: float, *, offsets: ArrayLike | None = None
) -> Array:
    """Go through boxes from the best score down, and keep each that overlaps no kept one.

    Parameters
    ----------
    boxes
        ``(n, 7)``, as for `box_iou`.
    scores
        ``(n,)``. Of equal scores the lowest index comes first.
    threshold
        A box goes if its IoU from above with a kept one exceeds this.
    offsets
        For a batch of scans or of classes, where each item starts, and then `n`. Only boxes of one
        item suppress each other. It is read on the host.

    Returns
    -------
    Array
        The int64 rows that are kept, item after item, best first.

    Raises
    ------
    TypeError
        If the boxes or scores are not dense real numbers.
    ValueError
        If a box is not finite or has a negative size, a score is NaN, `threshold` is negative,
        shapes or devices disagree, or the offsets do not rise from zero to `n`.

    Notes
    -----
    Time follows the boxes times those kept, and memory the boxes.

    Examples
    --------
    >>> boxes = [[0.0, 0, 0, 4, 2, 2, 0], [0.2, 0, 0, 4, 2, 2, 0.1], [9.0, 0, 0, 4, 2, 2, 0]]
    >>> xs.to_numpy(xs.spatial.nms(boxes, [0.6, 0.9, 0.7], 0.5)).tolist()
    [1, 2]
    """
    threshold = min(not_negative(threshold, "threshold"), 1)
    with xp.default_device(infer_device((boxes, scores))):
        (given,), (ranked,) = float_arrays(boxes=boxes), float_arrays(scores=scores)
    prepared = _prepared(given, "boxes")
    if ranked.shape != given.shape[:1]:
        raise ValueError(f"scores must have shape {given.shape[:1]}, got {ranked.shape}")
    if (unranked := positions(xp.isnan(ranked))).size:
        raise ValueError(f"scores[{int(unranked[0])}] is NaN")
    items = checked_offsets(offsets, "offsets", given.shape[0])
    order = xp.argsort(ranked, descending=True, stable=True)
    if items.size > 2:
        owners = segment_numbers(xp.asarray(items, device=given.device))
        order = take_rows(order, sort_keys(take_rows(owners, order), items.size - 1)[1])
    is_kept = unsuppressed(take_rows(prepared, order), items, float(given.dtype.type(threshold)))
    return keep_rows(order, is_kept)


@recorded
def points_in_boxes(
    points: ArrayLike,
    boxes: ArrayLike,
    *,
    offsets: ArrayLike | None = None,
    box_offsets: ArrayLike | None = None,
) -> Array:
    """Find the first box that holds each point. A point on a face is inside.

    Parameters
    ----------
    points
        ``(n, 3)`` as x, y, z.
    boxes
        ``(m, 7)``, as for `box_iou`.
    offsets, box_offsets
        For a batch, where each item's points and boxes start, and then their number. A point sees
        only the boxes of its own item. Both are read on the host.

    Returns
    -------
    Array
        ``(n,)`` int64 rows of `boxes`, or -1.

    Raises
    ------
    TypeError
        If the points or boxes are not dense real numbers.
    ValueError
        If a point or box is not finite, a box has a negative size, shapes or devices disagree, or
        the offsets do not rise from zero to the number of rows.

    Notes
    -----
    Time follows an item's points times its boxes.

    Examples
    --------
    >>> boxes = [[0.0, 0, 0, 2, 2, 2, 0], [0.0, 0, 0, 8, 2, 2, 0]]
    >>> points = [[0.0, 0, 0], [3.0, 0, 0], [0.0, 3, 0]]
    >>> xs.to_numpy(xs.spatial.points_in_boxes(points, boxes)).tolist()
    [0, 1, -1]
    """
    cloud, given = float_arrays(points=points, boxes=boxes)
    check_rows(cloud, "points", 3, " as x, y, z")
    prepared = _prepared(given, "boxes")
    items, box_items = paired_offsets(
        offsets=(offsets, cloud.shape[0]), box_offsets=(box_offsets, given.shape[0])
    )
    return enclosing_boxes(cloud, items, prepared, box_items)


def _prepared(boxes: Array, name: str) -> Array:
    """Check boxes, and return them as the operations take them."""
    magnitude = check_rows(boxes, name, 7, " as x, y, z, three sizes and a heading")
    sizes = boxes[:, 3:6]
    if xp.any(sizes < 0):
        raise bad_row(boxes, name, sizes < 0, "has a negative size")
    limit = 2.0 ** (np.finfo(boxes.dtype).maxexp // 3 - 1)
    if magnitude > limit and xp.any(sizes > limit):
        problem = f"has a size over {limit:.2g}, too large for a volume in {boxes.dtype}"
        raise bad_row(boxes, name, sizes > limit, problem)
    return as_fields(xp, boxes)

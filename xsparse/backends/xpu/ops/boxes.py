"""The launches that compare rotated boxes with each other and with points."""

from __future__ import annotations

import numpy as np

from array_api.backend import implements
from xsparse.ops import boxes as family
from xsparse.ops.batches import Offsets, longest

from .._runtime import words
from .._runtime.buffers import Buffer, view
from .._runtime.launch import FLOATS, Launcher, bits, build_of

_BLOCK, _WORD = 512, 32  # Boxes that a launch settles, and those in a word of a mask.
_MAX_PAIRS = 2**32  # Of a point and a box, in one launch.


@implements(family.box_overlaps, dtypes=FLOATS)
def box_overlaps(run: Launcher, boxes: Buffer, others: Buffer, has_height: bool) -> Buffer:
    out = run.empty((boxes.shape[0], others.shape[0]), boxes.dtype)
    kernel, tiling = ("box_overlaps", build_of(boxes)), run.tile(out.size, cost=8)
    run(kernel, tiling, boxes, others, others.shape[0], has_height, out)
    return out


@implements(family.unsuppressed, dtypes=FLOATS)
def unsuppressed(run: Launcher, boxes: Buffer, offsets: Offsets, threshold: float) -> Buffer:
    count, marking = boxes.shape[0], ("mark_overlaps", build_of(boxes))
    is_kept = run.empty((count,), np.bool)
    struck = words.full(run, (-(-count // _WORD),), 0, np.dtype(np.int32))
    given = boxes, run.stream.table(offsets), len(offsets) - 1, bits(threshold, boxes.dtype)
    for first in range(0, count, _BLOCK):
        block = min(_BLOCK, count - first)
        width = -((first - int(offsets[offsets.searchsorted(first + block)])) // _WORD)
        masks = run.empty((width, block), np.int32)
        run(marking, run.tile(masks.size, cost=32), *given, first, block, struck, masks)
        own = (
            view(struck, (width,), np.int32, first // _WORD),
            view(is_kept, (block,), np.bool, first),
        )
        run("strike_overlaps", run.plan.whole(width), masks, block, *own)
    return is_kept


@implements(family.enclosing_boxes, dtypes=FLOATS)
def enclosing_boxes(
    run: Launcher, points: Buffer, offsets: Offsets, boxes: Buffer, box_offsets: Offsets
) -> Buffer:
    out, step = run.empty(points.shape[:1], np.int64), _MAX_PAIRS // max(longest(box_offsets), 1)
    given = run.stream.table(offsets), len(offsets) - 1, boxes, run.stream.table(box_offsets)
    for first in range(0, out.size, step):
        tiling = run.tile(min(step, out.size - first), cost=16)
        run(("enclosing_boxes", build_of(points)), tiling, first, points, *given, out)
    return out

"""Boxes as CUDA kernels take them: ``(n, 7)``, with no check on what an untrained network gives."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from .. import spatial
from ._stacked import banished

_LIMIT = 1e12  # The largest size whose volume float32 holds.
_PAIRED_BLOCK = 256
_MAX_PAIRS = 2**21  # Of points and boxes at once, to bound memory.


def _tamed(boxes: Tensor, is_void: Tensor | bool = False) -> Tensor:
    """Shrink to nothing, far away, each box that is not finite. It would meet nothing anyway."""
    boxes = boxes.detach().to(torch.promote_types(boxes.dtype, torch.float32))
    is_kept = (boxes.abs() < _LIMIT).all(1) & ~torch.as_tensor(is_void, device=boxes.device)
    boxes = torch.where(is_kept[:, None], boxes, boxes.new_tensor([_LIMIT] * 3 + [0] * 4))
    boxes[:, 3:6].abs_()
    return boxes


def from_above(centres: Tensor, sizes: Tensor, headings: Tensor) -> Tensor:
    """Make boxes of rectangles. A heading turns from x towards y."""
    ones = torch.ones_like(centres[:, :1])
    return torch.cat([centres, 0 * ones, sizes, ones, headings[:, None]], 1)


def from_corners(corners: Tensor, headings: Tensor) -> Tensor:
    """Make boxes of rectangles that are x1, y1, x2, y2 before they are turned."""
    low, high = corners[:, :2], corners[:, 2:4]
    return from_above((low + high) / 2, high - low, headings)


def _flat(boxes: Tensor) -> Tensor:
    """Drop heights, which the view from above never reads, whatever they hold."""
    if boxes.ndim != 2 or boxes.shape[1] != 7:
        raise ValueError(f"boxes must have shape (n, 7), got {tuple(boxes.shape)}")
    return _tamed(from_above(boxes[:, :2], boxes[:, 3:5], boxes[:, 6]))


def areas(boxes: Tensor) -> Tensor:
    return _flat(boxes)[:, 3:5].prod(1)


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Return the IoU from above of each with each."""
    return spatial.box_iou(_flat(a), _flat(b), mode="bev")


def overlap(a: Tensor, b: Tensor) -> Tensor:
    """Return the area that each shares with each."""
    ratios = iou(a, b)
    return ratios * (areas(a)[:, None] + areas(b)) / (1 + ratios)


def paired(measure: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor) -> Tensor:
    """Measure each box against its partner only."""
    if len(a) != len(b):
        raise ValueError(f"paired boxes must be as many, got {len(a)} and {len(b)}")
    blocks = zip(torch.split(a, _PAIRED_BLOCK), torch.split(b, _PAIRED_BLOCK), strict=True)
    return torch.cat([measure(*block).diagonal() for block in blocks])


def nms(boxes: Tensor, threshold: float) -> Tensor:
    """Return the places of those kept, among boxes that are sorted best first."""
    flat = _flat(boxes)
    return spatial.nms(flat, flat.new_zeros(len(flat)), threshold)


def unturned(boxes: Tensor) -> Tensor:
    return torch.cat([boxes[:, :6], torch.zeros_like(boxes[:, 6:])], 1)


def widened(boxes: Tensor, margin: float) -> Tensor:
    """Move the four sides outwards."""
    return boxes + boxes.new_tensor([0, 0, 0, 2 * margin, 2 * margin, 0, 0])


def centred(boxes: Tensor) -> Tensor:
    """Take boxes whose z is that of their floor."""
    lifted = boxes.clone()
    lifted[..., 2] += boxes[..., 5] / 2
    return lifted


def first_box(points: Tensor, boxes: Tensor) -> Tensor:
    """Return for ``(B, M, 3)`` points the first of their ``(B, T, 7)`` boxes that holds each."""
    (items, size, _), count = points.shape, boxes.shape[1]
    steps, flat = torch.arange(items + 1, device=points.device), boxes.flatten(0, 1)
    solids = _tamed(flat, (flat[:, 3:6] < 0).any(1))
    cloud = banished(points.detach().flatten(0, 1), -1)
    rows = spatial.points_in_boxes(
        cloud, solids, offsets=steps * size, box_offsets=steps * count
    ).view(items, size)
    return torch.where(rows < 0, -1, rows - steps[:-1, None] * count)


def holds(points: Tensor, boxes: Tensor) -> Tensor:
    """Tell for each of ``(T, 7)`` boxes which of ``(M, 3)`` points it holds."""
    parts = torch.split(boxes, max(_MAX_PAIRS // max(len(points), 1), 1))
    return torch.cat([first_box(points.expand(len(p), -1, -1), p[:, None]) == 0 for p in parts])

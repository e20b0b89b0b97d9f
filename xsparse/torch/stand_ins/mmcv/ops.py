"""The plain functions of ``mmcv.ops``, where mmcv is not installed. Its modules need mmcv-lite."""

from __future__ import annotations

import torch
from torch import Tensor

from ... import spatial
from .. import _batched, _boxes
from .._publishing import Modules, all_else_absent, by_name
from ..iou3d import on_host
from .extension import (
    nms_by_score,
    points_in_boxes_all,
    points_in_boxes_part,
    rectangles,
    rotated_iou,
)


def ball_query(
    min_radius: float, max_radius: float, sample_num: int, xyz: Tensor, center_xyz: Tensor
) -> Tensor:
    return _batched.ball(xyz, center_xyz, max_radius, sample_num, min_radius)


def knn(k: int, xyz: Tensor, center_xyz: Tensor | None = None, transposed: bool = False) -> Tensor:
    sides = xyz, xyz if center_xyz is None else center_xyz
    points, centres = (each.mT if transposed else each for each in sides)
    return _batched.nearest(points, centres, k)[1].mT.contiguous()


def _turned(boxes: Tensor, clockwise: bool) -> Tensor:
    """mmcv's "clockwise" is from x towards y, since y points down in an image."""
    return boxes if clockwise else boxes * boxes.new_tensor([1, 1, 1, 1, -1])


def box_iou_rotated(
    bboxes1: Tensor,
    bboxes2: Tensor,
    mode: str = "iou",
    aligned: bool = False,
    clockwise: bool = True,
) -> Tensor:
    if mode not in ("iou", "iof"):
        raise ValueError(f"mode is {mode!r}; expected iou or iof")
    a, b = _turned(bboxes1, clockwise), _turned(bboxes2, clockwise)
    return rotated_iou(a, b, mode == "iof", aligned)


def nms_rotated(
    dets: Tensor,
    scores: Tensor,
    iou_threshold: float,
    labels: Tensor | None = None,
    clockwise: bool = True,
) -> tuple[Tensor, Tensor | None]:
    if not len(dets):
        return dets, None
    kept = nms_by_score(rectangles(_turned(dets, clockwise)), scores, iou_threshold)
    return torch.cat([dets[kept], scores[kept, None]], 1), kept


def boxes_iou3d(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    return spatial.box_iou(boxes_a.detach(), boxes_b.detach())


def nms3d(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    return nms_by_score(boxes, scores, iou_threshold)


def nms3d_normal(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    return nms_by_score(_boxes.unturned(boxes), scores, iou_threshold)


_ADVICE = "; install mmcv-lite, which has mmcv's Python"
MODULES: Modules = {
    "mmcv": {"__version__": "2.1.0", **all_else_absent("mmcv", _ADVICE)},
    "mmcv.ops": {
        **by_name(ball_query, knn, _batched.three_nn, points_in_boxes_all, points_in_boxes_part),
        **by_name(box_iou_rotated, boxes_iou3d, nms3d, nms3d_normal, nms_rotated),
        "boxes_overlap_bev": _boxes.overlap,
        "furthest_point_sample": _batched.sample,
        "gather_points": _batched.group,
        "grouping_operation": _batched.group,
        "points_in_boxes_cpu": on_host(points_in_boxes_all),
        "three_interpolate": _batched.interpolate,
        **all_else_absent("mmcv.ops", _ADVICE),
    },
}

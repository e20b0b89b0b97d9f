"""The extensions for overlaps and suppression of rotated boxes."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from array_api import default_device
from array_api.extend import HostArray

from . import _boxes
from ._compiled import Compiled, filling
from ._publishing import Modules, by_name


def on_host(function: Compiled) -> Compiled:
    """Keep to ``cpu``, as a function so named does: forked data loaders call them."""

    def call(*arguments: object) -> object:
        with default_device("cpu"):
            return function(*arguments)

    return call


def _extension(read: Callable[[Tensor], Tensor]) -> dict[str, Compiled]:
    """Make the functions that every copy has, for boxes that `read` puts in our form."""

    def nms(boxes: Tensor, keep: Tensor, threshold: float, device: object = None) -> int:
        return fill_kept(keep, _boxes.nms(read(boxes), threshold))

    def nms_normal(boxes: Tensor, keep: Tensor, threshold: float, device: object = None) -> int:
        return fill_kept(keep, _boxes.nms(_boxes.unturned(read(boxes)), threshold))

    return {
        "boxes_iou_bev_gpu": filling(lambda a, b: _boxes.iou(read(a), read(b))),
        "boxes_overlap_bev_gpu": filling(lambda a, b: _boxes.overlap(read(a), read(b))),
        "nms_gpu": nms,
        "nms_normal_gpu": nms_normal,
    }


def _by_corners(sense: int, boxes: Tensor) -> Tensor:
    """Read two corners and an angle, which turns from x towards y if `sense` is 1."""
    if boxes.ndim != 2 or boxes.shape[1] != 5:
        raise ValueError(f"iou3d_cuda takes boxes of shape (n, 5), got {tuple(boxes.shape)}")
    return _boxes.from_corners(boxes, sense * boxes[:, 4])


def fill_kept(keep: Tensor, kept: Tensor) -> int:
    keep[: len(kept)] = kept
    return len(kept)


def rotate_iou_gpu_eval(
    boxes: HostArray, query_boxes: HostArray, criterion: int = -1, device_id: int = 0
) -> HostArray:
    """Do KITTI's evaluation of x, y, two sizes and a clockwise angle.

    `criterion` is -1 for IoU, 0 for the share of the query, 1 for that of the box, else the area.
    """
    given = (torch.from_numpy(np.array(x, np.float32).reshape(-1, 5)) for x in (boxes, query_boxes))
    a, b = (_boxes.from_above(x[:, :2], x[:, 2:4], -x[:, 4]) for x in given)
    if criterion == -1:
        return _boxes.iou(a, b).numpy()
    whole = {0: _boxes.areas(b), 1: _boxes.areas(a)[:, None]}.get(criterion, 1)
    return (_boxes.overlap(a, b) / whole).numpy()


_PAIRED_OVERLAP = filling(functools.partial(_boxes.paired, _boxes.overlap))
MODULES: Modules = {
    "iou3d_nms_cuda": {
        **_extension(lambda boxes: boxes),
        "boxes_aligned_iou_bev_cpu": on_host(filling(functools.partial(_boxes.paired, _boxes.iou))),
        "boxes_aligned_overlap_bev_gpu": _PAIRED_OVERLAP,
        "boxes_iou_bev_cpu": on_host(filling(_boxes.iou)),
        "paired_boxes_overlap_bev_gpu": _PAIRED_OVERLAP,
    },
    "iou3d_cuda": _extension(functools.partial(_by_corners, -1)),  # PointRCNN's, MMDetection3D 0's.
    "anticlockwise": _extension(functools.partial(_by_corners, 1)),  # MMDetection3D 1.0.0rc0's.
    "kitti_object_eval_python.rotate_iou": by_name(rotate_iou_gpu_eval),
    "kitti_utils.rotate_iou": by_name(rotate_iou_gpu_eval),
}

"""``mmcv._ext``. In a box that holds points z is the floor, and in any other the centre."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ... import graph
from ..._voxel_generator import VoxelGenerator
from .. import _boxes, pcdet, pointnet2_cuda
from .._compiled import Compiled, add_gradients, fill, filling
from .._publishing import Modules
from ..iou3d import fill_kept, on_host


def _ball_query(
    new_xyz: Tensor, xyz: Tensor, idx: Tensor, min_radius: float, max_radius: float, **sizes: int
) -> None:
    radii = min_radius, max_radius
    pointnet2_cuda.shell_query(0, 0, 0, *radii, idx.shape[2], new_xyz, xyz, idx)


def _stack_ball_query(*tensors: Tensor, max_radius: float, nsample: int) -> None:
    pointnet2_cuda.stack_ball_query(0, 0, max_radius, nsample, *tensors)


def rectangles(boxes: Tensor) -> Tensor:
    """Read x, y, two sizes and an angle."""
    return _boxes.from_above(boxes[:, :2], boxes[:, 2:4], boxes[:, 4])


def rotated_iou(a: Tensor, b: Tensor, over_first: bool, aligned: bool) -> Tensor:
    """Divide overlaps by the union, or by the first box's area."""

    def measure(a: Tensor, b: Tensor) -> Tensor:
        if not over_first:
            return _boxes.iou(a, b)
        return (_boxes.overlap(a, b) / _boxes.areas(a)[:, None]).nan_to_num(0)

    sides = rectangles(a), rectangles(b)
    return _boxes.paired(measure, *sides) if aligned else measure(*sides)


def _box_iou_rotated(a: Tensor, b: Tensor, ious: Tensor, mode_flag: int, aligned: bool) -> None:
    fill([ious], [rotated_iou(a, b, bool(mode_flag), aligned)])


def nms_by_score(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    order = scores.argsort(descending=True, stable=True)
    return order[_boxes.nms(boxes[order], threshold)]


def _nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    corners = boxes + boxes.new_tensor([0, 0, offset, offset])
    upright = _boxes.from_corners(corners, corners.new_zeros(len(corners)))
    return nms_by_score(upright, scores, iou_threshold)


def _nms_rotated(boxes: Tensor, scores: Tensor, order: Tensor, *rest: object) -> Tensor:
    """mmcv's kernels are handed the labels, and ignore them. Version 1 passes one argument less."""
    return order[_boxes.nms(rectangles(boxes[order]), rest[-2])]  # type: ignore[arg-type]


def _nms3d(boxes: Tensor, keep: Tensor, count: Tensor, nms_overlap_thresh: float) -> None:
    count.fill_(fill_kept(keep, _boxes.nms(boxes, nms_overlap_thresh)))


def _nms3d_normal(boxes: Tensor, keep: Tensor, count: Tensor, nms_overlap_thresh: float) -> None:
    _nms3d(_boxes.unturned(boxes), keep, count, nms_overlap_thresh)


def points_in_boxes_part(points: Tensor, boxes: Tensor) -> Tensor:
    return _boxes.first_box(points, _boxes.centred(boxes)).int()


def points_in_boxes_all(points: Tensor, boxes: Tensor) -> Tensor:
    items = zip(points, _boxes.centred(boxes), strict=True)
    return torch.stack([_boxes.holds(*item).T for item in items]).int()


def _pool_voxels(rois: Tensor, *tensors: Tensor, pool_method: int) -> None:
    pcdet.pool_voxels(_boxes.centred(rois), *tensors, pool_method)


def _pool_points(points: Tensor, boxes: Tensor, *tensors: Tensor) -> None:
    pcdet.pool_points(points, _boxes.centred(boxes), *tensors)


def _hard_voxelize(
    points: Tensor,
    voxels: Tensor,
    coors: Tensor,
    counts: Tensor,
    voxel_size: Sequence[float],
    coors_range: Sequence[float],
    *_: object,
) -> int:
    generator = VoxelGenerator(voxel_size, coors_range, points.shape[1], *voxels.shape[:2])
    found = generator._generate(points.numpy(force=True), empty_mean=False)
    for out, array in zip((voxels, coors, counts), found[:3], strict=True):
        out[: len(array)] = torch.from_numpy(array)
    return len(found[0])


def _hard_voxelize_forward(
    points: Tensor, voxel_size: Tensor, coors_range: Tensor, *out: Tensor, **_: object
) -> None:
    voxels, coors, counts, number = out
    grid = voxel_size.tolist(), coors_range.tolist()
    number.fill_(_hard_voxelize(points, voxels, coors, counts, *grid))


def _dynamic_voxelize(
    points: Tensor,
    coors: Tensor,
    voxel_size: Sequence[float],
    coors_range: Sequence[float],
    *_: object,
) -> None:
    """Give each point its voxel's z, y, x, or -1 outside the grid."""
    generator = VoxelGenerator(voxel_size, coors_range, points.shape[1], 1, 1)
    inside, cells = generator._cells(points.numpy(force=True))
    coors.fill_(-1)[torch.from_numpy(inside)] = torch.from_numpy(cells.T).to(coors)


def _dynamic_voxelize_forward(
    points: Tensor, voxel_size: Tensor, coors_range: Tensor, coors: Tensor, **_: object
) -> None:
    _dynamic_voxelize(points, coors, voxel_size.tolist(), coors_range.tolist())


def _hard_voxelize_x_first(points: Tensor, voxels: Tensor, coors: Tensor, *rest: object) -> int:
    count = _hard_voxelize(points, voxels, coors, *rest)  # type: ignore[arg-type]
    coors[:count] = coors[:count].flip(1)
    return count


def _dynamic_voxelize_x_first(points: Tensor, coors: Tensor, *rest: Sequence[float]) -> None:
    _dynamic_voxelize(points, coors, *rest)
    coors.copy_(coors.flip(1))


def _reduced(features: Tensor, voxels: Tensor, count: int, reduce: graph.Reduction) -> Tensor:
    return graph.scatter(features[voxels >= 0], voxels[voxels >= 0], count, reduce=reduce)


@torch.no_grad()
def _points_to_voxels(features: Tensor, coors: Tensor, reduce: graph.Reduction) -> list[Tensor]:
    is_inside = (coors >= 0).all(1)
    kept = coors[is_inside]
    sites, inverse, counts = torch.unique(kept, dim=0, return_inverse=True, return_counts=True)
    voxels = torch.full_like(is_inside, -1, dtype=torch.int32)
    voxels[is_inside] = inverse.int()
    return [_reduced(features, voxels, len(sites), reduce).clone(), sites, voxels, counts.int()]


def _points_to_voxels_backward(
    total: Tensor,
    upstream: Tensor,
    features: Tensor,
    reduced: Tensor,
    voxels: Tensor,
    counts: Tensor,
    reduce: graph.Reduction,
) -> None:
    totals = [total.zero_()]
    add_gradients(lambda x: _reduced(x, voxels, len(reduced), reduce), [features], upstream, totals)


_DYNAMIC_SCATTER: dict[str, Compiled] = {
    "dynamic_point_to_voxel_backward": _points_to_voxels_backward,
    "dynamic_point_to_voxel_forward": _points_to_voxels,
}
MODULES: Modules = {
    "mmcv._ext": {
        **_DYNAMIC_SCATTER,
        "ball_query_forward": _ball_query,
        "box_iou_rotated": _box_iou_rotated,
        "dynamic_voxelize_forward": _dynamic_voxelize_forward,
        "furthest_point_sampling_forward": pointnet2_cuda.sample,
        "gather_points_backward": pointnet2_cuda.group_gradient,
        "gather_points_forward": pointnet2_cuda.group,
        "group_points_backward": pointnet2_cuda.group_gradient,
        "group_points_forward": pointnet2_cuda.group,
        "hard_voxelize_forward": _hard_voxelize_forward,
        "iou3d_boxes_overlap_bev_forward": filling(_boxes.overlap),
        "iou3d_nms3d_forward": _nms3d,
        "iou3d_nms3d_normal_forward": _nms3d_normal,
        "knn_forward": pointnet2_cuda.knn,
        "nms": _nms,
        "nms_rotated": _nms_rotated,
        "points_in_boxes_all_forward": filling(lambda b, points: points_in_boxes_all(points, b)),
        "points_in_boxes_cpu_forward": on_host(
            filling(lambda boxes, points: _boxes.holds(points, _boxes.centred(boxes)))
        ),
        "points_in_boxes_part_forward": filling(lambda b, points: points_in_boxes_part(points, b)),
        "roiaware_pool3d_backward": pcdet.pool_voxels_backward,
        "roiaware_pool3d_forward": _pool_voxels,
        "roipoint_pool3d_forward": _pool_points,
        "stack_ball_query_forward": _stack_ball_query,
        "stack_group_points_backward": pointnet2_cuda.stack_group_gradient,
        "stack_group_points_forward": pointnet2_cuda.stack_group,
        "three_interpolate_backward": pointnet2_cuda.interpolate_gradient,
        "three_interpolate_forward": pointnet2_cuda.interpolate,
        "three_nn_forward": pointnet2_cuda.three_nn,
    },
    # The same, where MMDetection3D kept them before 1.0.
    "voxel_layer": {
        **_DYNAMIC_SCATTER,
        "dynamic_voxelize": _dynamic_voxelize,
        "hard_voxelize": _hard_voxelize,
    },
    # BEVFusion's copy of it.
    "x_first": {
        "dynamic_voxelize": _dynamic_voxelize_x_first,
        "hard_voxelize": _hard_voxelize_x_first,
    },
}

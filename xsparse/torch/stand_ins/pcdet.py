"""OpenPCDet's compiled modules for points in boxes and for pooling."""

from __future__ import annotations

import torch
from torch import Tensor

from .. import graph, spatial
from . import _boxes, _stacked
from ._compiled import fill, filling, without_sizes
from ._publishing import Modules
from .iou3d import on_host

# How far beyond its sides a box holds points.
_GPU_MARGIN, _CPU_MARGIN = 1e-5, 1e-2
_MAX_POOL = 0


def _ranks(groups: Tensor) -> Tensor:
    """Number the items of each group, which need not be sorted."""
    ordered, order = groups.sort(stable=True)
    return torch.empty_like(order).index_copy_(0, order, _stacked.ranks(ordered))


@without_sizes
def pool_voxels(
    rois: Tensor,
    points: Tensor,
    features: Tensor,
    argmax: Tensor,
    members: Tensor,
    pooled: Tensor,
    pool_method: int,
) -> None:
    """Pool over a grid in each box. `members` gets each voxel's count, then its first points."""
    owners, rows = _boxes.holds(points, _boxes.widened(rois, _GPU_MARGIN)).nonzero().unbind(1)
    boxes, grid = rois[owners], owners.new_tensor(members.shape[1:4])
    (x, y, z), cos, sin = (points[rows] - boxes[:, :3]).T, boxes[:, 6].cos(), boxes[:, 6].sin()
    inside = torch.stack([x * cos + y * sin, y * cos - x * sin, z], 1) + boxes[:, 3:6] / 2
    cells = (inside / (boxes[:, 3:6] / grid)).long().clamp(torch.zeros_like(grid), grid - 1)
    voxels = ((owners * grid[0] + cells[:, 0]) * grid[1] + cells[:, 1]) * grid[2] + cells[:, 2]
    lists, slots = members.view(-1, members.shape[4]), _ranks(voxels) + 1
    voxels, rows, slots = (each[slots < lists.shape[1]] for each in (voxels, rows, slots))
    lists[voxels, slots] = rows.int()
    lists[:, 0] = torch.bincount(voxels, minlength=len(lists))
    taken = graph.gather(features, rows)
    if pool_method != _MAX_POOL:
        fill([pooled], [graph.scatter(taken, voxels, len(lists), reduce="mean")])
        return
    maxima, winners = graph.scatter_extremes(taken, voxels, len(lists))
    fill([pooled, argmax], [maxima, torch.cat([rows, rows.new_tensor([-1])])[winners]])


@without_sizes
def pool_voxels_backward(
    members: Tensor, argmax: Tensor, upstream: Tensor, total: Tensor, pool_method: int
) -> None:
    lists, winners, shares = (each.flatten(0, 3) for each in (members, argmax, upstream))
    if pool_method == _MAX_POOL:
        voxels, channels = (winners >= 0).nonzero().unbind(1)
        places = winners[voxels, channels].long() * total.shape[1] + channels
        total.add_(graph.scatter(shares[voxels, channels], places, total.numel()).view_as(total))
        return
    counts = lists[:, 0].long()
    voxels = torch.repeat_interleave(counts)
    rows = lists[voxels, _stacked.ranks(voxels) + 1]
    total.add_(graph.scatter(shares[voxels] / counts[voxels, None], rows, len(total)))


@without_sizes
def pool_points(
    points: Tensor, boxes: Tensor, features: Tensor, pooled: Tensor, is_empty: Tensor
) -> None:
    """Give each box its first points with their features, over and over if they are few."""
    places = torch.arange(pooled.shape[2], device=pooled.device)
    for item, cloud in enumerate(points):
        is_inside = _boxes.holds(cloud, _boxes.widened(boxes[item], _GPU_MARGIN))
        owners, rows = is_inside.nonzero().unbind(1)
        counts = is_inside.sum(1, keepdim=True)
        found = _stacked.table(owners, rows, len(counts), len(places), -1)
        chosen = found.gather(1, places % counts.clamp(min=1))
        pooled[item] = spatial.group(torch.cat([cloud, features[item]], 1), chosen)
        is_empty[item] = counts[:, 0] == 0


def _bev_cells(places: Tensor, d: int, h: int, w: int) -> Tensor:
    row, column, level, item = places.long().unbind(1)
    return ((item * int(d) + level) * int(h) + row) * int(w) + column


def _bev_pool(x: Tensor, places: Tensor, lengths: Tensor, starts: Tensor, *shape: int) -> Tensor:
    cells, pooled = _bev_cells(places, *shape[1:]), x.new_empty(*map(int, shape), x.shape[1])
    fill([pooled], [graph.scatter(x.detach(), cells, pooled.shape[:4].numel())])
    return pooled


def _bev_pool_backward(
    upstream: Tensor, places: Tensor, lengths: Tensor, starts: Tensor, *shape: int
) -> Tensor:
    return graph.gather(upstream.flatten(0, 3), _bev_cells(places, *shape[1:]))


MODULES: Modules = {
    "bev_pool_ext": {"bev_pool_forward": _bev_pool, "bev_pool_backward": _bev_pool_backward},
    "ingroup_inds_cuda": {"forward": filling(_ranks)},
    "pcdet.version": {"__version__": "unbuilt"},  # Its setup.py writes this file.
    "roiaware_pool3d_cuda": {
        "backward": pool_voxels_backward,
        "forward": pool_voxels,
        "points_in_boxes_cpu": on_host(
            filling(lambda boxes, points: _boxes.holds(points, _boxes.widened(boxes, _CPU_MARGIN)))
        ),
        "points_in_boxes_gpu": filling(
            lambda boxes, points: _boxes.first_box(points, _boxes.widened(boxes, _GPU_MARGIN))
        ),
    },
    "roipoint_pool3d_cuda": {"forward": pool_points},
}

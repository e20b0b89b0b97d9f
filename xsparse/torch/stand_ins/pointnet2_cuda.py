"""The PointNet++ extensions that fill what they are given: OpenPCDet's two, and their relatives."""

from __future__ import annotations

import torch
from torch import Tensor

from .. import graph, spatial
from . import _batched, _stacked
from ._compiled import add_gradients, fill, filling, without_sizes
from ._publishing import Modules
from ._stacked import by_counts

_FAR = 1e10  # The squared distance of a neighbour that is missing.
_MAX_CELLS = 2**22  # Looked up at once, to bound memory.


@without_sizes
def sample(xyz: Tensor, temp: Tensor, out: Tensor) -> None:
    fill([out], [_batched.sample(xyz, out.shape[1])])


def ball_query(
    b: int, n: int, m: int, radius: float, nsample: int, new_xyz: Tensor, xyz: Tensor, idx: Tensor
) -> None:
    shell_query(b, n, m, 0, radius, nsample, new_xyz, xyz, idx)


def shell_query(
    b: int,
    n: int,
    m: int,
    min_radius: float,
    max_radius: float,
    nsample: int,
    new_xyz: Tensor,
    xyz: Tensor,
    idx: Tensor,
) -> None:
    fill([idx], [_batched.ball(xyz, new_xyz, max_radius, nsample, min_radius)])


@without_sizes
def knn(xyz: Tensor, new_xyz: Tensor, idx: Tensor, dist2: Tensor) -> None:
    distances, indices = _batched.nearest(xyz, new_xyz, idx.shape[2])
    fill([idx, dist2], [indices, distances.square().nan_to_num(posinf=_FAR)])


@without_sizes
def group_gradient(upstream: Tensor, idx: Tensor, total: Tensor) -> None:
    total.add_(_batched.group_gradient(upstream, idx, total.shape[2]))


@without_sizes
def interpolate_gradient(upstream: Tensor, idx: Tensor, weight: Tensor, total: Tensor) -> None:
    total.add_(_batched.interpolate_gradient(upstream, idx, weight, total.shape[2]))


group = filling(_batched.group)
interpolate = filling(_batched.interpolate)
three_nn = filling(_batched.three_nn_squared, 2)


def _stack_sample(xyz: Tensor, temp: Tensor, sizes: Tensor, out: Tensor, counts: Tensor) -> None:
    fill([out], [_stacked.sample(by_counts(xyz, sizes), counts)])


def stack_ball_query(
    b: int,
    m: int,
    radius: float,
    nsample: int,
    new_xyz: Tensor,
    new_counts: Tensor,
    xyz: Tensor,
    counts: Tensor,
    idx: Tensor,
) -> None:
    cloud, queries = by_counts(xyz, counts), by_counts(new_xyz, new_counts)
    rows = _stacked.ball(cloud, queries, radius, nsample)
    _fill_balls(idx, torch.where(rows < 0, -1, rows - cloud.firsts(queries)))


def _fill_balls(idx: Tensor, found: Tensor) -> None:
    """An empty ball is marked by -1 in its first place, and is otherwise left as it was."""
    idx.copy_(torch.where(found < 0, idx, found))
    idx[:, :1] = found[:, :1]


def _stack_rows(idx: Tensor, idx_counts: Tensor, counts: Tensor) -> Tensor:
    firsts = (counts.cumsum(0) - counts).repeat_interleave(idx_counts)
    return (idx + firsts[:, None]).flatten()


@filling
def stack_group(features: Tensor, counts: Tensor, idx: Tensor, idx_counts: Tensor) -> Tensor:
    """An empty item at the end has no first row for its empty balls to read, so they get zeros."""
    rows = _stack_rows(idx, idx_counts, counts).view(idx.shape)
    return spatial.group(features, rows.masked_fill(rows == len(features), -1)).mT


@without_sizes
def stack_group_gradient(
    upstream: Tensor, idx: Tensor, idx_counts: Tensor, counts: Tensor, total: Tensor
) -> None:
    rows = _stack_rows(idx, idx_counts, counts)
    total.add_(graph.scatter(upstream.mT.flatten(0, 1), rows, len(total) + 1)[:-1])


def _stack_three_nn(
    unknown: Tensor, unknown_counts: Tensor, known: Tensor, known_counts: Tensor
) -> tuple[Tensor, Tensor]:
    cloud, queries = by_counts(known, known_counts), by_counts(unknown, unknown_counts)
    distances, rows = _stacked.nearest(cloud, queries, 3)
    return distances.square(), torch.where(rows < 0, cloud.firsts(queries), rows)


@without_sizes
def stack_interpolate_gradient(
    upstream: Tensor, idx: Tensor, weight: Tensor, total: Tensor
) -> None:
    add_gradients(lambda x: spatial.weighted_sum(x, idx, weight), [total], upstream, [total])


stack_interpolate = filling(spatial.weighted_sum)


@torch.no_grad()
def _voxel_query(
    m: int,
    depth: int,
    height: int,
    width: int,
    nsample: int,
    radius: float,
    z_range: int,
    y_range: int,
    x_range: int,
    new_xyz: Tensor,
    xyz: Tensor,
    new_coords: Tensor,
    point_indices: Tensor,
    idx: Tensor,
) -> None:
    """Do a ball query among the voxels of a window, in their order. The surface is inside."""
    ranges = (torch.arange(-r, r + 1, device=idx.device) for r in (0, z_range, y_range, x_range))
    window, extents = torch.cartesian_prod(*ranges), idx.new_tensor(point_indices.shape)
    step = max(_MAX_CELLS // len(window), 1)
    blocks = (torch.split(x, step) for x in (new_xyz, new_coords, idx))
    for centres, voxels, out in zip(*blocks, strict=True):
        cells = voxels[:, None] + window
        clamped = cells.clamp(torch.zeros_like(extents), extents - 1)
        rows = point_indices[clamped.unbind(2)]
        queries, places = ((rows >= 0) & (cells == clamped).all(2)).nonzero().unbind(1)
        rows = rows[queries, places]
        is_near = (xyz[rows] - centres[queries]).square().sum(1) <= radius**2
        found = _stacked.table(queries[is_near], rows[is_near], len(out), nsample, -1)
        _fill_balls(out, _stacked.padded_with_first(found))


_SAMPLING = {"farthest_point_sampling_wrapper": sample, "furthest_point_sampling_wrapper": sample}
_GATHERING = {"gather_points_wrapper": group, "gather_points_grad_wrapper": group_gradient}
_INTERPOLATION = {
    "three_nn_wrapper": three_nn,
    "three_interpolate_wrapper": interpolate,
    "three_interpolate_grad_wrapper": interpolate_gradient,
}
_BATCH = {
    **(_SAMPLING | _GATHERING | _INTERPOLATION),
    "ball_query_wrapper": ball_query,
    "group_points_wrapper": group,
    "group_points_grad_wrapper": group_gradient,
}
MODULES: Modules = {
    "pointnet2_cuda": _BATCH,
    "pointnet2_batch_cuda": _BATCH,
    "pointnet2_stack_cuda": {
        **_SAMPLING,
        "stack_farthest_point_sampling_wrapper": _stack_sample,
        "ball_query_wrapper": stack_ball_query,
        "voxel_query_wrapper": _voxel_query,
        "group_points_wrapper": stack_group,
        "group_points_grad_wrapper": stack_group_gradient,
        "three_nn_wrapper": filling(_stack_three_nn, 2),
        "three_interpolate_wrapper": stack_interpolate,
        "three_interpolate_grad_wrapper": stack_interpolate_gradient,
    },
    # MMDetection3D before 1.0, and its forks, have a module for each.
    "ball_query_ext": {"ball_query_wrapper": shell_query},
    "furthest_point_sample_ext": _SAMPLING,
    "gather_points_ext": _GATHERING,
    "group_points_ext": {"forward": group, "backward": group_gradient},
    "interpolate_ext": _INTERPOLATION,
    "knn_ext": {"knn_wrapper": knn},
}

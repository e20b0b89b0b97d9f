"""PointNet++'s operations in its usual layout: points ``(B, N, 3)`` and features ``(B, C, N)``.

Indices are int32 and count within an item.
"""

from __future__ import annotations

import torch
from torch import Tensor

from .. import graph, spatial
from . import _stacked
from ._stacked import Cloud

_NEAR_ORIGIN = 1e-3  # A squared distance.


def stacked(xyz: Tensor) -> Cloud:
    """Stack the items, which may have any number of coordinates."""
    offsets = torch.arange(len(xyz) + 1, device=xyz.device) * xyz.shape[1]
    return Cloud(xyz.detach().flatten(0, 1), offsets)


def _cloud(xyz: Tensor) -> Cloud:
    if xyz.ndim != 3 or xyz.shape[2] != 3:
        raise ValueError(f"points must have shape (B, N, 3), got {tuple(xyz.shape)}")
    return stacked(xyz)


def local(rows: Tensor, points: Tensor, *shape: int) -> Tensor:
    """Turn rows of the stack of `points` into indices of `shape`. None becomes zero."""
    return (rows.clamp(min=0) % max(points.shape[1], 1)).int().reshape(len(points), *shape)


def _rows(indices: Tensor, size: int) -> Tensor:
    """Undo `local`, and check it, since a wrong index would reach into another item."""
    if indices.numel() and not 0 <= int(indices.min()) <= int(indices.max()) < size:
        span = f"{int(indices.min())} to {int(indices.max())}"
        raise IndexError(f"indices run from {span}, but an item has {size} points")
    firsts = torch.arange(len(indices), device=indices.device) * size
    return indices + firsts.view(-1, *[1] * (indices.ndim - 1))


def sample(xyz: Tensor, count: int) -> Tensor:
    """Pick farthest points, from the first."""
    counts = torch.full((len(xyz),), int(count))
    return local(_stacked.sample(_cloud(xyz), counts), xyz, int(count))


def sample_off_origin(xyz: Tensor, count: int) -> Tensor:
    """Do `sample`, but take points at the origin for padding. The first is picked even so."""
    points = _cloud(xyz).points
    is_kept = xyz.detach().square().sum(2) > _NEAR_ORIGIN
    is_kept[:, :1] = True
    rows = is_kept.flatten().nonzero()[:, 0]
    kept = _stacked.by_counts(points[rows], is_kept.sum(1))
    picks = _stacked.sample(kept, torch.full((len(xyz),), int(count)))
    return local(rows[picks], xyz, int(count))


def ball(xyz: Tensor, centres: Tensor, r: float, width: int, inner: float = 0) -> Tensor:
    """Return ``(B, M, width)``: the first hits, padded with the first. An empty ball is zeros."""
    rows = _stacked.ball(_cloud(xyz), _cloud(centres), r, int(width), inner)
    return local(rows, xyz, centres.shape[1], int(width))


def nearest(xyz: Tensor, centres: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return distances and indices, ``(B, M, k)``. Missing ones are infinity and zero."""
    distances, rows = _stacked.nearest(stacked(xyz), stacked(centres), k)
    shape = centres.shape[1], k
    return distances.view(len(xyz), *shape), local(rows, xyz, *shape)


def three_nn(unknown: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    return nearest(known, unknown, 3)


def three_nn_squared(unknown: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    distances, indices = three_nn(unknown, known)
    return distances.square(), indices


def group(features: Tensor, indices: Tensor) -> Tensor:
    """Return ``(B, C, ...)`` for indices of ``(B, ...)``."""
    rows = _rows(indices, features.shape[2]).flatten()
    taken = graph.gather(features.transpose(1, 2).flatten(0, 1), rows)
    return _channels_first(taken.view(*indices.shape, features.shape[1]))


def group_gradient(upstream: Tensor, indices: Tensor, size: int) -> Tensor:
    """Return the gradient of `group` for features of `size` points."""
    items, channels = upstream.shape[:2]
    values = upstream.movedim(1, -1).flatten(0, -2)
    sums = graph.scatter(values, _rows(indices, size).flatten(), items * size)
    return _channels_first(sums.view(items, size, channels))


def interpolate(features: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
    """Return ``(B, C, M)``, the weighted sums of ``(B, M, k)``. The weights get no gradient."""
    rows = _rows(indices, features.shape[2]).flatten(0, 1)
    stack = features.transpose(1, 2).flatten(0, 1)
    sums = spatial.weighted_sum(stack, rows, weights.detach().flatten(0, 1))
    return _channels_first(sums.view(*indices.shape[:2], features.shape[1]))


def interpolate_gradient(upstream: Tensor, indices: Tensor, weights: Tensor, size: int) -> Tensor:
    return group_gradient(upstream[..., None] * weights[:, None], indices, size)


def _channels_first(x: Tensor) -> Tensor:
    """Copy even if nothing moves: autograd forbids a write to a view that a function returned."""
    return x.movedim(-1, 1).clone(memory_format=torch.contiguous_format)

"""Searches as CUDA kernels give them, on items stacked as ``(n, 3)``: tables of a fixed width.

Offsets run from zero, as in `xsparse.torch.spatial`. Indices are rows of the stack, or -1 for none.
"""

from __future__ import annotations

from typing import NamedTuple, TypedDict

import torch
from torch import Tensor
from torch.nn import functional

from .. import spatial

_FAR = 1e15  # Its square still fits in float32.


class Cloud(NamedTuple):
    """A batch of point sets."""

    points: Tensor
    offsets: Tensor

    def firsts(self, queries: Cloud) -> Tensor:
        """Return, as a column, the first row of the item that each query asks in."""
        return self.offsets[:-1].repeat_interleave(queries.offsets.diff())[:, None]


class Matches(NamedTuple):
    """Neighbours, in the order of their queries."""

    queries: Tensor
    points: Tensor
    distances: Tensor

    def take(self, chosen: Tensor) -> Matches:
        return Matches(*(each[chosen] for each in self))


class _Sides(TypedDict):
    points: Tensor
    queries: Tensor
    offsets: Tensor
    query_offsets: Tensor


def _sides(cloud: Cloud, queries: Cloud) -> _Sides:
    return {
        "points": banished(cloud.points, 1),
        "queries": banished(queries.points, -1),
        "offsets": cloud.offsets,
        "query_offsets": queries.offsets,
    }


def banished(points: Tensor, sign: int) -> Tensor:
    """Move far away the points that are not finite, which no comparison in a kernel would match.

    A network that has barely trained gives them, and programs carry on.
    """
    far = sign * _FAR
    return points.to(torch.promote_types(points.dtype, torch.float32)).nan_to_num(far, far, far)


def by_ends(xyz: Tensor, ends: Tensor) -> Cloud:
    """Take points with the row at which each item ends."""
    if xyz.ndim != 2 or xyz.shape[1] != 3:
        raise ValueError(f"points must be x, y, z, got rows of shape {tuple(xyz.shape[1:])}")
    return Cloud(xyz.detach(), functional.pad(ends.to(xyz.device, torch.int64), (1, 0)))


def by_counts(xyz: Tensor, counts: Tensor) -> Cloud:
    """Take points with the size of each item."""
    return by_ends(xyz, counts.cumsum(0))


def sample(cloud: Cloud, counts: Tensor, start: Tensor | int = 0) -> Tensor:
    """Pick farthest points. An item that has too few distinct ones then repeats its first."""
    counts = counts.to(cloud.offsets)
    real = torch.minimum(counts, cloud.offsets.diff())
    picks = spatial.farthest_points(cloud.points, real, start=start, offsets=cloud.offsets)
    picked = Cloud(cloud.points[picks], functional.pad(real.cumsum(0), (1, 0)))
    is_new = nearest(picked, picked, 1)[1][:, 0] == torch.arange(len(picks), device=picks.device)
    items = torch.repeat_interleave(counts)
    picks = picks.where(is_new, cloud.offsets[:-1].repeat_interleave(real))
    return cloud.offsets[items].masked_scatter(ranks(items) < real[items], picks)


def nearest(cloud: Cloud, queries: Cloud, k: int) -> tuple[Tensor, Tensor]:
    """Return distances and indices, nearest first."""
    distances, rows = spatial.knn(k=k, **_sides(cloud, queries))
    is_missing = distances > _FAR / 2
    return distances.masked_fill(is_missing, torch.inf), rows.masked_fill(is_missing, -1)


def within(cloud: Cloud, queries: Cloud, r: float, limit: int | None) -> Matches:
    """Find the first points by index that are strictly inside each ball."""
    found = spatial.radius(r=r, limit=limit, **_sides(cloud, queries))
    asking = torch.repeat_interleave(found.crow_indices().diff())
    return Matches(asking, found.col_indices(), found.values())


def in_shell(cloud: Cloud, queries: Cloud, inner: float, outer: float, centre: float) -> Matches:
    """Find all points between two radii, and those no farther than `centre`."""
    pairs = within(cloud, queries, outer, None)
    return pairs.take((pairs.distances >= inner) | (pairs.distances <= centre))


def ball(cloud: Cloud, queries: Cloud, r: float, width: int, inner: float = 0) -> Tensor:
    """Do PointNet++'s ball query: the first hits by index, and then the first again."""
    if inner:
        pairs = in_shell(cloud, queries, inner, r, 0)
        return padded_with_first(table(pairs.queries, pairs.points, len(queries.points), width, -1))
    return padded_with_first(spatial.ball_query(r=r, limit=width, **_sides(cloud, queries)))


def padded_with_first(indices: Tensor) -> Tensor:
    return torch.where(indices < 0, indices[:, :1], indices)


def ranks(groups: Tensor) -> Tensor:
    """Number the items of each run in a sorted vector, from zero."""
    lengths: Tensor = torch.unique_consecutive(groups, return_counts=True)[1]
    starts = (lengths.cumsum(0) - lengths).repeat_interleave(lengths)
    return torch.arange(len(groups), device=groups.device) - starts


def table(rows: Tensor, values: Tensor, height: int, width: int, padding: float) -> Tensor:
    """Lay values out by their sorted `rows`, as many in each as fit."""
    spare = values.new_full((height, width + 1), padding)
    return spare.index_put_((rows, ranks(rows).clamp(max=width)), values)[:, :width]


def inverse_weights(distances: Tensor) -> Tensor:
    """Weigh neighbours by inverse distance, as PointNet++ does."""
    closeness = 1 / (distances + 1e-8)
    return closeness / closeness.sum(-1, keepdim=True)

"""Neighbours, sampling and rotated boxes for PyTorch, as `xs.spatial` defines them.

Distances, overlaps and features have gradients, with the same bits on every run.
Halves are computed in float32. A result has the dtype that its operands promote to, under autocast
too, and indices are int64. Offsets are a tensor or a sequence.

`device` says where the kernels run: by default where a tensor on an XPU is, and for a CPU tensor
the default device of xsparse.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from array_api.extend import DeviceLike, check_choice

from ..ops.boxes import as_fields, overlaps
from . import _spatial_operators as _operators
from ._bridge import device_name
from ._dispatch import is_eager
from ._messages import as_count, check_tensor
from ._private import is_forward_mode
from .graph import Edges, gather, scatter

__all__ = [
    "ball_query",
    "box_iou",
    "chamfer_distance",
    "farthest_points",
    "group",
    "interpolate",
    "knn",
    "nms",
    "points_in_boxes",
    "radius",
    "weighted_sum",
]

Integers: TypeAlias = Tensor | Sequence[int]

_LEAST_DISTANCE = 1e-8  # What PointNet++ adds before it inverts one.


def knn(
    points: Tensor,
    queries: Tensor | None = None,
    *,
    k: int,
    offsets: Integers | None = None,
    query_offsets: Integers | None = None,
    device: DeviceLike | None = None,
) -> tuple[Tensor, Tensor]:
    """Find the `k` nearest points to each query.

    Parameters
    ----------
    points, queries, k, offsets, query_offsets
        As for `xs.spatial.knn`, which raises the same errors.
    device
        Where the kernels run.

    Returns
    -------
    distances
        Tensor: ``(m, k)``, nearest first. One that is zero, or missing and infinite, has a gradient
        of zero.
    indices
        Tensor: ``(m, k)`` rows of `points`, or -1.

    Examples
    --------
    >>> import torch
    >>> knn(torch.tensor([[0.0, 0.0], [3.0, 4.0]]), torch.tensor([[3.0, 0.0]]), k=2)
    (tensor([[3., 4.]]), tensor([[0, 1]]))
    """
    dtype, cloud, asking = _search_sides(points, queries)
    batch = _tensor(offsets), _tensor(query_offsets), device_name(device, points)
    distances, indices = _operators.knn(cloud, asking, as_count("k", k), *batch)
    return distances.to(dtype), indices


def radius(
    points: Tensor,
    queries: Tensor | None = None,
    *,
    r: float,
    limit: int | None = None,
    offsets: Integers | None = None,
    query_offsets: Integers | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Find the points that are nearer than `r` to each query.

    Parameters
    ----------
    points, queries, r, limit, offsets, query_offsets
        As for `xs.spatial.radius`, which raises the same errors.
    device
        Where the kernels run.

    Returns
    -------
    Tensor
        ``(m, n)`` sparse CSR of the distances, zeros stored. ``torch.compile`` ends its graph at
        any sparse tensor; `ball_query` gives a dense one.

    Examples
    --------
    >>> import torch
    >>> near = radius(torch.tensor([[0.0], [5.0], [1.0]]), r=2)
    >>> near.crow_indices(), near.col_indices(), near.values()
    (tensor([0, 2, 3, 5]), tensor([0, 2, 1, 0, 2]), tensor([0., 1., 0., 1., 0.]))
    """
    dtype, cloud, asking = _search_sides(points, queries)
    most = None if limit is None else as_count("limit", limit)
    batch = _tensor(offsets), _tensor(query_offsets), device_name(device, points)
    distances, indices, starts = _operators.radius(cloud, asking, float(r), most, *batch)
    return _operators.sparse_rows(starts, indices, distances.to(dtype), points.shape[0])


def ball_query(
    points: Tensor,
    queries: Tensor | None = None,
    *,
    r: float,
    limit: int,
    offsets: Integers | None = None,
    query_offsets: Integers | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Give the indices of `radius` as a table that `group` takes.

    Parameters
    ----------
    points, queries, r, limit, offsets, query_offsets, device
        As for `radius`.

    Returns
    -------
    Tensor
        ``(m, limit)``: the lowest rows of `points` in each query's ball, in order, and then -1.

    Examples
    --------
    >>> import torch
    >>> ball_query(torch.tensor([[0.0], [5.0], [1.0]]), r=2, limit=2).tolist()
    [[0, 2], [1, -1], [0, 2]]
    """
    _, cloud, asking = _search_sides(points, queries)
    cloud, asking = cloud.detach(), None if asking is None else asking.detach()
    batch = _tensor(offsets), _tensor(query_offsets), device_name(device, points)
    return _operators.ball_query(cloud, asking, float(r), as_count("limit", limit), *batch)


def farthest_points(
    points: Tensor,
    count: int | Integers,
    *,
    start: int | Integers = 0,
    offsets: Integers | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Pick, `count` times, the point that is farthest from all those picked so far.

    Parameters
    ----------
    points, count, start, offsets
        As for `xs.spatial.farthest_points`, which raises the same errors.
    device
        Where the kernels run.

    Returns
    -------
    Tensor
        The rows of `points`, item after item, in the order picked.

    Examples
    --------
    >>> import torch
    >>> farthest_points(torch.tensor([[0.0], [1.0], [4.0], [10.0]]), 3)
    tensor([0, 3, 2])
    """
    _, (cloud,) = _computed(points=points)
    batch = torch.as_tensor(start), _tensor(offsets), device_name(device, points)
    if isinstance(count, (int, torch.SymInt)):  # Then the compiler knows the result's size.
        return _operators.farthest_points(cloud.detach(), as_count("count", count), None, *batch)
    return _operators.farthest_points(cloud.detach(), 0, torch.as_tensor(count), *batch)


def box_iou(
    a: Tensor, b: Tensor, *, mode: Literal["3d", "bev"] = "3d", device: DeviceLike | None = None
) -> Tensor:
    """Divide the intersection of each pair of boxes by their union.

    Parameters
    ----------
    a, b, mode
        As for `xs.spatial.box_iou`, which raises the same errors.
    device
        Where the kernels run.

    Returns
    -------
    Tensor
        ``(n, m)``. For its gradient, PyTorch computes the pairs that overlap again.

    Examples
    --------
    >>> import torch
    >>> box_iou(torch.tensor([[0.0, 0, 0, 2, 2, 2, 0]]), torch.tensor([[0.0, 0, 0, 1, 2, 2, 0]]))
    tensor([[0.5000]])
    """
    check_choice(mode, "mode", "3d", "bev")
    dtype, (a, b) = _computed(a=a, b=b)
    found = _operators.box_iou(a.detach(), b.detach(), mode == "3d", device_name(device, a))
    needs_gradient = torch.is_grad_enabled() and (a.requires_grad or b.requires_grad)
    if needs_gradient or (is_eager() and is_forward_mode()):  # `gather` refuses a tangent.
        rows, columns = found.nonzero().unbind(1)
        left, right = gather(a, rows, device=device), gather(b, columns, device=device)
        fields = as_fields(torch, left).unbind(1), as_fields(torch, right).unbind(1)  # type: ignore[arg-type, attr-defined]
        again: Tensor = overlaps(torch, *fields, mode == "3d")  # type: ignore[assignment]
        found = found.index_put((rows, columns), found[rows, columns] + (again - again.detach()))
    return found.to(dtype)


def nms(
    boxes: Tensor,
    scores: Tensor,
    threshold: float,
    *,
    offsets: Integers | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Go through boxes from the best score down, and keep each that overlaps no kept one.

    Parameters
    ----------
    boxes, scores, threshold, offsets
        As for `xs.spatial.nms`, which raises the same errors.
    device
        Where the kernels run.

    Returns
    -------
    Tensor
        The rows that are kept, item after item, best first.

    Examples
    --------
    >>> import torch
    >>> nms(torch.tensor([[0.0, 0, 0, 4, 2, 2, 0]] * 2), torch.tensor([0.6, 0.9]), 0.5)
    tensor([1])
    """
    _check_tensors(boxes=boxes, scores=scores)
    given = _computed(boxes=boxes)[1][0].detach(), _computed(scores=scores)[1][0].detach()
    return _operators.nms(*given, float(threshold), _tensor(offsets), device_name(device, boxes))


def points_in_boxes(
    points: Tensor,
    boxes: Tensor,
    *,
    offsets: Integers | None = None,
    box_offsets: Integers | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Find the first box that holds each point.

    Parameters
    ----------
    points, boxes, offsets, box_offsets
        As for `xs.spatial.points_in_boxes`, which raises the same errors.
    device
        Where the kernels run.

    Returns
    -------
    Tensor
        ``(n,)`` rows of `boxes`, or -1.

    Examples
    --------
    >>> import torch
    >>> points_in_boxes(torch.eye(3) * 3, torch.tensor([[0.0, 0, 0, 8, 2, 2, 0]]))
    tensor([ 0, -1, -1])
    """
    _, (cloud, given) = _computed(points=points, boxes=boxes)
    batch = _tensor(offsets), _tensor(box_offsets), device_name(device, points)
    return _operators.points_in_boxes(cloud.detach(), given.detach(), *batch)


def group(features: Tensor, indices: Tensor, *, device: DeviceLike | None = None) -> Tensor:
    """Gather the features of each query's neighbours.

    Parameters
    ----------
    features
        ``(n, ...)``.
    indices
        Rows of `features` in any shape, as `knn` and `ball_query` give them. A -1 gathers zeros.
    device
        Where the kernels run.

    Returns
    -------
    Tensor
        Of the shape of `indices` and then that of a row.

    Raises
    ------
    IndexError
        If an index is below -1 or past the last row.
    TypeError
        If `indices` does not hold integers.

    Examples
    --------
    >>> import torch
    >>> group(torch.tensor([5.0, 6.0, 7.0]), torch.tensor([[2, 0], [1, -1]])).tolist()
    [[7.0, 5.0], [6.0, 0.0]]
    """
    table, rows = _with_spare_row(features, indices)
    return gather(table, rows, device=device).reshape(*indices.shape, *features.shape[1:])


def weighted_sum(
    features: Tensor, indices: Tensor, weights: Tensor, *, device: DeviceLike | None = None
) -> Tensor:
    """Sum the weighted features of each query's neighbours, without gathering them.

    Parameters
    ----------
    features, device
        As for `group`, which raises the same errors.
    indices, weights
        ``(m, k)`` each. A -1 adds nothing, whatever its weight.

    Returns
    -------
    Tensor
        ``(m, ...)``.

    Examples
    --------
    >>> import torch
    >>> weighted_sum(torch.tensor([4.0, 8.0]), torch.tensor([[1, 0]]), torch.tensor([[0.25, 0.75]]))
    tensor([5.])
    """
    table, rows = _with_spare_row(features, indices)
    _check_tensors(indices=indices, weights=weights)
    if indices.ndim != 2 or weights.shape != indices.shape:
        raise ValueError(
            f"indices and weights must both have shape (m, k), got {tuple(indices.shape)} and "
            f"{tuple(weights.shape)}"
        )
    askers = torch.arange(indices.shape[0], device=rows.device)[:, None].expand_as(indices)
    ends, nodes = torch.stack([rows, askers.flatten()]), (table.shape[0], indices.shape[0])
    factors = weights.flatten().masked_fill(rows == features.shape[0], 0)  # It may be infinite.
    return Edges(ends, nodes, device=device).aggregate(table, factors)


def interpolate(
    features: Tensor,
    points: Tensor,
    queries: Tensor,
    *,
    k: int = 3,
    offsets: Integers | None = None,
    query_offsets: Integers | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Carry features from points to queries, as the mean of the `k` nearest by inverse distance.

    A neighbour's weight is ``1 / (distance + 1e-8)``, as in PointNet++.

    Parameters
    ----------
    features
        ``(n, ...)`` of floats, a row for each point.
    points, queries, k, offsets, query_offsets, device
        As for `knn`.

    Returns
    -------
    Tensor
        ``(m, ...)`` of the features' dtype. It is zero where an item has no points.

    Examples
    --------
    >>> import torch
    >>> interpolate(torch.tensor([4.0, 8.0]), torch.tensor([[0.0], [4.0]]), torch.tensor([[1.0]]))
    tensor([5.])
    """
    _check_tensors(features=features, points=points)
    if not features.is_floating_point():
        raise TypeError(f"features must hold floats, got {features.dtype}")
    if features.shape[:1] != points.shape[:1]:
        raise ValueError(
            f"features has shape {tuple(features.shape)}, but needs a row for each of the points, "
            f"of shape {tuple(points.shape)}"
        )
    _, sides = _computed(points=points, queries=queries)
    distances, indices = knn(
        *sides, k=k, offsets=offsets, query_offsets=query_offsets, device=device
    )
    weights = (distances + _LEAST_DISTANCE).reciprocal()
    total = weights.sum(dim=1, keepdim=True)
    weights = weights / total.where(total > 0, 1)
    return weighted_sum(features, indices, weights, device=device).to(features.dtype)


def chamfer_distance(
    a: Tensor,
    b: Tensor,
    *,
    offsets: Integers | None = None,
    b_offsets: Integers | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Add the mean squared distance from each cloud's points to the nearest of the other.

    `knn` with ``k=1`` gives each point's own distance and index.

    Parameters
    ----------
    a, b
        ``(n, d)`` and ``(m, d)``.
    offsets, b_offsets
        For a batch, the items of `a` and of `b`.
    device
        Where the kernels run.

    Returns
    -------
    Tensor
        A number, or with offsets one for each item. It is infinite if just one cloud is empty.

    Raises
    ------
    ValueError
        As `knn` does, with `a` as the points and `b` as the queries.

    Examples
    --------
    >>> import torch
    >>> chamfer_distance(torch.tensor([[0.0], [3.0]]), torch.tensor([[1.0]]))
    tensor(3.5000)
    """
    if (offsets is None) != (b_offsets is None):
        raise ValueError("a batch needs both offsets and b_offsets")
    dtype, (a, b) = _computed(a=a, b=b)
    means = []
    for asking, own, points, other in (b, b_offsets, a, offsets), (a, offsets, b, b_offsets):
        distances = knn(points, asking, k=1, offsets=other, query_offsets=own, device=device)[0]
        squares = distances[:, 0] * distances[:, 0]
        if own is None:
            means.append(squares.sum() / max(squares.shape[0], 1))
        else:
            sizes = torch.as_tensor(own, device=squares.device).long().diff()
            items = torch.repeat_interleave(sizes, output_size=squares.shape[0])
            means.append(scatter(squares, items, sizes.shape[0], reduce="mean", device=device))
    return (means[0] + means[1]).to(dtype)


def _tensor(integers: Integers | None) -> Tensor | None:
    return None if integers is None else torch.as_tensor(integers)


def _check_tensors(**named: Tensor) -> None:
    for name, tensor in named.items():
        check_tensor(name, tensor)
    if len({tensor.device for tensor in named.values()}) > 1:
        places = ", and ".join(f"{name} is on {tensor.device}" for name, tensor in named.items())
        raise ValueError(f"{places}; move them to one device")


def _computed(**named: Tensor) -> tuple[torch.dtype, list[Tensor]]:
    """Return the dtype of a result, and the tensors in the one that it is computed in."""
    _check_tensors(**named)
    dtype = functools.reduce(torch.promote_types, [tensor.dtype for tensor in named.values()])
    if dtype.is_complex or dtype == torch.bool:
        raise TypeError(f"{' and '.join(named)} must hold real numbers, got {dtype}")
    if not dtype.is_floating_point:  # They go as they are: float32 would merge large ones.
        return torch.float32, [tensor.to(dtype) for tensor in named.values()]
    return dtype, [tensor.to(_operators.float_for(dtype)) for tensor in named.values()]


def _search_sides(
    points: Tensor, queries: Tensor | None
) -> tuple[torch.dtype, Tensor, Tensor | None]:
    if queries is None:
        dtype, (cloud,) = _computed(points=points)
        return dtype, cloud, None
    dtype, (cloud, asking) = _computed(points=points, queries=queries)
    return dtype, cloud, asking


def _with_spare_row(features: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """Return the features and then a row of zeros, and flat indices that take -1 there."""
    _check_tensors(features=features, indices=indices)
    if indices.is_floating_point() or indices.is_complex() or indices.dtype == torch.bool:
        raise TypeError(f"indices must hold integers, got {indices.dtype}")
    if features.ndim == 0:
        raise ValueError("features must have a row for each point, got shape ()")
    table = torch.cat([features, features.new_zeros(1, *features.shape[1:])])
    return table, _operators.neighbour_rows(indices, features.shape[0])

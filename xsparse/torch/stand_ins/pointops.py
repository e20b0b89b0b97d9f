"""pointops as Pointcept, Point Transformer and PAConv spell it. ``offset`` is each item's end."""

from __future__ import annotations

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from .. import graph, spatial
from . import _stacked
from . import pointnet2_cuda as batched
from ._compiled import Compiled, add_gradients, by_number_of_sizes, fill, filling, without_sizes
from ._publishing import Modules, absent, by_name
from ._stacked import Cloud, by_ends, inverse_weights

_FAR = 1e5  # The distance of a neighbour that is missing.
_AT_CENTRE = 1e-5**0.5  # A point this near to a query is in its ball, whatever the inner radius.


def _sides(
    xyz: Tensor, offset: Tensor, new_xyz: Tensor | None, new_offset: Tensor | None
) -> tuple[Cloud, Cloud]:
    cloud = by_ends(xyz, offset)
    return cloud, cloud if new_xyz is None or new_offset is None else by_ends(new_xyz, new_offset)


def farthest_point_sampling(xyz: Tensor, offset: Tensor, new_offset: Tensor) -> Tensor:
    counts = new_offset.diff(prepend=new_offset.new_zeros(1))
    return _stacked.sample(by_ends(xyz, offset), counts).int()


def knn_query(
    nsample: int,
    xyz: Tensor,
    offset: Tensor,
    new_xyz: Tensor | None = None,
    new_offset: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    distances, rows = _stacked.nearest(*_sides(xyz, offset, new_xyz, new_offset), int(nsample))
    return rows.int(), distances.nan_to_num(posinf=_FAR)


def knnquery(
    nsample: int, xyz: Tensor, new_xyz: Tensor | None, offset: Tensor, new_offset: Tensor
) -> tuple[Tensor, Tensor]:
    """Point Transformer's pads with the item's first row, not with -1."""
    new_xyz = xyz if new_xyz is None else new_xyz
    rows, distances = knn_query(nsample, xyz, offset, new_xyz, new_offset)
    firsts = Cloud.firsts(*_sides(xyz, offset, new_xyz, new_offset))
    return torch.where(rows < 0, firsts.int(), rows), distances


def ball_query(
    nsample: int,
    max_radius: float,
    min_radius: float,
    xyz: Tensor,
    offset: Tensor,
    new_xyz: Tensor | None = None,
    new_offset: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Nearest first. A ball that holds too many gives them at even steps."""
    cloud, queries = _sides(xyz, offset, new_xyz, new_offset)
    pairs = _stacked.in_shell(cloud, queries, min_radius, max_radius, _AT_CENTRE)
    pairs = _in_order(pairs, pairs.distances)
    sizes = torch.bincount(pairs.queries, minlength=len(queries.points))[:, None]
    steps = torch.arange(nsample, device=xyz.device) * sizes.clamp(min=nsample) // nsample
    chosen = (sizes.cumsum(0) - sizes + steps)[steps < sizes]
    return _tables(pairs.take(chosen), queries, nsample)


def random_ball_query(
    nsample: int,
    max_radius: float,
    min_radius: float,
    xyz: Tensor,
    offset: Tensor,
    new_xyz: Tensor | None = None,
    new_offset: Tensor | None = None,
    order: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The first hits in one random order of the points."""
    cloud, queries = _sides(xyz, offset, new_xyz, new_offset)
    pairs = _stacked.in_shell(cloud, queries, min_radius, max_radius, _AT_CENTRE)
    places = torch.randperm(len(xyz), device=xyz.device) if order is None else order.argsort()
    return _tables(_in_order(pairs, places[pairs.points]), queries, nsample)


def _in_order(pairs: _stacked.Matches, keys: Tensor) -> _stacked.Matches:
    pairs = pairs.take(keys.argsort(stable=True))
    return pairs.take(pairs.queries.argsort(stable=True))


def _tables(pairs: _stacked.Matches, queries: Cloud, width: int) -> tuple[Tensor, Tensor]:
    shape = len(queries.points), width
    rows = _stacked.table(pairs.queries, pairs.points.int(), *shape, -1)
    distances = _stacked.table(pairs.queries, pairs.distances, *shape, _FAR)
    return rows.contiguous(), distances.contiguous()


def grouping(
    idx: Tensor, feat: Tensor, xyz: Tensor, new_xyz: Tensor | None = None, with_xyz: bool = False
) -> Tensor:
    """A missing neighbour has zeros, for its relative position too."""
    grouped = spatial.group(feat, idx).to(torch.promote_types(feat.dtype, torch.float32))
    if not with_xyz:
        return grouped
    relative = spatial.group(xyz, idx) - (xyz if new_xyz is None else new_xyz)[:, None]
    return torch.cat([relative * (idx >= 0)[..., None], grouped], 2)


def _required(offset: Tensor | None) -> Tensor:
    if offset is None:
        raise TypeError("pass offset, to search for neighbours, or the idx of an earlier search")
    return offset


def knn_query_and_group(
    feat: Tensor,
    xyz: Tensor,
    offset: Tensor | None = None,
    new_xyz: Tensor | None = None,
    new_offset: Tensor | None = None,
    idx: Tensor | None = None,
    nsample: int = 0,
    with_xyz: bool = False,
) -> tuple[Tensor, Tensor]:
    if idx is None:
        idx, _ = knn_query(nsample, xyz, _required(offset), new_xyz, new_offset)
    return grouping(idx, feat, xyz, new_xyz, with_xyz), idx


def queryandgroup(
    nsample: int,
    xyz: Tensor,
    new_xyz: Tensor | None,
    feat: Tensor,
    idx: Tensor | None,
    offset: Tensor,
    new_offset: Tensor,
    use_xyz: bool = True,
    return_indx: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    if idx is None:
        idx, _ = knnquery(nsample, xyz, new_xyz, offset, new_offset)
    grouped = grouping(idx, feat, xyz, new_xyz, use_xyz)
    return (grouped, idx) if return_indx else grouped


def ball_query_and_group(
    feat: Tensor,
    xyz: Tensor,
    offset: Tensor | None = None,
    new_xyz: Tensor | None = None,
    new_offset: Tensor | None = None,
    idx: Tensor | None = None,
    max_radio: float = 0,  # As the original spells them.
    min_radio: float = 0,
    nsample: int = 0,
    with_xyz: bool = False,
) -> tuple[Tensor, Tensor]:
    if idx is None:
        ends = _required(offset)
        idx, _ = ball_query(nsample, max_radio, min_radio, xyz, ends, new_xyz, new_offset)
    return grouping(idx, feat, xyz, new_xyz, with_xyz), idx


def interpolation(
    xyz: Tensor, new_xyz: Tensor, feat: Tensor, offset: Tensor, new_offset: Tensor, k: int = 3
) -> Tensor:
    rows, distances = knn_query(k, xyz, offset, new_xyz, new_offset)
    return _weighted(feat, rows, inverse_weights(distances))


def _interpolation_padded(
    xyz: Tensor, new_xyz: Tensor, feat: Tensor, offset: Tensor, new_offset: Tensor, k: int = 3
) -> Tensor:
    rows, distances = knnquery(k, xyz, new_xyz, offset, new_offset)
    return _weighted(feat, rows, inverse_weights(distances))


def _weighted(features: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """A missing neighbour is the last row, as -1 is to the original's indexing."""
    return spatial.weighted_sum(features.to(weights.dtype), rows % len(features), weights)


def subtraction(input1: Tensor, input2: Tensor, idx: Tensor) -> Tensor:
    return input1[:, None] - spatial.group(input2, idx)


def aggregation(input: Tensor, position: Tensor, weight: Tensor, idx: Tensor) -> Tensor:
    """The channels of `weight` repeat along those of `input`."""
    channels = torch.arange(input.shape[1], device=input.device) % weight.shape[2]
    return ((spatial.group(input, idx) + position) * weight[..., channels]).sum(1)


def attention_relation_step(
    query: Tensor, key: Tensor, weight: Tensor, index_target: Tensor, index_refer: Tensor
) -> Tensor:
    edges = graph.Edges(torch.stack([index_refer, index_target]), (len(key), len(query)))
    return edges.dots(key, query * weight.detach())


def attention_fusion_step(
    weight: Tensor, value: Tensor, index_target: Tensor, index_refer: Tensor
) -> Tensor:
    edges = graph.Edges(torch.stack([index_refer, index_target]), len(value))
    return edges.aggregate(value, weight)


def offset2batch(offset: Tensor) -> Tensor:
    return torch.repeat_interleave(offset.diff(prepend=offset.new_zeros(1)).long())


def batch2offset(batch: Tensor) -> Tensor:
    return batch.bincount().cumsum(0).int()


def _squared(found: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    return found[0], found[1].square()


@without_sizes
def _sample(xyz: Tensor, offset: Tensor, new_offset: Tensor, temp: Tensor, idx: Tensor) -> None:
    fill([idx], [farthest_point_sampling(xyz, offset, new_offset)])


@without_sizes
def _knn(xyz: Tensor, new_xyz: Tensor, offset: Tensor, new_offset: Tensor, *out: Tensor) -> None:
    fill(out, _squared(knn_query(out[0].shape[1], xyz, offset, new_xyz, new_offset)))


@without_sizes
def _knn_padded(*tensors: Tensor) -> None:
    fill(tensors[4:], _squared(knnquery(tensors[4].shape[1], *tensors[:4])))


def _ball(m: int, nsample: int, inner: float, outer: float, *tensors: Tensor) -> None:
    *order, xyz, new_xyz, offset, new_offset, idx, dist2 = tensors
    query = functools.partial(random_ball_query, order=order[0]) if order else ball_query
    fill([idx, dist2], _squared(query(nsample, outer, inner, xyz, offset, new_xyz, new_offset)))


def _ball_padded(m: int, radius: float, nsample: int, *tensors: Tensor) -> None:
    xyz, new_xyz, offset, new_offset, idx = tensors
    rows = _stacked.ball(*_sides(xyz, offset, new_xyz, new_offset), radius, nsample)
    fill([idx], [rows.clamp(min=0)])


def _linear_backward(function: Callable[..., Tensor]) -> Callable[..., object]:
    """Make the backward kernel that takes the upstream gradient, constants, and the total."""

    @without_sizes
    def call(upstream: Tensor, *tensors: Tensor) -> None:
        add_gradients(lambda x: function(x, *tensors[:-1]), tensors[-1:], upstream, tensors[-1:])

    return call


@without_sizes
def _subtraction_backward(idx: Tensor, upstream: Tensor, *totals: Tensor) -> None:
    add_gradients(functools.partial(subtraction, idx=idx), totals, upstream, totals)


@without_sizes
def _aggregation_backward(*tensors: Tensor) -> None:
    inputs, (idx, upstream, *totals) = tensors[:3], tensors[3:]
    add_gradients(functools.partial(aggregation, idx=idx), inputs, upstream, totals)


_SHARED = {
    "aggregation_backward_cuda": _aggregation_backward,
    "aggregation_forward_cuda": filling(aggregation),
    "grouping_backward_cuda": _linear_backward(spatial.group),
    "grouping_forward_cuda": filling(spatial.group),
    "interpolation_backward_cuda": _linear_backward(spatial.weighted_sum),
    "interpolation_forward_cuda": filling(spatial.weighted_sum),
    "subtraction_backward_cuda": _subtraction_backward,
    "subtraction_forward_cuda": filling(subtraction),
}
_POINT_TRANSFORMER = {**_SHARED, "furthestsampling_cuda": _sample, "knnquery_cuda": _knn_padded}
# PAConv's copy has the same names for PointNet++'s layout, with more sizes.
_TWO_LAYOUTS: dict[str, dict[int, Compiled]] = {
    "ballquery_cuda": {3: _ball_padded, 5: batched.ball_query},
    "furthestsampling_cuda": {2: _sample, 3: batched.sample},
    "grouping_backward_cuda": {3: _SHARED["grouping_backward_cuda"], 5: batched.group_gradient},
    "grouping_forward_cuda": {3: _SHARED["grouping_forward_cuda"], 5: batched.group},
    "interpolation_backward_cuda": {
        3: _SHARED["interpolation_backward_cuda"],
        4: batched.interpolate_gradient,
    },
    "interpolation_forward_cuda": {
        3: _SHARED["interpolation_forward_cuda"],
        4: batched.interpolate,
    },
    "knnquery_cuda": {2: _knn_padded, 4: batched.knn},
}
_WINDOW_ATTENTION = """attention_step1 attention_step1_v2 attention_step2 attention_step2_v2
    attention_step2_with_rel_pos_value attention_step2_with_rel_pos_value_v2 dot_prod_with_idx
    dot_prod_with_idx_v2 dot_prod_with_idx_v3 Divide2Patch interpolation_v2"""
MODULES: Modules = {
    "pointops": {
        **by_name(farthest_point_sampling, knn_query, ball_query, random_ball_query),
        **by_name(grouping, knn_query_and_group, ball_query_and_group, interpolation),
        **by_name(subtraction, aggregation, attention_relation_step, attention_fusion_step),
        **by_name(offset2batch, batch2offset),
        "grouping2": spatial.group,
        "interpolation2": interpolation,
        **absent("pointops", "query_and_group"),
    },
    "pointops._C": {
        **_SHARED,
        "ball_query_cuda": _ball,
        "farthest_point_sampling_cuda": _sample,
        "knn_query_cuda": _knn,
        "random_ball_query_cuda": _ball,
    },
    "pointops2": {},
    "pointops2.pointops": {
        **by_name(knnquery, queryandgroup, subtraction, aggregation),
        "furthestsampling": farthest_point_sampling,
        "grouping": spatial.group,
        "interpolation": _interpolation_padded,
        "interpolation2": _interpolation_padded,
        **absent("pointops2", _WINDOW_ATTENTION),
    },
    "pointops2_cuda": _POINT_TRANSFORMER,
    "pointops_cuda": {
        **_POINT_TRANSFORMER,
        **{name: by_number_of_sizes(name, forms) for name, forms in _TWO_LAYOUTS.items()},
        "gathering_backward_cuda": batched.group_gradient,
        "gathering_forward_cuda": batched.group,
        "grouping_int_forward_cuda": batched.group,
        "knnquery_heap_cuda": batched.knn,
        "nearestneighbor_cuda": batched.three_nn,
    },
}

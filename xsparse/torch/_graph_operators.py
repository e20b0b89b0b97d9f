"""The methods of `Graph` as ``torch.ops.xsparse``, and their gradients.

`ends`, `nodes` and `device` are an `EdgeIndex`. Each gradient is written with these same operators,
so it has the same bits on every run, and a gradient of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from array_api import Array

from ..nn.internal import EDGES, SOURCES, TARGETS, Graph
from ._bridge import as_array, as_tensor
from ._dispatch import Arguments, Context, Gradients, operator, register_gradients, save, shapes_of
from ._graphs import EdgeIndex, find_graph

_COMPUTED = torch.int64, torch.float32, torch.float64


def _rows(x: Tensor, graph: Graph, side: int) -> Array:
    """View rows, having checked what the kernels assume of them."""
    if x.ndim != 3 or len(x) != graph.size(side) or x.dtype not in _COMPUTED:
        raise ValueError(f"{x.dtype} of shape {tuple(x.shape)} is not {graph.size(side)} rows")
    return as_array(x, graph.device)


def _weights(weights: Tensor | None, x: Tensor, graph: Graph) -> Array | None:
    if weights is not None and (weights.shape, weights.dtype) != (
        (graph.edges, x.size(1)),
        x.dtype,
    ):
        raise ValueError(f"weights of shape {tuple(weights.shape)} do not fit the edges and heads")
    return None if weights is None else as_array(weights, graph.device)


@operator
def aggregate_sum(
    x: Tensor,
    weights: Tensor | None,
    start: int,
    end: int,
    ends: Tensor,
    nodes: Sequence[int],
    device: str,
) -> Tensor:
    """Pass rows from one side to another, and add up those that meet."""
    graph = find_graph(ends, nodes, device)
    sums = graph.sum(_rows(x, graph, start), _weights(weights, x, graph), start, end)
    return as_tensor(sums, x.device)


@operator
def aggregate_extremes(
    x: Tensor,
    weights: Tensor | None,
    is_max: bool,
    start: int,
    end: int,
    ends: Tensor,
    nodes: Sequence[int],
    device: str,
) -> tuple[Tensor, Tensor]:
    """Keep the greatest or least of those that meet. Also return the edge of each, or -1."""
    graph = find_graph(ends, nodes, device)
    given = _rows(x, graph, start), _weights(weights, x, graph)
    extremes, winners = graph.extremes(*given, start, end, is_max)
    return as_tensor(extremes, x.device), as_tensor(winners, x.device)


@operator
def aggregate_product(
    x: Tensor,
    weights: Tensor | None,
    start: int,
    end: int,
    ends: Tensor,
    nodes: Sequence[int],
    device: str,
) -> Tensor:
    """Multiply those that meet."""
    graph = find_graph(ends, nodes, device)
    products = graph.product(_rows(x, graph, start), _weights(weights, x, graph), start, end)
    return as_tensor(products, x.device)


@operator
def edge_dots(
    of_sources: Tensor, of_targets: Tensor, ends: Tensor, nodes: Sequence[int], device: str
) -> Tensor:
    """Return a dot product for each edge and head."""
    if (of_sources.shape[1:], of_sources.dtype) != (of_targets.shape[1:], of_targets.dtype):
        raise ValueError("the rows of the sources and of the targets differ in shape or dtype")
    graph = find_graph(ends, nodes, device)
    dots = graph.dots(_rows(of_sources, graph, SOURCES), _rows(of_targets, graph, TARGETS))
    return as_tensor(dots, of_sources.device)


@operator
def edge_softmax(
    scores: Tensor, side: int, ends: Tensor, nodes: Sequence[int], device: str
) -> Tensor:
    """Take the softmax over the edges of each node of a side."""
    graph = find_graph(ends, nodes, device)
    return as_tensor(graph.softmax(_rows(scores, graph, EDGES), side), scores.device)


@operator
def degrees(side: int, ends: Tensor, nodes: Sequence[int], device: str) -> Tensor:
    """Count the edges at each node of a side."""
    return as_tensor(find_graph(ends, nodes, device).degrees(side), ends.device)


def _aggregated(x: Tensor, *rest: Any) -> Tensor:
    end, ends, nodes, _ = rest[-4:]
    return x.new_empty(ends.shape[1] if end == EDGES else nodes[end], *x.shape[1:])


shapes_of("aggregate_sum")(_aggregated)
shapes_of("aggregate_product")(_aggregated)
shapes_of("aggregate_extremes")(lambda *given: (y := _aggregated(*given), y.to(torch.int32)))
shapes_of("edge_dots")(lambda x, _, ends, *__: x.new_empty(ends.shape[1], x.shape[1]))
shapes_of("edge_softmax")(lambda scores, *_: scores.new_empty(scores.shape))
shapes_of("degrees")(lambda side, ends, nodes, _: ends.new_empty(nodes[side]))


def _keep(ctx: Context, inputs: Arguments, sides: int, *tensors: Tensor | None) -> None:
    """Save tensors, the edge index, and so many `sides`, which come before it."""
    save(ctx, inputs[-3], *tensors)
    ctx.settings = inputs[-3 - sides : -3], inputs[-2:]


def _kept(ctx: Context) -> Arguments:
    """Return the edge index, the sides and the tensors that `_keep` saved."""
    (ends, *tensors), (sides, rest) = ctx.saved_tensors, ctx.settings
    return EdgeIndex(ends, *rest), *sides, *tensors


def _padded(ctx: Context, *gradients: Tensor | None) -> Gradients:
    return *gradients, *[None] * (len(ctx.needs_input_grad) - len(gradients))


def _save_sum(ctx: Context, inputs: Arguments, output: Tensor) -> None:
    _keep(ctx, inputs, 2, inputs[0] if ctx.needs_input_grad[1] else None, inputs[1])


def _sum_gradients(ctx: Context, upstream: Tensor) -> Gradients:
    edges, start, end, x, weights = _kept(ctx)
    for_x = for_weights = None
    if ctx.needs_input_grad[0]:
        for_x = aggregate_sum(upstream, weights, end, start, *edges)
    if ctx.needs_input_grad[1]:
        for_weights = edge_dots(*((x, upstream) if start == SOURCES else (upstream, x)), *edges)
    return _padded(ctx, for_x, for_weights)


def _save_extremes(ctx: Context, inputs: Arguments, output: tuple[Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(output[1])
    _keep(ctx, inputs, 2, inputs[0] if ctx.needs_input_grad[1] else None, inputs[1], output[1])


def _extreme_gradients(ctx: Context, upstream: Tensor, _winners: Tensor) -> Gradients:
    """Each item goes back along its winning edge. An empty node's goes to a spare last row."""
    edges, start, _end, x, weights, winners = _kept(ctx)
    count, (_, heads, width) = edges.ends.shape[1], upstream.shape
    winners = winners.long().where(winners >= 0, count)
    if start == EDGES:  # No edge wins twice, so nothing is added up.
        spread = upstream.new_zeros(count + 1, heads, width).scatter_(0, winners, upstream)
        return _padded(ctx, spread[:count])

    def flat(cells: Tensor, rows: int, size: int) -> EdgeIndex:
        return EdgeIndex(cells.reshape(1, -1), [(rows + 1) * size], edges.device)

    def pick(table: Tensor, cells: EdgeIndex) -> Tensor:
        items = torch.cat([table.flatten(), table.new_zeros(table.shape[1:]).flatten()])
        return aggregate_sum(items[:, None, None], None, 0, EDGES, *cells).view(upstream.shape)

    def add_up(terms: Tensor, cells: EdgeIndex, *shape: int) -> Tensor:
        sums = aggregate_sum(terms.reshape(-1, 1, 1), None, EDGES, 0, *cells)
        return sums.view(shape[0] + 1, *shape[1:])[: shape[0]]

    rows, size = edges.nodes[start], heads * width
    columns = torch.arange(size, device=upstream.device).view(heads, width)
    firsts = torch.cat([edges.ends[start], edges.ends.new_full((1,), rows)]) * size
    in_x = flat(firsts.take(winners) + columns, rows, size)
    if weights is None:
        return _padded(ctx, add_up(upstream, in_x, rows, heads, width))
    in_weights = flat(winners * heads + columns // max(width, 1), count, heads)
    for_x = add_up(upstream * pick(weights, in_weights), in_x, rows, heads, width)
    if not ctx.needs_input_grad[1]:
        return _padded(ctx, for_x)
    return _padded(ctx, for_x, add_up(upstream * pick(x, in_x), in_weights, count, heads))


def _product_gradients(ctx: Context, upstream: Tensor) -> Gradients:
    """Divide the product by each factor, but give a zero the product of the others."""
    edges, start, end, x, weights, product = _kept(ctx)
    # A weight is a factor too. It starts at its edge, and its head's columns share it.
    sides = [(x, start)] if weights is None else [(x, start), (weights[..., None], EDGES)]

    def forth(term: Callable[[Tensor], Tensor]) -> Tensor:
        sums = (aggregate_sum(term(factors), None, side, end, *edges) for factors, side in sides)
        return sum(sums, next(sums))

    def nonzero(factors: Tensor) -> Tensor:
        return factors.masked_fill(factors == 0, 1)

    zeros = forth(lambda factors: (factors == 0).to(x.dtype))
    given = nonzero(x), None if weights is None else nonzero(weights)
    others = upstream * aggregate_product(*given, start, end, *edges)

    def gradient(factors: Tensor, side: int) -> Tensor:
        def back(rows: Tensor) -> Tensor:
            rows = rows.sum_to_size(rows.shape[0], *factors.shape[1:])
            return aggregate_sum(rows, None, end, side, *edges)

        for_zeros = back(others.where(zeros == 1, 0))
        # This adds zero, but the gradient of one of two zeros is the other.
        if torch.is_grad_enabled():
            pairs, both = others.where(zeros == 2, 0), forth(lambda each: each.where(each == 0, 0))
            for_zeros = for_zeros + back(pairs * both) - factors * back(pairs)
        return for_zeros.where(factors == 0, back(upstream * product) / nonzero(factors))

    for_weights = gradient(*sides[1]).squeeze(2) if ctx.needs_input_grad[1] else None
    return _padded(ctx, gradient(x, start), for_weights)


def _dot_gradients(ctx: Context, upstream: Tensor) -> Gradients:
    edges, of_sources, of_targets = _kept(ctx)
    for_sources = for_targets = None
    if ctx.needs_input_grad[0]:
        for_sources = aggregate_sum(of_targets, upstream, TARGETS, SOURCES, *edges)
    if ctx.needs_input_grad[1]:
        for_targets = aggregate_sum(of_sources, upstream, SOURCES, TARGETS, *edges)
    return _padded(ctx, for_sources, for_targets)


def _softmax_gradients(ctx: Context, upstream: Tensor) -> Gradients:
    edges, side, shares = _kept(ctx)
    scaled = upstream * shares
    totals = aggregate_sum(scaled, None, EDGES, side, *edges)
    spread = aggregate_sum(totals, None, side, EDGES, *edges)
    return _padded(ctx, scaled.addcmul(shares, spread, value=-1))


register_gradients(aggregate_sum, _save_sum, _sum_gradients)
register_gradients(aggregate_extremes, _save_extremes, _extreme_gradients)
register_gradients(
    aggregate_product,
    lambda ctx, inputs, output: _keep(ctx, inputs, 2, *inputs[:2], output),
    _product_gradients,
)
register_gradients(
    edge_dots, lambda ctx, inputs, output: _keep(ctx, inputs, 0, *inputs[:2]), _dot_gradients
)
register_gradients(
    edge_softmax, lambda ctx, inputs, output: _keep(ctx, inputs, 1, output), _softmax_gradients
)

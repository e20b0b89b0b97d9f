"""Between the tensors of `xsparse.torch.graph` and its operators: checks, dtypes and shapes."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from array_api.extend import DeviceLike, as_integer, check_choice

from ..nn.internal import EDGES
from . import _graph_operators as operators
from ._bridge import device_name
from ._graphs import EdgeIndex


def check_index(name: str, index: Tensor, *leading: int) -> None:
    """Raise unless `index` has integers, and one more axis than the `leading` ones."""
    check_tensor(name, index)
    if index.is_floating_point() or index.is_complex() or index.dtype == torch.bool:
        raise TypeError(f"{name} must hold integers, got {index.dtype}; call .long()")
    if index.ndim == 0 or tuple(index.shape[:-1]) != leading:
        expected = "(2, edges): the sources, then the targets" if leading else "one axis"
        raise ValueError(f"{name} has shape {tuple(index.shape)}; expected {expected}")


def as_count(name: str, count: int) -> int:
    """Return a number of rows, which the compiler may be keeping as a symbol."""
    return count if type(count) in (int, torch.SymInt) else as_integer(count, name)


def scatter_index(index: Tensor, size: int, device: DeviceLike | None) -> EdgeIndex:
    """Check the index of a scatter, and make it a graph with one side."""
    check_index("index", index)
    return EdgeIndex(index.long()[None], [as_count("size", size)], device_name(device, index))


def check_rows(name: str, x: Tensor, edges: EdgeIndex, side: int) -> None:
    """Raise unless `x` has a row for each of a side, on the device of the edges."""
    check_tensor(name, x)
    count = edges.ends.shape[1] if side == EDGES else edges.nodes[side]
    if x.ndim == 0 or x.shape[0] != count:
        unit = "index" if len(edges.nodes) == 1 else ("source", "target", "edge")[side]
        raise ValueError(
            f"{name} has shape {tuple(x.shape)}; expected {count} rows, one for each {unit}"
        )
    if x.device != edges.ends.device:
        raise ValueError(f"{name} is on {x.device}, but the index is on {edges.ends.device}")


def check_tensor(name: str, x: object) -> None:
    """Raise unless `x` is a dense tensor."""
    if not isinstance(x, Tensor) or x.layout != torch.strided:
        given = x.layout if isinstance(x, Tensor) else type(x).__name__
        raise TypeError(f"{name} must be a dense tensor, got {given}")


def in_heads(x: Tensor, axes: int, dtype: torch.dtype) -> Tensor:
    """Join so many axes after the first as heads, and the rest as columns, to compute `dtype`."""
    if dtype.is_complex:
        raise TypeError(f"expected real numbers, got {dtype}; pass the two parts as columns")
    if dtype == torch.uint64:
        raise TypeError("integers are computed in int64, which cannot hold uint64; call .long()")
    is_wide = dtype == torch.float64
    x = x.to((dtype if is_wide else torch.float32) if dtype.is_floating_point else torch.int64)
    return x.reshape(x.shape[0], math.prod(x.shape[1 : 1 + axes]), math.prod(x.shape[1 + axes :]))


def _with_weights(
    x: Tensor, weights: Tensor | None, edges: EdgeIndex
) -> tuple[Tensor, Tensor | None, torch.dtype]:
    """Return both as an operator takes them, and the result's dtype."""
    if weights is None:
        return in_heads(x, 0, x.dtype), None, x.dtype
    check_rows("weights", weights, edges, EDGES)
    axes, dtype = weights.ndim - 1, torch.promote_types(x.dtype, weights.dtype)
    while axes and weights.shape[axes] == 1:
        axes -= 1
    if weights.shape[1 : 1 + axes] != x.shape[1 : 1 + axes]:
        raise ValueError(
            f"weights has shape {tuple(weights.shape)} and x has {tuple(x.shape)}; after its "
            "first axis, weights must have the heads of x or nothing"
        )
    return in_heads(x, axes, dtype), in_heads(weights, axes, dtype).squeeze(2), dtype


def _like(rows: Tensor, x: Tensor, dtype: torch.dtype) -> Tensor:
    return rows.reshape(rows.shape[0], *x.shape[1:]).to(dtype)


def reduced(
    x: Tensor, weights: Tensor | None, reduce: str, start: int, end: int, edges: EdgeIndex
) -> Tensor:
    """Pass the checked rows `x` from one side to another, and reduce those that meet."""
    check_choice(reduce, "reduce", "sum", "mean", "max", "min", "prod")
    if reduce in ("max", "min"):
        return extremes(x, weights, reduce, start, end, edges)[0]
    rows, factors, dtype = _with_weights(x, weights, edges)
    aggregate = operators.aggregate_product if reduce == "prod" else operators.aggregate_sum
    rows = aggregate(rows, factors, start, end, *edges)
    if reduce == "mean":
        counts = operators.degrees(end, *edges).clamp(min=1)[:, None, None]
        rows = rows / counts if rows.is_floating_point() else rows // counts
    return _like(rows, x, dtype)


def extremes(
    x: Tensor, weights: Tensor | None, reduce: str, start: int, end: int, edges: EdgeIndex
) -> tuple[Tensor, Tensor]:
    """Do `reduced` for a maximum or a minimum. Also return the int32 edge of each item, or -1."""
    check_choice(reduce, "reduce", "max", "min")
    rows, factors, dtype = _with_weights(x, weights, edges)
    rows, winners = operators.aggregate_extremes(rows, factors, reduce == "max", start, end, *edges)
    return _like(rows, x, dtype), _like(winners, x, winners.dtype)


def softmax(scores: Tensor, side: int, edges: EdgeIndex) -> Tensor:
    """Take the softmax over the edges of each node of a side."""
    check_rows("scores", scores, edges, EDGES)
    if not scores.is_floating_point():
        raise TypeError(f"scores must be real floats, got {scores.dtype}; call .float()")
    shares = operators.edge_softmax(in_heads(scores, 0, scores.dtype), side, *edges)
    return _like(shares, scores, scores.dtype)

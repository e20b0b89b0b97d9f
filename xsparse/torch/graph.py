"""Graph layers for PyTorch: scatters, and passing messages along edges.

Every function has gradients of any order, with the same bits on every run. Halves are computed in
float32 and integers in int64. A result has the dtype that its operands promote to, under autocast
too.
"""

from __future__ import annotations

from typing import Literal, TypeAlias

import torch
from torch import Tensor

from array_api.extend import DeviceLike

from ..nn.internal import EDGES, SOURCES, TARGETS
from . import _messages
from ._bridge import device_name
from ._dispatch import is_eager
from ._graph_operators import edge_dots
from ._graphs import EdgeIndex, snapshot_edges
from ._messages import as_count, check_index, check_rows, in_heads, reduced, scatter_index

__all__ = ["Edges", "gather", "scatter", "scatter_extremes", "scatter_softmax"]

Reduction: TypeAlias = Literal["sum", "mean", "max", "min", "prod"]
_GROUPS = 0  # The one side of a scatter's index.


def scatter(
    values: Tensor,
    index: Tensor,
    size: int,
    *,
    reduce: Reduction = "sum",
    device: DeviceLike | None = None,
) -> Tensor:
    """Reduce each row ``values[i]`` into row ``index[i]`` of the result.

    Parameters
    ----------
    values
        ``(n, ...)`` of floats, integers or booleans.
    index
        ``(n,)`` integers from zero to below `size`, in any order.
    size
        The number of groups.
    reduce
        ``"sum"``, ``"mean"``, ``"max"``, ``"min"`` or ``"prod"``. A mean of integers rounds down.
        NaN wins a maximum or a minimum, and the first of equals takes the whole gradient.
    device
        Where the kernels run. By default where a tensor on an XPU is, and for a CPU tensor the
        default device of xsparse.

    Returns
    -------
    Tensor
        ``(size, ...)`` of the values' dtype. An empty group gives zero, or one for a product.

    Raises
    ------
    IndexError
        If an index is out of range.
    ValueError
        If the shapes or the devices do not agree, `size` is negative, or `reduce` is unknown.
    TypeError
        If `index` does not hold integers, or `values` is complex.
    MemoryError
        If the result is too large.

    Notes
    -----
    Each call checks the index and may sort it. `Edges.scatter` does both once for all calls.

    Examples
    --------
    >>> import torch
    >>> scatter(torch.tensor([1.0, 2.0, 4.0]), torch.tensor([2, 0, 2]), 3, reduce="mean")
    tensor([2.0000, 0.0000, 2.5000])
    """
    groups = scatter_index(index, size, device)
    check_rows("values", values, groups, EDGES)
    return reduced(values, None, reduce, EDGES, _GROUPS, groups)


def scatter_extremes(
    values: Tensor,
    index: Tensor,
    size: int,
    *,
    reduce: Literal["max", "min"] = "max",
    device: DeviceLike | None = None,
) -> tuple[Tensor, Tensor]:
    """Do `scatter` for a maximum or a minimum, and tell which row gave each item.

    Parameters
    ----------
    values, index, size, device
        As for `scatter`, which raises the same errors.
    reduce
        ``"max"`` or ``"min"``.

    Returns
    -------
    extremes
        Tensor: What `scatter` returns.
    rows
        Tensor: int64 of that shape: the first row of `values` that has it, or -1 in an empty group.

    Examples
    --------
    >>> import torch
    >>> scatter_extremes(torch.tensor([4, 2, 4]), torch.tensor([2, 0, 2]), 3)
    (tensor([2, 0, 4]), tensor([ 1, -1,  0]))
    """
    groups = scatter_index(index, size, device)
    check_rows("values", values, groups, EDGES)
    extremes, rows = _messages.extremes(values, None, reduce, EDGES, _GROUPS, groups)
    return extremes, rows.long()


def scatter_softmax(
    scores: Tensor, index: Tensor, size: int, *, device: DeviceLike | None = None
) -> Tensor:
    """Take the softmax over the rows of each group, column by column.

    Parameters
    ----------
    scores
        ``(n, ...)`` of floats.
    index, size, device
        As for `scatter`, which raises the same errors.

    Returns
    -------
    Tensor
        Of the shape and dtype of `scores`.

    Examples
    --------
    >>> import torch
    >>> scatter_softmax(torch.tensor([7.0, 2.0, 7.0]), torch.tensor([2, 0, 2]), 3)
    tensor([0.5000, 1.0000, 0.5000])
    """
    return _messages.softmax(scores, _GROUPS, scatter_index(index, size, device))


def gather(values: Tensor, index: Tensor, *, device: DeviceLike | None = None) -> Tensor:
    """Return ``values[index]``, with a gradient that is a `scatter` and so never varies.

    Parameters
    ----------
    values
        ``(size, ...)`` of floats, integers or booleans.
    index, device
        As for `scatter`, which raises the same errors.

    Returns
    -------
    Tensor
        A row of `values` for each index.

    Examples
    --------
    >>> import torch
    >>> gather(torch.tensor([5, 6, 7]), torch.tensor([2, 0, 2]))
    tensor([7, 5, 7])
    """
    groups = scatter_index(index, values.shape[0] if getattr(values, "ndim", 0) else 0, device)
    check_rows("values", values, groups, _GROUPS)
    return reduced(values, None, "sum", _GROUPS, EDGES, groups)


class Edges:
    """The edges of a directed graph, checked and sorted once for all the layers that use them.

    Values for each edge are always in the order of `edge_index`.

    Parameters
    ----------
    edge_index
        ``(2, edges)`` integers: the sources, then the targets. They may be in any order and repeat.
        It is copied, so a later change to it has no effect.
    nodes
        Their number, or for a bipartite graph those of the sources and of the targets.
    device
        Where the kernels run, as for `scatter`.

    Raises
    ------
    IndexError
        If a node is out of range.
    ValueError
        If `edge_index` has another shape, or a number of nodes is negative. The methods raise it
        for a tensor whose shape or device does not fit.
    TypeError
        If `edge_index` does not hold integers.

    Examples
    --------
    >>> import torch
    >>> edges = Edges(torch.tensor([[0, 1, 2], [2, 2, 0]]), 3)
    >>> edges.aggregate(torch.tensor([1.0, 2.0, 4.0]))
    tensor([4., 0., 3.])
    """

    def __init__(
        self, edge_index: Tensor, nodes: int | tuple[int, int], *, device: DeviceLike | None = None
    ) -> None:
        check_index("edge_index", edge_index, 2)
        sides = nodes if isinstance(nodes, (tuple, list)) else (nodes, nodes)
        if len(sides) != 2:
            raise ValueError(f"nodes is {nodes}; expected a count, or those of sources and targets")
        given = [as_count("nodes", count) for count in sides], device_name(device, edge_index)
        self._edges = EdgeIndex(snapshot_edges(edge_index, *given, is_eager()), *given)

    def __getstate__(self) -> tuple[object, ...]:
        return tuple(self._edges)

    def __setstate__(self, state: tuple[Tensor, tuple[int, int], str]) -> None:
        Edges.__init__(self, state[0], state[1], device=state[2] or None)

    def __repr__(self) -> str:
        ends, (sources, targets), _ = self._edges
        return f"<Edges: {ends.shape[1]} from {sources} sources to {targets} targets>"

    def aggregate(
        self, x: Tensor, weights: Tensor | None = None, *, reduce: Reduction = "sum"
    ) -> Tensor:
        """Reduce, for each target, the weighted rows of its sources.

        It never makes a row for each edge, and nor does its gradient.

        Parameters
        ----------
        x
            ``(sources, ...)``, such as ``(sources, heads, channels)``.
        weights
            ``(edges,)``, or ``(edges, heads)`` with the axes of `x` that follow its first.
        reduce
            As for `scatter`. A mean divides by the number of edges, whatever their weights.

        Returns
        -------
        Tensor
            ``(targets, ...)``. A target with no edge gets zero, or one for a product.
        """
        check_rows("x", x, self._edges, SOURCES)
        return reduced(x, weights, reduce, SOURCES, TARGETS, self._edges)

    def dots(self, of_sources: Tensor, of_targets: Tensor) -> Tensor:
        """Take the dot product of each edge's two rows, without gathering them.

        Parameters
        ----------
        of_sources, of_targets
            ``(sources, ..., channels)`` and ``(targets, ..., channels)``, with the same heads.

        Returns
        -------
        Tensor
            ``(edges, ...)``.
        """
        check_rows("of_sources", of_sources, self._edges, SOURCES)
        check_rows("of_targets", of_targets, self._edges, TARGETS)
        if of_sources.shape[1:] != of_targets.shape[1:]:
            raise ValueError(
                f"of_sources has shape {tuple(of_sources.shape)} and of_targets has "
                f"{tuple(of_targets.shape)}; they must agree after the first axis"
            )
        heads = of_sources.shape[1:-1]
        dtype = torch.promote_types(of_sources.dtype, of_targets.dtype)
        sides = [in_heads(each, len(heads), dtype) for each in (of_sources, of_targets)]
        dots = edge_dots(sides[0], sides[1], *self._edges)
        return dots.reshape(dots.shape[0], *heads).to(dtype)

    def softmax(self, scores: Tensor) -> Tensor:
        """Take the softmax over the edges that enter each target.

        Parameters
        ----------
        scores
            ``(edges, ...)`` of floats. Each head has its own softmax.

        Returns
        -------
        Tensor
            Of the shape and dtype of `scores`.
        """
        return _messages.softmax(scores, TARGETS, self._edges)

    def from_sources(self, x: Tensor) -> Tensor:
        """Give each edge its source's row.

        Parameters
        ----------
        x
            ``(sources, ...)``.

        Returns
        -------
        Tensor
            ``x[edge_index[0]]``.
        """
        check_rows("x", x, self._edges, SOURCES)
        return reduced(x, None, "sum", SOURCES, EDGES, self._edges)

    def from_targets(self, x: Tensor) -> Tensor:
        """Give each edge its target's row.

        Parameters
        ----------
        x
            ``(targets, ...)``.

        Returns
        -------
        Tensor
            ``x[edge_index[1]]``.
        """
        check_rows("x", x, self._edges, TARGETS)
        return reduced(x, None, "sum", TARGETS, EDGES, self._edges)

    def scatter(self, values: Tensor, *, reduce: Reduction = "sum") -> Tensor:
        """Reduce, for each target, the rows of the edges that enter it.

        Parameters
        ----------
        values
            ``(edges, ...)``.
        reduce
            As for the function `scatter`.

        Returns
        -------
        Tensor
            ``(targets, ...)``.
        """
        check_rows("values", values, self._edges, EDGES)
        return reduced(values, None, reduce, EDGES, TARGETS, self._edges)

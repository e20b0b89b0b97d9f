"""An edge index as operators take it, and the sorted `Graph` that they look up by its storage."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ..nn.internal import Graph
from ._bridge import as_array, kernel_device
from ._dispatch import operator, shapes_of
from ._indices import same


class EdgeIndex(NamedTuple):
    """The last arguments of every graph operator."""

    ends: Tensor  # (2, edges) int64, or (1, edges) for a scatter.
    nodes: Sequence[int]  # On each side.
    device: str  # That of the kernels. If empty, it is chosen when they run.


# With each graph is a copy of its edges, unless nothing else can write to the storage.
_graphs: WeakKeyDictionary[torch.UntypedStorage, tuple[Graph, Tensor | None]] = WeakKeyDictionary()


def find_graph(ends: Tensor, nodes: Sequence[int], device: str) -> Graph:
    """Return the graph of an `EdgeIndex`. A scatter's is the user's own, so it is not kept."""
    if len(ends) == 1:
        return Graph(as_array(ends, kernel_device(device or None, ends)), tuple(nodes))
    graph, copy = _graphs.get(ends.untyped_storage(), (None, None))
    if graph is not None and graph.nodes == tuple(nodes) and (copy is None or same(copy, ends)):
        return graph
    return _remember(ends, nodes, device, is_private=False)


def _remember(ends: Tensor, nodes: Sequence[int], device: str, is_private: bool) -> Graph:
    copy = ends.clone()  # A view would keep its own key alive.
    graph = Graph(as_array(copy, kernel_device(device or None, ends)), tuple(nodes))
    _graphs[ends.untyped_storage()] = graph, None if is_private else copy
    return graph


@operator
def snapshot_edges(ends: Tensor, nodes: Sequence[int], device: str, is_private: bool) -> Tensor:
    """Check edges, and return a copy that keeps their graph. A compiled graph's is not private."""
    with torch.inference_mode(False):  # It may outlive that mode, and be saved by autograd.
        snapshot = ends.to(torch.int64, copy=True, memory_format=torch.contiguous_format)
    _remember(snapshot, nodes, device, is_private)
    return snapshot


@shapes_of("snapshot_edges")
def _(ends: Tensor, *_: object) -> Tensor:
    return ends.new_empty(ends.shape, dtype=torch.int64)

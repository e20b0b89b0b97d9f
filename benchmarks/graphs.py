"""Training steps of graph networks, each written once over a library's way to pass messages."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterator
from types import ModuleType

import numpy as np
import scipy.sparse

import xsparse as xs

from .data import Data, floats
from .workload import Calls, PeerObject, Workload

_FEATURES, _HEADS, _CLASSES = 64, 8, 16


def workloads(data: Data) -> Iterator[Workload]:
    """Two layers with 64 hidden channels. The edges are prepared once, before the timing."""
    for name, network, target in (
        ("GCN", _gcn, 3),
        ("GAT", _gat, 3),
        ("max-pool GNN", _pool, None),
    ):
        kinds: dict[str, Callable[..., PeerObject]] = {
            "xsparse": _edges,
            "torch index_add": _Indexed,
        }
        if network is _gcn:  # The gradient of a sparse matrix's values costs a dense matrix.
            kinds["torch CSR"] = _Sparse
        calls: Calls = {key: functools.partial(_step, network, kind) for key, kind in kinds.items()}
        make = functools.partial(_inputs, data)
        title = f"{name} training step, {data.source('graph')}"
        yield Workload(title, make, calls, target, xpu_target=2)


def _inputs(data: Data) -> tuple[object, ...]:
    """Return edges with self-loops, their normalised weights, features, labels and a cache."""
    matrix = data.graph()
    nodes = matrix.shape[0]
    index = np.stack((matrix + scipy.sparse.eye_array(nodes)).tocoo().coords).astype(np.int64)
    weights = (np.bincount(index[1])[index].prod(axis=0) ** -0.5).astype(np.float32)
    return index, weights, floats(nodes, _FEATURES) - 1.5, np.arange(nodes) % _CLASSES, {}


def _edges(index: PeerObject, weights: PeerObject, nodes: int, device: xs.Device) -> PeerObject:
    return importlib.import_module("xsparse.torch.graph").Edges(index, nodes, device=device)


class _Indexed:
    """The methods of `Edges` as PyTorch Geometric computes them, with a row for each edge."""

    def __init__(self, index: PeerObject, weights: PeerObject, nodes: int, device: object) -> None:
        (self.sources, self.targets), self.nodes = index, nodes

    def from_sources(self, x: PeerObject) -> PeerObject:
        return x.index_select(0, self.sources)

    def from_targets(self, x: PeerObject) -> PeerObject:
        return x.index_select(0, self.targets)

    def scatter(self, values: PeerObject) -> PeerObject:
        return values.new_zeros(self.nodes, *values.shape[1:]).index_add_(0, self.targets, values)

    def maxima(self, values: PeerObject) -> PeerObject:
        out = values.new_zeros(self.nodes, values.shape[1])
        index = self.targets[:, None].expand_as(values)
        return out.scatter_reduce_(0, index, values, "amax", include_self=False)

    def aggregate(
        self, x: PeerObject, weights: PeerObject = None, reduce: str = "sum"
    ) -> PeerObject:
        rows = self.from_sources(x)
        return self.maxima(rows) if reduce == "max" else self.scatter(rows * weights[..., None])

    def softmax(self, scores: PeerObject) -> PeerObject:
        powers = (scores - self.from_targets(self.maxima(scores.detach()))).exp()
        return powers / self.from_targets(self.scatter(powers))


class _Sparse:
    """Fixed weights as a CSR matrix."""

    def __init__(self, index: PeerObject, weights: PeerObject, nodes: int, device: object) -> None:
        coo = importlib.import_module("torch").sparse_coo_tensor(
            index.flip(0), weights, (nodes,) * 2
        )
        self.matrix = coo.coalesce().to_sparse_csr()

    def aggregate(self, x: PeerObject, weights: PeerObject) -> PeerObject:
        return self.matrix @ x


def _gcn(edges: PeerObject, weights: PeerObject, x: PeerObject, layers: PeerObject) -> PeerObject:
    hidden = edges.aggregate(x @ layers[0][0], weights).relu()
    return edges.aggregate(hidden @ layers[1][0], weights)


def _pool(edges: PeerObject, _: PeerObject, x: PeerObject, layers: PeerObject) -> PeerObject:
    hidden = edges.aggregate(x @ layers[0][0], reduce="max")
    return edges.aggregate(hidden @ layers[1][0], reduce="max")


def _gat(edges: PeerObject, _: PeerObject, x: PeerObject, layers: PeerObject) -> PeerObject:
    functional = importlib.import_module("torch.nn.functional")

    def attend(
        x: PeerObject, weight: PeerObject, left: PeerObject, right: PeerObject
    ) -> PeerObject:
        x = (x @ weight).view(len(x), *left.shape)
        scores = edges.from_sources((x * left).sum(-1)) + edges.from_targets((x * right).sum(-1))
        return edges.aggregate(x, edges.softmax(functional.leaky_relu(scores, 0.2))).flatten(1)

    return attend(functional.elu(attend(x, *layers[0])), *layers[1])


def _step(
    network: Callable[..., PeerObject],
    kind: Callable[..., PeerObject],
    library: ModuleType,
    index: PeerObject,
    weights: PeerObject,
    x: PeerObject,
    labels: PeerObject,
    kept: dict[object, PeerObject],
) -> object:
    """Take a step, and return the loss and the first layer's gradient."""
    torch = importlib.import_module("torch")
    if (key := (kind, str(x.device))) not in kept:
        tensors = [xs.to_torch(a) if library is xs else a for a in (index, weights, x, labels)]
        torch.manual_seed(0)
        layers = [
            [
                (torch.randn(shape) / 8).to(tensors[0].device).requires_grad_()
                for shape in ((_FEATURES, width), *[(heads, width // heads)] * 2)
            ]
            for heads, width in ((_HEADS, _FEATURES), (1, _CLASSES))
        ]
        optimizer = torch.optim.SGD([*layers[0], *layers[1]], lr=0.1)
        kept[key] = kind(*tensors[:2], len(x), x.device), *tensors[1:], layers, optimizer
    edges, weights, x, labels, layers, optimizer = kept[key]
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(network(edges, weights, x, layers), labels)
    loss.backward()
    optimizer.step()
    return loss.detach().cpu().numpy(), layers[0][0].grad.cpu().numpy()

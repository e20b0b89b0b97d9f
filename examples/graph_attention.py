"""Train a graph attention network (Veličković et al., 2018) to predict a graph's missing edges.

python examples/graph_attention.py [EDGES] [--device xpu]

The default graph joins the characters of Les Misérables who appear together (Knuth, 1993). It comes
with NetworkX.
"""

from __future__ import annotations

import copy
from pathlib import Path
from typing import Annotated

import torch
import typer
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, elu, leaky_relu

import xsparse as xs
from xsparse.torch.graph import Edges


class Attention(nn.Module):
    """One layer: each head averages a node's neighbours, with weights that it learns to give."""

    def __init__(self, inputs: int, heads: int, channels: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, heads * channels, bias=False)
        self.scorers = nn.Parameter(torch.randn(2, heads, channels) / channels)

    def forward(self, x: Tensor, edges: Edges) -> Tensor:
        x = self.linear(x).unflatten(1, self.scorers.shape[1:])
        as_source, as_target = ((x * scorer).sum(-1) for scorer in self.scorers)
        scores = leaky_relu(edges.from_sources(as_source) + edges.from_targets(as_target), 0.2)
        return edges.aggregate(x, edges.softmax(scores)).flatten(1)


class LinkPredictor(nn.Module):
    """Scores pairs of nodes by the dot products of what two layers make of their embeddings."""

    def __init__(self, nodes: int) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(torch.randn(nodes, 32))
        self.first, self.second = Attention(32, 8, 8), Attention(64, 1, 16)

    def forward(self, edges: Edges, pairs: Edges) -> Tensor:
        x = self.second(elu(self.first(self.embeddings, edges)), edges)
        return pairs.dots(x, x)


class PlainEdges:
    """The same methods in PyTorch alone, to check against."""

    def __init__(self, index: Tensor, nodes: int) -> None:
        self.sources, self.targets = index
        self.nodes = nodes

    def from_sources(self, x: Tensor) -> Tensor:
        return x[self.sources]

    def from_targets(self, x: Tensor) -> Tensor:
        return x[self.targets]

    def scatter(self, rows: Tensor) -> Tensor:
        return rows.new_zeros(self.nodes, *rows.shape[1:]).index_add(0, self.targets, rows)

    def softmax(self, scores: Tensor) -> Tensor:
        return scores.exp() / self.scatter(scores.exp())[self.targets]

    def aggregate(self, x: Tensor, weights: Tensor) -> Tensor:
        return self.scatter(x[self.sources] * weights[..., None])

    def dots(self, of_sources: Tensor, of_targets: Tensor) -> Tensor:
        return (of_sources[self.sources] * of_targets[self.targets]).sum(-1)


def read_links(path: Path | None) -> tuple[Tensor, int]:
    """Return each pair of joined nodes once, in a random order, and the number of nodes."""
    if path is None:
        import networkx

        matrix = xs.asarray(networkx.to_scipy_sparse_array(networkx.les_miserables_graph()))
    else:
        matrix = xs.io.read(path)
    joined = matrix != 0
    links = torch.tensor(xs.to_numpy(xs.to_coo(xs.triu(joined | joined.T, k=1)).indices)).long()
    return links[:, torch.randperm(links.shape[1])], matrix.shape[0]


def with_random_pairs(links: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    """Return the links and as many random pairs, and a label that tells them apart."""
    labels = torch.tensor([1.0, 0.0]).repeat_interleave(links.shape[1])
    return torch.cat([links, torch.randint(nodes, links.shape)], dim=1), labels


def main(
    edges: Annotated[
        Path | None, typer.Argument(exists=True, help="An edge list or an adjacency matrix.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Steps of training.")] = 100,
    device: Annotated[str, typer.Option(help="Where the graph's kernels run.")] = "cpu",
) -> dict[str, float]:
    """Train on four fifths of the links, and rank the others against random pairs."""
    torch.manual_seed(0)
    links, nodes = read_links(edges)
    hidden, known = links.tensor_split([links.shape[1] // 5], dim=1)
    index = torch.cat([known, known.flip(0), torch.arange(nodes).expand(2, -1)], dim=1)
    graph, model = Edges(index, nodes, device=device), LinkPredictor(nodes)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(steps):
        pairs, labels = with_random_pairs(known, nodes)
        optimizer.zero_grad()
        scores = model(graph, Edges(pairs, nodes, device=device))
        binary_cross_entropy_with_logits(scores, labels).backward()
        optimizer.step()

    pairs, labels = with_random_pairs(hidden, nodes)
    ours = evaluate(model, graph, Edges(pairs, nodes, device=device), labels)
    plain = PlainEdges(index, nodes), PlainEdges(pairs, nodes)
    theirs = evaluate(copy.deepcopy(model).double(), *plain, labels.double())
    true, false = ours[0].chunk(2)
    report = {
        "nodes": nodes,
        "links": links.shape[1],
        "area under the ROC curve": float(
            torch.searchsorted(false.sort().values, true).double().mean() / len(false)
        ),
        "difference from PyTorch": max(
            float((a - b).norm() / b.norm()) for a, b in zip(ours, theirs, strict=True)
        ),
    }
    for name, figure in report.items():
        print(f"{name:28}{figure:,.6g}")
    return report


def evaluate(
    model: nn.Module, edges: Edges | PlainEdges, pairs: Edges | PlainEdges, labels: Tensor
) -> tuple[Tensor, ...]:
    """Return the scores of some pairs, and the gradients of their loss."""
    scores = model(edges, pairs)
    loss = binary_cross_entropy_with_logits(scores, labels)
    return scores.detach(), *torch.autograd.grad(loss, list(model.parameters()))


if __name__ == "__main__":
    typer.run(main)

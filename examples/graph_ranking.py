"""Rank the nodes of a graph with PageRank, and place them in a plane by a spectral embedding.

python examples/graph_ranking.py [EDGES] [--device xpu]
"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import typer

import xsparse as xs

DAMPING = 0.85


def three_communities(nodes: int) -> xs.Array:
    """Draw an edge list in which most edges join nodes that are equal modulo three."""
    rng, edges = xs.random.default_rng(0), 10 * nodes
    sources = rng.integers(nodes, size=edges)
    anywhere = xs.astype(rng.random(edges, dtype=xs.float32) ** 2 * (nodes - 3), xs.int64)
    is_local = rng.random(edges, dtype=xs.float32) < 0.9
    targets = xs.where(is_local, anywhere - anywhere % 3 + sources % 3, anywhere)
    return xs.coo(xs.stack([sources, targets]), xs.ones(edges), (nodes, nodes))


def pagerank(links: xs.Array) -> xs.Array:
    """Return each node's share of the rank, which solves a linear system up to its scale."""
    leaving = links.sum(axis=1, sparse=False)
    steps = xs.diags(1 / xs.where(leaving == 0, 1, leaving)) @ links
    system = xs.eye(links.shape[0], format="csr") - DAMPING * steps.T
    rtol = xs.finfo(links.dtype).eps ** 0.6
    rank, info = xs.solvers.gmres(system, xs.ones_like(leaving), rtol=rtol, maxiter=100)
    if info:
        raise RuntimeError("PageRank did not converge")
    return rank / rank.sum()


def embedding(links: xs.Array) -> xs.Array:
    """Return two coordinates for each node: leading eigenvectors of the normalised adjacency."""
    friends = links + links.T
    friends.setdiag(0)
    degrees = friends.sum(axis=1, sparse=False)
    # Adding the mean degree keeps small, loose components from taking the leading eigenvalues.
    scale = xs.diags(1 / xs.sqrt(degrees + degrees.mean()))
    return xs.solvers.eigsh(scale @ friends @ scale, k=3, which="LA")[1][:, :2]


def with_scipy(links: scipy.sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Compute both with SciPy alone, the ranks by following the random walk."""
    leaving, count = links.sum(axis=1), links.shape[0]
    rank = np.full(count, 1 / count)
    for _ in range(150):
        rank = DAMPING * (rank / np.where(leaving == 0, 1, leaving)) @ links
        rank += (1 - rank.sum()) / count
    friends = links + links.T - 2 * scipy.sparse.diags_array(links.diagonal())
    degrees = friends.sum(axis=1)
    scale = scipy.sparse.diags_array((degrees + degrees.mean()) ** -0.5)
    return rank, scipy.sparse.linalg.eigsh(scale @ friends @ scale, k=3, which="LA")[1][:, :2]


def main(
    edges: Annotated[
        Path | None, typer.Argument(exists=True, help="An edge list. Default: a generated graph.")
    ] = None,
    nodes: Annotated[int, typer.Option(min=10, help="The size of a generated graph.")] = 100_000,
    device: Annotated[str, typer.Option(help="Where the arrays live.")] = "cpu",
) -> dict[str, float]:
    """Compute both on the device, from edges that go there once."""
    with xs.default_device(device):
        given = three_communities(nodes) if edges is None else xs.io.read(edges)
        with xs.profile() as calls:
            links = xs.to_csr(given) * xs.ones(())  # In the device's float.
            rank, places = pagerank(links), embedding(links)
            leaders = xs.top_k(rank, min(5, rank.size)).indices
    print("The highest ranks are those of the nodes", leaders.tolist())

    their_rank, their_places = with_scipy(xs.to_scipy(links).astype(float))
    ours = xs.to_numpy(places)
    # An eigenvector's sign is arbitrary, so compare the planes that they span.
    off_plane = ours - their_places @ (their_places.T @ ours)
    report = {
        "nodes": rank.size,
        "edges": links.nnz,
        "difference from SciPy": max(
            abs(xs.to_numpy(rank) - their_rank).sum(), float(np.linalg.norm(off_plane))
        ),
        "bytes of the matrix": links.nbytes,
        "bytes to or from the host": sum(call.host_bytes for call in calls),
    }
    for name, figure in report.items():
        print(f"{name:34}{figure:,.9g}")
    return report


if __name__ == "__main__":
    typer.run(main)

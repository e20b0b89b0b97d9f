"""Analyse single cells: from a 10x file of counts to a centred PCA and a graph of neighbours.

python examples/single_cell.py [FILE] [--name NAME] [--components 3] [--device xpu]
"""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Annotated

import h5py
import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import scipy.spatial
import typer

import xsparse as xs

COUNTS_PER_CELL = 10_000


def invent_cells(path: Path, cells: int, genes: int = 500) -> None:
    """Write counts for four types of cell, laid out as Cell Ranger does."""
    rng = np.random.default_rng(0)
    rates = rng.gamma(0.3, size=(4, genes))[rng.choice(4, cells, p=[0.4, 0.3, 0.2, 0.1])]
    counts = scipy.sparse.csr_array(rng.poisson(rates * rng.uniform(0.5, 2, (cells, 1))))
    with h5py.File(path, "w") as file:
        for name in ("data", "indices", "indptr"):
            file[f"matrix/{name}"] = getattr(counts, name)
        file["matrix/shape"] = genes, cells


def read_counts(file: Path, name: str | None) -> xs.Array:
    """Return cells by genes. Cell Ranger has a column for each cell, and AnnData a row."""
    counts = xs.io.read(file, dtype=xs.ones(()).dtype, name=name)
    if xs.any(counts < 0):
        raise typer.BadParameter(f"{file} has negative values; choose its counts with --name")
    return xs.to_csr(counts if ".h5ad" in file.suffixes else counts.T)


def principal_components(counts: xs.Array, count: int) -> xs.Array:
    """Normalise each cell, and return its coordinates. The centred matrix is never formed."""
    totals = counts.sum(axis=1, sparse=False)
    logs = (xs.diags(COUNTS_PER_CELL / xs.maximum(totals, 1)) @ counts).log1p()
    means, transposed = logs.mean(axis=0, sparse=False), logs.T
    centred = xs.solvers.LinearOperator(
        logs.shape,
        lambda v: logs @ v - means @ v,
        lambda u: transposed @ u - means * u.sum(),
        dtype=logs.dtype,
        device=logs.device,
    )
    left, strengths, _ = xs.solvers.svds(centred, count)
    return left * strengths


def neighbour_graph(points: xs.Array, neighbours: int) -> xs.Array:
    """Return the distance from each cell to its nearest ones, itself included."""
    distances, nearest = xs.spatial.knn(points, k=neighbours)
    cells = xs.repeat(xs.arange(len(points)), neighbours)
    return xs.coo(xs.stack([cells, nearest.ravel()]), distances.ravel(), (len(points),) * 2).tocsr()


def with_scipy(counts: scipy.sparse.sparray, components: int, neighbours: int) -> np.ndarray:
    """Return the same distances, from SciPy alone."""
    factors = COUNTS_PER_CELL / np.maximum(counts.sum(axis=1, dtype=float), 1)
    logs = (scipy.sparse.diags_array(factors) @ counts).log1p()
    operator = scipy.sparse.linalg.aslinearoperator
    means = operator(np.ones((logs.shape[0], 1))) @ operator(logs.mean(axis=0)[None, :])
    left, strengths, _ = scipy.sparse.linalg.svds(operator(logs) - means, components)
    return scipy.spatial.KDTree(left * strengths).query(left * strengths, neighbours)[0]


def main(
    file: Annotated[
        Path | None,
        typer.Argument(exists=True, help="From Cell Ranger, or .h5ad. Default: invented cells."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="A genome or layer of the file.")] = None,
    components: Annotated[int, typer.Option(min=1, help="Of the PCA.")] = 3,
    neighbours: Annotated[int, typer.Option(min=2, help="Of each cell.")] = 15,
    cells: Annotated[int, typer.Option(min=20, help="How many to invent.")] = 10_000,
    device: Annotated[str, typer.Option(help="Where the arrays live.")] = "cpu",
) -> dict[str, float]:
    """Read the counts onto the device, and do all the rest there."""
    with xs.default_device(device), tempfile.TemporaryDirectory() as folder:
        if file is None:
            invent_cells(file := Path(folder, "cells.h5"), cells)
        counts = read_counts(file, name)
        neighbours = min(neighbours, counts.shape[0])
        with xs.profile() as calls:
            points = principal_components(counts, components)
            graph = neighbour_graph(points, neighbours)

    ours = np.sort(xs.to_numpy(graph.values).reshape(-1, neighbours))
    theirs = with_scipy(xs.to_scipy(counts), components, neighbours)
    report = {
        "cells": counts.shape[0],
        "genes": counts.shape[1],
        "edges": graph.nnz,
        "difference from SciPy": abs(ours - theirs).max() / theirs.max(),
        "bytes of the matrix": counts.nbytes,
        "bytes to or from the host": sum(call.host_bytes for call in calls),
    }
    for name, figure in report.items():
        print(f"{name:34}{figure:,.9g}")
    return report


if __name__ == "__main__":
    typer.run(main)

"""The examples for scientists agree with SciPy, and keep their data on the device."""

import h5py
import numpy as np
import pytest
import typer
from sklearn.feature_extraction.text import TfidfVectorizer

import xsparse as xs
from conformance.checks import assert_equal
from examples import graph_ranking, heat, poisson, single_cell, text_topics


def check(report, device):
    assert report["difference from SciPy"] < (1e-8 if device.has_float64 else 1e-3)
    assert report["bytes to or from the host"] < report["bytes of the matrix"] / 20


def test_poisson(device):
    report = poisson.main(18, device=str(device))
    check(report, device)
    assert report["steps"] <= 12
    # The stencil's error for this solution is the square of pi times the spacing, over twelve.
    expected = (np.pi / 17) ** 2 / 12
    assert report["error against the exact solution"] == pytest.approx(expected, rel=0.05)


@pytest.mark.extra
def test_heat(device):
    report = heat.main(5, steps=2, device=str(device))
    check(report, device)
    assert report["CG steps for each time step"] <= 20


@pytest.mark.exhaustive
def test_single_cell(device):
    report = single_cell.main(cells=2000, device=str(device))
    check(report, device)
    assert report["edges"] == 2000 * 15


def test_single_cell_on_a_few_cells_in_either_orientation(tmp_path):
    single_cell.invent_cells(tenx := tmp_path / "cells.h5", cells=12, genes=40)
    with h5py.File(anndata := tmp_path / "cells.h5ad", "w") as file:
        file["obs"], file["var"] = np.arange(12), np.arange(40)
        file["layers/counts"] = counts = xs.to_numpy(xs.io.read(tenx)).T
        file["X"] = counts - counts.mean(axis=0)
    for report in (single_cell.main(tenx), single_cell.main(anndata, "counts")):
        assert (report["cells"], report["genes"], report["edges"]) == (12, 40, 144)
        assert report["difference from SciPy"] < 1e-8
    with pytest.raises(typer.BadParameter, match="negative"):
        single_cell.main(anndata)


def test_graph_ranking(device, tmp_path):
    edges = xs.to_numpy(graph_ranking.three_communities(5000).indices).T
    np.savetxt(tmp_path / "graph.edges", edges[edges[:, 0] % 50 > 0], "%d", header="with dead ends")
    check(graph_ranking.main(tmp_path / "graph.edges", device=str(device)), device)


def test_text_topics(device):
    check(text_topics.main(documents=2000, device=str(device)), device)


def test_the_weights_of_a_text_are_scikit_learns(device, tmp_path):
    lines = ["The cat sat on the mat.", "", "A dog, a cat", "Dog eats dog"]
    (tmp_path / "text").write_text("\n".join(lines))
    tokens, words = text_topics.read_words(tmp_path / "text")
    weights = text_topics.tf_idf(tokens, (4, len(words)))
    expected = TfidfVectorizer(vocabulary=words).fit_transform(lines).toarray()
    assert_equal(weights, expected.astype(weights.dtype), rtol=1e-5)

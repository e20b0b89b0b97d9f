"""The Python examples in the manual run, each page from top to bottom."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse.linalg

import xsparse as xs
from tools import manual

ROOT = Path(__file__).parent.parent
# A fence marked `py` instead shows a fragment, such as a kernel or a call to a real cluster.
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    p
    for p in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
    if EXAMPLE.search(p.read_text())
]


def run(page):
    names, text = {"__name__": "example"}, page.read_text()
    for example in EXAMPLE.finditer(text):
        before = "\n" * text.count("\n", 0, example.start(1))
        exec(compile(before + example[1], page, "exec"), names)
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, xpu, tmp_path, monkeypatch, request):
    if any(re.search(r"import .*torch", code) for code in EXAMPLE.findall(page.read_text())):
        request.getfixturevalue("torch")
    monkeypatch.chdir(tmp_path)
    run(page)


@pytest.mark.parametrize("name", manual.PAGES)
def test_generated_pages_are_current(name, xpu):
    assert (manual.DOCS / name).read_text() == manual.PAGES[name](), "run python -m tools.manual"


def test_generic_algorithms_give_the_direct_solutions(device):
    names = run(ROOT / "docs" / "algorithms.md")
    assert names["rank"].device == names["x"].device == device
    assert names["links"].format == names["matrix"].format == "csr"

    links = xs.to_numpy(names["links"]).astype(float)
    links[~links.any(axis=1)] = 1
    steps = (links / links.sum(axis=1, keepdims=True)).T
    rank = np.linalg.solve(np.eye(500) - 0.85 * steps, np.full(500, 0.15 / 500))
    np.testing.assert_allclose(xs.to_numpy(names["rank"]), rank, rtol=1e-3)

    matrix = scipy.sparse.csc_array(xs.to_numpy(names["matrix"]).astype(float))
    solution = scipy.sparse.linalg.spsolve(matrix, xs.to_numpy(names["target"]))
    np.testing.assert_allclose(xs.to_numpy(names["x"]), solution, atol=1e-3)

"""Importing xsparse leaves Dask alone, and plain ``dask.array`` works on our arrays all the same.

Registration lasts as long as a process, so most of these tests start one.
"""

import pickle
import subprocess
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import pytest

import xsparse as xs
from conformance.devices import sampling

from .routes import VALUES, check, from_array

ORDERS = ["xsparse, dask.array", "dask.array, xsparse"]
FORMATS = ["dense", "coo", "csr"]
SOURCES = ["from_array", "from_delayed", "map_blocks"]


@pytest.fixture
def step(pytestconfig):
    """Each case costs a process, so by default a test takes a few."""
    return 1 if pytestconfig.getoption("exhaustive") else 4


def run(*lines):
    script = "\n".join(["import pickle", "from tests.dask_arrays.routes import *", *lines])
    script += "\nassert not has_imported('xsparse.dask')"
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr


def test_importing_changes_nothing_in_dask_and_its_arrays_may_be_met_in_any_call():
    run(
        "import dask.array, distributed, xarray",
        "before = state()",
        "import xsparse",
        "np.sum(np.add(ours('dense'), 1) @ ours('dense').T), ours('dense').base",
        "assert state() == before",
        "each_first(mixed, MIXED_CASES)",
    )


def test_importing_first_does_not_import_dask(step):
    run(
        "before = sys.meta_path[:], sys.path_hooks[:], dict(os.environ)",
        "import xsparse",
        "assert (sys.meta_path, sys.path_hooks, dict(os.environ)) == before",
        "x = ours('coo')",
        "assert x.base is None and np.add(x, x).nnz == x.nnz",
        "assert not has_imported('dask')",
        "import dask.array, xarray",
        f"each_first(mixed, MIXED_CASES[::{step}])",
    )


@sampling("imports", ORDERS, ORDERS[0])
def test_the_first_meeting_may_be_on_threads(imports, step):
    cases = [(source, format) for source in SOURCES for format in FORMATS]
    run(
        f"import {imports}, xarray",
        f"each_first(mean, {cases[::step]})",
        "each_first(labelled, [('dense',), ('coo',)])",
        "tall_mean()",
    )


def test_arrays_may_be_used_before_dask_arrays_are_imported():
    run(
        "import dask, dask.sizeof, dask.tokenize",
        "x = dask.delayed(ours)('coo').compute(scheduler='synchronous')",
        "dask.sizeof.sizeof(x), dask.tokenize.tokenize(x), pickle.loads(pickle.dumps(x))",
        "assert not has_imported('dask.array')",
        "import dask.array",
        "each_first(mixed, [('lazy - ours', 'coo')])",
        "tall_mean()",
    )


ELSEWHERE = [
    "tall_mean",
    "mean, 'from_array', 'csr'",
    "mean, 'from_delayed', 'coo'",
    "mean, 'map_blocks', 'dense'",
    "mixed, 'lazy - ours', 'coo'",
    "labelled, 'coo'",
]


@pytest.mark.parametrize("where", ["on_processes", "on_workers"])
@sampling("case", ELSEWHERE, "tall_mean")  # Each case starts new interpreters.
def test_on_new_processes(where, case):
    run(f"{where}({case})")


def test_chunks_may_be_older_than_a_workers_import_of_dask_array():
    run("on_workers(mean_of_older_chunks)")


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("name", ["mean", "var"])
def test_our_counts_join_those_of_dask(name, axis):
    parts = [[from_array("coo"), from_array("dense")], [from_array("dense"), from_array("csr")]]
    found = getattr(da.block(parts), name)(axis=axis, split_every=4)
    check(found, np.asarray(getattr(np.tile(VALUES, (2, 2)), name)(axis=axis)))


def test_another_library_still_gets_its_turn():
    class Other:
        def __array_function__(self, function, types, args, options):
            return "answered"

    assert np.concatenate([xs.ones(2), Other()]) == "answered"
    assert np.concatenate([da.ones(2), xs.ones(2), Other()]) == "answered"


@pytest.mark.parametrize("kind", [xs.Array, xs.CooArray, xs.CsrArray])
def test_the_classes_pickle_by_name(kind):
    assert pickle.loads(pickle.dumps(kind)) is kind

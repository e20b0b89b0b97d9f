"""Importing xsparse leaves Dask alone, and plain ``dask.array`` works on our arrays all the same.

Registration lasts as long as a process, so most of these tests start one.
"""

import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from dask.utils import Dispatch
from distributed.shuffle import _core, _rechunk

import xsparse as xs

ORDERS = ["xsparse, dask.array", "dask.array, xsparse"]
FORMATS = ["dense", "coo", "csr"]
SOURCES = ["from_array", "from_delayed", "map_blocks"]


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


def test_importing_after_dask_changes_nothing():
    run(
        "import dask.array, distributed",
        "before = state()",
        "import xsparse",
        "assert state() == before",
        "np.sum(np.add(ours('coo'), 1) @ ours('dense').T), pickle.dumps(ours('csr'))",
        "assert has_met_ours() == (False, False)",
    )


def test_importing_before_dask_changes_nothing():
    run(
        "before = sys.meta_path[:], sys.path_hooks[:], dict(os.environ)",
        "import xsparse",
        "assert (sys.meta_path, sys.path_hooks, dict(os.environ)) == before",
        "x = ours('coo')",
        "assert x.base is None and x.__array_ufunc__(np.add, '__call__', x, x).nnz == x.nnz",
        "assert not has_imported('dask')",
        "import dask.array, distributed",
        "assert has_met_ours() == (False, False)",
    )


@pytest.mark.parametrize("imports", ORDERS)
def test_the_first_meeting_may_be_any_mixed_call(imports):
    cases = "[(name, format) for name in MIXED for format in ('dense', 'coo')]"
    run(f"import {imports}, xarray", f"each_first(mixed, {cases})")


@pytest.mark.parametrize("imports", ORDERS)
def test_the_first_meeting_may_be_on_threads(imports):
    run(
        f"import {imports}, xarray",
        f"each_first(mean, {[(source, format) for source in SOURCES for format in FORMATS]})",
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
RECHUNKS = ["p2p, 'from_array', 'dense'", "p2p, 'from_delayed', 'csr'", "p2p, 'map_blocks', 'coo'"]


@pytest.mark.parametrize("case", ELSEWHERE)
def test_on_new_processes(case):
    run(f"on_processes({case})")


@pytest.mark.parametrize("case", ELSEWHERE + RECHUNKS)
def test_on_new_workers(case):
    run(f"on_workers({case})")


def test_distributed_is_patched_only_for_a_rechunk_of_our_chunks():
    run(
        "mean('from_array', 'coo')",
        "import dask.array as da",
        "def route():",
        "    mean('from_array', 'coo')",
        "    plain = da.from_array(VALUES, (4, 3)).rechunk((1, 6), method='p2p')",
        "    assert (plain.compute() == VALUES).all() and has_met_ours() == (True, False)",
        "    p2p('from_array', 'coo')",
        "    assert (plain.compute() == VALUES).all() and has_met_ours() == (True, True)",
        "on_workers(route, processes=False)",
    )


def test_we_rely_on_a_table_calling_partition_on_the_module_of_each_base():
    table = Dispatch()

    class Name(str):
        def partition(self, separator):
            table.register(Base, "registered during the lookup")
            return super().partition(separator)

    class Base:
        __module__ = Name("somewhere")

    table.register(object, "default")
    assert table.dispatch(type("Chunk", (Base,), {})) == "registered during the lookup"


def test_we_rely_on_dask_reading_array_ufunc_before_its_chunk_types():
    class Operand:
        @property
        def __array_ufunc__(self):
            da.register_chunk_type(Operand)
            return NotImplemented

    assert not da.core._should_delegate(da.ones(1), Operand())


def test_we_rely_on_how_distributed_cuts_and_sizes_shards():
    assert "shard.base" in inspect.getsource(_rechunk.ArrayRechunkRun._shard_partition)
    assert "_mean_shard_size" in _core.ShuffleRun.send.__code__.co_names
    run(
        "import pytest",
        "from distributed.shuffle import _core",
        "shards = [((0, 0), [((0, 1), ((0, 0), ours('dense')))])]",
        "with pytest.raises(TypeError, match='bytes-like'):  # Else the patch can go.",
        "    _core._mean_shard_size(shards)",
        "assert ours('dense').base is None",
        "assert _core._mean_shard_size(shards) == VALUES.nbytes",
        "assert _core._mean_shard_size([(0, np.zeros(5))]) == 40",
    )


def test_another_library_still_gets_its_turn():
    class Other:
        def __array_function__(self, function, types, args, options):
            return "answered"

    assert np.concatenate([xs.ones(2), Other()]) == "answered"
    assert np.concatenate([da.ones(2), xs.ones(2), Other()]) == "answered"


@pytest.mark.parametrize("kind", [xs.Array, xs.CooArray, xs.CsrArray])
def test_the_classes_pickle_by_name(kind):
    assert pickle.loads(pickle.dumps(kind)) is kind

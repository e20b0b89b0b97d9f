"""When loops are compiled, for which processor, and where the code is kept."""

import os
import shutil

import numpy as np
import pytest

import xsparse as xs

from .scripts import ROOT, run_script

# The module that talks to the compiler is imported only when the cache has missed.
COMPILED = "workloads.select(); print('xsparse.backends.cpu._jit._server' in sys.modules)"


def test_a_short_script_loads_no_compiler():
    code = "list(workloads.results(1000)); print({'numba', 'llvmlite'} & set(sys.modules))"
    assert run_script(code) == "set()"


@pytest.mark.parametrize(
    ("size", "mode", "engine"),
    [
        (2**12, None, "numpy"),
        (2**20, None, "numba"),
        (100, "numba", "numba"),
        (2**20, "numpy", "numpy"),
    ],
)
def test_size_chooses_the_engine_unless_one_is_forced(monkeypatch, size, mode, engine):
    x = xs.arange(size, device="cpu")
    mask = x % 2 == 0
    monkeypatch.setattr(x.device._backend, "mode", mode)
    with xs.profile() as calls:
        kept = xs.masked_select(x, mask)
    assert calls[0].steps == (f"{engine}:compact",)
    np.testing.assert_array_equal(xs.to_numpy(kept), np.arange(0, size, 2))


def test_a_damaged_cache_is_rebuilt_and_numba_stays_out_of_the_process(tmp_path):
    code = COMPILED + "; print('numba' in sys.modules)"
    assert run_script(code, NUMBA_CACHE_DIR=tmp_path).split() == ["True", "False"]
    for stored in tmp_path.rglob("*.loop"):
        stored.write_bytes(stored.read_bytes()[:200])
    assert run_script(COMPILED, NUMBA_CACHE_DIR=tmp_path) == "True"
    assert run_script(COMPILED, NUMBA_CACHE_DIR=tmp_path) == "False"


def test_without_a_child_or_a_cache_the_process_compiles_for_itself(tmp_path):
    (tmp_path / "file").touch()
    code = "sys.executable += '-absent'; workloads.select(); print('numba' in sys.modules)"
    assert run_script(code, NUMBA_CACHE_DIR=tmp_path / "file") == "True"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_the_compiler_survives_a_fork_and_is_restarted_once_it_has_left(tmp_path):
    code = """
from xsparse.backends.cpu._jit._server import SERVER
def check(dtype):
    assert backend.primitives.extrema(np.arange(2**20, dtype=dtype)) == (0, 2**20 - 1)
check("int32")
if (child := os.fork()) == 0:
    os._exit(bool(SERVER._children))
print(os.waitpid(child, 0)[1], SERVER._idle[0].process.poll())
SERVER._idle[0].process.kill()
check("int64")
print('numba' in sys.modules)
"""
    printed = run_script(code, NUMBA_CACHE_DIR=tmp_path, XSPARSE_NUM_THREADS=1)
    assert printed.split() == ["0", "None", "False"]


def test_a_read_only_install_uses_the_users_cache_and_notices_an_edited_intrinsic(tmp_path):
    shutil.copytree(ROOT / "xsparse", tmp_path / "xsparse", ignore=lambda *_: ["__pycache__"])
    package = tmp_path / "xsparse" / "backends" / "cpu"
    (package / "_jit" / "__pycache__").touch()  # Unlike permissions, this stops root as well.
    where = {"folder": tmp_path, "NUMBA_CACHE_DIR": None, "XDG_CACHE_HOME": tmp_path / "user"}
    assert [run_script(COMPILED, **where) for _ in range(2)] == ["True", "False"]
    assert list((tmp_path / "user").rglob("*.loop"))
    with (package / "_instructions.py").open("a") as source:
        source.write("# Edited.\n")
    assert run_script(COMPILED, **where) == "True"


def test_loops_for_a_processor_without_extensions_agree_with_numpy():
    code = """
from xsparse.backends.cpu._jit import _target
assert not _target.has("avx2")
with backend.forcing("numpy"):
    expected = list(workloads.results())
backend.mode = "numba"
for found, wanted in zip(workloads.results(), expected, strict=True):
    np.testing.assert_allclose(xs.to_numpy(found), xs.to_numpy(wanted), rtol=0, atol=1e-4)
rng = np.random.default_rng(0)
for dtype in ("uint8", "uint16", "uint64"):
    x, mask = np.arange(5000).astype(dtype), rng.random(5000) < 0.6
    np.testing.assert_array_equal(xs.to_numpy(xs.masked_select(x, mask)), x[mask])
"""
    run_script(code, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=None)

"""The thread pool: the same bits however many threads there are, and whoever calls."""

import importlib.util
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import xsparse as xs
from xsparse.backends.cpu._jit import _limits

from . import loops, workloads
from .scripts import run_script


@pytest.fixture(scope="module")
def expected():
    with xs.empty(0, device="cpu").device._backend.forcing("numba"):
        return workloads.digest()


@pytest.mark.parametrize("threads", [1, 3, 7])
def test_bits_do_not_depend_on_the_thread_count(expected, threads):
    code = """
with backend.forcing("numba"):
    print(workloads.digest(), workloads.pool_size())
"""
    assert run_script(code, XSPARSE_NUM_THREADS=threads) == f"{expected} {threads}"


def test_user_threads_share_the_pool(expected):
    with xs.empty(0, device="cpu").device._backend.forcing("numba"), ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: workloads.digest(), range(18))) == {expected}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_in_the_middle_of_calls_gets_its_own_threads(expected):
    code = f"""
import threading
backend.mode = "numba"
workloads.digest()
stop, seen = threading.Event(), set()
def work():
    while not stop.is_set():
        seen.add(workloads.digest())
busy = threading.Thread(target=work)
busy.start()
for _ in range(4):
    if (child := os.fork()) == 0:
        os._exit(workloads.digest() != {expected!r} or workloads.pool_size() != 3)
    print(os.waitpid(child, 0)[1], end=" ", flush=True)
stop.set()
busy.join()
print(*seen)
"""
    assert run_script(code, XSPARSE_NUM_THREADS=3) == f"0 0 0 0 {expected}"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_is_the_cores_that_the_process_may_use():
    code = """
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
loops.check_shift()
print(workloads.pool_size())
"""
    assert run_script(code, XSPARSE_NUM_THREADS=None) == "1"


@pytest.mark.parametrize("text", ["0", "-2", "many"])
def test_a_bad_thread_count_is_named(monkeypatch, text):
    monkeypatch.setenv("XSPARSE_NUM_THREADS", text)
    monkeypatch.setattr(_limits, "_pool_size", _limits._pool_size.__wrapped__)
    with pytest.raises(ValueError, match=f"XSPARSE_NUM_THREADS is '{text}'"):
        loops.check_shift()


@pytest.mark.skipif(os.cpu_count() == 1, reason="needs cores")
@pytest.mark.parametrize("user_api", [None, "blas"])
def test_threadpoolctl_limits_the_threads(user_api):
    code = f"""
def run():
    loops.check_shift()
    xs.exp(xs.ones(2**20))
    print(workloads.pool_size())
from threadpoolctl import threadpool_limits
with threadpool_limits(1, {user_api!r}):
    run()
run()
"""
    unset = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"))
    assert run_script(code, XSPARSE_NUM_THREADS=3, **unset).split() == ["1", "3"]


def test_the_variables_of_blas_do_not_limit_the_threads():
    """Dask sets them to one in its workers."""
    code = "import threadpoolctl; loops.check_shift(); print(workloads.pool_size())"
    assert run_script(code, XSPARSE_NUM_THREADS=3, OPENBLAS_NUM_THREADS=1) == "3"


@pytest.mark.skipif(sys.platform != "linux" or os.cpu_count() == 1, reason="needs Linux and cores")
def test_pytorchs_team_gives_the_same_bits_and_is_left_alone_after_fork(expected):
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    code = f"""
import torch, xsparse.torch
backend.mode = "numba"
print(workloads.digest(), workloads.pool_size(), int(torch.ones(2**20).sum()), flush=True)
if (child := os.fork()) == 0:
    os._exit(workloads.digest() != {expected!r} or workloads.pool_size() != 2)
print(os.waitpid(child, 0)[1])
"""
    counts = dict.fromkeys(("XSPARSE_NUM_THREADS", "OMP_NUM_THREADS"), 2)
    assert run_script(code, **counts) == f"{expected} 1 {2**20}\n0"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_products_after_blas_go_on_while_another_thread_forks():
    """OpenBLAS stops its threads at a fork, so a loop that ran on them would never end."""
    code = """
import faulthandler, multiprocessing, threading
dense = np.random.default_rng(0).integers(0, 2, (600, 600)).astype(np.float64)
a, v = xs.to_csr(dense), xs.ones(600, dtype=xs.float64)
a @ v
faulthandler.dump_traceback_later(30, exit=True)
def replace_worker():
    worker = multiprocessing.get_context("fork").Process()
    worker.start()
    worker.join()
for _ in range(8):
    dense @ dense  # Not during a fork, which NumPy's own products do not survive.
    forker = threading.Timer(0.002, replace_worker)
    forker.start()
    while forker.is_alive():
        a @ v
print(np.array_equal(a @ v, dense.sum(axis=1)))
"""
    assert run_script(code, XSPARSE_NUM_THREADS=2, OPENBLAS_NUM_THREADS=2) == "True"

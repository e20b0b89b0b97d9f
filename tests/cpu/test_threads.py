"""The thread pool: the same bits however many threads there are, and whoever calls."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import xsparse as xs

from . import workloads
from .scripts import run_script


@pytest.fixture(scope="module")
def expected():
    with xs.empty(0, device="cpu").device._backend.forcing("numba"):
        return workloads.digest()


@pytest.mark.parametrize("threads", [1, 2, 3, 7])
def test_bits_do_not_depend_on_the_thread_count(expected, threads):
    code = """
import threading
with backend.forcing("numba"):
    print(workloads.digest(), threading.active_count())
"""
    assert run_script(code, XSPARSE_NUM_THREADS=threads) == f"{expected} {threads}"


def test_user_threads_share_the_pool(expected):
    with xs.empty(0, device="cpu").device._backend.forcing("numba"), ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: workloads.digest(), range(18))) == {expected}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_in_the_middle_of_calls_gets_its_own_threads(expected):
    code = f"""
import threading, warnings
warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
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
        os._exit(workloads.digest() != {expected!r} or threading.active_count() != 3)
    print(os.waitpid(child, 0)[1], end=" ", flush=True)
stop.set()
busy.join()
print(*seen)
"""
    assert run_script(code, XSPARSE_NUM_THREADS=3) == f"0 0 0 0 {expected}"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_default_is_the_cores_that_the_process_may_use():
    code = """
import threading
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
workloads.select()
print(threading.active_count())
"""
    assert run_script(code, XSPARSE_NUM_THREADS=None) == "1"


@pytest.mark.parametrize("text", ["0", "-2", "many"])
def test_a_bad_thread_count_is_named(text):
    code = """
try:
    workloads.select()
except ValueError as error:
    print(error)
"""
    assert f"XSPARSE_NUM_THREADS is '{text}'" in run_script(code, XSPARSE_NUM_THREADS=text)


def test_loops_run_while_python_exits():
    code = "import atexit; atexit.register(lambda: print(workloads.select()))"
    assert run_script(code, XSPARSE_NUM_THREADS=3) == "None"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
@pytest.mark.parametrize("expression", ["a + b", "a * b", "b * a"])
def test_a_merge_is_right_when_its_threads_lose_their_core(expression):
    code = f"""
from xsparse.backends.cpu.ops import merging as _merge
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
close_gaps, breaks = _merge._close_gaps, []
def watch(totals, *rest):
    breaks.append(totals[-1] == _merge._BROKEN)
    return close_gaps(totals, *rest)
_merge._close_gaps = watch
x, y = np.random.default_rng(0).integers(-1, 2, (2, 1500, 1500)).astype(np.float32)
y[::3] = 0
combine = lambda a, b: {expression}
a, b, expected = xs.to_csr(x), xs.to_csr(y), xs.to_csr(combine(x, y))
while sum(breaks) < 3:
    found = combine(a, b)
    for part in ("indptr", "indices", "values"):
        np.testing.assert_array_equal(*(xs.to_numpy(getattr(c, part)) for c in (found, expected)))
"""
    run_script(code, XSPARSE_NUM_THREADS=4)


def test_threadpoolctl_limits_the_threads(expected):
    code = """
import threading, threadpoolctl
backend.mode = "numba"
with threadpoolctl.threadpool_limits(1):
    print(workloads.digest(), threading.active_count())
workloads.digest()
print(threading.active_count())
"""
    unset = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"))
    threads = 1 if os.cpu_count() == 1 else 3
    assert run_script(code, XSPARSE_NUM_THREADS=threads, **unset) == f"{expected} 1\n{threads}"


@pytest.mark.skipif(sys.platform != "linux" or os.cpu_count() == 1, reason="needs Linux and cores")
@pytest.mark.parametrize("library", ["torch"])
def test_another_librarys_threads_give_the_same_bits_and_are_left_alone_after_fork(
    expected, library
):
    pytest.importorskip(library)
    code = f"""
import threading, warnings, {library} as other
from xsparse.backends.cpu._jit import _neighbours
warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
_neighbours.Team.should_work = lambda self: True
backend.mode = "numba"
square = other.ones((300, 300))
square @ square
print(workloads.digest(), threading.active_count(), int((square @ square).sum()), flush=True)
if (child := os.fork()) == 0:
    os._exit(workloads.digest() != {expected!r} or threading.active_count() != 2)
print(os.waitpid(child, 0)[1])
"""
    counts = dict.fromkeys(("XSPARSE_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), 2)
    assert run_script(code, **counts) == f"{expected} 1 {300**3}\n0"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_products_after_blas_go_on_while_another_thread_forks():
    """OpenBLAS stops its threads at a fork, so a loop that ran on them would never end."""
    code = """
import faulthandler, multiprocessing, threading, warnings
warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
dense = np.random.default_rng(0).integers(0, 2, (600, 600)).astype(np.float64)
a, v = xs.to_csr(dense), xs.ones(600, dtype=xs.float64)
a @ v
faulthandler.dump_traceback_later(30, exit=True)
def replace_worker():
    worker = multiprocessing.get_context("fork").Process()
    worker.start()
    worker.join()
for _ in range(20):
    dense @ dense  # Not during a fork, which NumPy's own products do not survive.
    forker = threading.Timer(0.002, replace_worker)
    forker.start()
    while forker.is_alive():
        a @ v
print(np.array_equal(a @ v, dense.sum(axis=1)))
"""
    assert run_script(code, XSPARSE_NUM_THREADS=2, OPENBLAS_NUM_THREADS=2) == "True"

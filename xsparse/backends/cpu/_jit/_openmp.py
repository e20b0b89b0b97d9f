"""PyTorch's OpenMP team, on which the main thread's jobs run once `xsparse.torch` is imported.

After each of PyTorch's calls its threads spin for milliseconds, and never yield. Our own workers
would fight them for the cores: a step of the benchmark's small U-Net took 1.4 times as long (two
cores of an AMD EPYC).
"""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable

_PROCESS = os.getpid()


def team_for(threads: int) -> int:
    """Return the address of ``GOMP_parallel`` if the team should take a job, or else zero."""
    if "xsparse.torch" not in sys.modules or not (runtime := _runtime(os.getpid())):
        return 0
    parallel, team_size, main_thread = runtime
    return parallel if threading.get_ident() == main_thread and 2 * team_size() > threads else 0


@functools.cache
def _runtime(process: int) -> tuple[int, Callable[[], int], int | None] | None:
    """Find the runtime that PyTorch has loaded. Intel's and LLVM's have GNU's interface too."""
    import multiprocessing

    # In a forked child, a parallel region waits for ever for the parent's threads.
    is_forked = process != _PROCESS or (
        multiprocessing.parent_process() and multiprocessing.get_start_method() == "fork"
    )
    if sys.platform != "linux" or is_forked or not hasattr(ctypes.PyDLL(None), "GOMP_parallel"):
        return None
    runtime = ctypes.PyDLL(None)
    parallel = ctypes.cast(runtime.GOMP_parallel, ctypes.c_void_p).value or 0
    return parallel, runtime.omp_get_max_threads, threading.main_thread().ident

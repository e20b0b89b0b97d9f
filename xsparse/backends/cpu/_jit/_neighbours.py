"""The limit on NumPy's BLAS, and PyTorch's OpenMP team, which shares the cores with our pool.

After a call, its threads spin for milliseconds. Ours would fight them for the cores and take half
as long again, so while they spin a job runs on them.
"""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import time
from collections.abc import Callable
from ctypes import c_void_p
from pathlib import Path

from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

# As NumPy's wheels, Linux distributions and Intel's NumPy spell it.
_BLAS_COUNTS = (
    "scipy_openblas_get_num_threads64_",
    "openblas_get_num_threads",
    "MKL_Get_Max_Threads",
)
_BLAS_VARIABLES = "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"
_SETTLING_SECONDS = 0.25  # The longest that a pool spins.
_FORKED_WITHOUT_EXEC = 0x40  # Among a process's flags in Linux.


class Team:
    """Another library's threads. `run` has that many call a C function, the caller among them."""

    def __init__(self, size: Callable[[], int], run: Callable[[int, int, int], object]) -> None:
        self.size, self.run = size, run
        self._clock: int | None = None
        self._quiet_from = 0.0

    def should_work(self) -> bool:
        """Tell whether the team is spinning, or must be given a job to learn who is in it."""
        if self._clock is None:
            return time.monotonic() > self._quiet_from
        try:
            is_running = time.clock_gettime_ns(self._clock) != time.clock_gettime_ns(self._clock)
        except OSError as error:
            if error.errno is None:  # A signal handler's.
                raise
            self._clock = None  # The thread has gone.
            return False
        return is_running and time.monotonic() > self._quiet_from

    def met(self, thread: int) -> None:
        """Note a member. The spinning that follows a first meeting is our own doing."""
        if self._clock is None:
            self._clock = time.pthread_getcpuclockid(thread) if thread else None
            self._quiet_from = time.monotonic() + _SETTLING_SECONDS


def spinning_team(threads: int) -> Team | None:
    """Return the team that should take the main thread's job, which wants `threads`."""
    for team in _teams("torch._C" in sys.modules, os.getpid()):
        if team.should_work() and 2 * team.size() > threads:
            return team
    return None


def blas_limit() -> int | None:
    """Return the count to which the program has set NumPy's BLAS, as threadpoolctl does."""
    count, at_start = _blas()
    return None if count is None or (found := count()) == at_start else found


@functools.cache
def _blas() -> tuple[Callable[[], int] | None, int | None]:
    # A library's handle finds the symbols of those that it needs.
    numpy = ctypes.PyDLL(_multiarray_umath.__file__)
    count = next((getattr(numpy, name) for name in _BLAS_COUNTS if hasattr(numpy, name)), None)
    settings = (os.environ.get(name, "") for name in _BLAS_VARIABLES)
    return count, next((int(text) for text in settings if text.isdecimal()), None)


@functools.cache
def _teams(has_torch: bool, _process: int) -> list[Team]:
    # A forked child's OpenMP waits for ever for its parent's threads.
    if sys.platform != "linux" or _may_be_forked():
        return []
    teams = []
    torch = ctypes.CDLL(sys.modules["torch._C"].__file__) if has_torch else None
    if torch is not None and hasattr(torch, "GOMP_parallel"):

        def in_parallel(_threads: int, function: int, job: int) -> None:
            # The whole team, since OpenMP ends the threads that a region leaves out.
            torch.GOMP_parallel(c_void_p(function), c_void_p(job), 0, 0)

        teams.append(Team(torch.omp_get_max_threads, in_parallel))
    return teams


def _may_be_forked() -> bool:
    status = Path("/proc/self/stat")
    if not os.access(status, os.R_OK):
        return True
    return bool(int(status.read_bytes().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC)

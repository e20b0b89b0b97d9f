"""How many threads a call may use."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable

_BLAS_VARIABLES = "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"


def thread_count(chunks: int) -> int:
    """Return how many threads should share so many chunks now, the caller included."""
    if chunks <= 1:
        return 1
    # A program that has not imported threadpoolctl has set no limit, and need not pay for it.
    limit = _blas_limit() if "threadpoolctl" in sys.modules else None
    return min(chunks, _pool_size(), limit or chunks)


@functools.cache
def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@functools.cache
def _pool_size() -> int:
    text = os.environ.get("XSPARSE_NUM_THREADS", "").strip()
    if text and not (text.isdecimal() and int(text) > 0):
        raise ValueError(
            f"XSPARSE_NUM_THREADS is {text!r}; expected a positive integer, or leave it unset to "
            "use every core"
        )
    return int(text or _cores())


def _blas_limit() -> int | None:
    """Return the limit that the program has set on BLAS while running.

    threadpoolctl's controllers stand for shared libraries, and we have none. Following BLAS also
    honours a limit that was set before xsparse was imported.
    """
    count, at_start = _blas()
    limit = count()
    return limit if limit and limit != at_start and limit < _cores() else None


@functools.cache
def _blas() -> tuple[Callable[[], int | None], int | None]:
    """Return what reads the threads of BLAS, and their number according to the environment."""
    from threadpoolctl import ThreadpoolController

    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    settings = (os.environ.get(name, "") for name in _BLAS_VARIABLES)
    at_start = next((int(text) for text in settings if text.isdecimal()), None)
    # A limit applies to those that were loaded when it was set, and the lowest count shows it.
    lowest = min(libraries, key=lambda each: each.num_threads or sys.maxsize, default=None)
    return lowest.get_num_threads if lowest else lambda: None, at_start


if hasattr(os, "register_at_fork"):  # A child is often confined to a core of its own.
    os.register_at_fork(after_in_child=_cores.cache_clear)
    os.register_at_fork(after_in_child=_pool_size.cache_clear)

"""The workers that help a caller through its chunks.

A caller never waits for a worker to wake: it starts on the chunks itself, and workers claim what is
left when they arrive. So user threads can share the pool, and a busy pool only slows a call.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue

from ..._sealed_files import ignoring_system_errors
from ._job import AWAKE, FINISHED, POSTED, STATE_FIELDS
from ._neighbours import blas_limit

_current_core = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else None


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _wanted_threads() -> int:
    text = os.environ.get("XSPARSE_NUM_THREADS", "").strip()
    if not text:
        return _cores()
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(
            f"XSPARSE_NUM_THREADS is {text!r}; expected a positive integer, or leave it unset to "
            "use every core"
        )
    return int(text)


class Pool:
    """Daemon threads, started as they are first needed."""

    def __init__(self) -> None:
        self._reset()

    def forget_workers(self) -> None:
        """Start afresh in a forked child. A call that a signal handler forked must not wait."""
        self._fields[FINISHED] = self._workers
        self._reset()

    def _reset(self) -> None:
        self._size = self._cores = 0
        self._workers: int = 0
        self._thread_ids: list[int] = []
        self._avoided = -1
        self._starting = threading.Lock()
        self._wakeups: SimpleQueue[Callable[[int], None]] = SimpleQueue()
        self._fields: ctypes.Array[ctypes.c_int64] = (ctypes.c_int64 * STATE_FIELDS)()
        # Never freed: a worker may be watching it even as Python exits.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._fields))
        self.state = ctypes.addressof(self._fields)

    @property
    def size(self) -> int:
        """How many threads may work on one call, the caller included."""
        if not self._size:
            self._cores, self._size = _cores(), _wanted_threads()
        limit = blas_limit()
        return min(self._size, limit) if limit and limit < self._cores else self._size

    def wake(self, serve: Callable[[int], None], workers: int) -> None:
        """Have up to `workers` threads watch for a job soon. One that sleeps is given `serve`."""
        if self._workers < workers:
            self._grow(workers)
        if _current_core is not None and (core := _current_core()) != self._avoided:
            self._avoid(core)
        self._fields[POSTED] += 1
        for _ in range(min(workers, self._workers) - self._fields[AWAKE] - self._wakeups.qsize()):
            self._wakeups.put(serve)

    def _avoid(self, core: int) -> None:
        """Keep the workers off the caller's core, where Linux often wakes and then leaves them."""
        self._avoided = core
        with ignoring_system_errors():
            allowed = os.sched_getaffinity(0)
            for thread in self._thread_ids:
                os.sched_setaffinity(thread, allowed - {core} or allowed)

    def _grow(self, workers: int) -> None:
        if self._starting.locked():  # Perhaps by this thread, under a signal handler.
            return
        with self._starting:
            while self._workers < workers:
                thread = threading.Thread(target=self._serve, name="xsparse", daemon=True)
                try:
                    thread.start()
                except RuntimeError:  # At exit or at the system's limit, the caller does the work.
                    return
                self._thread_ids.append(thread.native_id or 0)
                self._workers, self._avoided = self._workers + 1, -1

    def _serve(self) -> None:
        while True:
            self._wakeups.get()(self.state)


POOL = Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.forget_workers)

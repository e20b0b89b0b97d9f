"""The threads that help a caller through its chunks.

A caller never waits for a helper to wake: it starts on the chunks itself, and helpers claim what is
left when they arrive. So user threads can share the pool, and a busy pool only slows a call.
"""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

from ._job import AWAKE, BOARD_FIELDS, NOTICES


def _wanted_threads() -> int:
    text = os.environ.get("XSPARSE_NUM_THREADS", "").strip()
    if not text:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(
            f"XSPARSE_NUM_THREADS is {text!r}; expected a positive integer, or leave it unset to "
            "use every core"
        )
    return int(text)


class Pool:
    """Daemon threads, started as they are first needed."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget the threads, which a forked child does not have."""
        self._size = 0
        self._helpers = 0
        self._starting = threading.Lock()
        self._alarms: SimpleQueue[Callable[[int], None]] = SimpleQueue()
        self._fields = (ctypes.c_int64 * BOARD_FIELDS)()
        # Never freed: a helper may be watching it even as Python exits.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._fields))
        self.board = ctypes.addressof(self._fields)

    @property
    def size(self) -> int:
        """How many threads may work on one call, the caller included."""
        self._size = self._size or _wanted_threads()
        return self._size

    def wake(self, serve: Callable[[int], None], helpers: int) -> None:
        """Have up to `helpers` threads watch the board soon. One that sleeps is given `serve`."""
        if self._helpers < helpers:
            self._grow(helpers)
        self._fields[NOTICES] += 1
        for _ in range(min(helpers, self._helpers) - self._fields[AWAKE] - self._alarms.qsize()):
            self._alarms.put(serve)

    def _grow(self, helpers: int) -> None:
        with self._starting:
            while self._helpers < helpers:
                try:
                    threading.Thread(target=self._serve, name="xsparse", daemon=True).start()
                except RuntimeError:  # At exit or at the system's limit, the caller does the work.
                    return
                self._helpers += 1

    def _serve(self) -> None:
        while True:
            self._alarms.get()(self.board)


POOL = Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.reset)

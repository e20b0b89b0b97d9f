"""dpctl's record of the events that dpnp waits for, made safe to share between threads."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from dpctl.utils import SequentialOrderManager


class _OneAtATime:
    """Stands in for the record, which deadlocks if two threads enter it.

    One of them holds its mutex and waits for the GIL, while the other holds the GIL and waits for
    the mutex. Waiting for a Python lock instead gives the GIL up.
    """

    def __init__(self, record: Any) -> None:
        self._record = record
        self._lock = threading.RLock()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._record, name)

        def call(*args: Any) -> Any:
            with self._lock:
                return method(*args)

        setattr(self, name, call)
        return call


def order_manager(queue: Any) -> Any:
    """Return the manager that every dpnp call on a new `queue` consults, from any thread."""
    manager = SequentialOrderManager[queue]
    manager._state = _OneAtATime(manager._state)
    return manager

"""Loads LLVM only when it is needed, and keeps its work away from signals and forks."""

from __future__ import annotations

import concurrent.futures.thread  # noqa: F401 (Numba's SciPy needs it, and it cannot load at exit)
import importlib
import os
import threading
from collections.abc import Callable

# This imports `logging`, whose fork hook takes a lock that Numba needs. Later hooks run first, so
# ours, below, waits for the compiler before that lock is taken.
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

_T = TypeVar("_T")

_compiling = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_compiling.acquire,
        after_in_parent=_compiling.release,
        after_in_child=_compiling.release,
    )


def uninterrupted(work: Callable[[], _T]) -> _T:
    """Do `work` that uses LLVM or Numba, one call at a time, and never half way through a fork.

    Neither survives an exception at an arbitrary point, as in the middle of its import. Signal
    handlers run in the main thread, so that only waits, and after a Ctrl-C the work ends alone.
    """
    outcome: Future[_T] = Future()

    def run() -> None:
        with _compiling:
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

    if threading.current_thread() is threading.main_thread():
        thread = threading.Thread(target=run, name="xsparse compiler")
        with suppress(RuntimeError):  # No thread starts at exit, or at the system's limit.
            thread.start()
        while thread.is_alive() and not outcome.done():
            wait([outcome], timeout=0.1)  # On Windows, signals do not end a wait.
    if not outcome.done():
        run()
    return outcome.result()


class _Deferred:
    """Stands for a module until one of its names is needed."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> object:
        found = getattr(uninterrupted(lambda: importlib.import_module(self._name)), name)
        setattr(self, name, found)
        return found


if TYPE_CHECKING:
    from llvmlite import ir

    from . import _target as target
else:
    ir, target = _Deferred("llvmlite.ir"), _Deferred(f"{__package__}._target")

__all__ = ["ir", "target", "uninterrupted"]

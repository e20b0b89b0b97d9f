"""Keeping the SYCL runtime's settings and signal handlers out of the user's program."""

from __future__ import annotations

import ctypes
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def default_variables(**defaults: str) -> Iterator[None]:
    """Set, for C code and only in this block, the variables that the user has not set.

    The runtime reads each once. Left set, they would reach every child process.
    """
    with ExitStack() as undo:
        for name in defaults.keys() - os.environ.keys():
            undo.callback(os.unsetenv, name)
            os.putenv(name, defaults[name])
        yield


@contextmanager
def keeping_signal_handlers() -> Iterator[None]:
    """Put back every signal handler that C code replaces in this block.

    With its first context, Intel's CPU runtime installs LLVM's for fifteen signals. They swallow
    ``SIGUSR1``, and on the first Ctrl-C undo whatever handlers the program has set since.
    """
    before = {number: _action(number) for number in signal.valid_signals() if os.name == "posix"}
    try:
        yield
    finally:
        for number, action in before.items():
            if _action(number)[0] != action[0]:
                ctypes.CDLL(None).sigaction(number, action, None)


def _action(number: int) -> ctypes.Array[ctypes.c_size_t]:
    action = (ctypes.c_size_t * 32)()  # Room for a `struct sigaction`. Its handler comes first.
    ctypes.CDLL(None).sigaction(number, None, action)
    return action

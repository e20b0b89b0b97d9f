"""Keeping the SYCL runtime's settings out of the user's program."""

from __future__ import annotations

import os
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

"""Runs the compiler in a child process, which leaves when it has been idle for a while.

Numba cannot be unloaded. Imported here it would hold about 90 MB for the life of every process that
once met a cold cache, on top of that process's data.
"""

from __future__ import annotations

import atexit
import contextlib
import importlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path
from types import FunctionType

from . import _target
from ._cache import DIGESTS
from ._job import Variant

_IDLE_SECONDS = 30


class Server:
    """The parent's end. One thread may use it at a time."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        # A frozen or embedding program's executable is not an interpreter.
        name = Path(sys.executable or "").name.lower()
        self._is_usable = name.startswith("python") and not hasattr(sys, "frozen")

    def compile(self, body: FunctionType, variant: Variant) -> bytes:
        """Return a loop's object file, from this process if a child cannot make it."""
        while self._is_usable:
            is_fresh = self._child is None
            try:
                return self._ask(body, variant)
            except (OSError, EOFError, pickle.UnpicklingError):
                self.close()
                self._is_usable = not is_fresh  # An older child may just have left.
            except BaseException:
                self.close()  # Its answer would be taken for the next one's.
                raise
        from ._compiler import compile_loop

        return compile_loop(body, variant)

    def close(self) -> None:
        """End the child. After a fork this only closes pipes, as the child is not ours."""
        if self._child is not None:
            child, self._child = self._child, None
            with contextlib.suppress(OSError), child:
                child.kill()

    def _ask(self, body: FunctionType, variant: Variant) -> bytes:
        child = self._child = self._child or _start()
        assert child.stdin is not None
        assert child.stdout is not None
        pickle.dump((DIGESTS, body.__module__, body.__name__, variant), child.stdin)
        child.stdin.flush()
        return bytes(pickle.load(child.stdout))


def _start() -> subprocess.Popen[bytes]:
    environment = {name: text for name, text in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {
        "NUMBA_CPU_NAME": _target.NAME,
        "NUMBA_CPU_FEATURES": _target.FEATURES,
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
    }
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment,
    )


def serve() -> None:
    """Be the child. On any error it exits, and the parent meets that error by compiling itself."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    from ._compiler import compile_loop

    while True:
        idle = threading.Timer(_IDLE_SECONDS, os._exit, [0])
        idle.daemon = True
        idle.start()
        digests, module, name, variant = pickle.load(sys.stdin.buffer)
        idle.cancel()
        if digests != DIGESTS:  # The package changed on disk after the parent imported it.
            return
        loop = getattr(importlib.import_module(module), name)
        pickle.dump(compile_loop(loop.body, variant), answers)
        answers.flush()


SERVER = Server()
atexit.register(SERVER.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=SERVER.close)

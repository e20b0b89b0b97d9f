"""Runs the compiler in a child process, which leaves when it has been idle for a while.

Numba cannot be unloaded. Imported here it would hold about 90 MB for the life of every process that
once met a cold cache, on top of that process's data.

The two talk through a socket. Start-up code may print to the child's standard output, and writing
to a pipe whose reader has left raises ``SIGPIPE``, which the user's program may not ignore.
"""

from __future__ import annotations

import atexit
import importlib
import os
import pickle
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import FunctionType

from ..._sealed_files import ignoring_system_errors
from . import _target
from ._cache import DIGESTS
from ._job import Variant

_IDLE_SECONDS = 30


class _Child:
    """A compiler's process, and our end of its socket."""

    def __init__(self) -> None:
        environment = {k: text for k, text in os.environ.items() if not k.startswith("NUMBA_")}
        environment |= {
            "NUMBA_CPU_NAME": _target.NAME,
            "NUMBA_CPU_FEATURES": _target.FEATURES,
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        }
        ours, theirs = map(_above_standard_streams, socket.socketpair())
        with ours, theirs:
            code = f"from {__name__} import serve; serve({theirs.fileno()}, {_IDLE_SECONDS})"
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,  # The terminal's signals are for the user's program.
            )
            self._identity = os.fstat(ours.fileno())
            self._socket = socket.socket(fileno=ours.detach())
        self._socket.setblocking(True)  # Whatever the program's default timeout is.

    def ask(self, body: FunctionType, variant: Variant | None) -> bytes | None:
        """Return an object file, or None if the process has left."""
        request = pickle.dumps((DIGESTS, body.__module__, body.__name__, variant))
        with ignoring_system_errors(), suppress(EOFError, pickle.UnpicklingError):
            if self._has_socket():
                self._socket.sendall(request, socket.MSG_NOSIGNAL)
                with self._socket.makefile("rb") as answers:
                    return bytes(pickle.load(answers))
        return None

    def close(self) -> None:
        """End the process. After a fork this only closes the socket, as the process is not ours."""
        is_ours, descriptor = self._has_socket(), self._socket.detach()
        if is_ours:
            os.close(descriptor)
        self.process.kill()
        self.process.wait()

    def _has_socket(self) -> bool:
        """A daemon closes every descriptor, and its own files then get their numbers."""
        with ignoring_system_errors():
            return os.path.samestat(os.fstat(self._socket.fileno()), self._identity)
        return False


def _above_standard_streams(end: socket.socket) -> socket.socket:
    """Renumber a socket, which would otherwise stand in for a stream that the program closed."""
    import fcntl

    with end:
        return socket.socket(fileno=fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3))


class Server:
    """Keeps a child between requests. One that interrupts another gets a child of its own."""

    def __init__(self) -> None:
        self._children: set[_Child] = set()
        self._idle: list[_Child] = []
        # A frozen or embedding program's executable is not an interpreter.
        name = Path(sys.executable or "").name.lower()
        is_python = name.startswith("python") and not hasattr(sys, "frozen")
        self._is_usable = is_python and hasattr(socket, "MSG_NOSIGNAL")

    def compile(self, body: FunctionType, variant: Variant | None) -> bytes:
        """Return an object file, from this process if a child cannot make it."""
        while self._is_usable:
            is_fresh, code = not self._idle, None
            with ignoring_system_errors():
                code = self._ask(_Child() if is_fresh else self._idle.pop(), body, variant)
            if code is not None:
                return code
            self._is_usable = not is_fresh  # An older child may just have left.
        from ._compiler import compile_object

        return compile_object(body, variant)

    def close(self) -> None:
        """End every child."""
        self._idle.clear()
        while self._children:
            self._children.pop().close()

    def _ask(self, child: _Child, body: FunctionType, variant: Variant | None) -> bytes | None:
        code = None
        self._children.add(child)
        try:
            return (code := child.ask(body, variant))
        finally:
            if code is not None:
                self._idle.append(child)
            else:  # If we were interrupted, its answer would be taken for the next one's.
                self._children.discard(child)
                child.close()


def serve(descriptor: int, idle_seconds: float) -> None:
    """Be the child. On any error it exits, and the parent meets that error by compiling itself."""
    from ._compiler import compile_object

    parent = socket.socket(fileno=descriptor)
    parent.settimeout(idle_seconds)
    with suppress(TimeoutError, EOFError), parent.makefile("rb") as requests:
        while True:
            digests, module, name, variant = pickle.load(requests)
            if digests != DIGESTS:  # The package changed on disk after the parent imported it.
                break
            found = getattr(importlib.import_module(module), name)
            parent.sendall(pickle.dumps(compile_object(getattr(found, "body", found), variant)))
    os._exit(0)  # Start-up code may have left threads or exit handlers.


SERVER = Server()
atexit.register(SERVER.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=SERVER.close)

"""One process that runs the kit, so that a crash or a hang in it costs only the call it was in."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeAlias

import xsparse as xs

# A line of JSON from the worker. conformance/check/ says what each holds.
Message: TypeAlias = dict[str, Any]

_MIN_START_SECONDS = 120  # A short limit on calls must leave time to import a large library.


class CannotRunError(Exception):
    """The check could not be made at all."""


class WorkerLostError(Exception):
    """The process died or went silent. `kind` is ``"crash"`` or ``"hang"``."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True)
class Target:
    """What a worker checks. With neither a device nor a namespace, it lists the devices."""

    device: str | None = None
    namespace: str | None = None
    full: bool = False


class Worker:
    """Starts the process. `handshake` must be read before any trial is sent."""

    def __init__(self, target: Target, timeout: float, settings: Mapping[str, str]) -> None:
        self._timeout = timeout
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the process)
        package, folder = _kit()
        environment = {**settings, **os.environ}
        environment.pop("PYTHONOPTIMIZE", None)  # The kit's checks are assertions.
        environment["PYTHONPATH"] = os.pathsep.join([str(folder), *map(str, sys.path)])
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{package}.check", json.dumps(asdict(target))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment,
        )
        threading.Thread(target=self._listen, daemon=True).start()

    def handshake(self) -> Message:
        """Wait for the worker to describe its target."""
        try:
            message = self.receive(max(self._timeout, _MIN_START_SECONDS))
        except WorkerLostError as error:
            raise CannotRunError(f"before any case could run, {error}") from error
        if "error" in message:
            raise CannotRunError(message["error"])
        return message

    def send(self, trial: str) -> None:
        """Ask for a trial. If the process has gone, `receive` will say how."""
        assert self._process.stdin is not None
        with contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(json.dumps(trial).encode() + b"\n")
            self._process.stdin.flush()

    def receive(self, timeout: float | None = None) -> Message:
        """Wait for the next message."""
        timeout = timeout or self._timeout
        try:
            line = self._lines.get(timeout=min(timeout, threading.TIMEOUT_MAX))
        except queue.Empty:
            raise WorkerLostError("hang", f"the process hung for {timeout:g} s") from None
        if not line.endswith(b"\n"):
            raise WorkerLostError("crash", self._cause_of_death())
        return dict(json.loads(line))

    def close(self) -> None:
        """End the process, whatever it is doing."""
        assert self._process.stdin is not None
        self._process.kill()
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        # One that is stuck in a driver may not die at once.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._log.close()

    def _listen(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(b"")

    def _cause_of_death(self) -> str:
        try:
            status = self._process.wait(self._timeout)
            self._log.seek(max(self._log.seek(0, os.SEEK_END) - 300, 0))
            last = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        except (subprocess.TimeoutExpired, ValueError):
            return "the process stopped answering"
        how = f"died of signal {-status} ({signal.strsignal(-status)})" if status < 0 else ""
        said = "".join(f"; its last output was: {line}" for line in last)
        return f"the process {how or f'exited with status {status}'}{said}"


def _kit() -> tuple[str, Path]:
    """Name the kit's package and the folder that it is imported from: installed, or in a clone."""
    folder = Path(xs.__file__).parents[1]
    if importlib.util.find_spec("xsparse._conformance"):
        return "xsparse._conformance", folder
    if (folder / "conformance" / "check").is_dir():
        return "conformance", folder
    raise CannotRunError("this install of xsparse lacks the conformance kit. Install it again")

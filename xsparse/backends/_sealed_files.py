"""The files of the caches of machine code. Each carries a checksum, so damage only costs time.

That covers a writer that was killed, ran out of disk or raced another, so a file is written in
place, and no draft is ever left behind.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SEAL_BYTES = hashlib.sha256().digest_size


@contextmanager
def ignoring_system_errors() -> Iterator[None]:
    """Suppress the failure of a system call, but not a signal handler's `TimeoutError`."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise


def user_cache() -> Path | None:
    """Return our folder in the user's cache, unless there is no home folder."""
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "xsparse")
    except RuntimeError:
        return None


def read_sealed(path: Path, stamp: bytes = b"") -> bytes | None:
    """Return what was written under this name and with this `stamp`, if it is still whole."""
    with ignoring_system_errors():
        stored = path.read_bytes()
        if stored[:_SEAL_BYTES] == _seal(path, stamp, content := stored[_SEAL_BYTES:]):
            return content
    return None


def write_sealed(path: Path, content: bytes, stamp: bytes = b"") -> bool:
    """Store `content`, and tell whether the disk took it."""
    with ignoring_system_errors():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_bytes(_seal(path, stamp, content) + content)
        return True
    with ignoring_system_errors():
        path.unlink()  # A full disk has better uses for the room.
    return False


def _seal(path: Path, stamp: bytes, content: bytes) -> bytes:
    return hashlib.sha256(os.fsencode(path.name) + stamp + content).digest()

"""Keeps object files between processes, in the first folder that can be written."""

from __future__ import annotations

import contextlib
import hashlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType

import llvmlite

from . import _target
from ._job import Variant
from ._source import source_files

_HERE = Path(__file__).parent
_SEAL_BYTES = hashlib.sha256().digest_size

# Read now, so that they describe the code that was imported even if the files change later.
DIGESTS = {
    (source.parent.name, source.stem): hashlib.sha256(source.read_bytes()).digest()
    for source in sorted(_HERE.parent.rglob("*.py"))
}


def cached(body: FunctionType, variant: Variant, build: Callable[[], bytes]) -> bytes:
    """Return the stored code for a variant of `body`, or `build` and store it."""
    identity = (variant, _target.TRIPLE, _target.NAME, _target.FEATURES, llvmlite.__version__)
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:20]
    name = f"{body.__module__.rpartition('.')[2]}.{body.__name__}.{digest}.loop"
    used = {Path(source).stem for source in source_files(body)}
    stamp = b"".join(
        each for (folder, stem), each in DIGESTS.items() if folder == _HERE.name or stem in used
    )

    def seal(code: bytes) -> bytes:
        # One check refuses both code from other sources and a damaged file.
        return hashlib.sha256(stamp + code).digest()

    for folder in _folders():
        with contextlib.suppress(OSError):
            stored = (folder / name).read_bytes()
            if stored[:_SEAL_BYTES] == seal(stored[_SEAL_BYTES:]):
                return stored[_SEAL_BYTES:]
    code = build()
    for folder in _folders():
        with contextlib.suppress(OSError):
            _write(folder / name, seal(code) + code)
            break
    return code


def _folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "xsparse")]
    folders = [_HERE / "__pycache__"]
    with contextlib.suppress(RuntimeError):  # There may be no home folder.
        folders.append(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "xsparse"))
    return folders


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

"""Keeps object files between processes, in the first folder that can be written."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from types import FunctionType

import llvmlite

from ..._sealed_files import read_sealed, user_cache, write_sealed
from . import _target
from ._job import Variant
from ._source import source_files

_HERE = Path(__file__).parent

# Read now, so that they describe the code that was imported even if the files change later.
DIGESTS = {
    (source.parent.name, source.stem): hashlib.sha256(source.read_bytes()).digest()
    for source in sorted(_HERE.parent.rglob("*.py"))
}


def cached(body: FunctionType, variant: Variant | None, build: Callable[[], bytes]) -> bytes:
    """Return the stored code for a variant of `body`, or `build` and store it."""
    machine = _target.TRIPLE, _target.NAME, _target.FEATURES, object.__basicsize__
    identity = variant, machine, llvmlite.__version__
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:20]
    name = f"{body.__module__.rpartition('.')[2]}.{body.__name__}.{digest}.loop"
    used = {Path(source).stem for source in source_files(body)}
    stamp = b"".join(
        each for (folder, stem), each in DIGESTS.items() if folder == _HERE.name or stem in used
    )
    for folder in _folders():
        if (stored := read_sealed(folder / name, stamp)) is not None:
            return stored
    code = build()
    for folder in _folders():
        if write_sealed(folder / name, code, stamp):
            break
    return code


def _folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "xsparse")]
    return [folder for folder in (_HERE / "__pycache__", user_cache()) if folder]

"""Keeps object files between processes, in the first folder that can be written."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import llvmlite

from ..._sealed_files import read_sealed, user_cache, write_sealed
from . import _target

_HERE = Path(__file__).parent

# Read now, so that they describe the code that was imported even if the files change later.
_DIGESTS = {
    source.stem: hashlib.sha256(source.read_bytes()).digest()
    for source in _HERE.parent.rglob("*.py")
}


def cached(
    label: str, variant: object, sources: Iterable[str], build: Callable[[], bytes]
) -> bytes:
    """Return stored code, or `build` and store it. An edit to one of `sources` outdates it.

    Those are the names of modules of the backend, without their packages.
    """
    identity = variant, _target.TRIPLE, _target.NAME, _target.FEATURES, llvmlite.__version__
    name = f"{label}.{hashlib.sha256(repr(identity).encode()).hexdigest()[:20]}.loop"
    stamp = b"".join(_DIGESTS.get(source, b"") for source in sorted({*sources, "_target", "emit"}))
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

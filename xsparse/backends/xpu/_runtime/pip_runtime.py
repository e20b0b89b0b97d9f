"""Helping the SYCL runtime find those of its parts that pip installed."""

from __future__ import annotations

import ctypes
import os
import site
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .host_process import default_variables

# What pip's libOpenCL.so.1 needs, each after what it needs in turn.
_LOADER_DEPENDENCIES = "libintlc.so.5", "libimf.so", "libirng.so", "libsvml.so"


@contextmanager
def exposed() -> Iterator[None]:
    """Let a runtime that starts in this block load its libraries, and Intel's CPU driver.

    The OpenCL loader adds ``OCL_ICD_FILENAMES`` to the system's drivers, so it hides none of those.
    """
    if loader := _installed("lib/libOpenCL.so.1"):
        _load_dependencies(loader.parent)
    if runtime := _installed("Library/bin/sycl*.dll"):
        _add_dll_folder(str(runtime.parent))
    driver = cpu_driver()
    with default_variables(**{"OCL_ICD_FILENAMES": str(driver)} if driver else {}):
        yield


def cpu_driver() -> Path | None:
    """Return the library of Intel's OpenCL CPU runtime, if pip installed it."""
    return _installed("lib/libintelocl.so") or _installed("Library/bin/intelocl64.dll")


def _installed(pattern: str) -> Path | None:
    prefixes = sys.prefix, site.getuserbase()
    return next((path for prefix in prefixes for path in Path(prefix).glob(pattern)), None)


def _load_dependencies(folder: Path) -> None:
    """The loader has no run path. Level Zero brings these in, unless a selector leaves it out."""
    for name in _LOADER_DEPENDENCIES:
        if (folder / name).exists():
            ctypes.CDLL(str(folder / name))


def _add_dll_folder(folder: str) -> None:
    """dpctl does this only inside a virtual environment."""
    if add_dll_directory := getattr(os, "add_dll_directory", None):
        add_dll_directory(folder)
        # The runtime loads its adapters by name, long after this.
        if folder not in (path := os.environ.get("PATH", "")).split(os.pathsep):
            os.environ["PATH"] = f"{path}{os.pathsep}{folder}"

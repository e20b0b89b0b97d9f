"""The SYCL runtime's own cache, which holds dpnp's kernels: turning it on, and keeping it sound.

The runtime writes an entry in place, as ``N.bin`` and then ``N.src`` under ``N.lock``, and trusts
what it reads back. A damaged one would abort every later run. So we keep a checksum beside each
entry, and delete the entries that fail it before the runtime first looks.
"""

from __future__ import annotations

import atexit
import hashlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

import dpnp
from dpctl import SyclQueue

from ..._sealed_files import ignoring_system_errors, read_sealed, user_cache, write_sealed
from .binary_cache import cache_folder, target_of
from .host_process import default_variables

_ENTRY_FILE = re.compile(r"(\d+)\.(?:bin|src|lock)")
_FOLDER_LEVELS = 4
_WRITING_SECONDS = 10  # An older lock is that of a process that was killed.
_SOURCE_FIELDS = 4  # The device, the build's options, its constants and the SPIR-V.


def cache_dpnp_kernels(queue: SyclQueue) -> None:
    """Check the cache and, unless the user has chosen, turn it on, before the runtime compiles.

    Only for the CPU device: GPU drivers have a cache, and this one is known to crash beside them.
    Its key lacks the instruction set, so that goes in the folder's name.
    """
    device, chosen = queue.sycl_device, os.environ.get("SYCL_CACHE_PERSISTENT")
    if not device.is_cpu or chosen == "0":
        return
    with ignoring_system_errors():
        if given := os.environ.get("SYCL_CACHE_DIR"):
            folder = Path(given)
        elif (ours := cache_folder()) is None or (beside := user_cache()) is None:
            return
        elif chosen:
            folder = beside.with_name("libsycl_cache")  # The runtime's default.
        else:
            ours.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder = ours / f"dpnp-{hashlib.sha256(target_of(device)).hexdigest()[:24]}"
        folder, driver = folder.absolute(), device.driver_version.encode()
        _remove_damaged(folder, driver)  # If it cannot, the cache stays off.
        atexit.register(_seal_new, folder, driver)
        if not chosen:
            folder.mkdir(parents=True, exist_ok=True)
            with default_variables(SYCL_CACHE_DIR=str(folder), SYCL_CACHE_PERSISTENT="1"):
                dpnp.arange(1, sycl_queue=queue)  # The runtime reads them for its first kernel.
                queue.wait()


def _remove_damaged(folder: Path, driver: bytes) -> None:
    for entry, files in _entries(folder):
        if not _is_sound(entry, files, driver):
            for suffix in (".src", ".bin", ".seal", ".lock"):
                Path(entry + suffix).unlink(missing_ok=True)


def _seal_new(folder: Path, driver: bytes) -> None:
    for entry, files in _entries(folder):
        if ".seal" not in files:
            _is_sound(entry, files, driver)


def _entries(folder: Path) -> Iterator[tuple[str, set[str]]]:
    """Yield each entry's path without a suffix, and the suffixes that it has."""
    for place, folders, names in os.walk(folder):
        folders[:] = filter(str.isdecimal, folders)  # Hashes. A user's folder may hold more.
        if place.count(os.sep) - str(folder).count(os.sep) == _FOLDER_LEVELS:
            for number in {found[1] for found in map(_ENTRY_FILE.fullmatch, names) if found}:
                own = {name[len(number) :] for name in names if name.startswith(f"{number}.")}
                yield f"{place}{os.sep}{number}", own


def _is_sound(entry: str, files: set[str], driver: bytes) -> bool:
    """Tell whether an entry may stay, and seal it if it is new and whole."""
    binary, source, seal = (Path(entry + suffix) for suffix in (".bin", ".src", ".seal"))
    with ignoring_system_errors():
        if ".lock" in files:  # The runtime passes over it.
            return abs(time.time() - Path(f"{entry}.lock").stat().st_mtime) < _WRITING_SECONDS
        code, key = binary.read_bytes(), source.read_bytes()
        if ".seal" in files:
            return read_sealed(seal, stamp=code + key) is not None
        fields = _fields(key)
        if len(fields) != _SOURCE_FIELDS:
            return False
        if not fields[0].endswith(driver):
            return True  # Another device's, which this one never loads.
        # Its writer is still running, or left without exit handlers. Only a machine that went down
        # since can have lost blocks in the middle of it.
        boot = time.time() - time.monotonic()
        is_untouched = boot < binary.stat().st_mtime <= source.stat().st_mtime
        if is_untouched and len(_fields(code[8:])) == 1 and any(code[-2:]):
            write_sealed(seal, b"", stamp=code + key)
            return True
    return False


def _fields(content: bytes) -> list[bytes]:
    """Split fields that each follow their 8-byte length. Give none if the lengths do not add up."""
    fields: list[bytes] = []
    place = 0
    while place < len(content) and len(fields) <= _SOURCE_FIELDS:
        start = place + 8
        place = start + int.from_bytes(content[place:start], "little")
        fields.append(content[start:place])
    return fields if place == len(content) else []

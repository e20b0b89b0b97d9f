"""The machine: what it is, its limits, and how much memory a call takes."""

from __future__ import annotations

import ctypes
import functools
import gc
import os
import platform
import re
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import xsparse as xs
from array_api.extend import resolve_device


class Limits(NamedTuple):
    """Bytes read plus written per second in a copy, and float32 operations per second."""

    bandwidth: float
    flops: float


def threads() -> int:
    """Return the number of threads that every library is given."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("XSPARSE_NUM_THREADS") or cores or 1)


def describe() -> str:
    """Name the processor."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.processor()} ({platform.machine()})"


def measure_limits(device: xs.Device) -> Limits:
    """Time a 64 MB copy into warm memory and a large matrix product, on the host unless a GPU."""
    return _limits(device if device.is_gpu else resolve_device("cpu"))


@functools.cache
def _limits(where: xs.Device) -> Limits:
    source, target = (xs.ones(2**24, dtype=xs.float32, device=where) for _ in range(2))
    matrix = xs.ones((1536, 1536), dtype=xs.float32, device=where)
    parts = 1 if where.is_gpu else threads()
    cuts = [slice(part * 2**24 // parts, (part + 1) * 2**24 // parts) for part in range(parts)]

    def best(call: Callable[[], object]) -> float:
        # For seconds, since a shared machine can be slow for longer than a few calls take.
        times, deadline = list[float](), time.monotonic() + 4
        while time.monotonic() < deadline:
            times += timings(call, where, 7)
        return min(times)

    with ThreadPoolExecutor(parts) as pool:
        copy = best(lambda: list(pool.map(lambda cut: target.__setitem__(cut, source[cut]), cuts)))
    return Limits(2 * 2**26 / copy, 2 * 1536**3 / best(lambda: matrix @ matrix))


def timings(call: Callable[[], object], device: xs.Device | str, repeats: int) -> list[float]:
    """Time each of several calls, with the wait for `device`."""

    def finished() -> None:
        call()
        xs.synchronize(device)

    return timeit.repeat(finished, number=1, repeat=repeats)


def peak_bytes(call: Callable[[], object]) -> int | None:
    """Return how far a call raises the process's resident memory, where Linux can tell."""
    reset = Path("/proc/self/clear_refs")
    if not os.access(reset, os.W_OK):
        return None
    gc.collect()
    xs.release_memory()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    reset.write_text("5")
    before = _status("VmRSS")
    result = call()
    peak = _status("VmHWM")
    del result
    return max(peak - before, 0)


def stored_bytes(value: object) -> int:
    """Return what arrays occupy: their values, and a column or a key per sparse entry."""
    if isinstance(value, tuple | list):
        return sum(map(stored_bytes, value))
    if isinstance(value, xs.SparseArray):
        return stored_bytes(value.values) + value.nnz * (4 if value.format == "csr" else 8)
    return value.size * np.dtype(value.dtype).itemsize if isinstance(value, xs.Array) else 0


def _status(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024

"""Costs that have a ceiling rather than a peer: starting, small calls, and growth."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import NamedTuple

import numpy as np

import xsparse as xs

from .machine import timings

_SMALL_CALLS = (
    "xp.add(x, x)",
    "x * 2.0",
    "xp.sum(x)",
    "x @ x",
    "x[1:5]",
    "x[mask]",
    "xp.take(x, index)",
    "xp.zeros(8)",
    "xp.reshape(x, (2, 4))",
    "xp.concat([x, x])",
)
_LAUNCHES = {"x + x": 60, "x * 2": 60, "xp.sum(x)": 60, "x @ x": 60, "A @ v": 80}


class Cost(NamedTuple):
    """Something to measure, and the most that it should be."""

    name: str
    unit: str
    ceiling: float
    measure: Callable[[], float]


def costs(devices: list[xs.Device]) -> Iterator[Cost]:
    """Yield each cost, not yet measured."""
    yield Cost("start-up: import xsparse, over import numpy", "s", 0.15, _import_time)
    for call in _SMALL_CALLS:
        yield Cost(f"small call: `{call}`, over NumPy", "µs", 3, partial(_overhead, call))
    for device in devices:
        calls = {"A @ v": 20} if device.kind == "cpu" else _LAUNCHES
        for call, ceiling in calls.items():
            name = f"fixed cost: `{call}`, {device}"
            yield Cost(name, "µs", ceiling, partial(_fixed, call, device))
    demo = ["-m", "xsparse", "demo", *(f"--device={device}" for device in devices)]
    yield Cost("start-up: the demo, nothing cached", "s", 30, partial(_cold, demo))
    yield Cost("start-up: the demo, again", "s", 4, partial(_wall, demo, 3))
    for device in devices:
        for name, ceiling, job in (("COO add", 12, _add), ("COO from unsorted", 15, _build)):
            more = partial(_growth, job, device, (400_000, 10**5), (4_000_000, 10**5))
            yield Cost(f"growth: {name}, 10 times the entries, {device}", "x", ceiling, more)
        # A tenth over is the noise of two timings.
        wider = partial(_growth, _add, device, (10**6, 10**6), (10**6, 32 * 10**6))
        yield Cost(f"growth: COO add, 1,000 times the shape, {device}", "x", 1.1, wider)


def _once(arguments: list[str], **variables: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, check=True, capture_output=True
    )
    return time.perf_counter() - start


def _wall(arguments: list[str], repeats: int) -> float:
    _once(arguments)
    return statistics.median(_once(arguments) for _ in range(repeats))


def _cold(arguments: list[str]) -> float:
    with tempfile.TemporaryDirectory() as empty:
        return _once(arguments, NUMBA_CACHE_DIR=empty, SYCL_CACHE_DIR=empty, XDG_CACHE_HOME=empty)


def _import_time() -> float:
    return _wall(["-c", "import xsparse"], 7) - _wall(["-c", "import numpy"], 7)


def _overhead(call: str) -> float:
    def seconds(xp: ModuleType) -> float:
        names = {"xp": xp, "x": xp.ones(8), "mask": xp.ones(8) > 0, "index": xp.arange(4)}
        return timeit.timeit(call, number=2000, globals=names) / 2000

    with xs.default_device("cpu"):
        ours, theirs = zip(*((seconds(xs), seconds(np)) for _ in range(60)), strict=True)
    return float(min(ours) - min(theirs)) * 1e6


def _fixed(call: str, device: xs.Device) -> float:
    """Time a call on 8 elements, or on a 64 x 64 matrix with a tenth of them stored."""
    x, v = (xs.ones(size, dtype=xs.float32, device=device) for size in (8, 64))
    matrix = xs.to_csr(xs.random_sparse((64, 64), nnz=410, dtype=x.dtype, seed=0, device=device))
    run = partial(timeit.timeit, call, number=100, globals={"xp": xs, "x": x, "v": v, "A": matrix})
    return min(timings(run, device, 30)) / 100 * 1e6


def _add(device: xs.Device, entries: int, side: int) -> Callable[[], xs.Array]:
    a, b = (
        xs.random_sparse((side, side), nnz=entries, dtype=xs.float32, seed=seed, device=device)
        for seed in (0, 1)
    )
    return lambda: a + b


def _build(device: xs.Device, entries: int, side: int) -> Callable[[], xs.Array]:
    where = xs.asarray(np.random.default_rng(0).integers(0, side, (2, entries)), device=device)
    values = xs.ones(entries, dtype=xs.float32, device=device)
    return lambda: xs.coo(where, values, (side, side))


def _growth(
    job: Callable[..., Callable[[], xs.Array]], device: xs.Device, *sizes: tuple[int, int]
) -> float:
    before, after = (statistics.median(timings(job(device, *n), device, 10)[1:]) for n in sizes)
    return after / before

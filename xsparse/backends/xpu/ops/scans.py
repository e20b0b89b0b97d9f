"""The launches that read an index from end to end."""

from __future__ import annotations

import numpy as np

from array_api.backend import implements
from xsparse.ops import scans

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher
from .selection import positions


@implements(scans.extrema)
def extrema(run: Launcher, index: Buffer) -> tuple[int, int]:
    tiling = run.tile(index.size)
    while True:
        bounds = run.empty((2 * tiling.tiles,), np.int64)
        run("extrema", tiling, index, bounds)
        if tiling.tiles == 1:
            least, greatest = run.stream.download(bounds).tolist()
            return least, greatest
        index, tiling = bounds, run.plan.whole(bounds.size)


@implements(scans.prefix_sum)
def prefix_sum(run: Launcher, counts: Buffer) -> Buffer:
    return run.running_totals(counts, run.empty((counts.size + 1,), np.int64))


@implements(scans.is_increasing)
def is_increasing(run: Launcher, keys: Buffer) -> bool:
    if keys.size < 2:
        return True
    found = run.stream.table([0])
    run("find_disorder", run.tile(keys.size - 1), keys, found)
    return not run.stream.download(found)[0]


@implements(scans.run_offsets)
def run_offsets(run: Launcher, keys: Buffer) -> Buffer:
    edges = run.empty((keys.size + 1,), np.bool)
    run("mark_edges", run.tile(edges.size), keys, edges)
    return positions(run, edges)

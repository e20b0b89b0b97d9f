"""The launches that find the pairs of sites that a kernel joins."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from array_api.backend import Pairs, Window, implements
from xsparse.ops import rulebooks

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher, divisor
from .._runtime.plans import Tiling
from .._runtime.words import contiguous
from .ordering import radix_sort


@implements(rulebooks.neighbour_pairs)
def neighbour_pairs(run: Launcher, keys: Buffer, shifts: tuple[int, ...]) -> Pairs[Buffer]:
    sites, half = keys.size, len(shifts) // 2
    if not sites:
        return _no_pairs(run, len(shifts))
    tiling = run.tile(sites, cost=4)._replace(layers=half)
    totals, search = run.totals(tiling), _neighbour_search(run, tiling, keys, shifts[:half])
    search(0, totals, None, None)
    found = _tap_starts(run, tiling, totals)
    size = 2 * found[-1] + sites
    sources, targets = run.empty((size,), np.int32), run.empty((size,), np.int32)
    search(1, totals, sources, targets)
    mirroring = run.tile(sites, half + 1)
    run("mirror_pairs", mirroring, totals, tiling.tiles, half, sources, targets)
    return Pairs(sources, targets, (*found, *(size - start for start in reversed(found))))


@implements(rulebooks.window_pairs)
def window_pairs(
    run: Launcher, keys: Buffer, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
) -> tuple[Pairs[Buffer], Buffer]:
    if not keys.size:
        return _no_pairs(run, math.prod(window.size)), run.empty((0,), np.int64)
    starts, sources, reached = _reach_outputs(run, keys, grid, window, out_grid)
    place_dtype = np.int32 if sources.size < 2**31 else np.int64
    reached, pairs = radix_sort(run, reached, math.prod(out_grid), place_dtype, overwrite=True)

    tiling = run.tile(sources.size)
    totals = run.totals(tiling)
    run("number_outputs", tiling, reached, pairs, 0, totals, None, None)
    out_keys = run.empty((run.output_size(totals),), np.int64)
    targets = run.empty(sources.shape, np.int32)
    run("number_outputs", tiling, reached, pairs, 1, totals, out_keys, targets)
    return Pairs(sources, targets, starts), out_keys


def _neighbour_search(
    run: Launcher, tiling: Tiling, keys: Buffer, shifts: tuple[int, ...]
) -> Callable[..., None]:
    """Return the launch that counts or lists the pairs of these taps, less its last arguments."""
    if run.plan.lanes > 1:
        return functools.partial(run, "find_neighbours", tiling, keys, run.stream.table(shifts))
    bundles: list[list[int]] = []  # The first tap, first shift and length of each.
    for tap, shift in enumerate(shifts):
        if bundles and shift - bundles[-1][1] == bundles[-1][2] < 3:
            bundles[-1][2] += 1
        else:
            bundles.append([tap, shift, 1])
    nearest = run.empty((len(bundles), keys.size), np.int32)
    given = keys, run.stream.table(bundles), len(shifts), nearest
    return functools.partial(run, "find_adjacent", tiling._replace(layers=len(bundles)), *given)


def _no_pairs(run: Launcher, taps: int) -> Pairs[Buffer]:
    return Pairs(run.empty((0,), np.int32), run.empty((0,), np.int32), (0,) * (taps + 1))


def _tap_starts(run: Launcher, tiling: Tiling, totals: Buffer) -> tuple[int, ...]:
    """Scan the counts of a launch with a layer per tap, and wait for where each tap starts."""
    run.scan_totals(totals)
    return tuple(run.stream.download(contiguous(run, totals[:: tiling.tiles])).tolist())


def _reach_outputs(
    run: Launcher, keys: Buffer, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
) -> tuple[tuple[int, ...], Buffer, Buffer]:
    """Return where each tap starts, and each pair's input site and output key."""
    axes = [
        (*divisor(extent), *divisor(stride), size, padding, dilation, out_extent)
        for extent, size, stride, padding, dilation, out_extent in zip(
            grid[1:], *window, out_grid[1:], strict=True
        )
    ]
    terms = run.empty((sum(window.size), keys.size), np.int64)
    run("window_terms", run.tile(keys.size, cost=16), keys, run.stream.table(axes[::-1]), terms)

    tiling = run.tile(keys.size, math.prod(window.size))
    totals, (_, height, width) = run.totals(tiling), window.size
    run("reach_outputs", tiling, terms, height, width, 0, totals, None, None)
    starts = _tap_starts(run, tiling, totals)
    sources, reached = run.empty(starts[-1:], np.int32), run.empty(starts[-1:], np.int64)
    run("reach_outputs", tiling, terms, height, width, 1, totals, sources, reached)
    return starts, sources, reached

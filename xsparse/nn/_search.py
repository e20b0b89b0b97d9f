"""Finding the pairs of sites that each kind of kernel joins, in one to four dimensions."""

from __future__ import annotations

import itertools
import math
import operator

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Pairs, Window

from ..ops.gathering import take_rows
from ..ops.keys import ravel, regrid, row_major
from ..ops.ordering import search_sorted, sort_keys
from ..ops.rulebooks import neighbour_pairs, window_pairs
from ..ops.scans import run_offsets
from ..ops.segments import ranges
from ..ops.selection import positions
from ..sparse.internal import CooPattern, check_grid
from ._geometry import Geometry, check_nnz, output_grid, transposed_grid


def neighbours(sites: CooPattern, window: Window) -> Pairs[Array]:
    """Return the pairs of a submanifold layer, whose window is centred."""
    # With an empty margin after each axis, a tap is a constant added to the key, and no
    # neighbour wraps round into the next row.
    margins = zip(sites.grid[1:], window.padding, strict=True)
    padded = (sites.grid[0] + 1, *(max(extent, reach + 1) + reach for extent, reach in margins))
    if math.prod(padded) >= 2**63:
        raise ValueError(
            f"the grid {sites.grid} with the kernel's margin {window.padding} is too large for "
            "64-bit keys; use a smaller grid or dilation"
        )
    weights = row_major(padded)
    steps = (
        range(-reach * weight, reach * weight + 1, gap * weight)
        for reach, gap, weight in zip(window.padding, window.dilation, weights[1:], strict=True)
    )
    keys = regrid(sites.keys(), sites.grid, weights)
    return neighbour_pairs(keys, tuple(map(sum, itertools.product(*steps))))


def windows(sites: CooPattern, window: Window) -> tuple[Pairs[Array], CooPattern]:
    """Return the pairs and output sites of an ordinary convolution or pool."""
    out_grid = output_grid(sites.grid, window, not sites.nnz)
    if not sites.nnz:
        return _empty_pairs(sites, window, out_grid)
    return _search_windows(sites.keys(), sites.grid, window, out_grid)


def transposed_windows(sites: CooPattern, geometry: Geometry) -> tuple[Pairs[Array], CooPattern]:
    """Return the pairs and output sites of a transposed convolution.

    That is a convolution of stride one, with its taps reversed, on sites spread out by the stride.
    """
    size, stride, padding, dilation = geometry.window
    out_grid = transposed_grid(sites.grid, geometry, not sites.nnz)
    if not sites.nnz:
        return _empty_pairs(sites, geometry.window, out_grid)
    spans = [gap * (taps - 1) for taps, gap in zip(size, dilation, strict=True)]
    # Padding beyond the kernel's span crops the spread grid, and the sites there reach nothing.
    crop = (0, *(max(pad - span, 0) for pad, span in zip(padding, spans, strict=True)))
    margin = tuple(max(span - pad, 0) for pad, span in zip(padding, spans, strict=True))
    # Negative output padding crops only the output.
    steps, extras = (1, *stride), (0, *(max(extra, 0) for extra in geometry.output_padding))
    axes = zip(sites.grid, steps, extras, crop, strict=True)
    extents = (max(extent - 1, 0) * step + 1 + extra - 2 * cut for extent, step, extra, cut in axes)
    grid = check_grid(tuple(extents))
    weights, kept = row_major(grid), None
    if any(crop):
        scale, shift, end = (
            xp.asarray(each, dtype=xp.int64, device=sites.keys().device)[:, None]
            for each in (steps, crop, grid)
        )
        spread = sites.indices * scale - shift
        kept = xp.nonzero(xp.all((spread >= 0) & (spread < end), axis=0))[0]
        keys = ravel(xp.take(spread, kept, axis=1), weights)
    else:
        keys = regrid(sites.keys(), sites.grid, tuple(map(operator.mul, weights, steps)))
    window = Window(size, stride=(1,) * len(size), padding=margin, dilation=dilation)
    pairs, outputs = _search_windows(keys, grid, window, out_grid)
    if kept is not None:
        pairs = pairs._replace(sources=xp.astype(take_rows(kept, pairs.sources), xp.int32))
    return _with_taps_reversed(pairs), outputs


def _empty_pairs(
    sites: CooPattern, window: Window, out_grid: tuple[int, ...]
) -> tuple[Pairs[Array], CooPattern]:
    """Skip the search for an empty scan, whose grid the window may not fit."""
    none = xp.empty(0, dtype=xp.int32, device=sites.keys().device)
    starts = (0,) * (math.prod(window.size) + 1)
    return Pairs(none, none, starts), CooPattern(sites.keys(), check_grid(out_grid))


def _search_windows(
    keys: Array, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
) -> tuple[Pairs[Array], CooPattern]:
    if len(grid) > 4:
        return _search_by_slices(keys, grid, window, check_grid(out_grid))
    # A plane has the keys of a volume that is one voxel deep.
    flat = 4 - len(grid)
    volumes = [(each[0], *(1,) * flat, *each[1:]) for each in (grid, check_grid(out_grid))]
    depth = Window(size=(1,) * flat, stride=(1,) * flat, padding=(0,) * flat, dilation=(1,) * flat)
    window = Window(*map(operator.add, depth, window))
    pairs, reached = window_pairs(keys, volumes[0], window, volumes[1])
    check_nnz(reached.size)
    return pairs, CooPattern(reached, out_grid)


def _search_by_slices(
    keys: Array, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
) -> tuple[Pairs[Array], CooPattern]:
    """Search four axes: for each tap along the first, its output slices are a batch of volumes."""
    (size, stride, padding, dilation), volume = (each[0] for each in window), math.prod(grid[2:])
    inner, slices = Window(*(each[1:] for each in window)), out_grid[0] * out_grid[1]
    volumes = check_grid((slices, *grid[2:])), (slices, *out_grid[2:])
    item, level, within = keys // (grid[1] * volume), keys // volume % grid[1], keys % volume
    sources, targets, reached, starts = [], [], [], [0]
    for tap in range(size):
        moved = level + (padding - tap * dilation)
        kept = positions((moved >= 0) & (moved % stride == 0) & (moved // stride < out_grid[1]))
        batched = take_rows((item * out_grid[1] + moved // stride) * volume + within, kept)
        pairs, found = window_pairs(batched, volumes[0], inner, volumes[1])
        sources.append(take_rows(kept, pairs.sources))
        targets.append(take_rows(found, pairs.targets))
        reached.append(found)
        starts += [starts[-1] + start for start in pairs.starts[1:]]
    ordered, _ = sort_keys(xp.concat(reached), math.prod(out_grid))
    outputs = take_rows(ordered, run_offsets(ordered)[:-1])
    check_nnz(outputs.size)
    sides = xp.concat(sources), search_sorted(outputs, xp.concat(targets))
    pairs = Pairs(xp.astype(sides[0], xp.int32), xp.astype(sides[1], xp.int32), tuple(starts))
    return pairs, CooPattern(outputs, out_grid)


def _with_taps_reversed(pairs: Pairs[Array]) -> Pairs[Array]:
    starts, counts = pairs.starts[-2::-1], np.diff(pairs.starts)[::-1].tolist()
    table = xp.asarray([starts, counts], dtype=xp.int64, device=pairs.sources.device)
    order, _ = ranges(table[0, :], table[1, :])
    sources, targets = take_rows(pairs.sources, order), take_rows(pairs.targets, order)
    return Pairs(sources, targets, tuple(itertools.accumulate(counts, initial=0)))

"""Finding the pairs of sites that each kind of kernel joins, in one to four dimensions."""

from __future__ import annotations

import math
import operator

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Pairs, Window

from ..ops.gathering import take_rows
from ..ops.keys import ravel, regrid, row_major
from ..ops.ordering import group_keys, search_sorted
from ..ops.rulebooks import pairs_onto, pairs_within, select_taps, swapped, window_pairs
from ..ops.selection import positions
from ..sparse.internal import CooPattern, check_grid
from ._geometry import Geometry, check_nnz, reached_grid


def pairs_between(inputs: CooPattern, outputs: CooPattern, geometry: Geometry) -> Pairs[Array]:
    """Return the pairs that join given sites, wherever ``input == output * stride + offset``."""
    offsets, stride = geometry.tap_offsets(), geometry.window.stride
    # With an empty margin after each axis, a tap is a constant added to the key, and no
    # neighbour wraps round into the next row.
    padded = [max(inputs.grid[0], outputs.grid[0]) + 1]
    axes = zip(inputs.grid[1:], outputs.grid[1:], stride, zip(*offsets, strict=True), strict=True)
    for extent, out_extent, step, along in axes:
        below, above = max(0, -min(along)), max(0, *along)
        padded.append(max(extent + below, (out_extent - 1) * step + 1 + above, below + above + 1))
    is_submanifold, volume = outputs is inputs and max(stride) == 1, math.prod(padded)
    if volume * (1 if is_submanifold else 4) >= 2**63:
        raise ValueError(
            f"the grid {inputs.grid} with the kernel's margin is {tuple(padded)}, too large for "
            "64-bit keys; use a smaller grid or dilation"
        )
    weights = row_major(tuple(padded))
    shifts = tuple(sum(map(operator.mul, offset, weights[1:])) for offset in offsets)
    keys = regrid(inputs.keys(), inputs.grid, weights)
    if is_submanifold:
        return pairs_within(keys, shifts)
    check_nnz(inputs.nnz + outputs.nnz)
    strided = tuple(map(operator.mul, weights, (1, *stride)))
    return pairs_onto(keys, regrid(outputs.keys(), outputs.grid, strided), shifts, volume)


def pairs_from(sites: CooPattern, geometry: Geometry) -> tuple[Pairs[Array], CooPattern]:
    """Return the pairs of an ordinary or a transposed layer, and every site that it reaches."""
    out_grid = check_grid(reached_grid(sites.grid, geometry, not sites.nnz))
    is_transposed = geometry.kind == "transposed"
    if not sites.nnz:  # The window may not fit the grid of an empty scan.
        none = xp.empty(0, dtype=xp.int32, device=sites.keys().device)
        starts = (0,) * (len(geometry.tap_offsets()) + 1)
        return Pairs(none, none, starts), CooPattern(sites.keys(), out_grid)
    if geometry.offsets:
        outputs = _reached_by_offsets(sites, geometry, out_grid)
        if is_transposed:
            return swapped(pairs_between(outputs, sites, geometry)), outputs
        return pairs_between(sites, outputs, geometry), outputs
    if is_transposed:
        return _search_transposed(sites, geometry, out_grid)
    return _search_windows(sites.keys(), sites.grid, geometry.window, out_grid)


def _reached_by_offsets(
    sites: CooPattern, geometry: Geometry, out_grid: tuple[int, ...]
) -> CooPattern:
    """Try every tap at every site, in a table with a row per tap."""
    keys, *coordinates = xp.unstack(xp.astype(sites.indices, xp.int64))
    table, is_inside = xp.asarray(geometry.offsets, dtype=xp.int64, device=keys.device), keys >= 0
    axes = zip(coordinates, geometry.window.stride, out_grid[1:], strict=True)
    for axis, (along, step, extent) in enumerate(axes):
        if geometry.kind == "transposed":
            place = along * step + table[:, axis, None]
        else:
            moved = along - table[:, axis, None]
            place = xp.where(moved % step == 0, moved // step, -1)
        keys, is_inside = keys * extent + place, is_inside & (place >= 0) & (place < extent)
    return _distinct(keys[is_inside], out_grid)


def _distinct(keys: Array, grid: tuple[int, ...]) -> CooPattern:
    sites = CooPattern(group_keys(keys, math.prod(grid)).keys, grid)
    check_nnz(sites.nnz)
    return sites


def _search_transposed(
    sites: CooPattern, geometry: Geometry, out_grid: tuple[int, ...]
) -> tuple[Pairs[Array], CooPattern]:
    """Search a window of stride one, with its taps reversed, on sites spread out by the stride."""
    size, stride, padding, dilation = geometry.window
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
    return select_taps(pairs, np.arange(math.prod(size))[::-1]), outputs


def _search_windows(
    keys: Array, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
) -> tuple[Pairs[Array], CooPattern]:
    if len(grid) > 4:
        return _search_by_slices(keys, grid, window, out_grid)
    # A plane has the keys of a volume that is one voxel deep.
    flat = 4 - len(grid)
    volumes = [(each[0], *(1,) * flat, *each[1:]) for each in (grid, out_grid)]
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
    outputs = _distinct(xp.concat(reached), out_grid)
    sides = xp.concat(sources), search_sorted(outputs.keys(), xp.concat(targets))
    pairs = Pairs(xp.astype(sides[0], xp.int32), xp.astype(sides[1], xp.int32), tuple(starts))
    return pairs, outputs

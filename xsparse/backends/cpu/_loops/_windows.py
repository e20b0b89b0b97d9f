"""The output sites and pairs of a strided or spreading kernel.

A chunk of input sites is filtered by each tap along z, what is left by each tap along y, then
along x, so with a stride most pairs are never tried. That runs once to count and once to write
the key that each pair reaches. Sorting those keys numbers the output sites.
"""

from __future__ import annotations

import math

import numpy as np

from array_api.backend import Pairs, Window

from .._jit import Loop, Pointer, Scratch, Split, chunk_count, helper
from .._memory import empty
from .._plain import Buffer
from ._keys import divide, divisor_at, divisors
from ._machine import copy_items
from ._neighbours import tap_starts
from ._scan import running_totals, runs_before
from ._sort import sort_into

# The columns of the table that has a row for each spatial axis. A divisor takes three.
_SIZE, _PADDING, _DILATION, _OUT_EXTENT, _STRIDE, _EXTENT, _COLUMNS = 0, 1, 2, 3, 4, 7, 10


def window_pairs(
    split: Split, keys: Buffer, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
) -> tuple[Pairs[Buffer], Buffer]:
    sources, reached, starts = _reach_all(split, keys, grid, window, out_grid)
    reached, order = sort_into(split, reached, math.prod(out_grid), reached)
    step = split.step(16)
    before = runs_before(reached, step)
    targets, out_keys = empty(sources.shape, np.int32), empty((int(before[-1]),), np.int64)
    _number(len(reached), step, reached, order, before, targets, out_keys)
    return Pairs(sources, targets, starts), out_keys


def _reach_all(
    split: Split, keys: Buffer, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
) -> tuple[Buffer, Buffer, tuple[int, ...]]:
    plain = np.array([window.size, window.padding, window.dilation, out_grid[1:]], np.int64)
    axes = np.empty((3, _COLUMNS), np.int64)
    np.concat([plain.T, divisors(window.stride), divisors(grid[1:])], axis=1, out=axes)
    taps, step = math.prod(window.size), split.step(512)
    chunks = chunk_count(len(keys), step)
    levels = Scratch(4 * step, np.int32), Scratch(4 * step)
    shared = keys, axes, chunks, step, Scratch(3 * step), Scratch(3 * step), *levels
    counts = empty((taps, chunks), np.int64)
    _reach(len(keys), step, *shared, counts, False, np.empty(0, np.int32), np.empty(0, np.int64))
    before = running_totals(counts)
    sources, reached = (empty((int(before[-1]),), dtype) for dtype in (np.int32, np.int64))
    _reach(len(keys), step, *shared, before, True, sources, reached)
    return sources, reached, tap_starts(before, taps)


@helper
def _filter(
    axes: Pointer,
    axis: int,
    tap: int,
    start: int,
    step: int,
    quotients: Pointer,
    remainders: Pointer,
    sites: Pointer,
    partial: Pointer,
    count: int,
) -> int:
    """Pass to the next level the sites that reach an output along `axis`, extending their keys."""
    row, level = axis * _COLUMNS, axis * step
    extent, stride = axes[row + _OUT_EXTENT], axes[row + _STRIDE]
    # With each position divided by the stride beforehand, a tap asks for one remainder.
    reach = tap * axes[row + _DILATION] - axes[row + _PADDING]
    offset, remainder = -(reach // stride), reach % stride
    kept = level + step
    for i in range(level, level + count):
        site = sites[i]
        output = quotients[level + site - start] + offset
        sites[kept], partial[kept] = site, partial[i] * extent + output
        is_inside = np.uint64(output) < np.uint64(extent)
        kept += is_inside & (remainders[level + site - start] == remainder)
    return kept - level - step


@Loop
def _reach(
    chunk: int,
    start: int,
    stop: int,
    keys: Pointer,
    axes: Pointer,
    chunks: int,
    step: int,
    quotients: Pointer,
    remainders: Pointer,
    sites: Pointer,
    partial: Pointer,
    tally: Pointer,
    writing: int,
    sources: Pointer,
    reached: Pointer,
) -> None:
    for i in range(stop - start):
        sites[i], partial[i] = start + i, keys[start + i]
    for axis in range(2, -1, -1):
        extent, by_extent, extent_shift = divisor_at(axes, axis * _COLUMNS + _EXTENT)
        stride, by_stride, stride_shift = divisor_at(axes, axis * _COLUMNS + _STRIDE)
        for i in range(stop - start):
            rest = divide(partial[i], by_extent, extent_shift)
            position = partial[i] - rest * extent
            quotient = divide(position, by_stride, stride_shift)
            partial[i], quotients[axis * step + i] = rest, quotient
            remainders[axis * step + i] = position - quotient * stride
    slot = chunk
    for z in range(axes[_SIZE]):
        planes = _filter(
            axes, 0, z, start, step, quotients, remainders, sites, partial, stop - start
        )
        for y in range(axes[_COLUMNS + _SIZE]):
            rows = _filter(axes, 1, y, start, step, quotients, remainders, sites, partial, planes)
            for x in range(axes[2 * _COLUMNS + _SIZE]):
                count = _filter(
                    axes, 2, x, start, step, quotients, remainders, sites, partial, rows
                )
                if writing:
                    copy_items(sources, tally[slot], sites, 3 * step, count)
                    copy_items(reached, tally[slot], partial, 3 * step, count)
                else:
                    tally[slot] = count
                slot += chunks


@Loop
def _number(
    chunk: int,
    start: int,
    stop: int,
    reached: Pointer,
    order: Pointer,
    before: Pointer,
    targets: Pointer,
    out_keys: Pointer,
) -> None:
    site, previous = before[chunk] - 1, reached[start - 1] if start else -1
    for i in range(start, stop):
        key = reached[i]
        site += key != previous
        # A site that straddles two chunks gets the same key from both.
        targets[order[i]], out_keys[site], previous = site, key, key

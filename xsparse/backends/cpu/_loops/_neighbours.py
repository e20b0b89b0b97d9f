"""The pairs of a submanifold kernel.

Only the taps before the centre are searched; the rest mirror them. Shifts that follow one another
share a search, since their keys are next to each other. How many pairs a chunk finds is not known
beforehand, so it leaves them in a heap, from which a second pass puts them in order.
"""

from __future__ import annotations

import numpy as np

from array_api.backend import Pairs

from .._jit import Loop, Pointer, Scratch, Split, chunk_count, intrinsic
from .._jit._emit import Builder, Items, Value, lane_bits, splat
from .._memory import empty
from .._plain import Buffer
from ._machine import copy_items, count_bits, fetch_add
from ._scan import running_totals
from ._search import lower_bound

_LOOK = 4
_USUAL_PAIRS = 6  # Per site, before the centre: a surface has four. With more, the search reruns.


def neighbour_pairs(split: Split, keys: Buffer, shifts: tuple[int, ...]) -> Pairs[Buffer]:
    sites, half, step = len(keys), len(shifts) // 2, split.step(128)
    chunks = chunk_count(sites, step)
    counts, places = empty((len(shifts), chunks), np.int64), empty((half, chunks), np.int64)
    search = keys, sites, np.array(shifts, np.int64), half, chunks, counts, places
    scratch = [Scratch(step, np.int32)] * 3
    capacity = min(half, _USUAL_PAIRS) * sites
    while True:
        heap, used = empty((2 * capacity,), np.int32), np.zeros(1, np.int64)
        _search(sites, step, *search, *scratch, heap, len(heap), used)
        if used[0] <= len(heap):
            break
        capacity = int(used[0]) // 2
    counts[half + 1 :] = counts[:half][::-1]
    before = running_totals(counts)
    sources, targets = (empty((int(before[-1]),), np.int32) for _ in range(2))
    _arrange(sites, step, heap, places, before, half, chunks, sources, targets)
    return Pairs(sources, targets, tap_starts(before, len(shifts)))


def tap_starts(before: Buffer, taps: int) -> tuple[int, ...]:
    """Return where each tap starts, from the running totals of counts by tap and then chunk."""
    chunks = (len(before) - 1) // taps
    return tuple(before[::chunks].tolist()) if chunks else (0,) * (taps + 1)


@intrinsic
def _lanes_below(builder: Builder, keys: Items, place: Value, query: Value) -> Value:
    block = keys.load(builder, place, _LOOK)
    return lane_bits(builder, builder.icmp_signed("<", block, splat(builder, query, _LOOK)))


@Loop
def _search(
    chunk: int,
    start: int,
    stop: int,
    keys: Pointer,
    sites: int,
    shifts: Pointer,
    half: int,
    chunks: int,
    counts: Pointer,
    places: Pointer,
    cursors: Pointer,
    sources: Pointer,
    targets: Pointer,
    heap: Pointer,
    capacity: int,
    used: Pointer,
) -> None:
    # Every shift is negative, so a cursor never passes its own site.
    counts[half * chunks + chunk] = stop - start
    for tap in range(half):
        shift = shifts[tap]
        if shift == -1:
            for i in range(start, stop):
                cursors[i - start] = max(i - 1, 0)
        elif tap == 0 or shift != shifts[tap - 1] + 1:
            j = lower_bound(keys, 0, start, keys[start] + shift)
            for i in range(start, stop):
                query, passed = keys[i] + shift, _LOOK
                while passed == _LOOK and j + _LOOK <= sites:
                    passed = count_bits(_lanes_below(keys, j, query))
                    j += passed
                if passed == _LOOK:
                    j = lower_bound(keys, j, i, query)
                cursors[i - start] = j
        count = 0
        for i in range(start, stop):
            j = cursors[i - start]
            is_pair = keys[j] == keys[i] + shift
            sources[count], targets[count], cursors[i - start] = j, i, j + is_pair
            count += is_pair
        place = fetch_add(used, 2 * count)
        counts[tap * chunks + chunk], places[tap * chunks + chunk] = count, place
        if place + 2 * count <= capacity:
            copy_items(heap, place, sources, 0, count)
            copy_items(heap, place + count, targets, 0, count)


@Loop
def _arrange(
    chunk: int,
    start: int,
    stop: int,
    heap: Pointer,
    places: Pointer,
    before: Pointer,
    half: int,
    chunks: int,
    sources: Pointer,
    targets: Pointer,
) -> None:
    centre = before[half * chunks]
    for i in range(start, stop):
        sources[centre + i] = targets[centre + i] = i
    for tap in range(half):
        first, place = before[tap * chunks + chunk], places[tap * chunks + chunk]
        count = before[tap * chunks + chunk + 1] - first
        mirror = before[(2 * half - tap) * chunks + chunk]
        copy_items(sources, first, heap, place, count)
        copy_items(targets, first, heap, place + count, count)
        copy_items(targets, mirror, heap, place, count)
        copy_items(sources, mirror, heap, place + count, count)

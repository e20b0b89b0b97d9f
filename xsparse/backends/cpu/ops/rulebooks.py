"""The pairs of sites that a kernel joins.

Between given sites, each tap is a merge of their keys. For a submanifold kernel, only the taps
before the centre are searched; the rest mirror them. Shifts that follow one another share a search,
since their keys are next to each other. How many pairs a chunk finds is not known beforehand, so it
leaves them in a heap, which a second pass puts in order.

For a window, a chunk of input sites is filtered by each tap along z, what is left by each tap along
y, then along x, so with a stride most pairs are never tried. That runs once to count and once to
write the key that each pair reaches. Sorting those keys numbers the output sites.
"""

from __future__ import annotations

import itertools
import math

import numpy as np

from array_api.backend import Pairs, Window, implements
from xsparse.ops import rulebooks

from .._instructions import copy_items, count_bits, fetch_add
from .._jit import Loop, Pointer, Scratch, Split, chunk_count, helper, intrinsic
from .._jit.emit import Builder, Items, Value, lane_bits, splat
from .._memory import Buffer, empty
from .keys import divide, divisor_at, divisors
from .ordering import lower_bound, sort_into
from .scans import running_totals, runs_before

_LANES = 4
_MAX_CHUNK_SEARCHES = 2**23
# Per site. Before a kernel's centre a surface has 4 of 13 taps, or 12 of 62. With more, the search
# reruns. Pages that it does not reach cost nothing.
_EXPECTED_PAIRS = 16
# The columns of the table that has a row for each spatial axis. A divisor takes three.
_SIZE, _PADDING, _DILATION, _OUT_EXTENT, _STRIDE, _EXTENT, _COLUMNS = 0, 1, 2, 3, 4, 7, 10


@implements(rulebooks.neighbour_pairs)
def plain_neighbour_pairs(_: Split, keys: Buffer, shifts: tuple[int, ...]) -> Pairs[Buffer]:
    (sources, targets), own = _matches(keys, keys, shifts[: len(shifts) // 2]), np.arange(len(keys))
    sources, targets = [*sources, own, *targets[::-1]], [*targets, own, *sources[::-1]]
    return Pairs(_join_sites(sources), _join_sites(targets), _starts(sources))


@implements(rulebooks.pairs_onto)
def plain_pairs_onto(
    _: Split, keys: Buffer, out_keys: Buffer, shifts: tuple[int, ...], bound: int
) -> Pairs[Buffer]:
    sources, targets = _matches(np.append(keys, bound), out_keys, shifts)
    return Pairs(_join_sites(sources), _join_sites(targets), _starts(sources))


def _matches(
    keys: Buffer, out_keys: Buffer, shifts: tuple[int, ...]
) -> tuple[list[Buffer], list[Buffer]]:
    """Return each tap's sources and targets. No shift may lead past the last of `keys`."""
    sources, targets = [], []
    for shift in shifts:
        wanted = out_keys + shift
        place = keys.searchsorted(wanted)
        (found,) = (keys[place] == wanted).nonzero()
        sources.append(place[found])
        targets.append(found)
    return sources, targets


@implements(rulebooks.window_pairs)
def plain_window_pairs(
    _: Split, keys: Buffer, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
) -> tuple[Pairs[Buffer], Buffer]:
    batch, *position = np.unravel_index(keys, grid) if len(keys) else [keys] * len(grid)
    sources, reached = [np.arange(len(keys))], [batch]
    for along, extent, size, stride, padding, dilation in zip(
        position, out_grid[1:], *window, strict=True
    ):
        shifts = padding - dilation * np.arange(size)[:, None]
        outputs, remainders = np.divmod(along + shifts, stride)
        is_inside = (remainders == 0) & (outputs >= 0) & (outputs < extent)
        earlier, sources, reached = zip(sources, reached, strict=True), [], []
        for (sites, key), tap in itertools.product(earlier, range(size)):
            (kept,) = is_inside[tap][sites].nonzero()
            sources.append(sites[kept])
            reached.append(key[kept] * extent + outputs[tap][sources[-1]])
    every = np.concat(reached)
    every.sort()
    out_keys = every[np.diff(every, prepend=-1) != 0]
    targets = [out_keys.searchsorted(key) for key in reached]
    return Pairs(_join_sites(sources), _join_sites(targets), _starts(sources)), out_keys


@implements(rulebooks.neighbour_pairs, work=lambda keys, shifts: keys.size * len(shifts))
def neighbour_pairs(split: Split, keys: Buffer, shifts: tuple[int, ...]) -> Pairs[Buffer]:
    return _find_pairs(split, keys, keys, shifts, is_mirrored=True)


@implements(
    rulebooks.pairs_onto, work=lambda keys, onto, shifts, _: (keys.size + onto.size) * len(shifts)
)
def pairs_onto(
    split: Split, keys: Buffer, out_keys: Buffer, shifts: tuple[int, ...], bound: int
) -> Pairs[Buffer]:
    return _find_pairs(split, np.append(keys, bound), out_keys, shifts, is_mirrored=False)


def _find_pairs(
    split: Split, keys: Buffer, out_keys: Buffer, shifts: tuple[int, ...], is_mirrored: bool
) -> Pairs[Buffer]:
    """Do `_matches` by loops. If the taps are mirrored, only those before the centre count."""
    sites, searched = len(out_keys), len(shifts) // 2 if is_mirrored else len(shifts)
    step = min(split.step(128), _MAX_CHUNK_SEARCHES // len(shifts) + 1)
    chunks = chunk_count(sites, step)
    counts, places = empty((len(shifts), chunks), np.int64), empty((searched, chunks), np.int64)
    layout = searched, is_mirrored, chunks
    search = keys, len(keys), out_keys, np.array(shifts, np.int64), *layout, counts, places
    scratch = [Scratch(step, np.int32)] * 3
    capacity = min(searched, _EXPECTED_PAIRS) * sites
    while True:
        heap, used = empty((2 * capacity,), np.int32), np.zeros(1, np.int64)
        _search(sites, step, *search, *scratch, heap, len(heap), used)
        if used[0] <= len(heap):
            break
        capacity = int(used[0]) // 2
    if is_mirrored:
        counts[searched + 1 :] = counts[:searched][::-1]
    before = running_totals(counts)
    sources, targets = (empty((int(before[-1]),), np.int32) for _ in range(2))
    _arrange(sites, step, heap, places, before, *layout, sources, targets)
    return Pairs(sources, targets, _tap_starts(before, len(shifts)))


def _tap_starts(before: Buffer, taps: int) -> tuple[int, ...]:
    """Return where each tap starts, from the running totals of counts by tap and then chunk."""
    chunks = (len(before) - 1) // taps
    return tuple(before[::chunks].tolist()) if chunks else (0,) * (taps + 1)


@implements(
    rulebooks.window_pairs, work=lambda keys, _, window, __: keys.size * math.prod(window.size)
)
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
    return sources, reached, _tap_starts(before, taps)


def _join_sites(parts: list[Buffer]) -> Buffer:
    return np.concat(parts, dtype=np.int32)


def _starts(parts: list[Buffer]) -> tuple[int, ...]:
    return tuple(itertools.accumulate(map(len, parts), initial=0))


@intrinsic
def _lanes_below(builder: Builder, keys: Items, place: Value, query: Value) -> Value:
    block = keys.load(builder, place, _LANES)
    return lane_bits(builder, builder.icmp_signed("<", block, splat(builder, query, _LANES)))


@Loop
def _search(
    chunk: int,
    start: int,
    stop: int,
    keys: Pointer,
    sites: int,
    out_keys: Pointer,
    shifts: Pointer,
    searched: int,
    is_mirrored: int,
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
    # Every query is below the last key, so no cursor passes it.
    if is_mirrored:
        counts[searched * chunks + chunk] = stop - start
    for tap in range(searched):
        shift = shifts[tap]
        if is_mirrored and shift == -1:
            for i in range(start, stop):
                cursors[i - start] = max(i - 1, 0)
        elif tap == 0 or shift != shifts[tap - 1] + 1:
            j = lower_bound(keys, 0, sites, out_keys[start] + shift)
            for i in range(start, stop):
                query, passed = out_keys[i] + shift, _LANES
                while passed == _LANES and j + _LANES <= sites:
                    passed = count_bits(_lanes_below(keys, j, query))
                    j += passed
                if passed == _LANES:
                    j = lower_bound(keys, j, sites, query)
                cursors[i - start] = j
        count = 0
        for i in range(start, stop):
            j = cursors[i - start]
            is_pair = keys[j] == out_keys[i] + shift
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
    searched: int,
    is_mirrored: int,
    chunks: int,
    sources: Pointer,
    targets: Pointer,
) -> None:
    centre = before[searched * chunks]
    for i in range(start, stop if is_mirrored else start):
        sources[centre + i] = targets[centre + i] = i
    for tap in range(searched):
        first, place = before[tap * chunks + chunk], places[tap * chunks + chunk]
        count = before[tap * chunks + chunk + 1] - first
        copy_items(sources, first, heap, place, count)
        copy_items(targets, first, heap, place + count, count)
        if is_mirrored:
            mirror = before[(2 * searched - tap) * chunks + chunk]
            copy_items(targets, mirror, heap, place, count)
            copy_items(sources, mirror, heap, place + count, count)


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

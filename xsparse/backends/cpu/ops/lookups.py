"""Binary search within one compressed row for each query, and copies of ranges."""

from __future__ import annotations

import math

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import lookups

from .._instructions import address, count_bits, prefetch
from .._jit import Loop, Pointer, Split
from .._memory import Buffer, check_fits, empty
from .._rows import as_bytes, copy_row
from .keys import divide, divisor_at, divisors, plain_join_keys
from .ordering import lower_bound, merge_path
from .selection import WORD, pack_mask

_MAX_SERIAL_QUERIES = 8  # Queries that are quicker one by one than together.
_MAX_KEYED_ENTRIES = 2**14  # Entries that are quicker to give keys than to search by row.
_PREFETCH_DISTANCE = 8  # In ranges.


@implements(lookups.search_rows)
def plain_search_rows(
    split: Split, rows: Segments[Buffer], width: int, queries: Buffer, exact: bool
) -> Buffer:
    offsets, columns = rows
    if queries.size <= _MAX_SERIAL_QUERIES:
        return np.array([_search_row(rows, width, at, exact) for at in queries.tolist()], np.int64)
    if columns.size + offsets.size <= _MAX_KEYED_ENTRIES:
        keys = plain_join_keys(split, rows, width)
        places = keys.searchsorted(queries)
        return np.where(keys.take(places, mode="clip") == queries, places, -1) if exact else places
    run, wanted = np.divmod(queries, width)
    low, end = offsets.take(run), offsets.take(run + 1, mode="clip")
    for bit in reversed(range(int((end - low).max()).bit_length() if wanted.any() else 0)):
        last = low + ((1 << bit) - 1)
        np.copyto(low, last + 1, where=(columns.take(last, mode="clip") < wanted) & (last < end))
    return (
        np.where((low < end) & (columns.take(low, mode="clip") == wanted), low, -1)
        if exact
        else low
    )


def _search_row(rows: Segments[Buffer], width: int, query: int, exact: bool) -> int:
    run, column = divmod(query, width)
    start: int = rows.offsets.item(run)
    if not column and not exact:
        return start
    row = rows.keys[start : rows.offsets.item(run + 1)]
    # With a scalar of another dtype, NumPy would convert the whole row.
    place = int(row.searchsorted(row.dtype.type(column)))
    return -1 if exact and (place == len(row) or row.item(place) != column) else start + place


def _searching(rows: Segments[Buffer], _: int, queries: Buffer, __: bool) -> int:
    """Whoever has a large matrix has paid for the compiler already."""
    if rows.keys.size + rows.offsets.size <= _MAX_KEYED_ENTRIES:
        return int(32 * queries.size)
    return int(
        128 * queries.size + (rows.keys.size // 2 if queries.size > _MAX_SERIAL_QUERIES else 0)
    )


@implements(lookups.search_rows, work=_searching)
def search_rows(
    split: Split, rows: Segments[Buffer], width: int, queries: Buffer, exact: bool
) -> Buffer:
    out = empty(queries.shape, np.int64)
    _search_rows(queries.size, split.step(64), *rows, divisors([width]), queries, int(exact), out)
    return out


@implements(lookups.is_canonical)
def plain_is_canonical(_: Split, rows: Segments[Buffer], width: int) -> bool:
    offsets, keys = rows
    if keys.size and (keys.min() < 0 or int(keys.max()) >= width):
        return False
    falls = np.empty(keys.size + 1, np.bool)
    np.less_equal(keys[1:], keys[:-1], falls[1:-1])
    falls[offsets] = False
    return not np.count_nonzero(falls)


@implements(lookups.is_canonical, work=lambda rows, _: 2 * rows.keys.size)
def is_canonical(split: Split, rows: Segments[Buffer], width: int) -> bool:
    found = np.zeros(1, np.int64)
    runs = rows.offsets.size - 1
    _find_disorder(rows.keys.size + runs, split.step(4), *rows, runs, width, found)
    return not found[0]


@implements(lookups.marks_before)
def plain_marks_before(_: Split, mask: Buffer, places: Buffer) -> Buffer:
    return mask.nonzero()[0].searchsorted(places)


@implements(lookups.marks_before, work=lambda mask, _: mask.size // 2)
def marks_before(split: Split, mask: Buffer, places: Buffer) -> Buffer:
    step = split.step(4, minimum=WORD)
    words, before = pack_mask(mask, step)
    out = empty(places.shape, np.int64)
    _count_bits_before(places.size, split.step(64), words, before, step, places, out)
    return out


@implements(lookups.take_ranges)
def plain_take_ranges(_: Split, rows: Buffer, starts: Buffer, offsets: Buffer) -> Buffer:
    check_fits((offsets.item(-1), *rows.shape[1:]), rows.dtype)
    places = (starts - offsets[:-1]).repeat(offsets[1:] - offsets[:-1])
    taken: Buffer = rows.take(places + np.arange(len(places)), axis=0)
    return taken


@implements(lookups.take_ranges, work=lambda _, starts, offsets: 8 * (starts.size + offsets[-1]))
def take_ranges(split: Split, rows: Buffer, starts: Buffer, offsets: Buffer) -> Buffer:
    out = empty((offsets.item(-1), *rows.shape[1:]), rows.dtype)
    if out.size:
        size = math.prod(rows.shape[1:]) * rows.itemsize
        # A wide row counts as its elements, so that chunks can divide it.
        item = size if size <= split.budget else rows.itemsize
        if item != size:
            starts, offsets = (x.astype(np.int64) * (size // item) for x in (starts, offsets))
        steps, ranges = offsets.item(-1) + len(starts), (starts, offsets, len(starts))
        _copy_ranges(steps, split.step(2 * item), as_bytes(rows), item, *ranges, as_bytes(out))
    return out


@Loop
def _search_rows(
    chunk: int,
    start: int,
    stop: int,
    offsets: Pointer,
    columns: Pointer,
    extent: Pointer,
    queries: Pointer,
    exact: int,
    out: Pointer,
) -> None:
    width, multiplier, shift = divisor_at(extent, 0)
    for i in range(start, stop):
        run = divide(queries[i], multiplier, shift)
        column, place = queries[i] - run * width, offsets[run]
        if column or exact:
            end = offsets[run + 1]
            place = lower_bound(columns, place, end, column)
            if exact and (place == end or columns[place] != column):
                place = -1
        out[i] = place


@Loop
def _copy_ranges(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    size: int,
    starts: Pointer,
    offsets: Pointer,
    count: int,
    out: Pointer,
) -> None:
    first, start = merge_path(offsets, count, start)
    last, stop = merge_path(offsets, count, stop)
    for run in range(first, min(last + 1, count)):
        prefetch(address(rows, starts[min(run + _PREFETCH_DISTANCE, count - 1)] * size))
        end, source = min(offsets[run + 1], stop), starts[run] + start - offsets[run]
        copy_row(address(out, start * size), address(rows, source * size), (end - start) * size)
        start = end


@Loop
def _count_bits_before(
    chunk: int,
    start: int,
    stop: int,
    words: Pointer,
    before: Pointer,
    block: int,
    places: Pointer,
    out: Pointer,
) -> None:
    word = total = block_end = 0
    for i in range(start, stop):
        if places[i] >= block_end:
            number = places[i] // block
            word, total, block_end = number * block // WORD, before[number], (number + 1) * block
        while word < places[i] >> 6:
            word, total = word + 1, total + count_bits(words[word])
        out[i] = total + count_bits(words[word] & ~(-1 << (places[i] & 63)))


@Loop
def _find_disorder(
    chunk: int,
    start: int,
    stop: int,
    offsets: Pointer,
    keys: Pointer,
    runs: int,
    width: int,
    found: Pointer,
) -> None:
    first, start = merge_path(offsets, runs, start)
    last, stop = merge_path(offsets, runs, stop)
    # Keys may fall only from one run to the next. Each pair counts with its first key.
    falls, count = 0, offsets[runs]
    if start < stop:
        least = greatest = keys[stop - 1]
        for i in range(start, min(stop, count - 1)):
            falls += keys[i + 1] <= keys[i]
            least, greatest = min(least, keys[i]), max(greatest, keys[i])
        if least < 0 or greatest >= width:
            found[0] = 1
    for run in range(first, min(last + 1, runs)):
        end = offsets[run + 1]
        if start < end <= min(stop, count - 1):
            falls -= (keys[end] <= keys[end - 1]) & (end != offsets[run])
    if falls:
        found[0] = 1

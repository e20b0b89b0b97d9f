"""Radix sort, from the lowest digit and on only the bits that keys can have, and binary search."""

from __future__ import annotations

import numpy as np

from array_api.backend import implements
from xsparse.ops import ordering

from .._instructions import address, choose, prefetch
from .._jit import Loop, Pointer, Scratch, Split, chunk_count, helper
from .._memory import Buffer, empty

_DIGIT_BITS = 11
_BATCH = 128
_PAGE_WORDS = 512
_MAX_SORT_STEP = 2**21  # Each chunk has its own counts, so there are few, unless they grow long.


@implements(ordering.sort_keys)
def plain_sort_keys(_: Split, keys: Buffer, bound: int) -> tuple[Buffer, Buffer]:
    order = np.argsort(keys, kind="stable")
    return keys[order], order


@implements(ordering.search_sorted)
def plain_search_sorted(_: Split, keys: Buffer, queries: Buffer) -> Buffer:
    return keys.searchsorted(queries)


@implements(ordering.sort_keys, work=lambda keys, _: 32 * keys.size)
def sort_keys(split: Split, keys: Buffer, bound: int) -> tuple[Buffer, Buffer]:
    return sort_into(split, keys, bound, empty(keys.shape, np.int64))


def sort_into(split: Split, keys: Buffer, bound: int, words: Buffer) -> tuple[Buffer, Buffer]:
    """Do `sort_keys` with `words`, which may be `keys`, as working space."""
    length, key_bits = len(keys), max(bound - 1, 1).bit_length()
    # Where a key and its place fit in one word, only that word moves.
    place_bits = length.bit_length() if key_bits + length.bit_length() < 64 else 0
    spare = empty((length,), np.int64)
    places, spare_places = (empty((0 if place_bits else length,), np.int64) for _ in range(2))
    _pack(length, split.step(8), keys, place_bits, words, places, spare, spare_places)

    passes = chunk_count(key_bits, _DIGIT_BITS)
    bits = chunk_count(key_bits, passes)
    step = max(split.step(8), min(length // 64, _MAX_SORT_STEP))
    chunks = chunk_count(length, step)
    cursors = empty((chunks, 2**bits), np.int64)
    for shift in range(place_bits, place_bits + key_bits, bits):
        _count_digits(length, step, words, shift, 2**bits, cursors)
        _start_digits(1, 1, cursors, chunks, 2**bits, Scratch(2**bits))
        moved = words, spare, places, spare_places, len(places)
        _distribute(length, step, *moved, shift, 2**bits, cursors)
        words, spare, places, spare_places = spare, words, spare_places, places
    if not place_bits:
        return words, places
    _unpack(length, split.step(8), words, place_bits, spare)
    return words, spare


@implements(ordering.search_sorted, work=lambda _, queries: 8 * queries.size)
def search_sorted(split: Split, keys: Buffer, queries: Buffer) -> Buffer:
    out = empty(queries.shape, np.int64)
    _search(queries.size, split.step(64), keys, len(keys), queries, out)
    return out


@Loop
def _pack(
    chunk: int,
    start: int,
    stop: int,
    keys: Pointer,
    bits: int,
    words: Pointer,
    places: Pointer,
    spare: Pointer,
    spare_places: Pointer,
) -> None:
    # Touch fresh pages here, or the first chunk that distributes would fault them all in.
    for i in range(start, stop, _PAGE_WORDS):
        spare[i] = 0
        if not bits:
            spare_places[i] = 0
    if bits:
        for i in range(start, stop):
            words[i] = keys[i] << bits | i
    else:
        for i in range(start, stop):
            words[i], places[i] = keys[i], i


@Loop
def _unpack(chunk: int, start: int, stop: int, words: Pointer, bits: int, places: Pointer) -> None:
    for i in range(start, stop):
        word = words[i]
        words[i], places[i] = word >> bits, word & ((1 << bits) - 1)


@Loop
def _count_digits(
    chunk: int, start: int, stop: int, words: Pointer, shift: int, radix: int, counts: Pointer
) -> None:
    for digit in range(radix):
        counts[chunk * radix + digit] = 0
    for i in range(start, stop):
        counts[chunk * radix + (words[i] >> shift & (radix - 1))] += 1


@Loop
def _start_digits(
    chunk: int, start: int, stop: int, counts: Pointer, chunks: int, radix: int, totals: Pointer
) -> None:
    # Chunk by chunk, since one digit's counts all fall in the same set of the cache.
    for digit in range(radix):
        totals[digit] = 0
    for part in range(chunks):
        for digit in range(radix):
            place = part * radix + digit
            counts[place], totals[digit] = totals[digit], totals[digit] + counts[place]
    total = 0
    for digit in range(radix):
        totals[digit], total = total, total + totals[digit]
    for part in range(chunks):
        for digit in range(radix):
            counts[part * radix + digit] += totals[digit]


@Loop
def _distribute(
    chunk: int,
    start: int,
    stop: int,
    words: Pointer,
    out: Pointer,
    places: Pointer,
    out_places: Pointer,
    has_places: int,
    shift: int,
    radix: int,
    cursors: Pointer,
) -> None:
    for i in range(start, stop):
        word = words[i]
        slot = chunk * radix + (word >> shift & (radix - 1))
        place = cursors[slot]
        cursors[slot] = place + 1
        out[place] = word
        prefetch(address(out, place + 8))
        if has_places:
            out_places[place] = places[i]
            prefetch(address(out_places, place + 8))


@helper
def lower_bound(keys: Pointer, start: int, stop: int, query: int) -> int:
    """Return the first place in ``[start, stop)`` whose key is not below `query`, or `stop`."""
    while start < stop:
        middle = (start + stop) >> 1
        is_below = keys[middle] < query
        start, stop = choose(is_below, middle + 1, start), choose(is_below, stop, middle)
    return start


@helper
def merge_path(offsets: Pointer, runs: int, steps: int) -> tuple[int, int]:
    """Return the run and the entry after so many steps, each an entry or the end of a run.

    Chunks of such steps are even, however long or empty the runs (Merrill and Garland, 2016).
    """
    low, high = 0, runs
    while low < high:
        middle = (low + high) >> 1
        is_over = offsets[middle + 1] + middle < steps
        low, high = choose(is_over, middle + 1, low), choose(is_over, high, middle)
    return low, steps - low


@Loop
def _search(
    chunk: int, start: int, stop: int, keys: Pointer, length: int, queries: Pointer, out: Pointer
) -> None:
    # A batch descends level by level, so its cache misses overlap. It starts from the range that
    # its queries span, which is short when they are in order.
    for first in range(start, stop, _BATCH):
        last = min(first + _BATCH, stop)
        least = greatest = queries[first]
        for i in range(first, last):
            least, greatest = min(least, queries[i]), max(greatest, queries[i])
        low = lower_bound(keys, 0, length, least)
        candidates = lower_bound(keys, low, length, greatest) - low + 1
        for i in range(first, last):
            out[i] = low
        while candidates > 1:
            half = candidates >> 1
            for i in range(first, last):
                out[i] = choose(keys[out[i] + half - 1] < queries[i], out[i] + half, out[i])
            candidates -= half

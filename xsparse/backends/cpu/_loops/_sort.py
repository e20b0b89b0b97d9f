"""Radix sort, from the lowest digit, on only the bits that keys can have."""

from __future__ import annotations

import numpy as np

from .._jit import Loop, Pointer, Scratch, Split, chunk_count
from .._memory import empty
from .._plain import Buffer
from ._machine import address, prefetch

_DIGIT_BITS = 11


def sort_keys(split: Split, keys: Buffer, bound: int) -> tuple[Buffer, Buffer]:
    return sort_into(split, keys, bound, empty(keys.shape, np.int64))


def sort_into(split: Split, keys: Buffer, bound: int, words: Buffer) -> tuple[Buffer, Buffer]:
    """Do `sort_keys` with `words`, which may be `keys`, as working space."""
    length, key_bits = len(keys), max(bound - 1, 1).bit_length()
    # Where a key and its place fit in one word, only that word moves.
    place_bits = length.bit_length() if key_bits + length.bit_length() < 64 else 0
    spare = empty((length,), np.int64)
    places, spare_places = (empty((0 if place_bits else length,), np.int64) for _ in range(2))
    _pack(length, split.step(8), keys, place_bits, words, places)

    passes = chunk_count(key_bits, _DIGIT_BITS)
    bits = chunk_count(key_bits, passes)
    step = max(split.step(8), length // 64)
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


@Loop
def _pack(
    chunk: int, start: int, stop: int, keys: Pointer, bits: int, words: Pointer, places: Pointer
) -> None:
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

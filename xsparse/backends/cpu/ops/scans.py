"""Passes that read an index from end to end: extrema, running totals, order and runs."""

from __future__ import annotations

import numpy as np

from array_api.backend import implements
from xsparse.ops import scans

from .._jit import Loop, Pointer, Split, chunk_count
from .._memory import Buffer, empty


@implements(scans.extrema)
def plain_extrema(_: Split, index: Buffer) -> tuple[int, int]:
    return int(np.minimum.reduce(index)), int(np.maximum.reduce(index))


@implements(scans.prefix_sum)
def plain_prefix_sum(_: Split, counts: Buffer) -> Buffer:
    return running_totals(counts)


@implements(scans.is_increasing)
def plain_is_increasing(_: Split, keys: Buffer) -> bool:
    return not np.count_nonzero(keys[1:] <= keys[:-1])


@implements(scans.extrema, work=lambda index: index.size // 4)
def extrema(split: Split, index: Buffer) -> tuple[int, int]:
    step = split.step(index.itemsize)
    least, greatest = empty((2, chunk_count(len(index), step)), index.dtype)
    _extrema(len(index), step, index, least, greatest)
    return int(least.min()), int(greatest.max())


@implements(scans.prefix_sum, work=lambda counts: counts.size)
def prefix_sum(split: Split, counts: Buffer) -> Buffer:
    step = split.step(8)
    out = empty((len(counts) + 1,), np.int64)
    out[0] = 0
    _accumulate(len(counts), step, counts, block_totals(split, counts, step)[0], out[1:])
    return out


def block_totals(split: Split, counts: Buffer, block: int) -> tuple[Buffer, int]:
    """Return the total before each block of counts and after the last, and the OR of them all."""
    blocks, step = chunk_count(len(counts), block), split.step(8 * block)
    sums, unions = empty((blocks,), np.int64), empty((chunk_count(blocks, step),), np.int64)
    _sum_blocks(blocks, step, counts, len(counts), block, sums, unions)
    return running_totals(sums), int(np.bitwise_or.reduce(unions))


def running_totals(counts: Buffer) -> Buffer:
    """Turn a count per chunk into where each chunk's output starts, then the total."""
    totals = np.zeros(counts.size + 1, np.int64)
    np.add.accumulate(counts.ravel(), 0, np.int64, totals[1:])
    return totals


@implements(scans.is_increasing, work=lambda keys: keys.size // 2)
def is_increasing(split: Split, keys: Buffer) -> bool:
    return len(keys) < 2 or int(runs_before(keys, split.step(8))[-1]) == len(keys)


@implements(scans.run_offsets, work=lambda keys: 2 * keys.size)
def run_offsets(split: Split, keys: Buffer) -> Buffer:
    step = split.step(8)
    before = runs_before(keys, step)
    out = empty((int(before[-1]) + 1,), np.int64)
    _start_runs(len(keys), step, keys, before, out)
    out[0], out[-1] = 0, len(keys)
    return out


def runs_before(keys: Buffer, step: int) -> Buffer:
    """Count the keys that are first or exceed the one before: up to each chunk, then in all."""
    rises = empty((chunk_count(len(keys), step),), np.int64)
    _count_rises(len(keys), step, keys, rises)
    return running_totals(rises)


@Loop
def _extrema(
    chunk: int, start: int, stop: int, index: Pointer, least: Pointer, greatest: Pointer
) -> None:
    low = high = index[start]
    for i in range(start, stop):
        low, high = min(low, index[i]), max(high, index[i])
    least[chunk], greatest[chunk] = low, high


@Loop
def _sum_blocks(
    chunk: int,
    start: int,
    stop: int,
    counts: Pointer,
    length: int,
    block: int,
    sums: Pointer,
    unions: Pointer,
) -> None:
    union = 0
    for number in range(start, stop):
        total = 0
        for i in range(number * block, min((number + 1) * block, length)):
            total += counts[i]
            union |= counts[i]
        sums[number] = total
    unions[chunk] = union


@Loop
def _accumulate(
    chunk: int, start: int, stop: int, counts: Pointer, before: Pointer, out: Pointer
) -> None:
    total = before[chunk]
    for i in range(start, stop):
        total += counts[i]
        out[i] = total


@Loop
def _count_rises(chunk: int, start: int, stop: int, keys: Pointer, rises: Pointer) -> None:
    count = int(start == 0)
    for i in range(max(start, 1), stop):
        count += keys[i] > keys[i - 1]
    rises[chunk] = count


@Loop
def _start_runs(
    chunk: int, start: int, stop: int, keys: Pointer, before: Pointer, out: Pointer
) -> None:
    i, run, last = max(start, 1), max(before[chunk], 1), before[chunk + 1]
    while run < last:
        out[run] = i
        run += keys[i] > keys[i - 1]
        i += 1

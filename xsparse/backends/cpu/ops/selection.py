"""Selection by mask. One pass packs the mask into bits and counts them; the next reads the bits."""

from __future__ import annotations

import functools

import numpy as np

from array_api.backend import implements
from xsparse.ops import selection

from .._instructions import (
    LINE,
    STREAM_AHEAD,
    address,
    choose,
    copy_bytes,
    count_bits,
    lowest_bit,
    prefetch,
)
from .._jit import Loop, Pointer, Split, chunk_count, intrinsic, ir, target
from .._jit.emit import Builder, Items, Value, call, integer, lane_bits, take_lanes
from .._memory import Buffer, empty
from .._rows import as_bytes, copy_row, fixed_size
from .gathering import gather, is_wide
from .scans import running_totals

WORD = 64
_MAX_SPARSE_BITS = 8  # Up to this many rows of a word are quicker to pick one by one.
_AHEAD = 24  # Words: a sparse mask jumps too far for the processor's own prefetching.


@implements(selection.compact)
def plain_compact(_: Split, rows: Buffer, mask: Buffer) -> Buffer:
    return rows.compress(mask, 0)


@implements(selection.positions)
def plain_positions(_: Split, mask: Buffer) -> Buffer:
    return mask.nonzero()[0]


@implements(selection.compact, work=lambda rows, _: rows.size)
def compact(split: Split, rows: Buffer, mask: Buffer) -> Buffer:
    size = rows.shape[1] * rows.itemsize
    if is_wide(split, WORD * size):  # A chunk has at least a word's worth of rows.
        return gather(split, rows[None], mask.nonzero()[0]).squeeze(0)
    step = split.step(size, minimum=WORD)
    words, before = pack_mask(mask, step)
    out = empty((int(before[-1]), rows.shape[1]), rows.dtype)
    fixed = fixed_size(size)
    arguments = as_bytes(rows), size, words, before, _shuffles(fixed), as_bytes(out)
    _keep_rows(len(mask), step, *arguments, fixed=fixed, lanes=_lanes(fixed))
    return out


@implements(selection.positions, work=lambda mask: mask.size // 2)
def positions(split: Split, mask: Buffer) -> Buffer:
    step = split.step(4, minimum=WORD)
    words, before = pack_mask(mask, step)
    out = empty((int(before[-1]),), np.int64)
    _list_bits(len(mask), step, words, before, out)
    return out


def pack_mask(mask: Buffer, step: int) -> tuple[Buffer, Buffer]:
    words = empty((chunk_count(len(mask), WORD) + _AHEAD,), np.int64)
    counts = empty((chunk_count(len(mask), step),), np.int64)
    _pack(len(mask), step, as_bytes(mask), words, counts)
    return words, running_totals(counts)


def _lanes(size: int) -> int:
    """Return how many rows `_compress` takes at once, or zero if they are too wide for it."""
    return {1: 8, 2: 8, 4: 8, 8: 4}.get(size, 0)


@functools.cache
def _shuffles(size: int) -> Buffer:
    """For each pattern of kept rows, the bytes (or 32-bit parts, from four up) to take."""
    lanes, parts = _lanes(size), size if size < 4 else size // 4
    dropped = ~np.arange(2**lanes)[:, None] >> np.arange(lanes) & 1
    order = np.argsort(dropped, axis=1, kind="stable")
    return (order[:, :, None] * parts + np.arange(parts)).astype(np.uint8)


@intrinsic
def _nonzero_bits(builder: Builder, mask: Items, place: Value) -> Value:
    vector = mask.load(builder, place, WORD)
    return lane_bits(builder, builder.icmp_unsigned("!=", vector, ir.Constant(vector.type, None)))


@intrinsic
def _compress(
    builder: Builder, to: Value, source: Value, bits: Value, shuffles: Items, fixed: Value
) -> None:
    """Move the rows that `bits` keeps to the front. It writes as many rows as it reads."""
    size, lanes = fixed.constant, _lanes(fixed.constant)
    if lanes and target.has("avx2"):
        parts = 8 if size >= 4 else 8 * size
        kind = ir.VectorType(ir.IntType(32) if size >= 4 else ir.IntType(8), parts)
        rows = builder.load(builder.inttoptr(source, kind.as_pointer()), align=1)
        order = shuffles.load(builder, builder.mul(bits, integer(parts)), parts)
        if size >= 4:
            kept = call(builder, "llvm.x86.avx2.permd", kind, rows, builder.zext(order, kind))
        else:
            rows, order = (take_lanes(builder, vector, 16) for vector in (rows, order))
            shuffled = call(builder, "llvm.x86.ssse3.pshuf.b.128", rows.type, rows, order)
            kept = take_lanes(builder, shuffled, parts)
        builder.store(kept, builder.inttoptr(to, kind.as_pointer()), align=1)
        return
    for lane in range(lanes):
        pointer = ir.IntType(8 * size).as_pointer()
        place = builder.inttoptr(builder.add(source, integer(lane * size)), pointer)
        builder.store(builder.load(place, align=1), builder.inttoptr(to, pointer), align=1)
        is_kept = builder.and_(builder.lshr(bits, integer(lane)), integer(1))
        to = builder.add(to, builder.mul(is_kept, integer(size)))


@Loop
def _pack(
    chunk: int, start: int, stop: int, mask: Pointer, words: Pointer, counts: Pointer
) -> None:
    count = 0
    for number in range(start // WORD, stop // WORD):
        prefetch(address(mask, number * WORD + STREAM_AHEAD))
        word = _nonzero_bits(mask, number * WORD)
        words[number] = word
        count += count_bits(word)
    if stop % WORD:
        word = 0
        for bit in range(stop % WORD):
            word |= int(mask[stop - stop % WORD + bit] != 0) << bit
        words[stop // WORD] = word
        count += count_bits(word)
    counts[chunk] = count


@Loop
def _keep_rows(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    any_size: int,
    words: Pointer,
    before: Pointer,
    shuffles: Pointer,
    out: Pointer,
    fixed: int,
    lanes: int,
) -> None:
    size = fixed if fixed else any_size
    to, end = address(out, before[chunk] * size), address(out, before[chunk + 1] * size)
    for number in range(start // WORD, (stop + WORD - 1) // WORD):
        word, source = words[number], address(rows, number * WORD * size)
        later, later_rows = words[number + _AHEAD], source + _AHEAD * WORD * size
        for _ in range(2):
            prefetch(choose(later, later_rows + lowest_bit(later) * size, to))
            later &= later - 1
        is_dense = count_bits(word) > _MAX_SPARSE_BITS
        if fixed and is_dense:
            for line in range(0, WORD * size, LINE):
                prefetch(source + line + STREAM_AHEAD)
                prefetch(to + line + STREAM_AHEAD)
        if word == -1:
            copy_bytes(to, source, WORD * size)
            to += WORD * size
        # With a word's worth still to come, whole vectors stay inside both arrays and this chunk.
        elif lanes and is_dense and to + WORD * size <= end:
            for first in range(0, WORD, lanes):
                bits = (word >> first) & ((1 << lanes) - 1)
                _compress(to, source + first * size, bits, shuffles, fixed)
                to += count_bits(bits) * size
        else:
            while word:
                copy_row(to, source + lowest_bit(word) * size, size)
                to += size
                word &= word - 1


@Loop
def _list_bits(
    chunk: int, start: int, stop: int, words: Pointer, before: Pointer, out: Pointer
) -> None:
    place = before[chunk]
    for number in range(start // WORD, (stop + WORD - 1) // WORD):
        word = words[number]
        if word == -1:
            for bit in range(WORD):
                out[place + bit] = number * WORD + bit
            place += WORD
            continue
        while word:
            out[place] = number * WORD + lowest_bit(word)
            place += 1
            word &= word - 1

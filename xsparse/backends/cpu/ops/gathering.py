"""Moving rows by an index or by counts.

Repeats are cut into chunks by their output, so that a few huge counts are shared out too.
"""

from __future__ import annotations

import itertools

import numpy as np

from array_api.backend import InvalidCountsError, implements
from xsparse.ops import gathering

from .._instructions import LINE, address, choose, prefetch
from .._jit import MIN_WORK, Loop, Pointer, Split, intrinsic, ir
from .._jit.emit import Builder, Value, integer, splat
from .._memory import Buffer, check_fits, empty
from .._rows import as_bytes, copy_row, fixed_size
from .._streaming import copy
from .ordering import lower_bound
from .scans import block_totals

_BURST = 8  # Copies of a narrow row that are written whatever its count. The next row overwrites.
_WIDE_CHUNKS = 32  # A row that fills so many chunks is copied by itself, in slices.


@implements(gathering.gather)
def plain_gather(_: Split, blocks: Buffer, index: Buffer, fill: np.generic | None = None) -> Buffer:
    outer, length, inner = blocks.shape
    out = empty((outer, len(index), inner), blocks.dtype)
    if length:
        blocks.take(index, 1, out, "wrap")
    if fill is not None:
        out[:, (index < 0).nonzero()[0]] = fill
    return out


@implements(gathering.scatter)
def plain_scatter(_: Split, rows: Buffer, index: Buffer, size: int, fill: np.generic) -> Buffer:
    out = empty((size, rows.shape[1]), rows.dtype)
    out[...] = fill
    out[index] = rows
    return out


@implements(gathering.expand)
def plain_expand(_: Split, blocks: Buffer, counts: Buffer | int) -> Buffer:
    outer, length, inner = blocks.shape
    total = counts * length if isinstance(counts, int) else _checked_total(counts)
    if outer * total * inner == 0:
        return empty((outer, total, inner), blocks.dtype)
    check_fits((outer, total, inner), blocks.dtype)
    return blocks.repeat(counts, 1)


@implements(gathering.gather, work=lambda x, index, *_: len(x) * index.size * (x.shape[2] // 4 + 5))
def gather(split: Split, blocks: Buffer, index: Buffer, fill: np.generic | None = None) -> Buffer:
    outer, length, inner = blocks.shape
    out = empty((outer, len(index), inner), blocks.dtype)
    if is_wide(split, size := inner * blocks.itemsize):
        for block, (i, place) in itertools.product(range(outer), enumerate(index.tolist())):
            is_absent = place < 0 and fill is not None
            copy(out[block, i], np.asarray(fill) if is_absent else blocks[block, place])
    elif out.size:
        row = np.empty(0) if fill is None else np.full(inner, fill, blocks.dtype)
        rows = as_bytes(blocks), length, size, index, len(index), as_bytes(row), len(row)
        step = split.step(size + 8)
        _gather(outer * len(index), step, *rows, as_bytes(out), fixed=fixed_size(size))
    return out


@implements(
    gathering.scatter, work=lambda rows, _, size, __: 2 * rows.size + size * rows.shape[1] // 8
)
def scatter(split: Split, rows: Buffer, index: Buffer, size: int, fill: np.generic) -> Buffer:
    width = rows.shape[1]
    check_fits((size, width), rows.dtype)
    out = expand(split, np.full((1, 1, 1), fill, rows.dtype), size * width).reshape(size, width)
    if is_wide(split, row := width * rows.itemsize):
        for i, place in enumerate(index.tolist()):
            copy(out[place], rows[i])
    else:
        arguments = as_bytes(rows), row, index, as_bytes(out)
        _scatter(len(index), split.step(row + 8), *arguments, fixed=fixed_size(row))
    return out


def is_wide(split: Split, size: int) -> bool:
    """Tell whether a row of so many bytes is too long to be part of one chunk."""
    return size > _WIDE_CHUNKS * split.budget


def _expansion(blocks: Buffer, counts: Buffer | int) -> int:
    work = blocks.size * (counts if isinstance(counts, int) else 4)
    if work < MIN_WORK and not isinstance(counts, int):
        # A few rows can still make a large result. A float sum cannot overflow.
        work += int(counts.sum(dtype=np.float64)) * blocks.shape[0] * blocks.shape[2]
    return work


@implements(gathering.expand, work=_expansion)
def expand(split: Split, blocks: Buffer, counts: Buffer | int) -> Buffer:
    outer, length, inner = blocks.shape
    if is_wide(split, inner * blocks.itemsize) and blocks.size:
        total = counts * length if isinstance(counts, int) else _checked_total(counts)
        check_fits((outer, total, inner), blocks.dtype)
        return gather(split, blocks, np.arange(length).repeat(counts))
    if isinstance(counts, int):
        total, block = counts * length, 0
        counts = before = np.array([counts], np.int64)
    else:
        block = split.step(512)
        before, union = block_totals(split, counts, block)
        # No count exceeds the OR of them all, so only a suspect total is summed again, exactly.
        total = int(before[-1]) if 0 <= union * length < 2**63 else _checked_total(counts)
    out = empty((outer, total, inner), blocks.dtype)
    if out.size:
        size = inner * blocks.itemsize
        rows = as_bytes(blocks), length, size, counts, before, len(before), block
        _repeat(
            outer * total, split.step(size), *rows, total, as_bytes(out), fixed=fixed_size(size)
        )
    return out


def _checked_total(counts: Buffer) -> int:
    """Return the exact sum of counts, or raise if one is negative or the sum overflows."""
    wide = counts.astype(np.int64, copy=False)
    if 0 <= int(np.bitwise_or.reduce(wide)) * len(wide) < 2**63:  # No count exceeds their OR.
        return int(np.add.reduce(wide))
    # Each half sums without overflow, so the total is exact.
    total = (int((wide >> 32).sum()) << 32) + int((wide & 0xFFFFFFFF).sum(dtype=np.uint64))
    if total >= 2**63 or wide.min(initial=0) < 0:
        raise InvalidCountsError
    return total


@Loop
def _gather(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    length: int,
    any_size: int,
    index: Pointer,
    count: int,
    fill: Pointer,
    has_fill: int,
    out: Pointer,
    fixed: int,
) -> None:
    size = fixed if fixed else any_size
    ahead = 64 if fixed else max(2, min(32, 2048 // size))
    for outer in range(start // count, (stop - 1) // count + 1):
        base = address(rows, outer * length * size)
        # A negative index leads to `origin + index * stride`: the fill, or a row from the end.
        origin = address(fill, 0) if has_fill else base + length * size
        stride = 0 if has_fill else size
        to = address(out, outer * count * size)
        for i in range(max(start - outer * count, 0), min(stop - outer * count, count)):
            if i + ahead < count:
                later = base + index[i + ahead] * size
                prefetch(later)
                if not fixed:
                    for line in range(LINE, min(size, 8 * LINE), LINE):
                        prefetch(later + line)
                    prefetch(later + size - 1)
            place = index[i]
            source = choose(place < 0, origin + place * stride, base + place * size)
            copy_row(to + i * size, source, size)


@Loop
def _scatter(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    any_size: int,
    index: Pointer,
    out: Pointer,
    fixed: int,
) -> None:
    size = fixed if fixed else any_size
    for i in range(start, stop):
        prefetch(address(out, index[min(i + 32, stop - 1)] * size))
        copy_row(address(out, index[i] * size), address(rows, i * size), size)


@intrinsic
def _burst(builder: Builder, to: Value, source: Value, fixed: Value) -> None:
    size = fixed.constant
    if size == 16:
        row = ir.VectorType(ir.IntType(64), 2).as_pointer()
        value = builder.load(builder.inttoptr(source, row), align=1)
        for number in range(_BURST):
            place = builder.add(to, integer(number * size))
            builder.store(value, builder.inttoptr(place, row), align=1)
    elif size:
        row = ir.IntType(8 * size).as_pointer()
        copies = splat(builder, builder.load(builder.inttoptr(source, row), align=1), _BURST)
        builder.store(copies, builder.inttoptr(to, copies.type.as_pointer()), align=1)


@Loop
def _repeat(
    chunk: int,
    start: int,
    stop: int,
    rows: Pointer,
    length: int,
    any_size: int,
    counts: Pointer,
    before: Pointer,
    blocks: int,
    block: int,
    total: int,
    out: Pointer,
    fixed: int,
) -> None:
    size = fixed if fixed else any_size
    stride = int(block != 0)  # Without blocks, every row has the one count.
    outer, skip, number, edge = start // total, start % total, 0, length
    if block:
        number = lower_bound(before, 0, blocks, skip + 1) - 1
        i, skip, edge = number * block, skip - before[number], min((number + 1) * block, length)
        while i < length - 1 and skip >= counts[i]:
            skip -= counts[i]
            i += 1
    else:
        i, skip = skip // counts[0], skip % counts[0]

    source = address(rows, (outer * length + i) * size)
    to, end = address(out, start * size), address(out, stop * size)
    count = counts[i * stride] - skip
    while True:
        if fixed and count <= _BURST and to + _BURST * size <= end:
            _burst(to, source, fixed)
            to += count * size
        else:
            last = min(to + count * size, end)
            while fixed and to + _BURST * size <= last:
                _burst(to, source, fixed)
                to += _BURST * size
            if fixed and to + _BURST * size <= end:
                _burst(to, source, fixed)
                to = last
            while to < last:
                copy_row(to, source, size)
                to += size
        if to == end:
            return
        source, i = source + size, i + 1
        if i == edge:
            i, number = (0, 0) if i == length else (i, number + 1)
            if block:  # Pass over the blocks whose counts are all zero.
                while number + 2 < blocks and before[number + 1] == before[number]:
                    source, i, number = source + block * size, i + block, number + 1
                edge = min(i + block, length)
        count = counts[i * stride]

"""Repeating rows. Chunks are cut from the output, so a few huge counts are shared out too."""

from __future__ import annotations

import numpy as np
from llvmlite import ir

from .._jit import Loop, Pointer, Split, intrinsic
from .._jit._emit import Builder, Value, integer, splat
from .._memory import empty
from .._plain import Buffer, checked_total
from ._machine import address
from ._rows import as_bytes, copy_row, fixed_size
from ._scan import block_totals
from ._search import lower_bound

_BURST = 8  # Copies of a narrow row that are written whatever its count. The next row overwrites.


def expand(split: Split, blocks: Buffer, counts: Buffer | int) -> Buffer:
    outer, length, inner = blocks.shape
    if isinstance(counts, int):
        total, block = counts * length, 0
        counts = before = np.array([counts], np.int64)
    else:
        block = split.step(512)
        before, union = block_totals(split, counts, block)
        # No count exceeds the OR of them all, so only a suspect total is summed again, exactly.
        total = int(before[-1]) if 0 <= union * length < 2**63 else checked_total(counts)
    out = empty((outer, total, inner), blocks.dtype)
    if out.size:
        size = inner * blocks.itemsize
        rows = as_bytes(blocks), length, size, counts, before, len(before), block
        _repeat(
            outer * total, split.step(size), *rows, total, as_bytes(out), fixed=fixed_size(size)
        )
    return out


@intrinsic
def _burst(builder: Builder, to: Value, source: Value, fixed: Value) -> None:
    size = fixed.constant
    if size == 16:
        row = ir.VectorType(ir.IntType(64), 2).as_pointer()
        value = builder.load(builder.inttoptr(source, row), align=1)
        for copy in range(_BURST):
            place = builder.add(to, integer(copy * size))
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
    outer, skip = start // total, start % total
    if block:
        number = lower_bound(before, 0, blocks, skip + 1) - 1
        i, skip = number * block, skip - before[number]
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
        source += size
        i = i + 1 if i + 1 < length else 0
        count = counts[i * stride]

"""Compressed rows times compressed rows, each output row summed in a table as wide as the matrix.

One pass counts each row's columns and a second fills them in. A tree of bits, 64 to a node, gives
a row's columns back in order without a sort.
"""

from __future__ import annotations

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import sparse_products

from .._instructions import address, lowest_bit, prefetch
from .._jit import Loop, Pointer, Scratch, Split
from .._memory import Buffer, empty
from .._rows import SUMMED, signed, wide_sum
from .lookups import marks_before
from .scans import prefix_sum
from .selection import compact


@implements(
    sparse_products.rows_times_rows,
    dtypes=SUMMED,
    # Each thread has tables as wide as the matrix, which must not dwarf the entries.
    when=lambda _, values, __, others, width: width <= max(values.size + others.size, 2**16),
    work=lambda _, values, right, others, __: (
        64 * values.size * (others.size // right.offsets.size + 1)
    ),
)
def rows_times_rows(
    split: Split,
    left: Segments[Buffer],
    left_values: Buffer,
    right: Segments[Buffer],
    right_values: Buffer,
    width: int,
) -> tuple[Segments[Buffer], Buffer]:
    runs = len(left.offsets) - 1
    spread = len(right.keys) // len(right.offsets) + 1
    step = split.step(4 * (len(left.keys) // (runs + 1) + 1) * spread)
    marks = Scratch(width, zeroed=True)
    counts = empty((runs,), np.int64)
    _count_columns(runs, step, *left, *right, marks, counts)
    offsets = prefix_sum(split, counts)
    keys, values = (empty((int(offsets[-1]),), x.dtype) for x in (right.keys, right_values))
    sums = Scratch(width, wide_sum(values.dtype), zeroed=True)
    tree = [Scratch((width >> shift) + 1, zeroed=True) for shift in (6, 12, 18)]
    operands = *left, signed(left_values), *right, signed(right_values)
    _fill_rows(runs, step, *operands, sums, *tree, offsets, keys, signed(values))
    kept = values != 0
    if kept.all():
        return Segments(offsets, keys), values
    keys, values = (compact(split, x[:, None], kept)[:, 0] for x in (keys, values))
    return Segments(marks_before(split, kept, offsets), keys), values


@Loop
def _count_columns(
    chunk: int,
    start: int,
    stop: int,
    left_offsets: Pointer,
    left: Pointer,
    right_offsets: Pointer,
    right: Pointer,
    marks: Pointer,
    counts: Pointer,
) -> None:
    final = left_offsets[stop] - 1
    for run in range(start, stop):
        count = 0
        for i in range(left_offsets[run], left_offsets[run + 1]):
            prefetch(address(right, right_offsets[left[min(i + 4, final)]]))
            for j in range(right_offsets[left[i]], right_offsets[left[i] + 1]):
                count += marks[right[j]] != run + 1
                marks[right[j]] = run + 1
        counts[run] = count


@Loop
def _fill_rows(
    chunk: int,
    start: int,
    stop: int,
    left_offsets: Pointer,
    left: Pointer,
    left_values: Pointer,
    right_offsets: Pointer,
    right: Pointer,
    right_values: Pointer,
    sums: Pointer,
    leaves: Pointer,
    branches: Pointer,
    roots: Pointer,
    offsets: Pointer,
    keys: Pointer,
    values: Pointer,
) -> None:
    final = left_offsets[stop] - 1
    for run in range(start, stop):
        for i in range(left_offsets[run], left_offsets[run + 1]):
            later = right_offsets[left[min(i + 4, final)]]
            prefetch(address(right, later))
            prefetch(address(right_values, later))
            value = left_values[i]
            for j in range(right_offsets[left[i]], right_offsets[left[i] + 1]):
                column = right[j]
                sums[column] += value * right_values[j]
                leaves[column >> 6] |= 1 << (column & 63)
                branches[column >> 12] |= 1 << (column >> 6 & 63)
                roots[column >> 18] |= 1 << (column >> 12 & 63)
        # Reading the tree and the sums leaves them zero for the next row.
        place, root = offsets[run], 0
        while place < offsets[run + 1]:
            root_bits, roots[root] = roots[root], 0
            while root_bits:
                branch = root << 6 | lowest_bit(root_bits)
                branch_bits, branches[branch] = branches[branch], 0
                while branch_bits:
                    leaf = branch << 6 | lowest_bit(branch_bits)
                    leaf_bits, leaves[leaf] = leaves[leaf], 0
                    while leaf_bits:
                        found = leaf << 6 | lowest_bit(leaf_bits)
                        keys[place], values[place], sums[found] = found, sums[found], 0
                        place += 1
                        leaf_bits &= leaf_bits - 1
                    branch_bits &= branch_bits - 1
                root_bits &= root_bits - 1
            root += 1

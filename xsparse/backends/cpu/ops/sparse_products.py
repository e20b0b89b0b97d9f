"""SpGEMM by Gustavson's method: each output row is summed in a table as wide as the matrix.

A chunk has the rows that start in its share of the terms and row ends. One pass counts each row's
columns and a second fills them in. A tree of bits, 64 to a node, gives a row's columns back in
order without a sort. A row that would make a chunk long is summed apart, in rounds.
"""

from __future__ import annotations

import numpy as np

from array_api.backend import Segments, implements
from xsparse.ops import sparse_products

from .._instructions import address, lowest_bit, prefetch
from .._jit import Loop, Pointer, Scratch, Split
from .._memory import Buffer, empty
from .._rows import SUMMED, first_run, signed, wide_sum
from .scans import prefix_sum

_MAX_STRETCH = 128  # How many times its usual work a chunk may take.


@implements(
    sparse_products.spgemm,
    dtypes=(*SUMMED, np.complex64, np.complex128),
    # Each thread has tables as wide as the matrix, which must not dwarf the entries.
    when=lambda _, values, __, others, width: width <= max(values.size + others.size, 2**16),
    work=lambda _, values, right, others, __: (
        64 * values.size * (others.size // right.offsets.size + 1)
    ),
)
def spgemm(
    split: Split,
    left: Segments[Buffer],
    left_values: Buffer,
    right: Segments[Buffer],
    right_values: Buffer,
    width: int,
) -> tuple[Segments[Buffer], Buffer]:
    runs, step = len(left.offsets) - 1, split.step(4)
    counts, longest = empty((runs,), np.int64), _MAX_STRETCH * step
    _count_terms(len(left.keys) + runs, step, *left, runs, right.offsets, longest, counts)
    operands = *left, signed(left_values), *right, signed(right_values)
    long_rows = {
        run: _long_row(run, longest, width, *operands)
        for run in np.flatnonzero(counts > longest).tolist()
    }
    counts[list(long_rows)] = 0  # The two passes skip a row that has no work.
    work = prefix_sum(split, counts)
    shares = int(work[-1]) + runs, step, work, runs
    _count_columns(*shares, *left, *right, Scratch(width, zeroed=True), counts)
    counts[list(long_rows)] = [len(columns) for columns, _ in long_rows.values()]
    offsets = prefix_sum(split, counts)
    keys, values = (empty((int(offsets[-1]),), x.dtype) for x in (right.keys, right_values))
    sums = Scratch(width, wide_sum(values.dtype), zeroed=True)
    tree = [Scratch((width >> shift) + 1, zeroed=True) for shift in (6, 12, 18)]
    _fill_rows(*shares, *operands, sums, *tree, offsets, keys, signed(values))
    with np.errstate(all="ignore"):
        for run, found in long_rows.items():
            own = slice(offsets[run], offsets[run + 1])
            keys[own], values[own] = found
    return Segments(offsets, keys), values


def _long_row(
    run: int, longest: int, width: int, offsets: Buffer, *operands: Buffer
) -> tuple[Buffer, Buffer]:
    """Return the columns and sums of one row, which a single thread adds up in rounds."""
    sums, is_met = np.zeros(width, wide_sum(operands[-1].dtype)), np.zeros(width, np.uint8)
    cursor = np.array([offsets[run], 0], np.int64)
    while cursor[0] < offsets[run + 1]:
        _add_terms(longest, longest, cursor, int(offsets[run + 1]), *operands, sums, is_met)
    columns = np.flatnonzero(is_met)
    return columns, sums[columns]


@Loop
def _add_terms(
    chunk: int,
    start: int,
    stop: int,
    cursor: Pointer,
    end: int,
    left: Pointer,
    left_values: Pointer,
    right_offsets: Pointer,
    right: Pointer,
    right_values: Pointer,
    sums: Pointer,
    is_met: Pointer,
) -> None:
    """Go on for about `stop` terms from `cursor`: a left entry, and how many of its are done."""
    i, done, room = cursor[0], cursor[1], stop
    while i < end and room > 0:
        first, row_end = right_offsets[left[i]] + done, right_offsets[left[i] + 1]
        last, value = min(first + room, row_end), left_values[i]
        for j in range(first, last):
            sums[right[j]] += value * right_values[j]
            is_met[right[j]] = 1
        room -= last - first + 1
        i, done = (i + 1, 0) if last == row_end else (i, done + last - first)
    cursor[0], cursor[1] = i, done


@Loop
def _count_terms(
    chunk: int,
    start: int,
    stop: int,
    left_offsets: Pointer,
    left: Pointer,
    runs: int,
    right_offsets: Pointer,
    longest: int,
    counts: Pointer,
) -> None:
    """Count each row's work, its entries and terms, as far as `longest` entries."""
    for run in range(first_run(left_offsets, runs, start), first_run(left_offsets, runs, stop)):
        begin, end = left_offsets[run], left_offsets[run + 1]
        count = end - begin
        for i in range(begin, min(end, begin + longest)):
            count += right_offsets[left[i] + 1] - right_offsets[left[i]]
        counts[run] = count


@Loop
def _count_columns(
    chunk: int,
    start: int,
    stop: int,
    work: Pointer,
    runs: int,
    left_offsets: Pointer,
    left: Pointer,
    right_offsets: Pointer,
    right: Pointer,
    marks: Pointer,
    counts: Pointer,
) -> None:
    final = left_offsets[runs] - 1
    for run in range(first_run(work, runs, start), first_run(work, runs, stop)):
        if work[run] == work[run + 1]:
            continue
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
    work: Pointer,
    runs: int,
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
    final = left_offsets[runs] - 1
    for run in range(first_run(work, runs, start), first_run(work, runs, stop)):
        if work[run] == work[run + 1]:
            continue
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

"""SpGEMM by Gustavson's method, on the "chunks" plan. The "groups" plan sorts the terms instead.

A chunk has the rows that start in its share of the terms, which `work` totals per left entry. It
has a table of `width` cells of its own. One launch counts each row's columns, and after a scan
another sums into the table and reads it out in order, by way of two levels of bits. The sums are
float64, since one cell may get every term.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types

from ._arithmetic import steps
from ._declare import FLOATS, Array, Indices, Int64s, NdItem, Plan, Sums, Values, inline, kernel
from ._pointers import builtin, from_bits
from ._team import join


@builtin
def _lowest_bit(_: Any, word: Any) -> Any:
    """Give the place of the lowest set bit of a word that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@inline
def _first_run(offsets: Array, runs: int, work: Array, step: int) -> int:
    """Find the first run that starts at or after so many steps, each a term or a run's end."""
    low = 0
    while low < runs:
        middle = (low + runs) >> 1
        if work[offsets[middle]] + middle < step:
            low = middle + 1
        else:
            runs = middle
    return low


@kernel()
def count_product_chunks(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    keys: Indices,
    runs: int,
    work: Int64s,
    right_offsets: Int64s,
    right_keys: Indices,
    width: int,
    tables: Int64s,
    counts: Int64s,
) -> None:
    """Count each row's distinct columns, by stamping each with the last row that had it."""
    team = join(item, plan)
    stamps = tables + team.tile * width
    for column in steps(0, width, 1):
        stamps[column] = -1
    first = _first_run(offsets, runs, work, team.start)
    for run in steps(first, _first_run(offsets, runs, work, team.stop), 1):
        count = 0
        for entry in steps(offsets[run], offsets[run + 1], 1):
            for term in steps(right_offsets[keys[entry]], right_offsets[keys[entry] + 1], 1):
                column = right_keys[term]
                count += stamps[column] != run
                stamps[column] = run
        counts[run] = count


@kernel(Values=FLOATS, Sums=("f8",))
def fill_product_chunks(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    keys: Indices,
    runs: int,
    work: Int64s,
    right_offsets: Int64s,
    right_keys: Indices,
    width: int,
    values: Values,
    right_values: Values,
    tables: Sums,
    bitmaps: Int64s,
    out_offsets: Int64s,
    out_keys: Indices,
    out: Values,
) -> None:
    """Write each row. A bitmap has 65 words per block."""
    team = join(item, plan)
    blocks, zero = (width + 4095) >> 12, from_bits(tables, 0)
    sums, coarse = tables + team.tile * width, bitmaps + team.tile * 65 * blocks
    fine = coarse + blocks
    for column in steps(0, width, 1):
        sums[column] = zero
    for word in steps(0, 65 * blocks, 1):
        coarse[word] = 0
    first = _first_run(offsets, runs, work, team.start)
    for run in steps(first, _first_run(offsets, runs, work, team.stop), 1):
        for entry in steps(offsets[run], offsets[run + 1], 1):
            value = values[entry]
            for term in steps(right_offsets[keys[entry]], right_offsets[keys[entry] + 1], 1):
                column = right_keys[term]
                sums[column] += value * right_values[term]
                fine[column >> 6] |= 1 << (column & 63)
                coarse[column >> 12] |= 1 << (column >> 6 & 63)
        slot = out_offsets[run]
        for block in steps(0, blocks, 1):
            words, coarse[block] = coarse[block], 0
            while words:
                word = block << 6 | _lowest_bit(words)
                columns, fine[word] = fine[word], 0
                while columns:
                    column = word << 6 | _lowest_bit(columns)
                    out_keys[slot], out[slot] = column, sums[column]
                    sums[column], slot, columns = zero, slot + 1, columns & (columns - 1)
                words &= words - 1

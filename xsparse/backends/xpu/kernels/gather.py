"""Picking rows of ``(outer, length, inner)`` words along the middle axis.

Tiles divide the output's words, so long and short rows balance alike, and no tile is empty. Row
``j`` comes from ``index[j]``, which is in range, or from ``j // repeats`` if `by_index` is zero. A
negative index counts from the end or, if `filled`, yields words that alternate `even` and `odd`.
"""

from __future__ import annotations

import numpy as np

from ._arithmetic import divide, steps
from ._declare import EVERY_WIDTH, Divisor, Indices, NdItem, Plan, Words, kernel
from ._pointers import from_bits
from ._team import join
from ._vectors import load_vector, store_vector, vector_length


@kernel(Words=EVERY_WIDTH)
def gather_chunks(
    item: NdItem,
    plan: Plan,
    blocks: Words,
    length: int,
    inner: Divisor,
    rows: Divisor,
    index: Indices,
    by_index: int,
    repeats: Divisor,
    filled: int,
    even: int,
    odd: int,
    out: Words,
) -> None:
    """Walk the tile row by row, copying vectors where a row is long enough."""
    team = join(item, plan)
    width = vector_length(out)
    row, column = divide(team.start, inner)
    block, row = divide(row, rows)
    slot = team.start
    while slot < team.stop:
        source = blocks + block * length * inner.value
        if inner.value == 1 and by_index and not filled:
            count = min(rows.value - row, team.stop - slot)
            for step in steps(0, count, 1):
                pick = index[row + step]
                out[slot + step] = source[pick + (length & (pick >> 63))]
            slot += count
        elif inner.value == 1 and by_index and length:
            # Without a branch: in a merge, whether an entry is absent cannot be predicted.
            count = min(rows.value - row, team.stop - slot)
            for step in steps(0, count, 1):
                pick = index[row + step]
                absent = pick >> 63
                word = np.int64(source[pick & ~absent])
                out[slot + step] = from_bits(out, word & ~absent | even & absent)
            slot += count
        else:
            while row < rows.value and slot < team.stop:
                pick = index[row] if by_index else divide(row, repeats)[0]
                count = min(inner.value - column, team.stop - slot)
                start = (pick + (length & (pick >> 63))) * inner.value + column
                if filled and pick < 0:
                    for step in steps(0, count, 1):
                        out[slot + step] = from_bits(out, odd if (column + step) & 1 else even)
                elif count >= width:
                    for step in steps(0, count - width, width):
                        store_vector(out, slot + step, load_vector(source, start + step))
                    last = count - width
                    store_vector(out, slot + last, load_vector(source, start + last))
                else:
                    for step in steps(0, count, 1):
                        out[slot + step] = source[start + step]
                slot, row, column = slot + count, row + 1, 0
        block, row = block + 1, 0


@kernel(Words=EVERY_WIDTH)
def gather_groups(
    item: NdItem,
    plan: Plan,
    blocks: Words,
    length: int,
    inner: Divisor,
    rows: Divisor,
    index: Indices,
    by_index: int,
    repeats: Divisor,
    filled: int,
    even: int,
    odd: int,
    out: Words,
) -> None:
    """Copy one word at a time, adjacent lanes writing adjacent words."""
    team = join(item, plan)
    for slot in steps(team.start + team.lane, team.stop, team.lanes):
        row, column = divide(slot, inner)
        block, row = divide(row, rows)
        pick = index[row] if by_index else divide(row, repeats)[0]
        if filled and pick < 0:
            out[slot] = from_bits(out, odd if column & 1 else even)
        else:
            pick += length & (pick >> 63)
            out[slot] = blocks[(block * length + pick) * inner.value + column]

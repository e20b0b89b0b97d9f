"""Placing rows in a filled array.

A work-item moves one word at a time. The fill is a launch of its own, so that it is over before any
row is written. The index is unique and in range, so no two work-items write the same word.
"""

from __future__ import annotations

import numpy as np

from ._arithmetic import divide, steps
from ._declare import EVERY_WIDTH, Bytes, Divisor, Indices, NdItem, Plan, Words, kernel
from ._pointers import retype
from ._team import join


@kernel()
def fill(item: NdItem, plan: Plan, even: int, odd: int, tail: int, out: Bytes) -> None:
    """Alternate two 8-byte words through an aligned array, then write `tail` more bytes."""
    team = join(item, plan)
    words = retype(out, np.int64)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        words[place] = odd if place & 1 else even
    if team.tile == 0:
        for place in steps(team.lane, tail, team.lanes):
            out[8 * team.size + place] = even >> (8 * place)


@kernel(Words=EVERY_WIDTH)
def scatter(
    item: NdItem, plan: Plan, rows: Words, width: Divisor, index: Indices, out: Words
) -> None:
    """Copy each word of `rows` to its place."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        row, column = divide(place, width)
        out[index[row] * width.value + column] = rows[place]

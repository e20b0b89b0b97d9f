"""Placing rows in a filled array.

A work-item moves one word at a time. An earlier launch has filled the array. The index is unique
and in range, so no two work-items write the same word.
"""

from __future__ import annotations

from ._arithmetic import divide, steps
from ._declare import EVERY_WIDTH, Divisor, Indices, NdItem, Plan, Words, kernel
from ._team import join


@kernel(Words=EVERY_WIDTH)
def scatter(
    item: NdItem, plan: Plan, rows: Words, width: Divisor, index: Indices, out: Words
) -> None:
    """Copy each word of `rows` to its place."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        row, column = divide(place, width)
        out[index[row] * width.value + column] = rows[place]

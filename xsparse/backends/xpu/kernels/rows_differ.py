"""Marking the rows that hold anything but a fill value.

Items are compared as bits, so one build serves every dtype of a width: a word equals the fill if,
after a mask that drops a float's sign where it must not count, it lies in a range. `tests` has the
mask, least and greatest for even words and then for odd ones, the two parts of a complex number.
A work-item examines one piece of a row at a time. Where rows have several pieces, the caller has
cleared `out`, and work-items that race all write 1.
"""

from __future__ import annotations

import numpy as np

from ._arithmetic import divide, steps
from ._declare import EVERY_WIDTH, Bytes, Divisor, Int64s, NdItem, Plan, Words, kernel
from ._team import join


@kernel(Words=EVERY_WIDTH)
def rows_differ(
    item: NdItem,
    plan: Plan,
    rows: Words,
    width: int,
    pieces: Divisor,
    span: int,
    tests: Int64s,
    out: Bytes,
) -> None:
    """Examine rows of `width` words, each in `pieces` pieces of `span`."""
    team = join(item, plan)
    if width == 1:
        mask, least, greatest = tests[0], tests[1], tests[2]
        for row in steps(team.start + team.lane, team.stop, team.lanes):
            bits = np.int64(rows[row]) & mask
            out[row] = (bits < least) | (bits > greatest)
        return
    if width == 2:
        for row in steps(team.start + team.lane, team.stop, team.lanes):
            even, odd = np.int64(rows[2 * row]) & tests[0], np.int64(rows[2 * row + 1]) & tests[3]
            out[row] = (even < tests[1]) | (even > tests[2]) | (odd < tests[4]) | (odd > tests[5])
        return
    for slot in steps(team.start + team.lane, team.stop, team.lanes):
        row, piece = divide(slot, pieces)
        differs = False
        for column in steps(piece * span, min(piece * span + span, width), 1):
            test = tests + 3 * (column & 1)
            bits = np.int64(rows[row * width + column]) & test[0]
            differs |= (bits < test[1]) | (bits > test[2])
        if differs or pieces.value == 1:
            out[row] = differs

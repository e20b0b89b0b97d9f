"""Making a strided view contiguous.

A work-item finds where each of its output words lies in the view. `axes` has, for each axis from
the last, a divisor for its extent and then its stride in words, which may be zero or negative.
"""

from __future__ import annotations

from ._arithmetic import divide, divisor_at, steps
from ._declare import EVERY_WIDTH, Int64s, NdItem, Plan, Words, kernel
from ._team import join


@kernel(Words=EVERY_WIDTH)
def copy_strided(
    item: NdItem, plan: Plan, memory: Words, origin: int, axes: Int64s, rank: int, out: Words
) -> None:
    """Copy the view whose first word is ``memory[origin]``. It has at least one axis."""
    team = join(item, plan)
    for slot in steps(team.start + team.lane, team.stop, team.lanes):
        place, rest = origin, slot
        for axis in steps(0, 4 * rank - 4, 4):
            rest, coordinate = divide(rest, divisor_at(axes, axis))
            place += coordinate * axes[axis + 3]
        out[slot] = memory[place + rest * axes[4 * rank - 1]]

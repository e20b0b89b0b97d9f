"""What a matrix's absent zeros add to its product with a vector: NaN, or nearly always nothing.

The device settles that alone, so a product does not make the host wait.
"""

from __future__ import annotations

from ._arithmetic import steps
from ._declare import BOTH_PLANS, FLOATS, Indices, Int64s, NdItem, Plan, Values, inline, kernel
from ._pointers import from_bits
from ._team import join, publish_total, scan


@inline
def _count_special(vector: Values, start: int, stop: int, step: int) -> int:
    count = 0
    for place in steps(start, stop, step):
        count += vector[place] - vector[place] != 0
    return count


@kernel(plans=BOTH_PLANS, Values=FLOATS)
def count_special(item: NdItem, plan: Plan, vector: Values, counts: Int64s) -> None:
    """Count each tile's NaNs and infinities."""
    team = join(item, plan)
    own = _count_special(vector, team.start + team.lane, team.stop, team.lanes)
    publish_total(team, own, counts)


@kernel(plans=BOTH_PLANS, Values=FLOATS)
def spoil_rows(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    columns: Indices,
    vector: Values,
    length: int,
    counts: Int64s,
    parts: int,
    nan: int,
    out: Values,
) -> None:
    """Write NaN where a row misses one of them: those counted, and those of the first `length`."""
    team = join(item, plan)
    own = _count_special(vector, team.lane, length, team.lanes)
    for part in steps(team.lane, parts, team.lanes):
        own += counts[part]
    special = scan(team, own)[1]
    for row in steps(team.start + team.lane, team.stop if special else 0, team.lanes):
        met = 0
        for entry in steps(offsets[row], offsets[row + 1], 1):
            met += _count_special(vector, columns[entry], columns[entry] + 1, 1)
        if met < special:
            out[row] = from_bits(out, nan)

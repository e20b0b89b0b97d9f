"""Copying between strided views, which also fills one.

A lane of a work-group finds each of its words in both views. A work-group of one goes a row at a
time. The views do not overlap, and the target has no item twice.
"""

from __future__ import annotations

from ._arithmetic import steps
from ._codes import IN_MEMORY
from ._declare import BOTH_PLANS, EVERY_WIDTH, Int64s, NdItem, Plan, Words, kernel
from ._packs import zero_pack
from ._pointers import from_bits
from ._team import join
from ._views import copy_row, locate, row_at, view_of


@kernel(plans=BOTH_PLANS, Words=EVERY_WIDTH)
def copy(
    item: NdItem,
    plan: Plan,
    layout: int,
    table: Int64s,
    source: Words,
    source_origin: int,
    target: Words,
    target_origin: int,
) -> None:
    """Copy each word of `source` to its place in `target`."""
    team = join(item, plan)
    zero, number = zero_pack(plan[4], source), from_bits(source, source_origin)
    old = view_of(zero, source, source_origin, layout, table, 0)
    new = view_of(zero, target, target_origin, layout, table, 1)
    first, is_fill = team.start + team.lane, not old.form & IN_MEMORY
    while first < team.stop:
        count, old_stride = row_at(old, first, team.stop - first) if team.solo else (1, 0)
        count, stride = row_at(new, first, count) if team.solo else (1, 0)
        out = target + locate(new, first)
        if is_fill:
            out[0] = number
        row = out if is_fill else source + locate(old, first)
        if stride == 1:
            copy_row(zero, row, old_stride, count, out)
        elif team.solo or not is_fill:
            for place in steps(0, count, 1):
                out[place * stride] = row[place * old_stride]
        first += count * team.lanes

"""Counting up, and the lengths and members of segments. Each is a map, in a single launch."""

from __future__ import annotations

from ._arithmetic import gallop, steps
from ._declare import Indices, Int64s, NdItem, Plan, kernel
from ._team import join


@kernel()
def count_up(item: NdItem, plan: Plan, out: Int64s) -> None:
    """Write each place's number."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        out[place] = place


@kernel()
def lengths(item: NdItem, plan: Plan, offsets: Indices, out: Indices) -> None:
    """Write the difference between each offset and the next."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        out[place] = offsets[place + 1] - offsets[place]


@kernel()
def ranges(
    item: NdItem, plan: Plan, offsets: Int64s, runs: int, starts: Indices, step: int, out: Int64s
) -> None:
    """Count from each run's start by `step`. Tiles divide the output, however long the runs are."""
    team = join(item, plan)
    following, end, base = 0, 0, 0
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        if place >= end:
            following = gallop(offsets, following + 1, runs, place + 1)
            end, base = offsets[following], starts[following - 1] - offsets[following - 1] * step
        out[place] = base + place * step

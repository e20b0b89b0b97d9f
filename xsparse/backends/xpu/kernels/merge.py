"""The union of two sets of sorted runs.

A work-item merges its piece of the path in `_merge_path`. Merging costs far more than copying, so
it is done in one launch: each tile writes where its keys would start if none were shared or
dropped, and leaves that slot and its range of runs in `marks`. After a scan of the tiles' `totals`,
a second launch closes the gaps.
"""

from __future__ import annotations

from typing import Any

from ._arithmetic import steps
from ._declare import BOTH_PLANS, Array, Int64s, Keys, NdItem, Plan, Words, inline, kernel
from ._merge_path import MergeInputs, tile_merger
from ._team import Team, join
from ._vectors import load_vector, store_vector, vector_length


@inline
def _note_places(
    places: Any, slot: int, i: int, j: int, in_left: bool, in_right: bool, writing: bool, _: bool
) -> int:
    if writing:
        places[0][slot] = i | (in_left - 1)
        places[1][slot] = j | (in_right - 1)
    return 1


_merge_tile = tile_merger(_note_places)


@kernel(plans=BOTH_PLANS, Keys=("i4", "i8"))
def merge(
    item: NdItem,
    plan: Plan,
    left_offsets: Int64s,
    left: Keys,
    right_offsets: Int64s,
    right: Keys,
    runs: int,
    marks: Int64s,
    totals: Int64s,
    offsets: Int64s,
    keys: Keys,
    from_left: Int64s,
    from_right: Int64s,
) -> None:
    """Write the union with each key's place on either side, or -1."""
    sides = MergeInputs(left_offsets, left, right_offsets, right)
    places = (from_left, from_right)
    _merge_tile(join(item, plan), sides, runs, marks, totals, offsets, keys, places)


@inline
def _move(team: Team, spread: Array, start: int, out: Array, slot: int, count: int) -> None:
    width, done = vector_length(out), 0
    while team.solo and done + width <= count:
        store_vector(out, slot + done, load_vector(spread, start + done))
        done += width
    for place in steps(done + team.lane, count, team.lanes):
        out[slot + place] = spread[start + place]


@kernel(plans=BOTH_PLANS, Words=("u4",))
def close_gaps(
    item: NdItem,
    plan: Plan,
    marks: Int64s,
    bases: Int64s,
    spread: Words,
    width: int,
    out: Words,
    with_offsets: int,
    offsets: Int64s,
) -> None:
    """Move each tile's items of `width` words, and, once, the offsets of the runs that it ended."""
    team = join(item, plan)
    mark, base = marks + 3 * team.tile, bases[team.tile]
    count = bases[team.tile + 1] - base
    _move(team, spread, mark[0] * width, out, base * width, count * width)
    if with_offsets:
        for run in steps(mark[1] + team.lane, mark[2], team.lanes):
            offsets[run + 1] += base - mark[0]
        if team.tile == 0 and team.lane == 0:
            offsets[0] = 0

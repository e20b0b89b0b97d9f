"""Walking two sets of sorted runs together, from any step of the way.

The path takes one step per key of either side and one at the end of each run. Cutting it into equal
pieces therefore balances skewed runs, empty runs and one huge run alike.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ._arithmetic import small_quotient
from ._declare import Array, inline
from ._team import Team, scan


class MergeInputs(NamedTuple):
    """The offsets and keys of both sides."""

    left_offsets: Array
    left: Array
    right_offsets: Array
    right: Array


class Cut(NamedTuple):
    """A point on the path: the run that it is in, and the keys of each side before it."""

    run: int
    i: int
    j: int


@inline
def _cut(sides: MergeInputs, step: int, earlier: Cut, later: Cut) -> Cut:
    """Find the point after `step` steps, between two others. It never parts equal keys."""
    run, high = earlier.run, later.run
    while run < high:
        middle = (run + high + 1) >> 1
        if sides.left_offsets[middle] + sides.right_offsets[middle] + middle <= step:
            run = middle
        else:
            high = middle - 1
    first_i, first_j, taken = sides.left_offsets[run], sides.right_offsets[run], step - run
    if taken == first_i + first_j:
        return Cut(run, first_i, first_j)
    stop_j = sides.right_offsets[run + 1]
    i = max(max(first_i, earlier.i), taken - stop_j)
    high = min(min(sides.left_offsets[run + 1], later.i), taken - first_j)
    while i < high:
        middle = (i + high) >> 1
        if sides.left[middle] <= sides.right[taken - middle - 1]:
            i = middle + 1
        else:
            high = middle
    j = taken - i
    if i > first_i and j < stop_j and sides.left[i - 1] == sides.right[j]:
        j += 1
    return Cut(run, i, j)


def tile_merger(visit: Callable[..., int]) -> Callable[..., None]:
    """Make the function that merges a tile, calling `visit` at each key of the union.

    ``visit(payload, slot, i, j, in_left, in_right, writing, stray)`` returns 1 to keep the key. If
    `writing`, it stores what goes with a kept key at `slot`; if `stray`, it may do so for any key.
    """

    @inline
    def walk(
        sides: MergeInputs,
        start: Cut,
        stop: Cut,
        slot: int,
        writing: bool,
        stray: bool,
        offsets: Array,
        keys: Array,
        payload: Any,
    ) -> int:
        run, i, j = start
        while run <= stop.run:
            stop_i = sides.left_offsets[run + 1] if run < stop.run else stop.i
            stop_j = sides.right_offsets[run + 1] if run < stop.run else stop.j
            while (i < stop_i) & (j < stop_j):
                left, right = sides.left[i], sides.right[j]
                kept = visit(payload, slot, i, j, left <= right, right <= left, writing, stray)
                if writing and (stray or kept):
                    keys[slot] = min(left, right)
                slot, i, j = slot + kept, i + (left <= right), j + (right <= left)
            while (i < stop_i) | (j < stop_j):
                in_left = i < stop_i
                kept = visit(payload, slot, i, j, in_left, not in_left, writing, stray)
                if writing and (stray or kept):
                    keys[slot] = sides.left[i] if in_left else sides.right[j]
                slot, i, j = slot + kept, i + in_left, j + (not in_left)
            if writing and run < stop.run:
                offsets[run + 1] = slot
            run += 1
        return slot

    @inline
    def merge_tile(
        team: Team,
        sides: MergeInputs,
        runs: int,
        marks: Array,
        totals: Array,
        offsets: Array,
        keys: Array,
        payload: Any,
    ) -> None:
        origin, end = Cut(0, 0, 0), Cut(runs, sides.left_offsets[runs], sides.right_offsets[runs])
        first = _cut(sides, team.start, origin, end)
        last = _cut(sides, team.stop, first, end)
        slot = first.i + first.j
        if team.solo:
            total = walk(sides, first, last, slot, True, True, offsets, keys, payload) - slot
        else:
            grain = small_quotient(team.stop - team.start + team.lanes - 1, team.lanes)
            step = min(team.start + grain * team.lane, team.stop)
            start = _cut(sides, step, first, last)
            stop = _cut(sides, min(step + grain, team.stop), start, last)
            count = walk(sides, start, stop, 0, False, False, offsets, keys, payload)
            before, total = scan(team, count)
            walk(sides, start, stop, slot + before, True, False, offsets, keys, payload)
        if team.lane == 0:
            totals[team.tile] = total
            mark = marks + 3 * team.tile
            mark[0], mark[1], mark[2] = slot, first.run, last.run

    return merge_tile

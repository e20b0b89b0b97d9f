"""Conversions between coordinates, linear keys and compressed runs.

Most are maps: a work-item converts one entry at a time, in a single launch. Nothing is negative or
overflows. `axes` has, for each axis from the last, a divisor for its extent and then a weight.
"""

from __future__ import annotations

from ._arithmetic import divide, divisor_at, gallop, steps
from ._declare import Bytes, Divisor, Indices, Int64s, NdItem, Plan, kernel
from ._team import join

_LONG_RUN = 32  # Keys. Dividing so many costs more than one mispredicted branch.


@kernel()
def ravel(
    item: NdItem, plan: Plan, coordinates: Indices, weights: Int64s, rank: int, keys: Int64s
) -> None:
    """Sum each column of `coordinates`, weighted."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        key = 0
        for axis in steps(0, rank, 1):
            key += coordinates[axis * team.size + place] * weights[axis]
        keys[place] = key


@kernel()
def unravel(
    item: NdItem, plan: Plan, keys: Int64s, axes: Int64s, rank: int, weighted: int, out: Int64s
) -> None:
    """Write each key's coordinates as a column or, if `weighted`, their weighted sum."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        rest, key = keys[place], 0
        for axis in steps(0, rank, 1):
            rest, coordinate = divide(rest, divisor_at(axes, 4 * axis))
            key += coordinate * axes[4 * axis + 3]
            if not weighted:
                out[(rank - 1 - axis) * team.size + place] = coordinate
        if weighted:
            out[place] = key


@kernel()
def join_keys(
    item: NdItem, plan: Plan, offsets: Int64s, runs: int, columns: Indices, width: int, out: Int64s
) -> None:
    """Write ``run * width + column``. Tiles divide the entries, however long the runs are."""
    team = join(item, plan)
    following, end = 0, 0
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        if place >= end:
            following = gallop(offsets, following + 1, runs, place + 1)
            end = offsets[following]
        out[place] = (following - 1) * width + columns[place]


@kernel()
def run_starts(
    item: NdItem, plan: Plan, keys: Int64s, length: int, width: int, offsets: Int64s
) -> None:
    """Count the sorted keys below each multiple of `width`."""
    team = join(item, plan)
    found = 0
    for run in steps(team.start + team.lane, team.stop, team.lanes):
        found = gallop(keys, found, length, run * width)
        offsets[run] = found


@kernel()
def key_columns_groups(
    item: NdItem, plan: Plan, keys: Int64s, width: Divisor, columns: Indices
) -> None:
    """Write each key's remainder."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        columns[place] = divide(keys[place], width)[1]


@kernel()
def split_keys_chunks(
    item: NdItem, plan: Plan, keys: Int64s, width: Divisor, runs: int, offsets: Int64s, out: Indices
) -> None:
    """Do `run_starts` and `key_columns` in one pass. There is at least one key.

    A tile owns the offsets after the run of the key before it, up to the run of its last key.
    """
    team = join(item, plan)
    first = divide(keys[team.start - 1], width)[0] if team.start else -1
    last = divide(keys[team.stop - 1], width)[0]
    for run in steps(first, last, 1):
        offsets[run + 1] = team.start
    place, base = team.start, last * width.value
    if team.stop - team.start > _LONG_RUN * (last - first):
        for run in steps(first, last, 1):
            least = run * width.value
            while keys[place] < least + width.value:
                out[place] = keys[place] - least
                place += 1
            offsets[run + 1] = place
    # In short runs every key claims to be the last, so that no branch depends on their lengths.
    while keys[place] < base:
        run, out[place] = divide(keys[place], width)
        place += 1
        offsets[run + 1] = place
    for rest in steps(place, team.stop, 1):
        out[rest] = keys[rest] - base
    end = team.start
    for run in steps(first, last, 1):
        end = offsets[run + 1] = max(end, offsets[run + 1])
    for run in steps(last, runs if team.stop == team.size else last, 1):
        offsets[run + 1] = team.size


@kernel()
def mark_edges(item: NdItem, plan: Plan, keys: Indices, edges: Bytes) -> None:
    """Mark both ends, and where a key differs from the one before. The launch covers n + 1."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        edges[place] = place == 0 or place == team.size - 1 or keys[place] != keys[place - 1]


@kernel()
def find_disorder(item: NdItem, plan: Plan, keys: Indices, found: Int64s) -> None:
    """Set a cleared flag if a key is not below the next. The launch covers n - 1."""
    team = join(item, plan)
    disordered = False
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        disordered |= keys[place] >= keys[place + 1]
    if disordered:
        found[0] = 1

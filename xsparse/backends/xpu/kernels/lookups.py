"""Searching within compressed rows, and copying ranges. Each is a single launch."""

from __future__ import annotations

from ._arithmetic import divide, gallop, lower_bound, steps
from ._declare import EVERY_WIDTH, Divisor, Indices, Int64s, NdItem, Plan, Words, kernel
from ._team import join
from ._vectors import load_vector, store_vector, vector_length


@kernel()
def search_rows(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    columns: Indices,
    width: Divisor,
    queries: Int64s,
    exact: int,
    out: Int64s,
) -> None:
    """Count the entries before each position. That at the end of the last row reads no row."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        run, column = divide(queries[place], width)
        start = offsets[run]
        end = offsets[run + 1] if column or exact else start
        found = lower_bound(columns, start, end, column)
        out[place] = -1 if exact and (found == end or columns[found] != column) else found


@kernel(Words=EVERY_WIDTH)
def take_ranges_chunks(
    item: NdItem,
    plan: Plan,
    rows: Words,
    words: int,
    inner: Divisor,
    starts: Int64s,
    offsets: Int64s,
    runs: int,
    out: Words,
) -> None:
    """Copy whole pairs of vectors, which the next range overwrites, so short ones do not branch."""
    team = join(item, plan)
    width, slot = vector_length(out), team.start
    run = lower_bound(offsets, 0, runs, divide(slot, inner)[0] + 1) - 1
    while slot < team.stop:
        shift = (starts[run] - offsets[run]) * inner.value
        end = min(offsets[run + 1] * inner.value, team.stop)
        if end + 2 * width <= min(team.stop, words - shift):
            for place in steps(slot, end, 2 * width):
                store_vector(out, place, load_vector(rows, shift + place))
                store_vector(out, place + width, load_vector(rows, shift + place + width))
        else:
            for place in steps(slot, end, 1):
                out[place] = rows[shift + place]
        slot, run = end, run + 1


@kernel(Words=EVERY_WIDTH)
def take_ranges_groups(
    item: NdItem,
    plan: Plan,
    rows: Words,
    words: int,
    inner: Divisor,
    starts: Int64s,
    offsets: Int64s,
    runs: int,
    out: Words,
) -> None:
    """Copy words, adjacent lanes adjacent ones. Tiles divide the output, whatever the ranges."""
    team = join(item, plan)
    following, slot = 0, team.start + team.lane
    while slot < team.stop:
        following = gallop(offsets, following + 1, runs, divide(slot, inner)[0] + 1)
        source = rows + (starts[following - 1] - offsets[following - 1]) * inner.value
        end = min(offsets[following] * inner.value, team.stop)
        while slot < end:
            out[slot] = source[slot]
            slot += team.lanes

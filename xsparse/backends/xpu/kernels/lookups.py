"""Searching within compressed rows, and copying ranges. Each is a single launch."""

from __future__ import annotations

from ._arithmetic import divide, gallop, lower_bound, steps
from ._declare import EVERY_WIDTH, Divisor, Indices, Int64s, NdItem, Plan, Words, kernel
from ._team import join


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
def take_ranges(
    item: NdItem,
    plan: Plan,
    rows: Words,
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

"""Sums and counts by index on the "chunks" plan. The "groups" plan sorts the index instead.

Each chunk adds into a table of its own, of `cells` cells, and a second launch adds up the tables,
so nothing is atomic. Floats are added as float64, since one cell may get every entry.
"""

from __future__ import annotations

from ._arithmetic import steps
from ._declare import FLOATS, Indices, Int64s, NdItem, Plan, Sums, Values, inline, kernel
from ._team import Team, join


@inline
def _tally(team: Team, rows: Values, width: int, index: Indices, cells: int, tables: Sums) -> None:
    table = tables + cells * team.tile
    for cell in steps(0, cells, 1):
        table[cell] = 0
    if width == 1:
        for entry in steps(team.start, team.stop, 1):
            table[index[entry]] += rows[entry]
        return
    for entry in steps(team.start, team.stop, 1):
        row = table + index[entry] * width
        for column in steps(0, width, 1):
            row[column] += rows[entry * width + column]


@kernel(Values=FLOATS, Sums=("f8",))
def tally_rows_chunks(
    item: NdItem, plan: Plan, rows: Values, width: int, index: Indices, cells: int, tables: Sums
) -> None:
    """Add each row to the row of the chunk's table that it names."""
    _tally(join(item, plan), rows, width, index, cells, tables)


@kernel()
def tally_integers_chunks(
    item: NdItem, plan: Plan, rows: Int64s, width: int, index: Indices, cells: int, tables: Int64s
) -> None:
    """Do `tally_rows_chunks` for integers."""
    _tally(join(item, plan), rows, width, index, cells, tables)


@kernel(Values=FLOATS, Sums=("f8",))
def add_tallies_chunks(item: NdItem, plan: Plan, tables: Sums, count: int, out: Values) -> None:
    """Add `count` tables into the first, and round that. The launch covers their cells."""
    team = join(item, plan)
    for table in steps(team.size, count * team.size, team.size):
        for cell in steps(team.start, team.stop, 1):
            tables[cell] += tables[table + cell]
    for cell in steps(team.start, team.stop, 1):
        out[cell] = tables[cell]


@kernel()
def tally_index_chunks(
    item: NdItem, plan: Plan, index: Indices, cells: int, tables: Int64s
) -> None:
    """Count each number in the chunk's table."""
    team = join(item, plan)
    table = tables + cells * team.tile
    for cell in steps(0, cells, 1):
        table[cell] = 0
    for entry in steps(team.start, team.stop, 1):
        table[index[entry]] += 1


@kernel()
def add_counts_chunks(item: NdItem, plan: Plan, tables: Int64s, count: int, out: Int64s) -> None:
    """Add up `count` tables. The launch covers their cells."""
    team = join(item, plan)
    for cell in steps(team.start, team.stop, 1):
        total = 0
        for place in steps(cell, count * team.size, team.size):
            total += tables[place]
        out[cell] = total

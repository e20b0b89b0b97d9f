"""Sums and counts by index on the "chunks" plan. The "groups" plan sorts the index instead.

Each chunk adds into a table of its own, of `cells` cells, and a second launch adds up the tables,
so nothing is atomic. A float cell is a sum and its rounding error, as in Kahan's summation, since
one cell may get every entry.
"""

from __future__ import annotations

from typing import Any

from ._arithmetic import steps
from ._declare import FLOATS, Array, Indices, Int64s, NdItem, Plan, Values, inline, kernel
from ._pointers import from_bits
from ._team import join


@inline
def _add(cell: Array, value: Any) -> None:
    before, term = cell[0], value - cell[1]
    after = before + term
    error = (after - before) - term
    cell[0], cell[1] = after, error
    # An infinite sum has no error, and must not turn into NaN by way of one.
    if error - error != error - error:
        cell[1] = from_bits(cell, 0)


@kernel(Values=FLOATS)
def tally_rows_chunks(
    item: NdItem, plan: Plan, rows: Values, width: int, index: Indices, cells: int, tables: Values
) -> None:
    """Add each row to the row of the chunk's table that it names."""
    team = join(item, plan)
    table = tables + 2 * cells * team.tile
    for place in steps(0, 2 * cells, 1):
        table[place] = from_bits(table, 0)
    if width == 1:
        for entry in steps(team.start, team.stop, 1):
            _add(table + 2 * index[entry], rows[entry])
        return
    for entry in steps(team.start, team.stop, 1):
        row = table + 2 * index[entry] * width
        for column in steps(0, width, 1):
            _add(row + 2 * column, rows[entry * width + column])


@kernel(Values=FLOATS)
def add_tallies_chunks(item: NdItem, plan: Plan, tables: Values, count: int, out: Values) -> None:
    """Add up `count` tables. The launch covers their cells."""
    team = join(item, plan)
    for cell in steps(team.start, team.stop, 1):
        out[cell] = tables[2 * cell]
    for table in steps(team.size, count * team.size, team.size):
        for cell in steps(team.start, team.stop, 1):
            out[cell] += tables[2 * (table + cell)]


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

"""A transposed SpMM on the "chunks" plan, as `tally` sums by index. "groups" sorts the pattern.

A launch covers the entries and one more, and a tile has the rows that start in it.
"""

from __future__ import annotations

from ._arithmetic import lower_bound, steps
from ._declare import FLOATS, Indices, Int64s, NdItem, Plan, Sums, Values, inline, kernel
from ._team import join


@inline
def _scatter(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    columns: Indices,
    runs: int,
    values: Values,
    dense: Values,
    width: int,
    cells: int,
    tables: Sums,
) -> None:
    """Multiply by the transpose, into a table of the chunk's own as `tally_rows_chunks` does."""
    team = join(item, plan)
    first = lower_bound(offsets, 0, runs, team.start)
    last = lower_bound(offsets, first, runs, team.stop)
    table = tables + cells * team.tile
    for cell in steps(0, cells, 1):
        table[cell] = 0
    for run in steps(first, last, 1):
        if width == 1:
            factor = dense[run]
            for entry in steps(offsets[run], offsets[run + 1], 1):
                table[columns[entry]] += values[entry] * factor
            continue
        for entry in steps(offsets[run], offsets[run + 1], 1):
            row, value = table + columns[entry] * width, values[entry]
            for column in steps(0, width, 1):
                row[column] += value * dense[run * width + column]


@kernel(Values=FLOATS, Sums=("f8",))
def spmm_scatter_chunks(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    columns: Indices,
    runs: int,
    values: Values,
    dense: Values,
    width: int,
    cells: int,
    tables: Sums,
) -> None:
    """Do `_scatter` for floats."""
    _scatter(item, plan, offsets, columns, runs, values, dense, width, cells, tables)


@kernel()
def spmm_scatter_integers_chunks(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    columns: Indices,
    runs: int,
    values: Int64s,
    dense: Int64s,
    width: int,
    cells: int,
    tables: Int64s,
) -> None:
    """Do `_scatter` for integers."""
    _scatter(item, plan, offsets, columns, runs, values, dense, width, cells, tables)

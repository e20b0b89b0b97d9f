"""Products of compressed rows and a dense matrix on the "chunks" plan, a row at a time.

A launch covers the entries and one more, and a tile has the rows that start in it.
"""

from __future__ import annotations

from ._arithmetic import lower_bound, steps
from ._declare import FLOATS, Indices, Int64s, NdItem, Plan, Sums, Values, inline, kernel
from ._team import Team, join


@inline
def _own_rows(team: Team, offsets: Int64s, runs: int) -> tuple[int, int]:
    return lower_bound(offsets, 0, runs, team.start), lower_bound(offsets, 0, runs, team.stop)


@kernel()
def integer_products_chunks(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    columns: Indices,
    runs: int,
    values: Int64s,
    dense: Int64s,
    width: int,
    out: Int64s,
) -> None:
    """Sum each row's products. Unsigned ones have the same bits."""
    first, last = _own_rows(join(item, plan), offsets, runs)
    for run in steps(first, last, 1):
        for column in steps(0, width, 1):
            total = 0
            for entry in steps(offsets[run], offsets[run + 1], 1):
                total += values[entry] * dense[columns[entry] * width + column]
            out[run * width + column] = total


@kernel(Values=FLOATS, Sums=("f8",))
def complex_products_chunks(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    columns: Indices,
    runs: int,
    values: Values,
    dense: Values,
    width: int,
    out: Values,
) -> None:
    """Sum each row's products in float64. A complex number is two items."""
    first, last = _own_rows(join(item, plan), offsets, runs)
    for run in steps(first, last, 1):
        for column in steps(0, width, 1):
            real, imag = 0.0, 0.0
            for entry in steps(offsets[run], offsets[run + 1], 1):
                a, b = values + 2 * entry, dense + 2 * (columns[entry] * width + column)
                real += a[0] * b[0] - a[1] * b[1]
                imag += a[0] * b[1] + a[1] * b[0]
            out[2 * (run * width + column)], out[2 * (run * width + column) + 1] = real, imag


@inline
def _tally_products(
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
    first, last = _own_rows(team, offsets, runs)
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
def tally_products_chunks(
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
    """Do `_tally_products` for floats."""
    _tally_products(item, plan, offsets, columns, runs, values, dense, width, cells, tables)


@kernel()
def tally_integer_products_chunks(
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
    """Do `_tally_products` for integers."""
    _tally_products(item, plan, offsets, columns, runs, values, dense, width, cells, tables)

"""Summing runs of weighted rows: a sparse product, or without weights and picks a segmented sum.

Entry ``e`` adds ``weights[e] * rows[picks[e]]`` to its run. Tiles cut a path that has a step for
each entry and for each run's end, so a long run is shared out like any other work. A tile writes
the runs that end in it, and leaves its part of the run that goes on in `carries`. A second launch
adds those. The order of every sum is fixed by the plan.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ._arithmetic import divide, small_quotient, steps
from ._declare import (
    BOTH_PLANS,
    FLOATS,
    Array,
    Divisor,
    Indices,
    Int64s,
    NdItem,
    Plan,
    Values,
    inline,
    kernel,
)
from ._pointers import from_bits, retype
from ._team import Team, barrier, join
from ._vectors import load_vector, multiply_add, splat, store_vector, vector_length

# Terms that are added up apart, which keeps a long float32 sum accurate: in four totals for one
# column, and half as many in one total for a panel. The host bounds the pieces in a tile.
_PIECE = 256
_GRAIN = 4  # Terms per lane per round, on the "groups" plan.


class _Terms(NamedTuple):
    """What is summed. Unless `picked`, entry ``e`` has row ``e``; unless `weighted`, weight one."""

    rows: Array
    width: int
    picks: Array
    picked: bool
    weights: Array
    weighted: bool


@inline
def _term(terms: _Terms, entry: int, column: int) -> Any:
    value = terms.rows[(terms.picks[entry] if terms.picked else entry) * terms.width + column]
    return value * terms.weights[entry] if terms.weighted else value


@inline
def _run_at(offsets: Array, run: int, high: int, step: int) -> int:
    """Count the runs that end within `step` steps, which are from `run` to `high`."""
    while run < high:
        middle = (run + high + 1) >> 1
        if offsets[middle] + middle <= step:
            run = middle
        else:
            high = middle - 1
    return run


@inline
def _sum_column(terms: _Terms, start: int, stop: int, column: int) -> Any:
    total = zero = from_bits(terms.rows, 0)
    whole = stop - ((stop - start) & 3)
    for piece in steps(start, whole, _PIECE):
        a = b = c = d = zero
        for entry in steps(piece, min(piece + _PIECE, whole), 4):
            a += _term(terms, entry, column)
            b += _term(terms, entry + 1, column)
            c += _term(terms, entry + 2, column)
            d += _term(terms, entry + 3, column)
        total += (a + b) + (c + d)
    for entry in steps(whole, stop, 1):
        total += _term(terms, entry, column)
    return total


@inline
def _add_two(weight: Any, row: Array, low: Any, high: Any) -> tuple[Any, Any]:
    return (
        multiply_add(weight, load_vector(row, 0), low),
        multiply_add(weight, load_vector(row, vector_length(row)), high),
    )


@inline
def _add_to(out: Array, sums: Any, one: Any) -> None:
    store_vector(out, 0, multiply_add(one, load_vector(out, 0), sums))


@inline
def _add_both_to(out: Array, low: Any, high: Any, one: Any) -> None:
    _add_to(out, low, one)
    _add_to(out + vector_length(out), high, one)


@inline
def _weighted_row(terms: _Terms, entry: int, unit: Any) -> tuple[Any, Array]:
    row = terms.rows + (terms.picks[entry] if terms.picked else entry) * terms.width
    return splat(terms.weights[entry] if terms.weighted else unit), row


@inline
def _sum_panels(terms: _Terms, start: int, stop: int, unit: Any, out: Array) -> None:
    """Add to the columns that fill whole vectors, by way of eight, two or one registers."""
    zero, one = splat(from_bits(out, 0)), splat(unit)
    column, two = 0, 2 * vector_length(out)
    while column + 4 * two <= terms.width:
        a = b = c = d = e = f = g = h = zero
        for entry in steps(start, stop, 1):
            weight, row = _weighted_row(terms, entry, unit)
            a, b = _add_two(weight, row + column, a, b)
            c, d = _add_two(weight, row + (column + two), c, d)
            e, f = _add_two(weight, row + (column + 2 * two), e, f)
            g, h = _add_two(weight, row + (column + 3 * two), g, h)
        _add_both_to(out + column, a, b, one)
        _add_both_to(out + (column + two), c, d, one)
        _add_both_to(out + (column + 2 * two), e, f, one)
        _add_both_to(out + (column + 3 * two), g, h, one)
        column += 4 * two
    while column + two <= terms.width:
        a = b = zero
        for entry in steps(start, stop, 1):
            weight, row = _weighted_row(terms, entry, unit)
            a, b = _add_two(weight, row + column, a, b)
        _add_both_to(out + column, a, b, one)
        column += two
    if column + vector_length(out) <= terms.width:
        a = zero
        for entry in steps(start, stop, 1):
            weight, row = _weighted_row(terms, entry, unit)
            a = multiply_add(weight, load_vector(row, column), a)
        _add_to(out + column, a, one)


@inline
def _walk_runs(tile: Any, terms: _Terms) -> None:
    team, offsets, runs, unit, carries, out = tile
    first = _run_at(offsets, 0, runs, team.start)
    last = _run_at(offsets, first, runs, team.stop)
    start, whole = team.start - first, terms.width & -vector_length(out)
    for run in steps(first, min(last + 1, runs), 1):
        stop = offsets[run + 1] if run < last else team.stop - last
        sums = out + run * terms.width if run < last else carries + team.tile * terms.width
        for column in steps(0, whole, vector_length(out)):
            store_vector(sums, column, splat(from_bits(out, 0)))
        for piece in steps(start, stop if whole else start, _PIECE // 2):
            _sum_panels(terms, piece, min(piece + _PIECE // 2, stop), unit, sums)
        for column in steps(whole, terms.width, 1):
            sums[column] = _sum_column(terms, start, stop, column)
        start = stop


@kernel(Values=FLOATS)
def sum_rows_chunks(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    runs: int,
    rows: Values,
    width: int,
    picks: Indices,
    picked: int,
    weights: Values,
    weighted: int,
    one: int,
    columns: int,
    carries: Values,
    out: Values,
) -> None:
    """Walk the runs in turn. One column's loop is so short that it gets copies with no tests."""
    tile = join(item, plan), offsets, runs, from_bits(out, one), carries, out
    if width == 1 and picked and weighted:
        _walk_runs(tile, _Terms(rows, 1, picks, True, weights, True))
    elif width == 1 and not picked and not weighted:
        _walk_runs(tile, _Terms(rows, 1, picks, False, weights, False))
    else:
        _walk_runs(tile, _Terms(rows, width, picks, picked != 0, weights, weighted != 0))


@inline
def _grow_tree(team: Team, tree: Array, leaves: int, columns: int) -> None:
    """Make node ``n`` the sum of nodes ``2n`` and ``2n + 1``, in each of `columns` columns."""
    level = leaves * columns
    while level > columns:
        barrier(team)
        for cell in steps((level >> 1) + team.lane, level, team.lanes):
            child = 2 * cell - (cell & (columns - 1))
            tree[cell] = tree[child] + tree[child + columns]
        level >>= 1
    barrier(team)


@inline
def _sum_leaves(tree: Array, columns: int, low: int, high: int) -> Any:
    """Sum the nodes from `low` up to `high`, reading at most two per level."""
    total = from_bits(tree, 0)
    while low < high:
        if low & 1:
            total += tree[low * columns]
        if high & 1:
            total += tree[(high - 1) * columns]
        low, high = (low + 1) >> 1, high >> 1
    return total


@kernel(Values=FLOATS, scratch=(0, 2 * _GRAIN))
def sum_rows_groups(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    runs: int,
    rows: Values,
    width: int,
    picks: Indices,
    picked: int,
    weights: Values,
    weighted: int,
    one: int,
    columns: int,
    carries: Values,
    out: Values,
) -> None:
    """Stage a round of terms as a tree of sums in local memory, and read each run off it.

    A layer has `columns` columns, a power of two, which adjacent lanes read. The tree has no node
    zero, so that place holds the sum that is carried from round to round.
    """
    team = join(item, plan)
    terms = _Terms(rows, width, picks, picked != 0, weights, weighted != 0)
    tree, zero = retype(team.scratch, out), from_bits(out, 0)
    slot, slots = small_quotient(team.lane, columns), small_quotient(team.lanes, columns)
    own, leaves = team.lane - slot * columns, _GRAIN * slots
    column = team.layer * columns + own
    first, carried = _run_at(offsets, 0, runs, team.start), zero
    for step in steps(team.start, team.stop, leaves):
        end = min(step + leaves, team.stop)
        last = _run_at(offsets, first, min(first + leaves, runs), end)
        start, stop = step - first, end - last
        for leaf in steps(slot, leaves, slots):
            present = start + leaf < stop and column < width
            term = _term(terms, start + leaf, column) if present else zero
            tree[(leaves + leaf) * columns + own] = term
        _grow_tree(team, tree, leaves, columns)
        for run in steps(first + slot, last + 1, slots):
            low = max(offsets[run], start) - start
            high = (offsets[run + 1] if run < last else stop) - start
            total = _sum_leaves(tree + own, columns, leaves + low, leaves + high)
            total += carried if run == first else zero
            if run == last:
                tree[own] = total
            elif column < width:
                out[run * width + column] = total
        barrier(team)
        first, carried = last, tree[own]
    if slot == 0 and column < width:
        carries[team.tile * width + column] = carried


@kernel(plans=BOTH_PLANS, Values=FLOATS, scratch=(0, 2))
def add_carries(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    runs: int,
    span: Divisor,
    width: int,
    columns: int,
    carries: Values,
    out: Values,
) -> None:
    """Add, to the first run that ends in a tile, what the tiles before it carried."""
    team = join(item, plan)
    run = _run_at(offsets, 0, runs, team.start)
    earliest = divide(offsets[run] + run, span)[0]
    if earliest == team.tile or offsets[run + 1] + run >= team.stop:
        return
    terms, tree = _Terms(carries, width, offsets, False, carries, False), retype(team.scratch, out)
    slot, slots = small_quotient(team.lane, columns), small_quotient(team.lanes, columns)
    own, share = team.lane - slot * columns, small_quotient(team.tile - earliest + slots - 1, slots)
    start = min(earliest + slot * share, team.tile)
    for first in steps(0, width, columns):
        column = min(first + own, width - 1)
        tree[team.lanes + team.lane] = _sum_column(
            terms, start, min(start + share, team.tile), column
        )
        _grow_tree(team, tree, slots, columns)
        if slot == 0 and first + own < width:
            out[run * width + column] += tree[columns + own]
        barrier(team)

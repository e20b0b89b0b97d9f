"""Summing runs of weighted rows: a sparse product, or without weights and picks a segmented sum.

Entry ``e`` adds ``weights[e] * rows[picks[e]]`` to its run. Tiles cut a path that has a step for
each entry and for each run's end, so a long run is shared out like any other work. A tile writes
the runs that end in it, and leaves its part of the run that goes on in `carries`. A second launch
adds those. The order of every sum is fixed by the plan.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ._arithmetic import divide, narrow, small_quotient, small_steps, steps
from ._declare import (
    BOTH_PLANS,
    FLOATS,
    SUB_GROUP_WIDTH,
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
from ._pointers import from_bits, index_parts, retype
from ._spirv import lowest_bit
from ._sub_groups import broadcast, lanes_where, sum_strided
from ._team import MAX_SUB_GROUPS, barrier, join, sub_group
from ._vectors import load_vector, multiply_add, splat, store_vector, vector_length

# Terms that are added up apart, which keeps a long float32 sum accurate: in four totals for one
# column, and half as many in one total for a panel. The host bounds the pieces in a tile.
_PIECE = 256
_SHORT = 32  # On the "groups" plan, a longer run is shared by a sub-group.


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
def _sum_picked(
    terms: _Terms, picks: Array, start: int, count: int, stride: int, weighted: bool
) -> Any:
    total, own, weights = from_bits(terms.rows, 0), picks + start, terms.weights + start
    for entry in small_steps(0, count, stride):
        value = terms.rows[own[entry] * terms.width]
        total = multiply_add(value, weights[entry], total) if weighted else total + value
    return total


@inline
def _sum_spaced(terms: _Terms, start: int, count: int, stride: int) -> Any:
    """Sum the first column of every `stride`-th entry. Each kind of term has its own loop."""
    if not terms.picked:
        total, row = from_bits(terms.rows, 0), terms.rows + start * terms.width
        for _ in small_steps(0, count, stride):
            total, row = total + row[0], row + stride * terms.width
        return total
    picks, is_wide = index_parts(terms.picks)
    wide = retype(picks, np.int64)
    if is_wide and terms.weighted:
        return _sum_picked(terms, wide, start, count, stride, True)
    if is_wide:
        return _sum_picked(terms, wide, start, count, stride, False)
    if terms.weighted:
        return _sum_picked(terms, picks, start, count, stride, True)
    return _sum_picked(terms, picks, start, count, stride, False)


@inline
def _sum_runs(terms: _Terms, start: int, count: int, lane: int, columns: int, slots: int) -> Any:
    """Sum each slot's run: by its own lanes if it is short, and else by the whole sub-group."""
    is_long = count > _SHORT
    total = _sum_spaced(terms, start, 0 if is_long else count, 1)
    slot = small_quotient(lane, columns)
    waiting = lanes_where(is_long & (lane == slot * columns), lane)
    while waiting:
        owner = lowest_bit(waiting)
        part = _sum_spaced(
            terms, broadcast(start, owner) + slot, broadcast(count, owner) - slot, slots
        )
        part = sum_strided(part, lane, columns)
        total = part if slot * columns == owner else total
        waiting = narrow(waiting & (waiting - 1))
    return total


@kernel(Values=FLOATS, scratch=(MAX_SUB_GROUPS, 1))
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
    """Cut the tile again, among the sub-groups, which meet once to pass their carries on.

    A layer has `columns` columns, a power of two. So many adjacent lanes are a slot, which takes a
    run at a time. Weights come only with picks.
    """
    team = join(item, plan)
    (part, lane), parts = sub_group(team), team.lanes >> 4
    slot, slots = small_quotient(lane, columns), small_quotient(SUB_GROUP_WIDTH, columns)
    own = lane & (columns - 1)
    column = team.layer * columns + own
    terms = _Terms(rows + min(column, width - 1), width, picks, picked != 0, weights, weighted != 0)
    share = small_quotient(team.stop - team.start + parts - 1, parts)
    begin = min(team.start + part * share, team.stop)
    end = min(begin + share, team.stop)
    first = _run_at(offsets, 0, runs, begin)
    last = _run_at(offsets, first, min(first + share, runs), end)
    open_runs, carried = team.scratch, retype(team.scratch + MAX_SUB_GROUPS, out) + own
    for base in steps(first, last + 1, slots):
        run = base + slot
        start = max(offsets[run], begin - first) if run <= last else end - last
        stop = offsets[run + 1] if run < last else end - last
        total = _sum_runs(terms, start, narrow(stop - start), lane, columns, slots)
        if run == last:
            carried[part * SUB_GROUP_WIDTH] = total
        elif run < last and column < width:
            out[run * width + column] = total
    if lane == 0:
        open_runs[part] = last
    barrier(team)
    if slot == 0 and column < width:
        before = after = from_bits(out, 0)
        for other in steps(0, part + 1, 1):
            if open_runs[other] == last:
                after += carried[other * SUB_GROUP_WIDTH]
            elif open_runs[other] == first:
                before += carried[other * SUB_GROUP_WIDTH]
        if first < last:
            out[first * width + column] += before
        if part == parts - 1:
            carries[team.tile * width + column] = after


@kernel(plans=BOTH_PLANS, Values=FLOATS, scratch=(0, 1))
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
    terms, sums = _Terms(carries, width, offsets, False, carries, False), retype(team.scratch, out)
    slot, slots = small_quotient(team.lane, columns), small_quotient(team.lanes, columns)
    own, share = team.lane - slot * columns, small_quotient(team.tile - earliest + slots - 1, slots)
    start = min(earliest + slot * share, team.tile)
    for first in steps(0, width, columns):
        column = min(first + own, width - 1)
        total = _sum_column(terms, start, min(start + share, team.tile), column)
        if not team.solo:
            sums[team.lane] = sum_strided(total, team.lane & (SUB_GROUP_WIDTH - 1), columns)
            barrier(team)
            total = from_bits(out, 0)
            for other in steps(own, team.lanes if slot == 0 else 0, SUB_GROUP_WIDTH):
                total += sums[other]
            barrier(team)
        if slot == 0 and first + own < width:
            out[run * width + column] += total

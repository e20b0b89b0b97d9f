"""Summing runs of weighted rows, for the segmented sum and for SpMM.

Tiles cut a merge path (Merrill and Garland, 2016) that has a step for each entry and for each run's
end, so a long run is shared out like any other work. A tile writes the runs that end in it, and
leaves its part of the run that goes on in `carries`, which `add_carries` then adds. The order of
every sum is fixed by the plan.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ._arithmetic import narrow, small_quotient, small_steps, steps
from ._declare import SUB_GROUP_WIDTH, Array, inline
from ._pointers import from_bits, retype
from ._spirv import lowest_bit
from ._sub_groups import broadcast, lanes_where, sum_all, sum_strided
from ._team import MAX_SUB_GROUPS, Team, barrier, sub_group
from ._vectors import load_vector, multiply_add, splat, store_vector, vector_length

SUMMED = ("f4", "f8", "i8")  # Unsigned integers add and multiply to the same bits.
SCRATCH = (MAX_SUB_GROUPS, 1)  # What `pass_carries` needs.

# What entry `e` adds to its run. Give one as a constant, so that no loop tests it.
ROW = 0  # rows[e]
PICKED = 1  # rows[picks[e]]
WEIGHTED = 2  # weights[e] * rows[picks[e]]
PERMUTED = 3  # weights[order[e]] * rows[picks[e]], on "groups" only
COMPLEX = 4  # As WEIGHTED. A number is two items, and `width` counts items.

# Terms that are added up apart, which keeps a long float32 sum accurate: in four totals for one
# column, and half as many in one total for a panel. The host bounds the pieces in a tile.
_PIECE = 256
_SHORT = 32  # On the "groups" plan, a longer run is shared by a sub-group.


class Terms(NamedTuple):
    """What is summed. Any array may stand in for one that the `kind` does not read."""

    kind: int
    rows: Array
    width: int
    picks: Array
    weights: Array
    order: Array


@inline
def run_at(offsets: Array, run: int, high: int, step: int) -> int:
    """Count the runs that end within `step` steps, which are from `run` to `high`."""
    while run < high:
        middle = (run + high + 1) >> 1
        if offsets[middle] + middle <= step:
            run = middle
        else:
            high = middle - 1
    return run


@inline
def _row(terms: Terms, entry: int) -> Array:
    return terms.rows + (entry if terms.kind == ROW else terms.picks[entry]) * terms.width


@inline
def _term(terms: Terms, entry: int, column: int) -> Any:
    value = _row(terms, entry)[column]
    return value * terms.weights[entry] if terms.kind == WEIGHTED else value


@inline
def sum_column(terms: Terms, start: int, stop: int, column: int) -> Any:
    """Sum one column of real terms, alone."""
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
def _sum_complex_column(terms: Terms, start: int, stop: int, column: int, out: Array) -> None:
    real = imag = zero = from_bits(out, 0)
    for piece in steps(start, stop, _PIECE // 4):
        a = b = zero
        for entry in steps(piece, min(piece + _PIECE // 4, stop), 1):
            x, weight = _row(terms, entry) + column, terms.weights + 2 * entry
            a += weight[0] * x[0] - weight[1] * x[1]
            b += weight[0] * x[1] + weight[1] * x[0]
        real += a
        imag += b
    out[column], out[column + 1] = real, imag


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
def _weighted_row(terms: Terms, entry: int, unit: Any) -> tuple[Any, Array]:
    return splat(terms.weights[entry] if terms.kind == WEIGHTED else unit), _row(terms, entry)


@inline
def _sum_panels(terms: Terms, start: int, stop: int, unit: Any, out: Array) -> None:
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
def walk_runs(
    team: Team, terms: Terms, offsets: Array, runs: int, one: int, carries: Array, out: Array
) -> None:
    """Sum a tile's runs in turn, on the "chunks" plan. `one` has the bits of that number."""
    first = run_at(offsets, 0, runs, team.start)
    last = run_at(offsets, first, runs, team.stop)
    start, whole = team.start - first, terms.width & -vector_length(out)
    for run in steps(first, min(last + 1, runs), 1):
        stop = offsets[run + 1] if run < last else team.stop - last
        sums = out + run * terms.width if run < last else carries + team.tile * terms.width
        if terms.kind == COMPLEX:
            for column in steps(0, terms.width, 2):
                _sum_complex_column(terms, start, stop, column, sums)
        else:
            for column in steps(0, whole, vector_length(out)):
                store_vector(sums, column, splat(from_bits(out, 0)))
            for piece in steps(start, stop if whole else start, _PIECE // 2):
                _sum_panels(terms, piece, min(piece + _PIECE // 2, stop), from_bits(out, one), sums)
            for column in steps(whole, terms.width, 1):
                sums[column] = sum_column(terms, start, stop, column)
        start = stop


class Share(NamedTuple):
    """On the "groups" plan, a sub-group's part of the tile, and a lane's place in it.

    A layer has `columns` columns, a power of two. So many adjacent lanes are a slot, which takes a
    run at a time. Runs and entries are counted from the share's first, in 32 bits.
    """

    first_run: int
    runs: int  # Those that end in it. One more goes on.
    first_entry: int
    entries: int
    lane: int
    slot: int
    slots: int
    columns: int
    column: int


@inline
def _run_at_together(offsets: Array, run: int, high: int, step: int, lane: int) -> int:
    """Do `run_at` with a probe in each lane of a sub-group, in a quarter of the rounds."""
    while run < high:
        stride = (high - run + SUB_GROUP_WIDTH - 1) >> 4
        probe = min(run + stride * (lane + 1), high)
        run = min(run + stride * sum_all(narrow(offsets[probe] + probe <= step)), high)
        high = min(run + stride - 1, high)
    return run


@inline
def share_of(team: Team, offsets: Array, runs: int, columns: int) -> Share:
    """Cut the tile again, among its sub-groups."""
    (part, lane), parts = sub_group(team), team.lanes >> 4
    length = small_quotient(team.stop - team.start + parts - 1, parts)
    begin = min(team.start + part * length, team.stop)
    end = min(begin + length, team.stop)
    first = _run_at_together(offsets, 0, runs, begin, lane)
    last = _run_at_together(offsets, first, min(first + length, runs), end, lane)
    shift = lowest_bit(columns)
    return Share(
        first,
        narrow(last - first),
        begin - first,
        narrow(end - last - (begin - first)),
        lane,
        narrow(lane >> shift),
        narrow(SUB_GROUP_WIDTH >> shift),
        narrow(columns),
        team.layer * columns + (lane & (columns - 1)),
    )


@inline
def _sum_spaced(terms: Terms, share: Share, start: int, stop: int, stride: int) -> Any:
    """Sum the lane's column of every `stride`-th entry."""
    total, column = from_bits(terms.rows, 0), min(share.column, terms.width - 1)
    picks, order = terms.picks + share.first_entry, terms.order + share.first_entry
    for entry in small_steps(start, stop, stride):
        row = share.first_entry + entry if terms.kind == ROW else picks[entry]
        if terms.kind == COMPLEX:
            x = terms.rows + (column & -2) + row * terms.width
            weight = terms.weights + 2 * share.first_entry + narrow(2 * entry)
            real, imag = weight[0], weight[1]
            total = multiply_add(x[0], imag if column & 1 else real, total)
            total = multiply_add(x[1], real if column & 1 else -imag, total)
            continue
        value = (terms.rows + column)[row * terms.width]
        if terms.kind == WEIGHTED:
            total = multiply_add(value, (terms.weights + share.first_entry)[entry], total)
        elif terms.kind == PERMUTED:
            total = multiply_add(value, terms.weights[order[entry]], total)
        else:
            total += value
    return total


@inline
def _sum_slots(terms: Terms, share: Share, start: int, stop: int) -> Any:
    """Sum each slot's run: by its own lanes if it is short, and else by the whole sub-group."""
    is_long, leader = narrow(stop - start) > _SHORT, narrow(share.slot * share.columns)
    total = _sum_spaced(terms, share, start, start if is_long else stop, 1)
    waiting = lanes_where(is_long & (share.lane == leader), share.lane)
    while waiting:
        owner = lowest_bit(waiting)
        first, last = narrow(broadcast(start, owner) + share.slot), broadcast(stop, owner)
        part = _sum_spaced(terms, share, first, last, share.slots)
        part = sum_strided(part, share.lane, share.columns)
        total = part if leader == owner else total
        waiting = narrow(waiting & (waiting - 1))
    return total


@inline
def _run_start(share: Share, offsets: Array, run: int) -> int:
    start = narrow((offsets + share.first_run)[min(run, share.runs)] - share.first_entry)
    return share.entries if run > share.runs else start


@inline
def sum_share(terms: Terms, share: Share, offsets: Array, out: Array) -> Any:
    """Write the runs that end in the share. One slot returns the sum of the one that goes on."""
    total = from_bits(out, 0)
    sums = out + (share.first_run + share.slot) * terms.width + share.column
    written = share.runs if share.column < terms.width else narrow(0)
    for base in small_steps(0, share.runs + 1, share.slots):
        run = narrow(base + share.slot)
        start = _run_start(share, offsets, run)
        stop = _run_start(share, offsets, narrow(run + 1))
        total = _sum_slots(terms, share, start if run else narrow(0), stop)
        if run < written:
            sums[0] = total
        sums = sums + share.slots * terms.width
    return total


@inline
def pass_carries(
    team: Team, share: Share, total: Any, width: int, carries: Array, out: Array
) -> None:
    """Have the sub-groups meet, to add what `sum_share` returned to the run that it is part of."""
    part, first, last = sub_group(team)[0], share.first_run, share.first_run + share.runs
    open_runs = team.scratch
    carried = retype(team.scratch + MAX_SUB_GROUPS, out) + (share.lane & (share.columns - 1))
    if share.slot == share.runs & (share.slots - 1):
        carried[part * SUB_GROUP_WIDTH] = total
    if share.lane == 0:
        open_runs[part] = last
    barrier(team)
    if share.slot == 0 and share.column < width:
        before = after = from_bits(out, 0)
        for other in small_steps(0, part + 1, 1):
            if open_runs[other] == last:
                after += carried[other * SUB_GROUP_WIDTH]
            elif open_runs[other] == first:
                before += carried[other * SUB_GROUP_WIDTH]
        if first < last:
            out[first * width + share.column] += before
        if part == (team.lanes >> 4) - 1:
            carries[team.tile * width + share.column] = after

"""SpGEMM by expansion, sorting and compression (Bell, Dalton and Olson, 2012).

Each left entry has a term for every entry of the right row that it names. `count_terms` and a scan
number the terms, row by row, and `list_terms` writes their keys and products. Tiles divide the
terms, so skewed rows are shared out evenly. If every row fits in local memory, `sort_terms` orders
them in one launch, and else the radix sort does. Both are stable, so that `sum_rows` then adds the
terms of each key in a fixed order.
"""

from __future__ import annotations

import numpy as np

from ._arithmetic import divide, gallop, lower_bound, narrow, small_quotient, small_steps, steps
from ._declare import (
    SUB_GROUP_WIDTH,
    Array,
    Divisor,
    Indices,
    Int32s,
    Int64s,
    NdItem,
    Plan,
    Values,
    inline,
    kernel,
)
from ._pointers import retype
from ._run_sums import SUMMED
from ._team import barrier, join

_SORTED_PER_LANE = 6  # The terms that a work-group has room for, at 16 bytes each.


@kernel()
def count_terms(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    keys: Indices,
    runs: int,
    right_offsets: Int64s,
    counts: Int64s,
    owners: Int64s,
) -> None:
    """Write how many terms each left entry has, and which row it is in."""
    team = join(item, plan)
    following = lower_bound(offsets, 0, runs, team.start + 1)
    for entry in steps(team.start + team.lane, team.stop, team.lanes):
        following = gallop(offsets, following, runs, entry + 1)
        row = right_offsets + keys[entry]
        counts[entry], owners[entry] = row[1] - row[0], following - 1


@kernel(Values=SUMMED)
def list_terms(
    item: NdItem,
    plan: Plan,
    starts: Int64s,
    entries: int,
    skipped: int,
    owners: Int64s,
    keys: Indices,
    values: Values,
    right_offsets: Int64s,
    right_keys: Indices,
    right_values: Values,
    width: int,
    is_complex: int,
    out_keys: Int64s,
    out: Values,
) -> None:
    """Write the key and product of each term after the `skipped`. `starts` has each entry's first.

    Sixteen adjacent lanes walk a part of the tile together, so the next entry is never far.
    """
    team = join(item, plan)
    stride = min(team.lanes, SUB_GROUP_WIDTH)
    share = small_quotient((team.stop - team.start) * stride + team.lanes - 1, team.lanes)
    begin = team.start + (team.lane >> 4) * share
    own_keys, own = out_keys + begin, out + (begin << is_complex)
    following = lower_bound(starts, 0, entries, skipped + begin + 1)
    for place in small_steps(team.lane & (stride - 1), min(share, team.stop - begin), stride):
        term = skipped + begin + place
        following = gallop(starts, following, entries, term + 1)
        entry = following - 1
        other = right_offsets[keys[entry]] + term - starts[entry]
        own_keys[place] = owners[entry] * width + right_keys[other]
        if is_complex:
            a, b = values + 2 * entry, right_values + 2 * other
            real, imag = a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]
            own[2 * place], own[2 * place + 1] = real, imag
        else:
            own[place] = values[entry] * right_values[other]


@inline
def _count_below(columns: Array, first: int, stop: int, step: int, bound: int) -> int:
    """Count the sorted columns in ``[first, stop)`` that are below `bound`: at most `step`."""
    place = first
    while step:
        probe = narrow(place + step)
        is_below = (probe <= stop) & (columns[narrow(min(probe, stop) - 1)] < bound)
        place, step = probe if is_below else place, narrow(step >> 1)
    return narrow(place - first)  # type: ignore[no-any-return]


@kernel(scratch=(0, 2 * _SORTED_PER_LANE))
def sort_terms_groups(
    item: NdItem,
    plan: Plan,
    keys: Int64s,
    row_starts: Int64s,
    skipped: int,
    width: Divisor,
    levels: int,
    out_keys: Int64s,
    order: Int32s,
) -> None:
    """Merge sort each row, of at most ``2**levels`` terms. Columns are below 2**31.

    A tile goes from the start of the row that holds its first term, and so has up to a row more
    than its span. At each level a term finds its place by a search in the neighbouring run.
    """
    team = join(item, plan)
    lane, lanes, room = narrow(team.lane), narrow(team.lanes), narrow(_SORTED_PER_LANE * team.lanes)
    begin, end = row_starts[divide(keys[team.start], width)[0]] - skipped, team.size
    if team.stop < team.size:
        end = row_starts[divide(keys[team.stop], width)[0]] - skipped
    count, own = narrow(end - begin), keys + begin
    # Each place has its row's bounds. The other two have halves, which take turns as the source.
    bounds = retype(team.scratch, np.int32)
    columns, origins = bounds + room, retype(bounds + 3 * room, np.int16)
    for place in small_steps(lane, count, lanes):
        row, column = divide(own[place], width)
        first, stop = row_starts[row] - skipped - begin, row_starts[row + 1] - skipped - begin
        bounds[place], columns[place], origins[place] = first << 16 | stop, column, place
    barrier(team)
    source = narrow(0)
    for level in small_steps(0, levels, 1):
        size, target = narrow(1 << level), narrow(room - source)
        for place in small_steps(lane, count, lanes):
            first, stop = narrow(bounds[place] >> 16), narrow(bounds[place] & 0xFFFF)
            within, column = narrow(place - first), columns[narrow(source + place)]
            later = narrow(within & size)  # If set, equal columns of the other run come first.
            other = narrow(source + first + (narrow(within & -size) ^ size))
            limit, bound = (
                min(narrow(other + size), narrow(source + stop)),
                narrow(column + (later > 0)),
            )
            to = narrow(target + place - later + _count_below(columns, other, limit, size, bound))
            columns[to], origins[to] = column, origins[narrow(source + place)]
        source = target
        barrier(team)
    for place in small_steps(lane, count, lanes):
        origin = origins[narrow(source + place)]
        (out_keys + begin)[place], (order + begin)[place] = own[origin], begin + origin

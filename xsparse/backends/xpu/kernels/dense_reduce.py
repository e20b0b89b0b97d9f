"""One pass of a reduction of dense operands, seen as ``(lines, length, width)``, along the middle.

The items of the launch are jobs. A job reduces up to `span` rows of up to `columns` columns of one
line. It takes `fold` rows at a time, side by side, so that narrow rows fill its accumulators too,
and then halves those down to one row. Work-groups cannot wait for each other, so the result has the
shape ``(lines, parts, width)``, and the host runs further passes until there is one part. No
accumulator takes many terms, which keeps a float32 sum accurate.

An accumulator is a value, a 64-bit tally, or for a search both: the tally is where the value was.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from . import _codes as codes
from . import _packs as packs
from ._arithmetic import small_quotient, steps
from ._declare import BOTH_PLANS, Array, Bytes, Int64s, NdItem, Plan, Words, inline, kernel
from ._packs import Pack, cast, flipped, load, select, spread, store
from ._pointers import from_bits, retype
from ._team import barrier, join
from ._views import fetch, read, view_of, write

_buffer = packs.private_array(codes.REDUCTION_BLOCK)


class _Accumulators(NamedTuple):
    function: int
    flip: int  # The bits to invert so that the value which is looked for is the greatest.
    values: Array
    tallies: Array


@inline
def _merge(into: _Accumulators, place: int, value: Pack, tally: Pack) -> None:
    function, flip, values, tallies = into
    if function >= codes.WIDE_SUM:
        store(tallies, place, load(tally, tallies, place) + tally)
        return
    held = load(value, values, place)
    if function < codes.PRODUCT:
        store(values, place, held + value)
    elif function == codes.PRODUCT:
        store(values, place, held * value)
    elif function == codes.EXTREME:
        wins = (value != value) | (flipped(value, flip) > flipped(held, flip))
        store(values, place, select(wins, value, held))
    else:
        found = load(tally, tallies, place)
        no_worse = (value != value) | (flipped(value, flip) >= flipped(held, flip))
        no_better = (held != held) | (flipped(value, flip) <= flipped(held, flip))
        wins = no_worse & (~no_better | (tally < found))
        store(values, place, select(wins, value, held))
        store(tallies, place, select(wins, tally, found))


@inline
def _take_packs(into: _Accumulators, zero: Pack, x: Array, count: int, tally: Pack) -> None:
    for place in steps(0, count, packs.length(zero)):
        _merge(into, place, load(zero, x, place), tally + place)


@inline
def _take_commonest(into: _Accumulators, zero: Pack, x: Array, count: int, tally: Pack) -> int:
    """Take adjacent items, in a copy of the loop without tests. Return how many, perhaps none."""
    function, flip, values, tallies = into
    if function == codes.SUM:
        _take_packs(_Accumulators(codes.SUM, flip, values, tallies), zero, x, count, tally)
    elif function == codes.EXTREME:
        _take_packs(_Accumulators(codes.EXTREME, flip, values, tallies), zero, x, count, tally)
    elif function == codes.FIND:
        _take_packs(_Accumulators(codes.FIND, flip, values, tallies), zero, x, count, tally)
    else:
        return 0
    return count


@inline
def _float_order(zero: Pack, function: int) -> int:
    return 1 << (packs.bit_width(zero) - 1) if function & codes.LEAST else 0


@inline
def _integer_order(zero: Pack, function: int) -> int:
    top = 1 << (packs.bit_width(zero) - 1) if function & codes.UNSIGNED else 0
    return ~top if function & codes.LEAST else top


_order = packs.by_kind(_float_order, _integer_order)


@kernel(plans=BOTH_PLANS, Words=("i1", "i4", "i8", "f4", "f8"), scratch=(0, 2))
def reduce(
    item: NdItem,
    plan: Plan,
    function: int,
    layout: int,
    table: Int64s,
    x: Words,
    x_origin: int,
    y: Words,
    y_origin: int,
    length: int,
    width: int,
    span: int,
    parts: int,
    columns: int,
    fold: int,
    divisor: int,
    earlier: Int64s,
    out: Bytes,
    found: Int64s,
) -> None:
    """Reduce each part, and divide a sum by `divisor`, given as bits, unless those are zero.

    A search writes its values to `out` and their rows to `found`. After its first pass, it looks
    the rows up in `earlier`, which the pass before found.
    """
    team = join(item, plan)
    zero = packs.zero_pack(plan[4], x)
    size, offsets = packs.length(zero), packs.places(zero)
    stride, no_tally = team.lanes * size, spread(offsets, 0)
    flip = _order(zero, function)
    # An unsigned item is widened as a signed one, and its copies of the sign then cleared.
    kept = ~(-2 << (packs.bit_width(zero) - 1)) if function & codes.UNSIGNED else -1
    function >>= codes.FLAG_BITS
    is_search = function == codes.FIND or function == codes.FIND_AGAIN
    identity = spread(zero, int(function == codes.PRODUCT))
    if function == codes.EXTREME or is_search:
        identity = flipped(packs.lowest(zero), flip)
    xs = view_of(zero, x, x_origin, layout, table, 0)
    ys = view_of(zero, y, y_origin, layout, table, 1)
    x_buffer, y_buffer = _buffer(zero), _buffer(zero)
    values = packs.shared(zero, _buffer(zero), team.scratch)
    tallies = packs.shared(zero, _buffer(offsets), team.scratch + team.lanes)
    sums = _Accumulators(function, flip, values, tallies)
    blocks = small_quotient(width + columns - 1, columns)

    for job in steps(team.start, team.stop, 1):
        part = small_quotient(job, blocks)
        line, left = small_quotient(part, parts), (job - part * blocks) * columns
        top, across = (part - line * parts) * span, min(columns, width - left)
        rows, first = min(span, length - top), (line * length + top) * width + left
        for place in steps(team.lane, fold * across, stride):
            store(values, place, identity)
            if function >= codes.FIND:
                store(tallies, place, offsets + place if is_search else no_tally)

        for row in steps(0, rows, fold):
            count = min(fold, rows - row) * across
            x_block = fetch(xs, first + row * width, count, x_buffer)
            y_block = fetch(ys, first + row * width, count, y_buffer)
            done = 0
            if team.solo:
                adjacent, numbers = x + x_block.start, offsets + row * across
                done = _take_commonest(sums, zero, adjacent, x_block.direct, numbers)
            for place in steps(done + team.lane, count, stride):
                value = read(xs, x_block, place)
                if function == codes.DOT:
                    value = value * read(ys, y_block, place)
                elif function == codes.SQUARED_DISTANCE:
                    value = value - read(ys, y_block, place)
                    value = value * value
                if team.solo and place + size > count:
                    value = select(offsets < count - place, value, identity)
                if function < codes.FIND:
                    _merge(sums, place, value, no_tally)
                    continue
                if function >= codes.COUNT:
                    tally = cast(value != 0, np.int64)
                elif function == codes.WIDE_SUM:
                    tally = cast(packs.signed(value), np.int64) & kept
                else:
                    tally = offsets + (row * across + place)
                _merge(sums, place, value, tally)

        half = fold * across
        while half > across:
            half >>= 1
            barrier(team)
            for place in steps(team.lane, half, stride):
                tally = load(zero, tallies, half + place)
                _merge(sums, place, load(zero, values, half + place), tally)

        start = part * width + left
        for place in steps(team.lane, across, stride):
            value, tally = load(zero, values, place), load(zero, tallies, place)
            if function >= codes.ANY:
                answer = cast(tally >= (1 if function == codes.ANY else rows), np.uint8)
                write(out, start + place, answer, across - place)
            elif function >= codes.WIDE_SUM:
                write(retype(out, np.int64), start + place, tally, across - place)
            else:
                value = value / spread(zero, from_bits(x, divisor)) if divisor else value
                write(retype(out, x), start + place, value, across - place)
        for place in steps(team.lane, across if is_search else 0, team.lanes):
            row = small_quotient(tallies[place], across)
            is_first = function == codes.FIND
            found[start + place] = top + row if is_first else earlier[first + row * width + place]
        barrier(team)

"""Aggregation over a graph, with the output stationary.

A work-item folds one slot of one run, in order, so the bits do not depend on the plan. On a GPU a
slot is a column, and adjacent lanes read adjacent items of each row. On the CPU device it is `pack`
columns of one head, or one of those left over. Runs are short, so one launch is enough. Places in
`rows` and `weights` fit in 32 bits.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ._arithmetic import divide, narrow, small_quotient, small_steps, steps
from ._declare import (
    BOTH_PLANS,
    FLOATS,
    Array,
    Divisor,
    Int32s,
    Int64s,
    NdItem,
    Plan,
    Values,
    inline,
    kernel,
)
from ._packs import Pack, cast, length, load, select, single, spread, zero_pack
from ._pointers import builtin
from ._team import join


class _Slot(NamedTuple):
    """One slot's view of the arguments. The arrays start at its run, its column and its head."""

    entries: int
    keys: Array
    order: Array
    rows: Array
    row_size: int
    weights: Array
    heads: int  # Zero if there are no weights.


@builtin
def _store(_: Any, array: Any, place: Any, pack: Any) -> Any:
    """Write a pack of the dtype of `array`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = args[2].type.as_pointer(array.space)
        address = builder.bitcast(builder.gep(args[0], [args[1]]), pointer)
        builder.store(args[2], address, align=pack.bits // 8)
        return args[2]

    return pack(array, place, pack), emit


@inline
def _term(slot: _Slot, entry: int, like: Pack) -> Pack:
    row = load(like, slot.rows, narrow(slot.keys[entry] * slot.row_size))
    return row * slot.weights[narrow(slot.order[entry] * slot.heads)] if slot.heads else row


@inline
def _sum(slot: _Slot, zero: Pack, out: Array) -> None:
    total = zero
    for entry in small_steps(0, slot.entries, 1):
        total = total + _term(slot, entry, zero)
    _store(out, 0, total)


@inline
def _extreme(slot: _Slot, is_max: bool, zero: Pack, out: Array, winners: Array) -> None:
    best = _term(slot, 0, zero) if slot.entries else zero
    winner = spread(cast(zero, winners), slot.order[0] if slot.entries else narrow(-1))
    for entry in small_steps(1, slot.entries, 1):
        term = _term(slot, entry, zero)
        stays = (best >= term if is_max else best <= term) | (best != best)
        best, winner = select(stays, best, term), select(stays, winner, slot.order[entry])
    _store(out, 0, best)
    _store(winners, 0, winner)


@inline
def _fold(slot: _Slot, fold: int, zero: Pack, out: Array, winners: Array) -> None:
    if fold == 0:
        _sum(slot, zero, out)
    elif fold > 0:
        _extreme(slot, True, zero, out, winners)
    else:
        _extreme(slot, False, zero, out, winners)


@kernel(plans=BOTH_PLANS, Values=("i8", *FLOATS))
def aggregate(
    item: NdItem,
    plan: Plan,
    offsets: Int64s,
    keys: Int32s,
    order: Int32s,
    rows: Values,
    heads: Divisor,
    slots: Divisor,
    width: int,
    pack: int,
    weights: Values,
    is_weighted: int,
    fold: int,
    out: Values,
    winners: Int32s,
) -> None:
    """Write sums if `fold` is zero, and else maxima or, if it is negative, minima."""
    team = join(item, plan)
    wide = zero_pack(team.scratch, rows)
    size, stride = narrow(heads.value * width), narrow(heads.value if is_weighted else 0)
    pack = pack if team.solo else 1
    packs = small_quotient(width, pack)
    for cell in steps(team.start + team.lane, team.stop, team.lanes):
        line, number = divide(cell, slots)
        run, head = divide(line, heads)
        column = head * width + number + min(number, packs) * (pack - 1)
        first, place = offsets[run], run * size + column
        count, own = narrow(offsets[run + 1] - first), weights + head
        slot = _Slot(count, keys + first, order + first, rows + column, size, own, stride)
        if not team.solo or number >= packs:
            _fold(slot, fold, single(wide), out + place, winners + place)
        elif pack == length(wide):
            _fold(slot, fold, wide, out + place, winners + place)
        else:  # Eight, as a pack of int64 has.
            zero = cast(zero_pack(team.scratch, np.int64), rows)
            _fold(slot, fold, zero, out + place, winners + place)

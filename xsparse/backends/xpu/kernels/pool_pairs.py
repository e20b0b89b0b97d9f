"""Pooling over pairs, and its gradient, with the output stationary.

A work-group owns a tile of targets, and takes each tap's slice of pairs in turn, as `slice_taps`
found them. A tap has each target once, so its values can go to any lanes. A barrier ends the tap.
"""

from __future__ import annotations

from typing import Any

from ._arithmetic import divide, steps
from ._declare import BOTH_PLANS, FLOATS, Divisor, Int32s, Int64s, NdItem, Plan, Values, kernel
from ._pointers import builtin, from_bits
from ._team import global_barrier, join


@builtin
def _share(_: Any, value: Any, count: Any) -> Any:
    """Divide a float by an integer in the float's precision, where Numba would use float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fdiv(args[0], builder.sitofp(args[1], args[0].type))

    return value(value, count), emit


@kernel(plans=BOTH_PLANS, Values=FLOATS)
def pool_pairs(
    item: NdItem,
    plan: Plan,
    rows: Values,
    width: Divisor,
    sources: Int32s,
    targets: Int32s,
    slices: Int64s,
    taps: int,
    is_max: int,
    is_gradient: int,
    tally: Int32s,
    out: Values,
) -> None:
    """Pool, and write the tally; or, with the pairs swapped, hand gradients back by that tally."""
    team = join(item, plan)
    first, end = team.start * width.value + team.lane, team.stop * width.value
    for cell in steps(first, end, team.lanes):
        out[cell] = from_bits(out, 0)
        if not is_gradient:
            tally[cell] = -is_max
    global_barrier(team)
    for tap in steps(0, taps, 1):
        start, stop = slices[team.tile * taps + tap], slices[(team.tile + 1) * taps + tap]
        for slot in steps(start * width.value + team.lane, stop * width.value, team.lanes):
            pair, column = divide(slot, width)
            source, target = sources[pair], targets[pair]
            place, cell = source * width.value + column, target * width.value + column
            value = rows[place]
            if is_gradient and is_max:
                out[cell] += value if tally[place] == target else from_bits(out, 0)
            elif is_gradient:
                out[cell] += _share(value, tally[place])
            elif not is_max:
                out[cell] += value
                tally[cell] += 1
            elif (tally[cell] < 0) | (value > out[cell]) | (value != value):
                out[cell], tally[cell] = value, source
        global_barrier(team)
    if not (is_max or is_gradient):
        for cell in steps(first, end, team.lanes):
            out[cell] = _share(out[cell], tally[cell])

"""Activation and batch normalisation of ``(sites, width)`` rows. Slopes arrive as their bits.

A work-item takes one value at a time, or for a sum one column of a short run of rows. The host
folds the runs' sums in a fixed order, so the bits do not depend on the plan.
"""

from __future__ import annotations

from ._activation import activated
from ._arithmetic import divide, steps
from ._declare import FLOATS, Divisor, NdItem, Plan, Values, kernel
from ._pointers import from_bits
from ._team import join


@kernel(Values=FLOATS)
def activate(item: NdItem, plan: Plan, rows: Values, gate: Values, slope: int, out: Values) -> None:
    """Scale each value whose gate is zero or less."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        out[place] = activated(rows[place], gate[place], from_bits(out, slope))


@kernel(Values=FLOATS)
def scale_channels(
    item: NdItem,
    plan: Plan,
    rows: Values,
    other: Values,
    has_other: int,
    factors: Values,
    width: Divisor,
    slope: int,
    out: Values,
) -> None:
    """Centre, scale and shift each value by its channel's factors, add `other`, and activate."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        own = factors + divide(place, width)[1]
        value = (rows[place] - own[0]) * own[width.value] + own[2 * width.value]
        if has_other:
            value += other[place] * own[3 * width.value]
        out[place] = activated(value, value, from_bits(out, slope))


@kernel(Values=FLOATS)
def channel_sums(
    item: NdItem,
    plan: Plan,
    left: Values,
    right: Values,
    centres: Values,
    width: Divisor,
    sites: int,
    run_length: int,
    out: Values,
) -> None:
    """Write ``(runs, 2, width)``: each run's sums of centred `left`, and of that times `right`."""
    team = join(item, plan)
    for slot in steps(team.start + team.lane, team.stop, team.lanes):
        run, column = divide(slot, width)
        plain = products = from_bits(out, 0)
        first, second = centres[column], centres[width.value + column]
        end = min((run + 1) * run_length, sites) * width.value
        for place in steps(run * run_length * width.value + column, end, width.value):
            term = left[place] - first
            plain += term
            products += term * (right[place] - second)
        out[2 * run * width.value + column] = plain
        out[(2 * run + 1) * width.value + column] = products

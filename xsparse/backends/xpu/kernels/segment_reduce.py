"""Folding segments of rows.

A work-item folds one column of one segment at a time, in order, so the bits do not depend on the
plan. Segments are short, so one launch is enough. Scalars arrive as their bits.
"""

from __future__ import annotations

from ._arithmetic import divide, steps
from ._declare import FLOATS, Divisor, Int64s, NdItem, Plan, Values, kernel
from ._pointers import from_bits
from ._team import join

_SUM, _PROD, _MIN = range(3)  # And then max.


@kernel(Values=("i8", "u8", *FLOATS))
def segment_reduce(
    item: NdItem,
    plan: Plan,
    rows: Values,
    width: Divisor,
    offsets: Int64s,
    reduction: int,
    initial: int,
    out: Values,
) -> None:
    """Fold real numbers. Nothing compares below or above NaN, so once it is met it stays."""
    team = join(item, plan)
    for slot in steps(team.start + team.lane, team.stop, team.lanes):
        segment, column = divide(slot, width)
        result = from_bits(out, initial)
        start, stop = offsets[segment] * width.value, offsets[segment + 1] * width.value
        for place in steps(start + column, stop, width.value):
            value = rows[place]
            if reduction == _SUM:
                result += value
            elif reduction == _PROD:
                result *= value
            elif value != value or (value < result if reduction == _MIN else value > result):
                result = value
        out[slot] = result


@kernel(Values=FLOATS)
def segment_reduce_complex(
    item: NdItem,
    plan: Plan,
    parts: Values,
    width: Divisor,
    offsets: Int64s,
    reduction: int,
    initial_real: int,
    initial_imag: int,
    out: Values,
) -> None:
    """Sum or multiply complex numbers, which are pairs of `parts`."""
    team = join(item, plan)
    for slot in steps(team.start + team.lane, team.stop, team.lanes):
        segment, column = divide(slot, width)
        real, imag = from_bits(out, initial_real), from_bits(out, initial_imag)
        start, stop = offsets[segment] * width.value, offsets[segment + 1] * width.value
        for place in steps(start + column, stop, width.value):
            x, y = parts[2 * place], parts[2 * place + 1]
            if reduction == _SUM:
                real, imag = real + x, imag + y
            else:
                real, imag = real * x - imag * y, real * y + imag * x
        out[2 * slot], out[2 * slot + 1] = real, imag

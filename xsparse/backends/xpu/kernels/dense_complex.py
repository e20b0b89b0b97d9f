"""Arithmetic on contiguous complex arrays, by NumPy's formulas. A number is two items.

An operand is an array that is read every `step` items or, if that is negative, two parts' bits.
"""

from __future__ import annotations

from typing import Any

from . import _codes as codes
from ._arithmetic import steps
from ._declare import FLOATS, NdItem, Plan, Values, inline, kernel
from ._pointers import from_bits
from ._team import join


@inline
def _read(operand: Any, place: int) -> tuple[Any, Any]:
    items, step, real, imag = operand
    if step < 0:
        return from_bits(items, real), from_bits(items, imag)
    return items[step * place], items[step * place + 1]


@inline
def _quotient(a: Any, b: Any, c: Any, d: Any, one: Any) -> tuple[Any, Any]:
    """Smith's method, which overflows only if the result does."""
    if c == 0 and d == 0:
        return a / (one - one), b / (one - one)
    if (-c if c < 0 else c) >= (-d if d < 0 else d):  # `abs` would call outside the module.
        ratio = d / c
        scale = one / (c + d * ratio)
        return (a + b * ratio) * scale, (b - a * ratio) * scale
    ratio = c / d
    scale = one / (d + c * ratio)
    return (a * ratio + b) * scale, (b * ratio - a) * scale


@kernel(Values=FLOATS)
def complex_arithmetic(
    item: NdItem,
    plan: Plan,
    function: int,
    x: Values,
    x_step: int,
    y: Values,
    y_step: int,
    real: int,
    imag: int,
    one: int,
    out: Values,
) -> None:
    """Apply one of `codes`. At most one operand is given as bits."""
    team = join(item, plan)
    left, right = (x, x_step, real, imag), (y, y_step, real, imag)
    start, zero = team.start + team.lane, from_bits(out, 0)
    if function == codes.FROM_REAL:
        for place in steps(start, team.stop, team.lanes):
            out[2 * place], out[2 * place + 1] = x[place], zero
    elif function == codes.PART:
        for place in steps(start, team.stop, team.lanes):
            out[place] = x[2 * place + real]
    elif function == codes.CONJUGATE:
        for place in steps(start, team.stop, team.lanes):
            out[2 * place], out[2 * place + 1] = x[2 * place], -x[2 * place + 1]
    elif function == codes.MULTIPLY:
        for place in steps(start, team.stop, team.lanes):
            (a, b), (c, d) = _read(left, place), _read(right, place)
            out[2 * place], out[2 * place + 1] = a * c - b * d, a * d + b * c
    elif function == codes.DIVIDE:
        for place in steps(start, team.stop, team.lanes):
            (a, b), (c, d) = _read(left, place), _read(right, place)
            out[2 * place], out[2 * place + 1] = _quotient(a, b, c, d, from_bits(out, one))
    elif function == codes.ADD:
        for place in steps(start, team.stop, team.lanes):
            (a, b), (c, d) = _read(left, place), _read(right, place)
            out[2 * place], out[2 * place + 1] = a + c, b + d
    else:
        for place in steps(start, team.stop, team.lanes):
            (a, b), (c, d) = _read(left, place), _read(right, place)
            out[2 * place], out[2 * place + 1] = a - c, b - d

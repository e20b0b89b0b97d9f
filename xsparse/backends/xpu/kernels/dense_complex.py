"""Functions of contiguous complex arrays, by NumPy's formulas. A number is two items.

An operand has one of the forms in `_views.py`, other than strided. Its real and imaginary parts
are taken apart into a pack each.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np

from . import _codes as codes
from . import _packs as packs
from ._arithmetic import steps
from ._declare import BOTH_PLANS, FLOATS, Array, Bytes, NdItem, Plan, Values, inline, kernel
from ._packs import Pack, cast, fabs, load, select, spread, store
from ._pointers import from_bits, retype
from ._team import join

_Parts: TypeAlias = tuple[Pack, Pack]


class _Operand(NamedTuple):
    items: Array
    form: int
    real: int  # The bits of a number's parts.
    imag: int


@inline
def _read(zero: Pack, operand: _Operand, place: int) -> _Parts:
    items, form, real, imag = operand
    if form & codes.VARIES:
        first = load(zero, items, 2 * place)
        second = load(zero, items, 2 * place + packs.length(zero))
        return packs.evens(first, second), packs.odds(first, second)
    if form & codes.IN_MEMORY:
        return spread(zero, items[0]), spread(zero, items[1])
    return spread(zero, from_bits(items, real)), spread(zero, from_bits(items, imag))


@inline
def _write(out: Array, place: int, number: _Parts) -> None:
    real, imag = number
    store(out, 2 * place, packs.first_pairs(real, imag))
    store(out, 2 * place + packs.length(real), packs.last_pairs(real, imag))


@inline
def _slope(c: Pack, d: Pack) -> tuple[Pack, Pack, Pack]:
    """Begin Smith's division by ``c + dj``, which overflows only if the result does."""
    is_flat = fabs(c) >= fabs(d)
    larger, smaller = select(is_flat, c, d), select(is_flat, d, c)
    ratio = smaller / larger
    return is_flat, ratio, larger + smaller * ratio


@inline
def _quotient(a: Pack, b: Pack, c: Pack, d: Pack) -> _Parts:
    is_flat, ratio, size = _slope(c, d)
    scale, is_zero = spread(a, 1) / size, (c == 0) & (d == 0)
    real = select(is_flat, a + b * ratio, a * ratio + b) * scale
    imag = select(is_flat, b - a * ratio, b * ratio - a) * scale
    return select(is_zero, a / fabs(c), real), select(is_zero, b / fabs(c), imag)


@inline
def _reciprocal(a: Pack, b: Pack) -> _Parts:
    is_flat, ratio, size = _slope(a, b)
    one = spread(a, 1)
    return select(is_flat, one, ratio) / size, -select(is_flat, ratio, one) / size


@inline
def _is_at_least(a: Pack, b: Pack, c: Pack, d: Pack) -> Pack:
    return ((a > c) & (b == b) & (d == d)) | ((a == c) & (b >= d))


@inline
def _calculate(a: Pack, b: Pack, c: Pack, d: Pack, function: int) -> _Parts:
    if function == codes.ADD:
        return a + c, b + d
    if function == codes.SUBTRACT:
        return a - c, b - d
    if function == codes.MULTIPLY:
        return a * c - b * d, a * d + b * c
    if function == codes.DIVIDE:
        return _quotient(a, b, c, d)
    if function == codes.RECIPROCAL:
        return _reciprocal(a, b)
    if function == codes.CONJUGATE:
        return a, -b
    if function == codes.ROUND:
        return packs.rint(a), packs.rint(b)
    wins = _is_at_least(a, b, c, d) if function == codes.MAXIMUM else _is_at_least(c, d, a, b)
    wins = wins | (a != a) | (b != b)
    return select(wins, a, c), select(wins, b, d)


@inline
def _test(a: Pack, b: Pack, c: Pack, d: Pack, function: int) -> Pack:
    if function == codes.EQUAL:
        return cast((a == c) & (b == d), np.int8)
    if function == codes.NOT_EQUAL:
        return cast((a != c) | (b != d), np.int8)
    if function == codes.ABS_EQUAL:
        return cast((fabs(a) == c) | (fabs(b) == c), np.int8)
    return cast((fabs(a) < c) & (fabs(b) < c), np.int8)


@inline
def _apply(
    zero: Pack, function: int, x: _Operand, y: _Operand, mask: Array, out: Array, place: int
) -> None:
    values = retype(out, x.items)
    if function == codes.FROM_REAL:
        _write(values, place, (load(zero, x.items, place), zero))
        return
    (a, b), (c, d) = _read(zero, x, place), _read(zero, y, place)
    if function >= codes.REAL:
        store(values, place, a if function == codes.REAL else b)
    elif function >= codes.EQUAL:
        store(retype(out, np.int8), place, _test(a, b, c, d, function))
    elif function == codes.ABS:
        store(values, place, packs.hypot(a, b))
    elif function == codes.WHERE:
        chosen = load(zero, mask, place) != 0
        _write(values, place, (select(chosen, a, c), select(chosen, b, d)))
    else:
        _write(values, place, _calculate(a, b, c, d, function))


@kernel(plans=BOTH_PLANS, Values=FLOATS)
def complex_arithmetic(
    item: NdItem,
    plan: Plan,
    function: int,
    x: Values,
    x_form: int,
    y: Values,
    y_form: int,
    real: int,
    imag: int,
    mask: Bytes,
    out: Bytes,
) -> None:
    """Apply one of `codes`. At most one operand is given as bits."""
    team = join(item, plan)
    left, right = _Operand(x, x_form, real, imag), _Operand(y, y_form, real, imag)
    zero = packs.zero_pack(plan[4], x)
    size = packs.length(zero)
    whole = team.stop - ((team.stop - team.start) & (size - 1))
    for place in steps(team.start + team.lane, whole, team.lanes * size):
        _apply(zero, function, left, right, mask, out, place)
    for place in steps(whole, team.stop if team.solo else whole, 1):
        _apply(packs.single(zero), function, left, right, mask, out, place)

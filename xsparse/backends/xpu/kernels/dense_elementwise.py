"""Arithmetic, comparison, logic and choice between dense operands of one dtype.

A work-item reads a pack of each operand and writes a pack of a new, contiguous array. Every
function of a dtype is in one module, which saves the user a compilation for each: the choice is the
same for every pack, so it is predicted, and costs less than the memory does. Unsigned integers and
booleans use the signed build of their width.
"""

from __future__ import annotations

import numpy as np

from . import _codes as codes
from . import _packs as packs
from ._arithmetic import steps
from ._declare import BOTH_PLANS, Bytes, Int64s, NdItem, Plan, Words, inline, kernel
from ._packs import Pack, cast, copysign, flipped, select, signed, spread, unsigned
from ._pointers import from_bits, retype
from ._team import join
from ._views import fetch, read, view_of, write

_BLOCK = 512
_buffer = packs.private_array(_BLOCK)


@inline
def _divide_floats(x: Pack, y: Pack, function: int) -> Pack:
    """Divide as Python does, except that the quotient with an infinity is the plain one."""
    rest, plain = packs.fmod(x, y), x / y
    crossed = (rest != 0) & ((rest < 0) ^ (y < 0))
    if function == codes.REMAINDER:
        return select(rest == 0, copysign(rest, y), select(crossed, rest + y, rest))
    whole = (x - rest) / y
    whole = select(crossed, whole - 1, whole)
    below = packs.floor(whole)
    whole = copysign(select((whole - below) * 2 > 1, below + 1, below), plain)
    return select((rest != rest) | (y - y != 0), plain, whole)


@inline
def _of_floats(x: Pack, y: Pack, function: int, flip: int, extra: int) -> Pack:
    if function == codes.DIVIDE:
        return x / y
    if function == codes.ABS:
        return packs.fabs(x)
    if function == codes.SQRT:
        return packs.sqrt(x)
    if function == codes.HALF_POWER:  # Unlike a root, it is positive at both ends of the negatives.
        return packs.fabs(select(x == packs.lowest(x), x, packs.sqrt(x)))
    if function == codes.FLOOR:
        return packs.floor(x)
    if function == codes.CEIL:
        return packs.ceil(x)
    if function == codes.TRUNC:
        return packs.trunc(x)
    if function == codes.ROUND:
        return packs.rint(x)
    if function == codes.COPYSIGN:
        return copysign(x, y)
    if function == codes.SIGN:
        return select(x != x, x, select(x != 0, copysign(spread(x, 1), x), 0))
    return _divide_floats(x, y, function)


@inline
def _divide_integers(x: Pack, y: Pack, function: int, is_signed: bool) -> Pack:
    """Divide magnitudes, which cannot overflow, and round down. Division by zero gives zeros."""
    x_sign = x >> (packs.bit_width(x) - 1) & -int(is_signed)
    y_sign = y >> (packs.bit_width(x) - 1) & -int(is_signed)
    sign = x_sign ^ y_sign
    dividend, divisor = (x ^ x_sign) - x_sign, select(y != 0, (y ^ y_sign) - y_sign, 1)
    whole = signed(unsigned(dividend) / unsigned(divisor))
    whole = (whole ^ sign) - select(whole * divisor == dividend, sign, 0)
    return select(y != 0, x - whole * y if function == codes.REMAINDER else whole, 0)


@inline
def _of_integers(x: Pack, y: Pack, function: int, flip: int, extra: int) -> Pack:
    last: int = packs.bit_width(x) - 1
    if function == codes.AND:
        return x & y
    if function == codes.OR:
        return x | y
    if function == codes.XOR:
        return x ^ y
    if function == codes.ABS:
        return (x ^ x >> last) - (x >> last)
    if function == codes.SIGN:
        return x >> last | cast(x != 0, x)
    if function == codes.LEFT_SHIFT:
        return select(unsigned(y) <= last, x << (y & last), 0)
    sign = x >> last & -int(flip == 0)
    if function == codes.RIGHT_SHIFT:
        return select(unsigned(y) <= last, signed(unsigned(x ^ sign) >> (y & last)), 0) ^ sign
    if function == codes.DIVIDE_BY_NUMBER:  # Of signed integers, by a multiplier and a shift.
        return signed(packs.high_product(unsigned(x ^ sign) << 1, unsigned(y)) >> extra) ^ sign
    return _divide_integers(x, y, function, flip == 0)


_of_kind = packs.by_kind(_of_floats, _of_integers)


@inline
def _calculate(x: Pack, y: Pack, third: Pack, function: int, flip: int, extra: int) -> Pack:
    if function == codes.ADD:
        return x + y
    if function == codes.SUBTRACT:
        return x - y
    if function == codes.MULTIPLY:
        return x * y
    if function == codes.NEGATIVE:
        return -x
    if function > codes.CLIP:
        return _of_kind(x, y, function, flip, extra)
    if function != codes.MINIMUM:
        x = select((x != x) | (flipped(x, flip) > flipped(y, flip)), x, y)
        y = third
    if function != codes.MAXIMUM:
        x = select((x != x) | (flipped(x, flip) < flipped(y, flip)), x, y)
    return x


@inline
def _test(x: Pack, y: Pack, function: int, flip: int) -> Pack:
    if function == codes.SIGNBIT:
        return cast(signed(x) < 0, np.int8)
    if function >= codes.ABS_EQUAL:
        x = select(x < 0, -x, x)
    if function == codes.EQUAL or function == codes.ABS_EQUAL:
        return cast(x == y, np.int8)
    if function == codes.NOT_EQUAL:
        return cast(x != y, np.int8)
    if function == codes.LESS_EQUAL:
        return cast(flipped(x, flip) <= flipped(y, flip), np.int8)
    return cast(flipped(x, flip) < flipped(y, flip), np.int8)


@kernel(plans=BOTH_PLANS, Words=("i1", "i4", "i8", "f4", "f8"))
def elementwise(
    item: NdItem,
    plan: Plan,
    function: int,
    layout: int,
    table: Int64s,
    x: Words,
    x_origin: int,
    y: Words,
    y_origin: int,
    mask: Bytes,
    extra: int,
    out: Bytes,
) -> None:
    """Apply a function. `extra` is the mask's origin, an upper limit's bits, or a shift."""
    team = join(item, plan)
    zero = packs.zero_pack(plan[4], x)
    no, size = cast(zero, np.uint8), packs.length(zero)
    # Unsigned integers compare as signed ones do once their top bits are inverted.
    flip = 1 << (packs.bit_width(zero) - 1) if function & codes.UNSIGNED else 0
    are_truths = packs.bit_width(zero) == 8 and function & codes.BOOLEAN != 0
    function >>= codes.FLAG_BITS
    xs = view_of(zero, x, x_origin, layout, table, 0)
    ys = view_of(zero, y, y_origin, layout, table, 1)
    masks, third = view_of(no, mask, extra, layout, table, 2), spread(zero, from_bits(x, extra))
    x_buffer, y_buffer, mask_buffer = _buffer(zero), _buffer(zero), _buffer(no)
    first = team.start
    while first < team.stop:
        count = min(_BLOCK, team.stop - first) if team.solo else team.stop - first
        x_block, y_block = fetch(xs, first, count, x_buffer), fetch(ys, first, count, y_buffer)
        mask_block = fetch(masks, first, count, mask_buffer)
        for place in steps(team.lane, count, team.lanes * size):
            left, right = read(xs, x_block, place), read(ys, y_block, place)
            if are_truths:
                left, right = cast(left != 0, zero), cast(right != 0, zero)
            if function >= codes.EQUAL:
                answer = _test(left, right, function, flip)
                write(retype(out, np.int8), first + place, answer, count - place)
                continue
            if function == codes.WHERE:
                result = select(read(masks, mask_block, place) != 0, left, right)
            else:
                result = _calculate(left, right, third, function, flip, extra)
            write(retype(out, x), first + place, result, count - place)
        first += count

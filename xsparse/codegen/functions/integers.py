"""Functions of integers, with NumPy's answers where the machine has none."""

from __future__ import annotations

from .._emitter import UINT64, Value, Variable, applied, select


def _truncated(x: Value, y: Value) -> tuple[Value, Value, Value]:
    """Return the quotient and the rest, both zero for a divisor of zero, and where to floor."""
    is_unsafe = (y == 0) | (y == -1) if x.dtype.kind == "i" else y == 0
    divisor = select(is_unsafe, 1, y)
    quotient = x / divisor
    rest = x - quotient * divisor
    return select(is_unsafe, x * y, quotient), rest, (rest != 0) & ((rest < 0) ^ (y < 0))


def floor_divide(x: Value, y: Value) -> Value:
    quotient, _, is_short = _truncated(x, y)
    return quotient - is_short.to(x.dtype)


def remainder(x: Value, y: Value) -> Value:
    _, rest, is_short = _truncated(x, y)
    return select(is_short, rest + y, rest)


def reciprocal_of(divisor: int, bits: int) -> tuple[int, int]:
    """Return the multiplier and the shift with which `quotient` divides by a positive number.

    With ``2**shift >= divisor``, rounding ``2**(bits - 1 + shift) / divisor`` up errs too little
    to change the quotient of any dividend below ``2**(bits - 1)`` (Granlund and Montgomery, 1994).
    """
    shift = (divisor - 1).bit_length()
    return (1 << bits - 1 + shift) // divisor + 1, shift


def quotient(x: Value, multiplier: Value, shift: Value) -> Value:
    """Divide an `x` of 32 or 64 bits that is not negative, by multiplying."""
    unsigned = f"u{x.dtype.itemsize}"
    doubled, multiplier = (x << 1).view(unsigned), multiplier.to(unsigned)
    return (applied("mul_high", doubled.dtype, doubled, multiplier) >> shift.to(unsigned)).view(
        x.dtype
    )


def floor_divide_by_number(x: Value, multiplier: Value, shift: Value) -> Value:
    """Floor a signed quotient. The complement of a negative number is not negative."""
    sign = x >> 8 * x.dtype.itemsize - 1
    return quotient(x ^ sign, multiplier, shift) ^ sign


def _is_in_range(count: Value) -> Value:
    return count.view(f"u{count.dtype.itemsize}") < 8 * count.dtype.itemsize


def left_shift(x: Value, count: Value) -> Value:
    return select(_is_in_range(count), x << (count & 8 * x.dtype.itemsize - 1), 0)


def right_shift(x: Value, count: Value) -> Value:
    most = 8 * x.dtype.itemsize - 1
    if x.dtype.kind == "i":
        return x >> select(_is_in_range(count), count, most)
    return select(_is_in_range(count), x >> (count & most), 0)


def power(x: Value, y: Value) -> Value:
    """Square and multiply. The caller has refused negative exponents."""
    lanes = max(x.lanes, y.lanes)
    result, base = Variable(x.like(1).spread(lanes)), Variable(x)
    left = Variable(y.view(f"u{y.dtype.itemsize}"))
    with x.emitter.repeat(lambda: (left.value != 0).any()):
        result.value = select((left.value & 1) == 1, result.value * base.value, result.value)
        base.value, left.value = base.value * base.value, left.value >> 1
    return result.value


def sign(x: Value) -> Value:
    return (x > 0).to(x.dtype) - (x < 0).to(x.dtype)


def mixed_order(x: Value, y: Value) -> Value:
    """Compare an int64 with a uint64, either way round: give the sign of their difference."""
    if x.dtype == UINT64:
        return -mixed_order(y, x)
    same = x.view(UINT64)
    return select((x < 0) | (same < y), -1, (same > y).to(x.dtype))

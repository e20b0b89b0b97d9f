"""Elementwise comparisons, and logical and bitwise operations."""

from __future__ import annotations

from .._array import Array
from .._profile import recorded
from ._apply import Operand, binary, unary


@recorded
def bitwise_and(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 & x2`` for integers or booleans.

    Examples
    --------
    >>> xs.bitwise_and(xs.asarray([12]), 10)
    Array([8], dtype=int64)
    """
    return binary(bitwise_and, x1, x2)


@recorded
def bitwise_invert(x: Array, /) -> Array:
    """Return ``~x`` for integers or booleans.

    Examples
    --------
    >>> xs.bitwise_invert(xs.asarray([0, 5]))
    Array([-1, -6], dtype=int64)
    """
    return unary(bitwise_invert, x)


@recorded
def bitwise_left_shift(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 << x2`` for integers.

    Examples
    --------
    >>> xs.bitwise_left_shift(xs.asarray([1, 3]), 2)
    Array([ 4, 12], dtype=int64)
    """
    return binary(bitwise_left_shift, x1, x2)


@recorded
def bitwise_or(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 | x2`` for integers or booleans.

    Examples
    --------
    >>> xs.bitwise_or(xs.asarray([12]), 10)
    Array([14], dtype=int64)
    """
    return binary(bitwise_or, x1, x2)


@recorded
def bitwise_right_shift(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 >> x2`` for integers, keeping the sign.

    Examples
    --------
    >>> xs.bitwise_right_shift(xs.asarray([8, -8]), 2)
    Array([ 2, -2], dtype=int64)
    """
    return binary(bitwise_right_shift, x1, x2)


@recorded
def bitwise_xor(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 ^ x2`` for integers or booleans.

    Examples
    --------
    >>> xs.bitwise_xor(xs.asarray([12]), 10)
    Array([6], dtype=int64)
    """
    return binary(bitwise_xor, x1, x2)


@recorded
def equal(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 == x2``.

    Examples
    --------
    >>> xs.equal(xs.asarray([1, 2]), 2)
    Array([False,  True], dtype=bool)
    """
    return binary(equal, x1, x2)


@recorded
def greater(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 > x2``.

    Examples
    --------
    >>> xs.greater(xs.asarray([1, 2]), 1)
    Array([False,  True], dtype=bool)
    """
    return binary(greater, x1, x2)


@recorded
def greater_equal(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 >= x2``.

    Examples
    --------
    >>> xs.greater_equal(xs.asarray([1, 2]), 2)
    Array([False,  True], dtype=bool)
    """
    return binary(greater_equal, x1, x2)


@recorded
def less(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 < x2``.

    Examples
    --------
    >>> xs.less(xs.asarray([1, 2]), 2)
    Array([ True, False], dtype=bool)
    """
    return binary(less, x1, x2)


@recorded
def less_equal(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 <= x2``.

    Examples
    --------
    >>> xs.less_equal(xs.asarray([1, 2]), 1)
    Array([ True, False], dtype=bool)
    """
    return binary(less_equal, x1, x2)


@recorded
def logical_and(x1: Operand, x2: Operand, /) -> Array:
    """Mark where both are true.

    Examples
    --------
    >>> xs.logical_and(xs.asarray([True, False]), True)
    Array([ True, False], dtype=bool)
    """
    return binary(logical_and, x1, x2)


@recorded
def logical_not(x: Array, /) -> Array:
    """Mark where `x` is false.

    Examples
    --------
    >>> xs.logical_not(xs.asarray([True, False]))
    Array([False,  True], dtype=bool)
    """
    return unary(logical_not, x)


@recorded
def logical_or(x1: Operand, x2: Operand, /) -> Array:
    """Mark where either is true.

    Examples
    --------
    >>> xs.logical_or(xs.asarray([True, False]), False)
    Array([ True, False], dtype=bool)
    """
    return binary(logical_or, x1, x2)


@recorded
def logical_xor(x1: Operand, x2: Operand, /) -> Array:
    """Mark where exactly one is true.

    Examples
    --------
    >>> xs.logical_xor(xs.asarray([True, False]), True)
    Array([False,  True], dtype=bool)
    """
    return binary(logical_xor, x1, x2)


@recorded
def not_equal(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 != x2``.

    Examples
    --------
    >>> xs.not_equal(xs.asarray([1, 2]), 2)
    Array([ True, False], dtype=bool)
    """
    return binary(not_equal, x1, x2)

"""Elementwise arithmetic."""

from __future__ import annotations

from .._array import Array
from .._profile import recorded
from ._apply import Operand, binary, unary


@recorded
def abs(x: Array, /) -> Array:
    """Return the magnitude of each element.

    Examples
    --------
    >>> xs.abs(xs.asarray([-2, 3]))
    Array([2, 3], dtype=int64)
    """
    return unary(abs, x)


@recorded
def add(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 + x2``.

    Examples
    --------
    >>> xs.add(xs.asarray([1, 2]), 10)
    Array([11, 12], dtype=int64)
    """
    return binary(add, x1, x2)


@recorded
def conj(x: Array, /) -> Array:
    """Return the complex conjugate of each element.

    Examples
    --------
    >>> xs.conj(xs.asarray([1 + 2j]))
    Array([1.-2.j], dtype=complex128)
    """
    return unary(conj, x)


@recorded
def divide(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 / x2``. Integers divide to floats.

    Examples
    --------
    >>> xs.divide(xs.asarray([1, 3]), 2)
    Array([0.5, 1.5], dtype=float64)
    """
    return binary(divide, x1, x2)


@recorded
def floor_divide(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 / x2``, rounded down. An integer divided by zero gives zero.

    Examples
    --------
    >>> xs.floor_divide(xs.asarray([7, -7]), 2)
    Array([ 3, -4], dtype=int64)
    """
    return binary(floor_divide, x1, x2)


@recorded
def imag(x: Array, /) -> Array:
    """Return the imaginary part of each element.

    Examples
    --------
    >>> xs.imag(xs.asarray([1 + 2j]))
    Array([2.], dtype=float64)
    """
    return unary(imag, x)


@recorded
def maximum(x1: Operand, x2: Operand, /) -> Array:
    """Return the greater of each pair, or NaN if either is NaN.

    Examples
    --------
    >>> xs.maximum(xs.asarray([1, 5]), 3)
    Array([3, 5], dtype=int64)
    """
    return binary(maximum, x1, x2)


@recorded
def minimum(x1: Operand, x2: Operand, /) -> Array:
    """Return the lesser of each pair, or NaN if either is NaN.

    Examples
    --------
    >>> xs.minimum(xs.asarray([1, 5]), 3)
    Array([1, 3], dtype=int64)
    """
    return binary(minimum, x1, x2)


@recorded
def multiply(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 * x2``.

    Examples
    --------
    >>> xs.multiply(xs.asarray([1, 2]), 10)
    Array([10, 20], dtype=int64)
    """
    return binary(multiply, x1, x2)


@recorded
def negative(x: Array, /) -> Array:
    """Return ``-x``.

    Examples
    --------
    >>> xs.negative(xs.asarray([1, -2]))
    Array([-1,  2], dtype=int64)
    """
    return unary(negative, x)


@recorded
def positive(x: Array, /) -> Array:
    """Return ``+x``, which is a copy.

    Examples
    --------
    >>> xs.positive(xs.asarray([1, -2]))
    Array([ 1, -2], dtype=int64)
    """
    return unary(positive, x)


@recorded
def pow(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 ** x2``. An integer to a negative integer power is a `ValueError`.

    Examples
    --------
    >>> xs.pow(xs.asarray([2, 3]), 2)
    Array([4, 9], dtype=int64)
    """
    return binary(pow, x1, x2)


@recorded
def real(x: Array, /) -> Array:
    """Return the real part of each element.

    Examples
    --------
    >>> xs.real(xs.asarray([1 + 2j]))
    Array([1.], dtype=float64)
    """
    return unary(real, x)


@recorded
def reciprocal(x: Array, /) -> Array:
    """Return ``1 / x`` for a floating `x`.

    Examples
    --------
    >>> xs.reciprocal(xs.asarray([2.0, 4.0]))
    Array([0.5 , 0.25], dtype=float64)
    """
    return unary(reciprocal, x)


@recorded
def remainder(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 % x2``, which has the sign of `x2`.

    Examples
    --------
    >>> xs.remainder(xs.asarray([7, -7]), 3)
    Array([1, 2], dtype=int64)
    """
    return binary(remainder, x1, x2)


@recorded
def sign(x: Array, /) -> Array:
    """Return ``x / abs(x)``, and zero for zero.

    Examples
    --------
    >>> xs.sign(xs.asarray([-5, 0, 2]))
    Array([-1,  0,  1], dtype=int64)
    """
    return unary(sign, x)


@recorded
def square(x: Array, /) -> Array:
    """Return ``x * x``.

    Examples
    --------
    >>> xs.square(xs.asarray([-2, 3]))
    Array([4, 9], dtype=int64)
    """
    return unary(square, x)


@recorded
def subtract(x1: Operand, x2: Operand, /) -> Array:
    """Return ``x1 - x2``.

    Examples
    --------
    >>> xs.subtract(xs.asarray([5, 7]), 1)
    Array([4, 6], dtype=int64)
    """
    return binary(subtract, x1, x2)

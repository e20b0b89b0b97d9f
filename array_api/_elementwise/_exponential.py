"""Elementwise powers, roots and logarithms."""

from __future__ import annotations

from .._array import Array
from .._profile import recorded
from ._apply import Operand, binary, unary


@recorded
def exp(x: Array, /) -> Array:
    """Return e to the power of each element.

    Examples
    --------
    >>> xs.exp(xs.asarray([0.0, 1.0]))
    Array([1.        , 2.71828183], dtype=float64)
    """
    return unary(exp, x)


@recorded
def expm1(x: Array, /) -> Array:
    """Return ``exp(x) - 1``, without losing digits near zero.

    Examples
    --------
    >>> xs.expm1(xs.asarray([1e-20]))
    Array([1.e-20], dtype=float64)
    """
    return unary(expm1, x)


@recorded
def hypot(x1: Operand, x2: Operand, /) -> Array:
    """Return ``sqrt(x1**2 + x2**2)``, without overflowing on the way.

    Examples
    --------
    >>> xs.hypot(xs.asarray([3.0]), 4.0)
    Array([5.], dtype=float64)
    """
    return binary(hypot, x1, x2)


@recorded
def log(x: Array, /) -> Array:
    """Return the natural logarithm of each element.

    Examples
    --------
    >>> xs.log(xs.asarray([1.0, 0.0]))
    Array([  0., -inf], dtype=float64)
    """
    return unary(log, x)


@recorded
def log1p(x: Array, /) -> Array:
    """Return ``log(1 + x)``, without losing digits near zero.

    Examples
    --------
    >>> xs.log1p(xs.asarray([1e-20]))
    Array([1.e-20], dtype=float64)
    """
    return unary(log1p, x)


@recorded
def log2(x: Array, /) -> Array:
    """Return the logarithm of each element to base 2.

    Examples
    --------
    >>> xs.log2(xs.asarray([1.0, 8.0]))
    Array([0., 3.], dtype=float64)
    """
    return unary(log2, x)


@recorded
def log10(x: Array, /) -> Array:
    """Return the logarithm of each element to base 10.

    Examples
    --------
    >>> xs.log10(xs.asarray([1.0, 100.0]))
    Array([0., 2.], dtype=float64)
    """
    return unary(log10, x)


@recorded
def logaddexp(x1: Operand, x2: Operand, /) -> Array:
    """Return ``log(exp(x1) + exp(x2))``, without overflowing on the way.

    Examples
    --------
    >>> xs.logaddexp(xs.asarray([1000.0]), 0.0)
    Array([1000.], dtype=float64)
    """
    return binary(logaddexp, x1, x2)


@recorded
def sqrt(x: Array, /) -> Array:
    """Return the square root of each element.

    Examples
    --------
    >>> xs.sqrt(xs.asarray([4.0, 9.0]))
    Array([2., 3.], dtype=float64)
    """
    return unary(sqrt, x)

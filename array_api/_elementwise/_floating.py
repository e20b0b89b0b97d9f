"""Elementwise rounding, and the functions that look at how a float is stored."""

from __future__ import annotations

from .._array import Array
from .._profile import recorded
from ._apply import Operand, binary, unary


@recorded
def ceil(x: Array, /) -> Array:
    """Round each element up.

    Examples
    --------
    >>> xs.ceil(xs.asarray([-1.5, 1.5]))
    Array([-1.,  2.], dtype=float64)
    """
    return unary(ceil, x)


@recorded
def copysign(x1: Operand, x2: Operand, /) -> Array:
    """Return the magnitude of `x1` with the sign of `x2`.

    Examples
    --------
    >>> xs.copysign(xs.asarray([1.0, -2.0]), -1.0)
    Array([-1., -2.], dtype=float64)
    """
    return binary(copysign, x1, x2)


@recorded
def floor(x: Array, /) -> Array:
    """Round each element down.

    Examples
    --------
    >>> xs.floor(xs.asarray([-1.5, 1.5]))
    Array([-2.,  1.], dtype=float64)
    """
    return unary(floor, x)


@recorded
def isfinite(x: Array, /) -> Array:
    """Mark the elements that are neither infinite nor NaN.

    Examples
    --------
    >>> xs.isfinite(xs.asarray([1.0, xs.inf]))
    Array([ True, False], dtype=bool)
    """
    return unary(isfinite, x)


@recorded
def isinf(x: Array, /) -> Array:
    """Mark the elements that are infinite.

    Examples
    --------
    >>> xs.isinf(xs.asarray([1.0, xs.inf]))
    Array([False,  True], dtype=bool)
    """
    return unary(isinf, x)


@recorded
def isnan(x: Array, /) -> Array:
    """Mark the elements that are NaN.

    Examples
    --------
    >>> xs.isnan(xs.asarray([1.0, xs.nan]))
    Array([False,  True], dtype=bool)
    """
    return unary(isnan, x)


@recorded
def nextafter(x1: Operand, x2: Operand, /) -> Array:
    """Return the float next to `x1` in the direction of `x2`.

    Examples
    --------
    >>> xs.nextafter(xs.asarray([0.0]), 1.0)
    Array([5.e-324], dtype=float64)
    """
    return binary(nextafter, x1, x2)


@recorded
def round(x: Array, /) -> Array:
    """Round each element to the nearest integer, and halves to the even one.

    Examples
    --------
    >>> xs.round(xs.asarray([0.5, 1.5, 1.6]))
    Array([0., 2., 2.], dtype=float64)
    """
    return unary(round, x)


@recorded
def signbit(x: Array, /) -> Array:
    """Mark the elements whose sign bit is set.

    Examples
    --------
    >>> xs.signbit(xs.asarray([0.0, -0.0]))
    Array([False,  True], dtype=bool)
    """
    return unary(signbit, x)


@recorded
def trunc(x: Array, /) -> Array:
    """Round each element towards zero.

    Examples
    --------
    >>> xs.trunc(xs.asarray([-1.5, 1.5]))
    Array([-1.,  1.], dtype=float64)
    """
    return unary(trunc, x)

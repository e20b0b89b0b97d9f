"""Elementwise circular and hyperbolic functions. Angles are in radians."""

from __future__ import annotations

from .._array import Array
from .._profile import recorded
from ._apply import Operand, binary, unary


@recorded
def acos(x: Array, /) -> Array:
    """Return the angle whose cosine is each element.

    Examples
    --------
    >>> xs.acos(xs.asarray([1.0, 0.0]))
    Array([0.        , 1.57079633], dtype=float64)
    """
    return unary(acos, x)


@recorded
def acosh(x: Array, /) -> Array:
    """Return the inverse hyperbolic cosine of each element.

    Examples
    --------
    >>> xs.acosh(xs.asarray([1.0, 2.0]))
    Array([0.       , 1.3169579], dtype=float64)
    """
    return unary(acosh, x)


@recorded
def asin(x: Array, /) -> Array:
    """Return the angle whose sine is each element.

    Examples
    --------
    >>> xs.asin(xs.asarray([0.0, 1.0]))
    Array([0.        , 1.57079633], dtype=float64)
    """
    return unary(asin, x)


@recorded
def asinh(x: Array, /) -> Array:
    """Return the inverse hyperbolic sine of each element.

    Examples
    --------
    >>> xs.asinh(xs.asarray([0.0, 1.0]))
    Array([0.        , 0.88137359], dtype=float64)
    """
    return unary(asinh, x)


@recorded
def atan(x: Array, /) -> Array:
    """Return the angle whose tangent is each element.

    Examples
    --------
    >>> xs.atan(xs.asarray([0.0, 1.0]))
    Array([0.        , 0.78539816], dtype=float64)
    """
    return unary(atan, x)


@recorded
def atan2(x1: Operand, x2: Operand, /) -> Array:
    """Return the angle of the point with ordinate `x1` and abscissa `x2`.

    Examples
    --------
    >>> xs.atan2(xs.asarray([0.0, 1.0]), -1.0)
    Array([3.14159265, 2.35619449], dtype=float64)
    """
    return binary(atan2, x1, x2)


@recorded
def atanh(x: Array, /) -> Array:
    """Return the inverse hyperbolic tangent of each element.

    Examples
    --------
    >>> xs.atanh(xs.asarray([0.0, 1.0]))
    Array([ 0., inf], dtype=float64)
    """
    return unary(atanh, x)


@recorded
def cos(x: Array, /) -> Array:
    """Return the cosine of each angle.

    Examples
    --------
    >>> xs.cos(xs.asarray([0.0, 1.0]))
    Array([1.        , 0.54030231], dtype=float64)
    """
    return unary(cos, x)


@recorded
def cosh(x: Array, /) -> Array:
    """Return the hyperbolic cosine of each element.

    Examples
    --------
    >>> xs.cosh(xs.asarray([0.0, 1.0]))
    Array([1.        , 1.54308063], dtype=float64)
    """
    return unary(cosh, x)


@recorded
def sin(x: Array, /) -> Array:
    """Return the sine of each angle.

    Examples
    --------
    >>> xs.sin(xs.asarray([0.0, 1.0]))
    Array([0.        , 0.84147098], dtype=float64)
    """
    return unary(sin, x)


@recorded
def sinh(x: Array, /) -> Array:
    """Return the hyperbolic sine of each element.

    Examples
    --------
    >>> xs.sinh(xs.asarray([0.0, 1.0]))
    Array([0.        , 1.17520119], dtype=float64)
    """
    return unary(sinh, x)


@recorded
def tan(x: Array, /) -> Array:
    """Return the tangent of each angle.

    Examples
    --------
    >>> xs.tan(xs.asarray([0.0, 1.0]))
    Array([0.        , 1.55740772], dtype=float64)
    """
    return unary(tan, x)


@recorded
def tanh(x: Array, /) -> Array:
    """Return the hyperbolic tangent of each element.

    Examples
    --------
    >>> xs.tanh(xs.asarray([0.0, 1.0]))
    Array([0.        , 0.76159416], dtype=float64)
    """
    return unary(tanh, x)

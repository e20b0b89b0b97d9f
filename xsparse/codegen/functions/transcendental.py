"""Transcendental functions of real floats: the emitter's own, or else a series that vectorises.

Each series is Taylor's, on a reduced argument, with as many terms as the dtype needs. They assume
a device with float64.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import TypeVar, cast

from .._emitter import FLOAT32, FLOAT64, Operand, Value, Variable, greater, lesser, select
from .floats import (
    bits,
    copysign,
    isinf,
    library,
    maximum,
    minimum,
    power_of_two,
    precision,
    signbit,
    split,
    sqrt,
)

_Function = TypeVar("_Function", bound=Callable[..., Value])
_LN2 = Decimal("0.693147180559945309417232121458176568075500134360255")
_HALF_PI = Decimal("1.570796326794896619231321691639751442098584699687553")
_MAX_REDUCED_ANGLE = 2.0**20  # Beyond it a multiple of `_HALF_PI`'s parts is no longer exact.


def _unless_in_library(series: _Function) -> _Function:
    @functools.wraps(series)
    def function(x: Value, *others: Value) -> Value:
        has_it = series.__name__ in x.emitter.library
        return library(series.__name__, x, *others) if has_it else series(x, *others)

    return cast("_Function", function)


def _by_precision(x: Value, single: int, double: int) -> int:
    return single if x.dtype == FLOAT32 else double


def _fused(x: Value, y: Operand, z: Operand) -> Value:
    return library("mul_add", x, y, z)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluate by Horner's rule. The constant comes first."""
    result = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result = _fused(result, x, coefficient)
    return result


def _parts(number: Decimal, digits: int, count: int) -> list[float]:
    """Cut a constant into parts so short that their small multiples are exact (Cody and Waite)."""
    parts = []
    for _ in range(count - 1):
        fraction, exponent = math.frexp(float(number))
        parts.append(math.ldexp(round(math.ldexp(fraction, digits)), exponent - digits))
        number -= Decimal(parts[-1])
    return [*parts, float(number)]


def _reduced(x: Value, period: Decimal, digits: int, count: int) -> tuple[Value, Value]:
    """Return the nearest whole number of periods in `x`, and what is left."""
    shifter = x.like(1.5 * 2.0 ** precision(x).nmant)  # Adding it leaves only whole numbers.
    shifted = _fused(x, 1 / float(period), shifter)
    periods = shifted - shifter
    for part in _parts(period, digits, count):
        x = _fused(periods, -part, x)
    return bits(shifted) - bits(shifter), x


def _exponential(x: Value) -> tuple[Value, Value]:
    """Return `n` and `rest` for which ``exp(x) == 2**n * (1 + rest)``."""
    limit = 1.25 * precision(x).maxexp * math.log(2)  # Past overflow, and past the subnormals.
    n, r = _reduced(lesser(greater(x, -limit), limit), _LN2, _by_precision(x, 12, 36), 2)
    terms = [1 / math.factorial(k) for k in range(2, _by_precision(x, 8, 14))]
    return n, _fused(r * r, _polynomial(r, terms), r)


def _times_power_of_two(x: Value, n: Value) -> Value:
    return x * power_of_two(n >> 1, x.dtype) * power_of_two(n - (n >> 1), x.dtype)


@_unless_in_library
def exp(x: Value) -> Value:
    n, rest = _exponential(x)
    return _times_power_of_two(1 + rest, n)


@_unless_in_library
def expm1(x: Value) -> Value:
    n, rest = _exponential(x)
    digits = precision(x).nmant + 3
    near = lesser(greater(n, -digits), digits)  # Further out, the one is lost in rounding.
    scale = power_of_two(near, x.dtype)
    result = _times_power_of_two(_fused(rest, scale, scale - 1), greater(n - near, 0))
    return select(x == 0, x, result)


def _logarithm(x: Value) -> tuple[Value, Value]:
    """Return `n` and `rest` for which ``log(x) == n * log(2) + rest``, if `x` is ordinary."""
    fraction, exponent = split(x)
    is_high = fraction > math.sqrt(2)
    f = select(is_high, fraction * 0.5, fraction) - 1
    s = f / (2 + f)  # log(1 + f) is 2 * atanh(s), whose first term 2 * s is f - s * f.
    terms = [2 / (2 * k + 1) for k in range(1, _by_precision(x, 5, 11))]
    rest = _fused(-s, _fused(-(s * s), _polynomial(s * s, terms), f), f)
    return (exponent + is_high.to(exponent.dtype)).to("i4").to(x.dtype), rest


def _with_edges(x: Value, logarithm: Value) -> Value:
    edge = select(x == 0, -math.inf, select(x < 0, math.nan, x))
    return select((x > 0) & (x < math.inf), logarithm, edge)


@_unless_in_library
def log(x: Value) -> Value:
    n, rest = _logarithm(x)
    high, low = _parts(_LN2, _by_precision(x, 12, 36), 2)
    return _with_edges(x, _fused(n, high, _fused(n, low, rest)))


@_unless_in_library
def log2(x: Value) -> Value:
    n, rest = _logarithm(x)
    return _with_edges(x, _fused(rest, 1 / math.log(2), n))


@_unless_in_library
def log10(x: Value) -> Value:
    n, rest = _logarithm(x)
    high, low = _parts(Decimal(2).log10(), _by_precision(x, 12, 36), 2)
    return _with_edges(x, _fused(n, high, _fused(rest, 1 / math.log(10), n * low)))


@_unless_in_library
def log1p(x: Value) -> Value:
    whole = 1 + x
    lost = select((whole > 0) & (whole < 4), (x - (whole - 1)) / whole, 0)
    return select(whole == 1, x, log(whole) + lost)


def _periodic(name: str, x: Value, combine: Callable[[Value, Value, Value], Value]) -> Value:
    """Combine the number of quarter turns in `x` with the sine and the cosine of the rest."""
    turns, r = _reduced(x.to(FLOAT64), _HALF_PI, 32, _by_precision(x, 2, 4))
    turns, r = turns.to(bits(x).dtype), r.to(x.dtype)
    square, count = r * r, _by_precision(x, 5, 9)
    odd = [(-1) ** k / math.factorial(2 * k + 1) for k in range(1, count)]
    even = [(-1) ** k / math.factorial(2 * k) for k in range(count + 1)]
    sine = select(x == 0, x, _fused(r * square, _polynomial(square, odd), r))
    result = Variable(combine(turns, sine, _polynomial(square, even)))
    is_far = abs(x) > _MAX_REDUCED_ANGLE
    with x.emitter.when(is_far.any()):
        result.value = select(is_far, library(f"scalar_{name}", x), result.value)
    return result.value


def _sine(turns: Value, sine: Value, cosine: Value) -> Value:
    size = select((turns & 1) == 0, sine, cosine)
    return select((turns & 2) == 0, size, -size)


def _tangent(turns: Value, sine: Value, cosine: Value) -> Value:
    is_even = (turns & 1) == 0
    return select(is_even, sine, -cosine) / select(is_even, cosine, sine)


@_unless_in_library
def sin(x: Value) -> Value:
    return _periodic("sin", x, _sine)


@_unless_in_library
def cos(x: Value) -> Value:
    return _periodic("cos", x, lambda turns, sine, cosine: _sine(turns + 1, sine, cosine))


@_unless_in_library
def tan(x: Value) -> Value:
    return _periodic("tan", x, _tangent)


@_unless_in_library
def atan2(y: Value, x: Value) -> Value:
    low, high = minimum(abs(x), abs(y)), maximum(abs(x), abs(y))
    ratio = select(high == 0, 0, select(isinf(low), 1, low / high))
    is_high = ratio > math.sqrt(2) - 1  # The tangent of an eighth of a half turn.
    t = select(is_high, (ratio - 1) / (ratio + 1), ratio)
    terms = [(-1) ** k / (2 * k + 1) for k in range(1, _by_precision(x, 9, 21))]
    angle = _fused(t * (t * t), _polynomial(t * t, terms), t)
    angle = select(is_high, angle + math.pi / 4, angle)
    angle = select(abs(y) > abs(x), math.pi / 2 - angle, angle)
    return copysign(select(signbit(x), math.pi - angle, angle), y)


@_unless_in_library
def atan(x: Value) -> Value:
    return atan2(x, x.like(1))


@_unless_in_library
def asin(x: Value) -> Value:
    return atan2(x, sqrt((1 - x) * (1 + x)))


@_unless_in_library
def acos(x: Value) -> Value:
    return atan2(sqrt((1 - x) * (1 + x)), x)


def _half_exp(x: Value) -> Value:
    """Return ``exp(x) / 2``, which is finite a little further than ``exp(x)``."""
    n, rest = _exponential(x)
    return _times_power_of_two(1 + rest, n - 1)


@_unless_in_library
def cosh(x: Value) -> Value:
    half = _half_exp(abs(x))
    return half + 0.25 / half


@_unless_in_library
def sinh(x: Value) -> Value:
    grown = expm1(abs(x))
    return copysign(select(abs(x) > 22, _half_exp(abs(x)), 0.5 * (grown + grown / (grown + 1))), x)


@_unless_in_library
def tanh(x: Value) -> Value:
    grown = expm1(2 * lesser(abs(x), 22))
    return copysign(grown / (grown + 2), x)


def _inverse_hyperbolic(size: Value, less_one: Value) -> Value:
    """Return ``log1p(less_one)``, or ``log(2 * size)`` where its square might overflow."""
    is_far = size > 2.0**28
    return log1p(select(is_far, size - 1, less_one)) + select(is_far, size.like(math.log(2)), 0)


@_unless_in_library
def asinh(x: Value) -> Value:
    size = abs(x)
    return copysign(_inverse_hyperbolic(size, size + x * x / (1 + sqrt(1 + x * x))), x)


@_unless_in_library
def acosh(x: Value) -> Value:
    over = x - 1
    return select(x < 1, math.nan, _inverse_hyperbolic(x, over + sqrt(over * (x + 1))))


@_unless_in_library
def atanh(x: Value) -> Value:
    return copysign(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x)


@_unless_in_library
def hypot(x: Value, y: Value) -> Value:
    far = 2.0 ** (precision(x).maxexp // 2 - 8)
    shrink, high = 2.0**-32 / far, maximum(abs(x), abs(y))
    scale = select(high > far, shrink, select(high < 1 / far, 1 / shrink, x.like(1)))
    back = select(high > far, 1 / shrink, select(high < 1 / far, shrink, x.like(1)))
    a, b = x * scale, y * scale
    return select(isinf(x) | isinf(y), math.inf, sqrt(_fused(a, a, b * b)) * back)


@_unless_in_library
def pow(x: Value, y: Value) -> Value:
    if x.dtype == FLOAT64:  # It would need a logarithm of twice the precision.
        return library("scalar_pow", x, y)
    size = exp(y.to(FLOAT64) * log(abs(x).to(FLOAT64))).to(x.dtype)
    is_whole = library("floor", y) == y
    is_odd = is_whole & (library("floor", y * 0.5) != y * 0.5)
    result = select((x < 0) & ~isinf(x) & ~is_whole, math.nan, size)
    is_one = (y == 0) | (x == 1) | ((x == -1) & isinf(y))
    return select(is_one, 1, select(is_odd, copysign(size, x), result))


def logaddexp(x: Value, y: Value) -> Value:
    general = maximum(x, y) + log1p(exp(-abs(x - y)))
    return select(x == y, x + math.log(2), general)

"""Functions of complex numbers: NumPy's arithmetic, and C's special values.

The inverse functions follow Kahan, "Branch cuts for complex elementary functions" (1987).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from .._emitter import INT32, Value, Variable, select
from . import transcendental as real
from .floats import copysign, isfinite, isinf, isnan, library, maximum, minimum, precision
from .floats import sqrt as root

_FAR = 2.0**28  # Beside the square of anything larger, one is lost in rounding.
_MAX_MULTIPLIED_POWER = 100  # As in NumPy.


class Complex(NamedTuple):
    """A complex number in a kernel."""

    real: Value
    imag: Value


def choose(condition: Value, x: Complex, y: Complex) -> Complex:
    return Complex(select(condition, x.real, y.real), select(condition, x.imag, y.imag))


def _constant(like: Complex, number: complex) -> Complex:
    return Complex(like.real.like(number.real), like.real.like(number.imag))


def _is_zero(z: Complex) -> Value:
    return (z.real == 0) & (z.imag == 0)


def _size(z: Complex) -> Value:
    """Return the larger part, or infinity if one is infinite and the other NaN."""
    return select(isinf(z.real) | isinf(z.imag), math.inf, maximum(abs(z.real), abs(z.imag)))


def has_nan(z: Complex) -> Value:
    return isnan(z.real) | isnan(z.imag)


def equal(x: Complex, y: Complex) -> Value:
    return (x.real == y.real) & (x.imag == y.imag)


def precedes(x: Complex, y: Complex, or_equal: bool) -> Value:
    """Order by the real part, and then by the imaginary one."""
    by_imag = x.imag <= y.imag if or_equal else x.imag < y.imag
    return ((x.real < y.real) & ~isnan(x.imag) & ~isnan(y.imag)) | ((x.real == y.real) & by_imag)


def multiply(x: Complex, y: Complex) -> Complex:
    (a, b), (c, d) = x, y
    return Complex(a * c - b * d, a * d + b * c)


def _slope(z: Complex) -> tuple[Value, Value, Value]:
    """Begin Smith's division by `z`, which overflows only if the result does."""
    is_flat = abs(z.real) >= abs(z.imag)
    larger, smaller = select(is_flat, z.real, z.imag), select(is_flat, z.imag, z.real)
    ratio = smaller / larger
    return is_flat, ratio, larger + smaller * ratio


def divide(x: Complex, y: Complex) -> Complex:
    (a, b), (is_flat, ratio, size) = x, _slope(y)
    scale = 1 / size
    general = Complex(
        select(is_flat, a + b * ratio, a * ratio + b) * scale,
        select(is_flat, b - a * ratio, b * ratio - a) * scale,
    )
    return choose(_is_zero(y), Complex(a / abs(y.real), b / abs(y.real)), general)


def reciprocal(z: Complex) -> Complex:
    is_flat, ratio, size = _slope(z)
    return Complex(select(is_flat, 1, ratio) / size, -select(is_flat, ratio, 1) / size)


def magnitude(z: Complex) -> Value:
    return real.hypot(*z)


def sign(z: Complex) -> Complex:
    size = magnitude(z)
    parts = (select(size == 0, 0, select(isinf(x), copysign(1, x), x / size)) for x in z)
    return choose(isinf(z.real) & isinf(z.imag), _constant(z, math.nan * 1j), Complex(*parts))


def _rescaled(z: Complex) -> tuple[Complex, Value]:
    """Scale by ``4**-n`` so that the magnitude neither overflows nor is subnormal. Give `n` too."""
    info, size = precision(z.real), _size(z)
    is_huge, is_tiny = size > float(info.max) / 4, size < float(info.smallest_normal) * 4
    scale = select(is_huge, 0.25, select(is_tiny, 4.0**27, size.like(1)))
    return Complex(z.real * scale, z.imag * scale), select(
        is_huge, 1, select(is_tiny, -27, size.like(0))
    )


def sqrt(z: Complex) -> Complex:
    (a, b), (near, n) = z, _rescaled(z)
    larger = root((abs(near.real) + magnitude(near)) * 0.5)
    larger = larger * select(n > 0, 2, select(n < 0, 2.0**-27, a.like(1)))
    smaller = select(larger == 0, 0, abs(b) / (2 * larger))
    general = choose(a < 0, Complex(smaller, larger), Complex(larger, smaller))
    parts = choose(isinf(b), _constant(z, complex(math.inf, math.inf)), general)
    return Complex(parts.real, copysign(parts.imag, b))


def _log_magnitude(z: Complex) -> Value:
    near, n = _rescaled(z)
    high, low = maximum(abs(z.real), abs(z.imag)), minimum(abs(z.real), abs(z.imag))
    beside_one = 0.5 * real.log1p((high - 1) * (high + 1) + low * low)
    general = real.log(magnitude(near)) + n * math.log(4)
    return select((high > 0.7) & (high < 1.5), beside_one, general)


def log(z: Complex) -> Complex:
    return Complex(_log_magnitude(z), real.atan2(z.imag, z.real))


def log_to_base(base: float) -> Callable[[Complex], Complex]:
    return lambda z: Complex(*(part * (1 / math.log(base)) for part in log(z)))


def log1p(z: Complex) -> Complex:
    (a, b), general = z, log(Complex(z.real + 1, z.imag))
    near = 0.5 * real.log1p(a * (2 + a) + b * b)
    return Complex(select(_size(z) < 0.5, near, general.real), general.imag)


def _on_circle(a: Value, b: Value, across: Value, up: Value, far: float) -> Complex:
    """Return ``across * cos(b) + up * sin(b) * 1j``, where both grow as ``far * exp(a)``."""
    is_far = a > (precision(a).maxexp - 2) * math.log(2)
    half = select(is_far, real.exp(0.5 * a), 1)
    across, up = (select(is_far, copysign(far * half, each), each) for each in (across, up))
    imag = select(b == 0, select(isnan(a), b, b * copysign(1, up)), up * real.sin(b) * half)
    return Complex(select(isinf(a) & ~isfinite(b), across, across * real.cos(b) * half), imag)


def exp(z: Complex) -> Complex:
    (a, b), size = z, real.exp(z.real)
    vanishes = (a == -math.inf) & ~isfinite(b)
    return choose(vanishes, Complex(a.like(0), copysign(0, b)), _on_circle(a, b, size, size, 1))


def expm1(z: Complex) -> Complex:
    (a, b), grown = z, exp(z)
    half_sine = real.sin(0.5 * b)
    near = real.expm1(a) * real.cos(b) - 2 * half_sine * half_sine
    return Complex(select(abs(a) < 1, near, grown.real - 1) + 0.0, grown.imag)


def cosh(z: Complex) -> Complex:
    a, b = z
    result = _on_circle(abs(a), b, real.cosh(a), real.sinh(a), 0.5)
    return Complex(result.real, select((a == 0) & ~isfinite(b), 0, result.imag))


def sinh(z: Complex) -> Complex:
    a, b = z
    result = _on_circle(abs(a), b, real.sinh(a), real.cosh(a), 0.5)
    return Complex(select((a == 0) & ~isfinite(b), a, result.real), result.imag)


def tanh(z: Complex) -> Complex:
    a, b = z
    t, s = real.tan(b), real.sinh(a)
    secant = 1 + t * t
    below = 1 + secant * s * s
    near = Complex(secant * root(1 + s * s) * s / below, t / below)
    tail = select(isinf(a), copysign(0, b), 4 * (t / secant) * real.exp(-2 * abs(a)))
    flat = Complex(select(isinf(a) | isfinite(b), copysign(1, a), math.nan), tail)
    result = choose(abs(a) > 0.4 * precision(a).nmant + 2, flat, near)
    return Complex(select(a == 0, a, result.real), select(b == 0, b, result.imag))


def _roots(z: Complex) -> tuple[Complex, Complex]:
    return sqrt(Complex(1 - z.real, -z.imag)), sqrt(Complex(1 + z.real, z.imag))


def acos(z: Complex) -> Complex:
    (a, b), (low, high) = z, _roots(z)
    angle = select(a == 0, math.pi / 2, 2 * real.atan2(low.real, high.real))
    near = Complex(angle, real.asinh(high.real * low.imag - high.imag * low.real))
    far = Complex(real.atan2(abs(b), a), _log_magnitude(z) + math.log(2))
    result = choose(_size(z) > _FAR, far, near)
    return Complex(result.real, copysign(result.imag, -b))


def acosh(z: Complex) -> Complex:
    angle, size = acos(z)
    return Complex(abs(size), copysign(angle, z.imag))


def asin(z: Complex) -> Complex:
    (a, b), (low, high) = z, _roots(z)
    angle = select(a == 0, a, real.atan2(a, low.real * high.real - low.imag * high.imag))
    near = Complex(angle, real.asinh(low.real * high.imag - low.imag * high.real))
    far = Complex(real.atan2(a, abs(b)), _log_magnitude(z) + math.log(2))
    result = choose(_size(z) > _FAR, far, near)
    return Complex(result.real, copysign(result.imag, b))


def atanh(z: Complex) -> Complex:
    a, b, size = abs(z.real), z.imag, magnitude(z)
    general = 0.25 * real.log1p(4 * a / ((1 - a) * (1 - a) + b * b))
    at_pole = 0.5 * (math.log(2) - real.log(abs(b)))
    near = Complex(
        select(a == 0, a, select((a == 1) & (abs(b) < 1 / _FAR), at_pole, general)),
        0.5 * real.atan2(2 * b, (1 - a) * (1 + a) - b * b),
    )
    angle = select(isnan(b), b, copysign(math.pi / 2, b))
    result = choose(size > _FAR, Complex(select(isinf(size), 0, a / size / size), angle), near)
    return Complex(copysign(result.real, z.real), result.imag)


def cos(z: Complex) -> Complex:
    return cosh(Complex(-z.imag, z.real))


def _rotated(odd: Callable[[Complex], Complex]) -> Callable[[Complex], Complex]:
    """Turn sinh into sin and the like, and back: for these, swapping the parts does it."""
    return lambda z: Complex(*odd(Complex(z.imag, z.real))[::-1])


sin, tan, atan, asinh = _rotated(sinh), _rotated(tanh), _rotated(atanh), _rotated(asin)


def _multiplied(x: Complex, count: Value) -> Complex:
    """Raise to a power of at least one. Starting from a factor, not from one, keeps infinities."""
    lanes = max(*(part.lanes for part in x), count.lanes)
    base, result = ([Variable(part.spread(lanes)) for part in x] for _ in range(2))
    left = Variable(count - 1)
    with count.emitter.repeat(lambda: (left.value > 0).any()):
        factor, product = (Complex(*(part.value for part in each)) for each in (base, result))
        product = choose((left.value & 1) == 1, multiply(product, factor), product)
        for variable, value in zip(
            result + base, (*product, *multiply(factor, factor)), strict=True
        ):
            variable.value = value
        left.value = left.value >> 1
    return Complex(*(part.value for part in result))


def power(x: Complex, y: Complex) -> Complex:
    size = abs(y.real)
    is_whole = (y.imag == 0) & (library("floor", size) == size) & (size < _MAX_MULTIPLIED_POWER)
    product = _multiplied(x, select(is_whole & (size > 0), size, 1).to(INT32))
    whole = choose(y.real < 0, divide(_constant(x, 1), product), product)
    result = choose(is_whole, whole, exp(multiply(y, log(x))))
    of_zero = choose(y.real > 0, _constant(x, 0), _constant(x, math.nan * 1j))
    return choose(_is_zero(y), _constant(x, 1), choose(_is_zero(x), of_zero, result))

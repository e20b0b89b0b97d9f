"""Functions of real floats that are exact, or follow NumPy's own recipe."""

from __future__ import annotations

import math

import numpy as np

from array_api.extend import DType

from .._emitter import FLOAT32, INT32, UINT16, UINT32, Operand, Value, applied, greater, select


def library(name: str, x: Value, *others: Operand) -> Value:
    """Call a function of the emitter's library."""
    return applied(name, x.dtype, x, *map(x.like, others))


def bits(x: Value) -> Value:
    """See a float as a signed integer."""
    return x.view(f"i{x.dtype.itemsize}")


def precision(x: Value) -> np.finfo[np.floating]:
    """Describe the dtype of `x`."""
    return np.finfo(x.dtype)


def power_of_two(exponent: Value, dtype: DType) -> Value:
    """Return ``2**exponent``, which must be a normal number."""
    info = np.finfo(dtype)
    return ((exponent.to(f"i{dtype.itemsize}") + (info.maxexp - 1)) << info.nmant).view(dtype)


def copysign(x: Operand, y: Value) -> Value:
    return library("copysign", y.like(x), y)


def isnan(x: Value) -> Value:
    return x != x


def isinf(x: Value) -> Value:
    return abs(x) == math.inf


def isfinite(x: Value) -> Value:
    return abs(x) < math.inf


def signbit(x: Value) -> Value:
    return bits(x) < 0


def sign(x: Value) -> Value:
    return select(x > 0, 1, select(x < 0, -1, select(x == 0, 0, x)))


def sqrt(x: Value) -> Value:
    return library("sqrt", x)


def half_power(x: Value) -> Value:
    """Return ``x ** 0.5``, which differs from the root at minus zero and minus infinity."""
    return select(x == -math.inf, math.inf, sqrt(x) + 0.0)


def maximum(x: Value, y: Value) -> Value:
    return select((y > x) | isnan(y), y, x)


def minimum(x: Value, y: Value) -> Value:
    return select((y < x) | isnan(y), y, x)


def remainder(x: Value, y: Value) -> Value:
    rest = library("fmod", x, y)
    return select(rest == 0, copysign(0, y), select((rest < 0) ^ (y < 0), rest + y, rest))


def floor_divide(x: Value, y: Value) -> Value:
    """Agree with `remainder`, as the floor of a rounded quotient would not: 1.0 // 0.1 is 9."""
    rest, plain = library("fmod", x, y), x / y
    quotient = (x - rest) / y - ((rest != 0) & ((rest < 0) ^ (y < 0))).to(x.dtype)
    floor = library("floor", quotient)
    nearest = select(
        quotient == 0, copysign(0, plain), floor + (quotient - floor > 0.5).to(x.dtype)
    )
    return select((y == 0) | isinf(x) | isinf(y), plain, nearest)


def next_bits(own: Value, x: Value, y: Value, nan: int) -> Value:
    """Step from `own`, the bits of `x` in any format, to its neighbour on the side of `y`."""
    sign = select(signbit(y), own.like(1 << 8 * own.dtype.itemsize - 1), 0)
    stepped = select(x == 0, sign | 1, select((y > x) ^ (x < 0), own + 1, own - 1))
    return select(isnan(x) | isnan(y), nan, select(x == y, select(x == 0, sign, own), stepped))


def nextafter(x: Value, y: Value) -> Value:
    nan = int(np.array(math.nan, x.dtype).view(f"i{x.dtype.itemsize}"))
    return next_bits(bits(x), x, y, nan).view(x.dtype)


def to_integer(x: Value, dtype: DType) -> Value:
    """Truncate. What does not fit wraps or becomes the least integer, as on x86."""
    through = np.dtype(np.int32 if dtype.itemsize < 4 or dtype == INT32 else np.int64)
    limit = 2.0 ** (8 * through.itemsize - 1)
    is_huge = x >= limit if dtype == np.uint64 else None
    x = x if is_huge is None else select(is_huge, x - limit, x)
    whole = select(abs(x) < limit, x, -limit).to(through)
    return (whole if is_huge is None else select(is_huge, whole ^ 1 << 63, whole)).to(dtype)


# A float16 is held as its bits. Converting by hand needs nothing of the device.
_REBIAS = 127 - 15 << 23
_SMALLEST_NORMAL_HALF = 2.0**-14


def from_half(half: Value) -> Value:
    """Widen the bits of a float16 to float32."""
    wide = half.to(UINT32)
    size = wide & 0x7FFF
    normal = (size << 13) + select(size >= 0x7C00, wide.like(2 * _REBIAS), _REBIAS)
    tiny = (size.view(INT32).to(FLOAT32) * 2.0**-24).view(UINT32)
    return (select(size < 0x400, tiny, normal) | (wide & 0x8000) << 16).view(FLOAT32)


def to_half(x: Value) -> Value:
    """Round to the nearest float16, ties to even, and give its bits."""
    if x.dtype != FLOAT32:  # Rounding to odd first makes the second rounding the only one.
        near = x.to(FLOAT32)
        back = near.to(x.dtype)
        truncated = bits(near) - (abs(back) > abs(x)).to(INT32)
        x = select(back == x, bits(near), truncated | 1).view(FLOAT32)
    size = abs(x)
    own = size.view(UINT32)
    normal = (own - _REBIAS + 0xFFF + (own >> 13 & 1)) >> 13
    tiny = (size + 0.5).view(UINT32) - size.like(0.5).view(UINT32)
    huge = select(isnan(x), own.like(0x7E00), 0x7C00)
    half = select(size < _SMALLEST_NORMAL_HALF, tiny, select(size < 65536.0, normal, huge))
    return (half | x.view(UINT32) >> 16 & 0x8000).to(UINT16)


def split(x: Value) -> tuple[Value, Value]:
    """Return the signed fraction in [1, 2) and the exponent of a finite `x` that is not zero."""
    info = precision(x)
    is_tiny = abs(x) < float(info.smallest_normal)
    own = bits(select(is_tiny, x * 2.0 ** (info.nmant + 1), x))
    field = own & (1 << info.nexp) - 1 << info.nmant
    bias = select(is_tiny, own.like(info.maxexp + info.nmant), info.maxexp - 1)
    return (own ^ field | bits(x.like(1))).view(x.dtype), (field >> info.nmant) - bias


def scaled(x: Value, exponent: Value) -> Value:
    """Return ``x * 2**exponent`` for an `x` near one, and an exponent of any size."""
    limit = 2 * precision(x).maxexp - 4
    exponent = -greater(-greater(exponent, -limit), -limit)
    half = exponent >> 1
    return x * power_of_two(half, x.dtype) * power_of_two(exponent - half, x.dtype)

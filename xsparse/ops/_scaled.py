"""Real or complex floats with a 64-bit exponent and more digits, for long products."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array

from .gathering import take_rows


class Scaled(NamedTuple):
    """``(high + low) * 2**exponents``. `high` is short enough to multiply exactly."""

    high: Array
    low: Array
    exponents: Array

    @classmethod
    def of(cls, x: Array, exponents: Array | int = 0) -> Scaled:
        """Return ``x * 2**exponents``."""
        return _normalised(x, xp.zeros_like(x), exponents)

    def times(self, other: Scaled) -> Scaled:
        """Multiply elementwise."""
        rest = self.high * other.low + self.low * (other.high + other.low)
        return _normalised(self.high * other.high, rest, self.exponents + other.exponents)

    def take(self, index: Array) -> Scaled:
        """Gather rows. A negative index gives ones."""
        pairs = zip(self, (1, 0, 0), strict=True)
        return Scaled(*(take_rows(part, index, part.dtype.type(fill)) for part, fill in pairs))

    def rounded(self) -> Array:
        """Return ordinary floats."""
        return _ldexp(self.high + self.low, self.exponents)


def _normalised(x: Array, rest: Array, exponents: Array | int) -> Scaled:
    size = xp.abs(x) if x.dtype.kind == "f" else xp.maximum(xp.abs(x.real), xp.abs(x.imag))
    is_ordinary = xp.isfinite(logarithm := xp.log2(size))
    excess = xp.astype(xp.where(is_ordinary, xp.floor(logarithm), 0), xp.int64)
    x, rest = _ldexp(x, -excess), xp.where(is_ordinary, _ldexp(rest, -excess), 0)
    grid = 2.0 ** (np.finfo(x.dtype).nmant // 2 - 1)
    high = xp.round((x + rest) * grid) / grid
    return Scaled(high, xp.where(is_ordinary, (x - high) + rest, 0), exponents + excess)


def _ldexp(x: Array, exponents: Array) -> Array:
    """Scale in two steps, since one power of two could overflow."""
    info = np.finfo(x.dtype)
    exponents = xp.clip(exponents, 2 * info.minexp, -2 * info.minexp)
    for half in (exponents // 2, exponents - exponents // 2):
        x = x * 2.0 ** xp.astype(half, info.dtype)
    return x

"""Arithmetic on the host: scales that keep a dtype in range, and rotations."""

from __future__ import annotations

import math

import numpy as np

from array_api.extend import DType


def coefficient(factor: float, dtype: DType) -> float:
    """Return `factor`, or infinity if it overflows `dtype`, where a cast would warn."""
    return factor * math.inf if abs(factor) > float(np.finfo(dtype).max) else factor


def power_of_two(size: float, dtype: DType) -> float:
    """Return a power of two near `size`, or one if that is zero or not finite.

    Dividing by it is exact, and keeps squares from overflowing or underflowing.
    """
    max_exponent = np.finfo(dtype).maxexp - 2
    return 2.0 ** max(-max_exponent, min(math.frexp(size)[1], max_exponent))


def balancing_scale(size: float, dtype: DType) -> float:
    """Do `power_of_two`, but return one for a size whose products are safely in range."""
    is_safe = abs(math.frexp(size)[1]) <= np.finfo(dtype).maxexp // 8
    return 1.0 if is_safe else power_of_two(size, dtype)


def givens(a: float, b: float) -> tuple[float, float, float]:
    """Return the cosine and sine of the Givens rotation that zeroes `b`, and ``hypot(a, b)``."""
    length = math.hypot(a, b)
    return (a / length, b / length, length) if length else (1.0, 0.0, 0.0)


def ratio(top: float, bottom: float) -> float:
    """Divide sizes on the host, where Python would raise for a zero."""
    return top / bottom if bottom else math.inf

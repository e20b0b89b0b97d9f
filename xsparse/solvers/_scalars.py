"""The scalars of a recurrence: formed on the device, and read by the host a batch at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import DType

from ..ops.vectors import combine, row_dots

_Kept = TypeVar("_Kept")
_MAX_STEPS_AHEAD = 8


def read_ahead(
    steps: Iterator[tuple[_Kept, Sequence[Array]]], expected: int = 0
) -> Iterator[tuple[_Kept, list[complex]]]:
    """Run several steps before each wait for the device, then yield each with its scalars.

    So a solver stops at the very step that passes its test, and discards the few beyond it. Batches
    grow with the steps taken, or `expected` to be, which keeps that waste a small share.
    """
    done = expected
    while batch := list(itertools.islice(steps, min(2 + done // 8, _MAX_STEPS_AHEAD))):
        numbers = iter(xp.to_numpy(xp.concat([part for _, own in batch for part in own])).tolist())
        for kept, own in batch:
            yield kept, list(itertools.islice(numbers, sum(part.size for part in own)))
        done += len(batch)


def norm(x: Array) -> float:
    """Wait for the 2-norm of a vector, whose square may be out of its dtype's range."""
    square, limits = row_dots(x, x).item().real, np.finfo(x.dtype)
    if float(limits.tiny / limits.eps**2) < square < math.inf:
        return math.sqrt(square)
    scale = power_of_two(float(xp.max(xp.abs(x))) if x.size else 0.0, x.dtype)
    x = scaled(x, 1 / scale)
    return scale * math.sqrt(row_dots(x, x).item().real)


def scaled(x: Array, factor: float) -> Array:
    """Multiply a vector by a number."""
    return combine(x, coefficient(factor, x.dtype), None, 0.0)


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

"""The scalars of a recurrence: formed on the device, and read by the host a batch at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

import array_api as xp
from array_api import Array

from ..ops.vectors import combine, row_dots

_Kept = TypeVar("_Kept")
_MOST_AHEAD = 8


def read_ahead(
    steps: Iterator[tuple[_Kept, Sequence[Array]]], expected: int = 0
) -> Iterator[tuple[_Kept, list[complex]]]:
    """Run several steps before each wait for the device, then yield each with its scalars.

    So a solver stops at the very step that passes its test, and discards the few beyond it. Batches
    grow with the steps taken, or `expected` to be, which keeps that waste a small share.
    """
    done = expected
    while batch := list(itertools.islice(steps, min(2 + done // 8, _MOST_AHEAD))):
        numbers = iter(xp.to_numpy(xp.concat([part for _, own in batch for part in own])).tolist())
        for kept, own in batch:
            yield kept, list(itertools.islice(numbers, sum(part.size for part in own)))
        done += len(batch)


def norm(x: Array) -> float:
    """Wait for the length of a vector."""
    return math.sqrt(row_dots(x, x).item().real)


def scaled(x: Array, factor: float) -> Array:
    """Multiply a vector by a number."""
    return combine(x, factor, None, 0.0)


def unit_of(x: Array) -> float:
    """Return a power of two near the largest element, or one if that is zero or not finite.

    Dividing by it is exact, and keeps squares from overflowing or vanishing.
    """
    largest = float(xp.max(xp.abs(x))) if x.size else 0.0
    reach = np.finfo(x.dtype).maxexp - 2
    return 2.0 ** max(-reach, min(math.frexp(largest)[1], reach))


def rotation(a: float, b: float) -> tuple[float, float, float]:
    """Return the cosine and sine that turn ``(a, b)`` onto the first axis, and its length."""
    length = math.hypot(a, b)
    return (a / length, b / length, length) if length else (1.0, 0.0, 0.0)


def ratio(top: float, bottom: float) -> float:
    """Divide sizes on the host, where Python would raise for a zero."""
    return top / bottom if bottom else math.inf

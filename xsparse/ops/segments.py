"""Arithmetic on offsets: segment ``i`` is the rows from ``offsets[i]`` to ``offsets[i + 1]``."""

from __future__ import annotations

import array_api as xp
from array_api import Array, Device
from array_api.backend import operation

from .gathering import repeat_rows
from .scans import prefix_sum


@operation
def numbers_below(device: Device, size: int) -> Array:
    """Return the int64 numbers below `size`."""
    return xp.arange(size, dtype=xp.int64, device=device)


@operation
def lengths(offsets: Array) -> Array:
    """Return the length of each segment."""
    return offsets[1:] - offsets[:-1]


@operation
def segment_numbers(offsets: Array) -> Array:
    """Return the segment that each row is in. The int64 offsets start at zero."""
    return repeat_rows(count_up(offsets.size - 1, offsets), lengths(offsets))


@operation
def ranges(starts: Array, counts: Array, step: int = 1) -> tuple[Array, Array]:
    """Chain ``starts[i] + step * arange(counts[i])``. Return that, and where each range begins."""
    offsets = prefix_sum(counts)
    bases = repeat_rows(starts - offsets[:-1] * step, counts)
    return bases + count_up(bases.size, bases) * step, offsets


def count_up(size: int, like: Array) -> Array:
    """Return the int64 numbers below `size` on the device of `like`."""
    return numbers_below(like.device, size)

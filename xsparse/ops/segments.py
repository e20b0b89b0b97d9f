"""Arithmetic on offsets: segment ``i`` is the rows from ``offsets[i]`` to ``offsets[i + 1]``."""

from __future__ import annotations

from collections.abc import Iterator

import array_api as xp
from array_api import Array, Device
from array_api.backend import operation

from .gathering import repeat_rows
from .scans import extrema, prefix_sum


@operation
def numbers_below(device: Device, size: int) -> Array:
    """Count from zero.

    Parameters
    ----------
    device
        Where the result lives.
    size
        Not negative.

    Returns
    -------
    Array
        The ``(size,)`` int64 numbers below `size`, in order.
    """
    return xp.arange(size, dtype=xp.int64, device=device)


@operation
def lengths(offsets: Array) -> Array:
    """Return the length of each segment.

    Parameters
    ----------
    offsets
        ``(n + 1,)`` int64 that never decrease, starting anywhere. `n` may be zero.

    Returns
    -------
    Array
        The ``(n,)`` int64 ``offsets[1:] - offsets[:-1]``.
    """
    return offsets[1:] - offsets[:-1]


@operation
def segment_numbers(offsets: Array) -> Array:
    """Tell which segment each row is in.

    Parameters
    ----------
    offsets
        ``(n + 1,)`` int64 that start at zero and never decrease. `n` may be zero, and any segment
        empty.

    Returns
    -------
    Array
        ``(offsets[-1],)`` int64, which holds each `i` once for each row of segment `i`.
    """
    return repeat_rows(count_up(offsets.size - 1, offsets), lengths(offsets))


@operation
def ranges(starts: Array, counts: Array, step: int = 1) -> tuple[Array, Array]:
    """Chain ``starts[i] + step * arange(counts[i])`` over each `i`.

    Parameters
    ----------
    starts
        ``(n,)`` int64. `n` may be zero.
    counts
        ``(n,)`` int64, perhaps zero but not negative. Nothing overflows.
    step
        Positive.

    Returns
    -------
    numbers
        Array: The int64 ranges, one after another.
    offsets
        Array: ``(n + 1,)`` int64: where each range begins, and then their total length.
    """
    offsets = prefix_sum(counts)
    bases = repeat_rows(starts - offsets[:-1] * step, counts)
    return bases + count_up(bases.size, bases) * step, offsets


def in_pieces(offsets: Array, rows: int, longest: int) -> Iterator[Array]:
    """Yield the offsets of each level of a tree that folds segments `longest` rows at a time.

    The first level cuts up the `rows`, and each later one the results of the level before.
    """
    while rows > longest and extrema(counts := lengths(offsets))[1] > longest:
        starts, offsets = ranges(offsets[:-1], (counts + (longest - 1)) // longest, longest)
        yield xp.concat([starts, xp.full(1, rows, dtype=xp.int64, device=offsets.device)])
        rows = starts.size
    yield offsets


def count_up(size: int, like: Array) -> Array:
    """Return the int64 numbers below `size` on the device of `like`."""
    return numbers_below(like.device, size)

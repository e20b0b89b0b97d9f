"""Passes that read an index from end to end. An index or a count is int32 or int64."""

from __future__ import annotations

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import operation, primitive

from .selection import positions


@primitive
def extrema(index: Array) -> tuple[int, int]:
    """Find the range of an index.

    Parameters
    ----------
    index
        1-D int32 or int64 of any sign, and never empty.

    Returns
    -------
    least, greatest
        int: On the host.
    """


@primitive
def prefix_sum(counts: Array) -> Array:
    """Add up counts, keeping each running total.

    Parameters
    ----------
    counts
        ``(n,)`` int32 or int64 of any sign. `n` may be zero.

    Returns
    -------
    Array
        ``(n + 1,)`` int64, from zero. Overflow wraps.
    """


@operation
def is_increasing(keys: Array) -> bool:
    """Tell whether each key is greater than the one before.

    Parameters
    ----------
    keys
        1-D int64, not negative, perhaps empty.

    Returns
    -------
    bool
        True for fewer than two keys.
    """
    return keys.size < 2 or bool(xp.all(keys[1:] > keys[:-1]))


@operation
def run_offsets(keys: Array) -> Array:
    """Find the runs of equal keys.

    Parameters
    ----------
    keys
        1-D int64, not negative, sorted and never empty.

    Returns
    -------
    Array
        The int64 place where each run starts, and then ``len(keys)``.
    """
    edge = xp.ones(1, dtype=np.bool, device=keys.device)
    return positions(xp.concat([edge, keys[1:] != keys[:-1], edge]))

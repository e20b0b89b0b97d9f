"""Passes that read an index from end to end. An index or a count is int32 or int64."""

from __future__ import annotations

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import operation, primitive

from .selection import positions


@primitive
def extrema(index: Array) -> tuple[int, int]:
    """Return the least and greatest of a 1-D index that is not empty."""


@primitive
def prefix_sum(counts: Array) -> Array:
    """Return the ``n + 1`` int64 running totals of `n` counts, from zero. Overflow wraps."""


@operation
def is_increasing(keys: Array) -> bool:
    """Tell whether each key is greater than the one before."""
    return keys.size < 2 or bool(xp.all(keys[1:] > keys[:-1]))


@operation
def run_offsets(keys: Array) -> Array:
    """Return the int64 place where each run of equal keys starts, then their length.

    `keys` is sorted and not empty.
    """
    edge = xp.ones(1, dtype=np.bool, device=keys.device)
    return positions(xp.concat([edge, keys[1:] != keys[:-1], edge]))

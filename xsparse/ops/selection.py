"""Keeping the rows that a mask marks."""

from __future__ import annotations

import math

from array_api import Array
from array_api.backend import primitive
from array_api.extend import reshaped


@primitive
def compact(rows: Array, mask: Array) -> Array:
    """Return the rows of ``(n, width)`` where the ``(n,)`` mask has a byte that is not zero."""


@primitive
def positions(mask: Array) -> Array:
    """Return the int64 places of the rows that `compact` would keep."""


def keep_rows(x: Array, mask: Array) -> Array:
    """Compact along the first axis by a 1-D mask of that length."""
    kept = compact(reshaped(x, x.shape[0], math.prod(x.shape[1:])), mask)
    return reshaped(kept, kept.shape[0], *x.shape[1:])

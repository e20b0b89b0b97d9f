"""Keeping the rows that a mask marks."""

from __future__ import annotations

import math

from array_api import Array
from array_api.backend import primitive
from array_api.extend import reshaped


@primitive
def compact(rows: Array, mask: Array) -> Array:
    """Keep the rows that a mask marks.

    Parameters
    ----------
    rows
        ``(n, width)`` of any dtype. Either extent may be zero.
    mask
        ``(n,)`` booleans, where any byte but zero is true. `n` may be zero.

    Returns
    -------
    Array
        ``(kept, width)`` of that dtype, in the same order.
    """


@primitive
def positions(mask: Array) -> Array:
    """List the places that a mask marks.

    Parameters
    ----------
    mask
        ``(n,)`` booleans, where any byte but zero is true. `n` may be zero.

    Returns
    -------
    Array
        The int64 places, increasing. It is empty if there are none.
    """


def keep_rows(x: Array, mask: Array) -> Array:
    """Compact along the first axis by a 1-D mask of that length."""
    kept = compact(reshaped(x, x.shape[0], math.prod(x.shape[1:])), mask)
    return reshaped(kept, kept.shape[0], *x.shape[1:])

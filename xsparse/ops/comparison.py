"""Comparing values with a fill value."""

from __future__ import annotations

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import operation
from array_api.extend import reshaped

from .gathering import as_rows
from .selection import positions


@operation
def rows_differ(rows: Array, fill: np.generic) -> Array:
    """Mark the rows that hold anything but `fill`.

    The zeros are equal and so are all NaNs. Complex numbers are compared part by part.

    Parameters
    ----------
    rows
        ``(n, width)`` of any dtype. Either extent may be zero.
    fill
        A scalar of that dtype.

    Returns
    -------
    Array
        ``(n,)`` booleans, which are false if `width` is zero.
    """
    if isinstance(fill, np.complexfloating):
        real, imag = xp.real(rows), xp.imag(rows)
        return rows_differ(real, fill.real) | rows_differ(imag, fill.imag)
    differs = rows == rows if fill != fill else rows != fill.item()
    count, width = rows.shape
    return reshaped(differs, count) if width == 1 else xp.any(differs, axis=1)


@operation
def all_differ(rows: Array, fill: np.generic) -> bool:
    """Tell whether `rows_differ` marks every row.

    Parameters
    ----------
    rows, fill
        As there.

    Returns
    -------
    bool
        True if there are no rows.
    """
    is_truth = rows.shape[1] == 1 and fill == 0
    return bool(xp.all(rows if is_truth else rows_differ(rows, fill)))


def places_unlike(values: Array, fill: np.generic) -> Array:
    """Return the places along the first axis that hold anything but `fill`."""
    return positions(rows_differ(as_rows(values), fill))

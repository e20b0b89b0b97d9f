"""Products of a few long rows, as in a Krylov basis: GEMV, and its transpose.

A call's vectors are all float32, float64, complex64 or complex128, and may be empty.
"""

from __future__ import annotations

import array_api as xp
from array_api import Array
from array_api.backend import operation


@operation
def row_dots(rows: Array, vector: Array) -> Array:
    """Take the inner product of each of a few long rows with a vector.

    Parameters
    ----------
    rows
        ``(k, n)``, or ``(n,)`` for one row. They are conjugated.
    vector
        ``(n,)``.

    Returns
    -------
    Array
        ``(k,)``, with an error that does not grow with `n` as a running sum's does.
    """
    return xp.vecdot(rows if rows.ndim == 2 else rows[None, :], vector)


@operation
def add_rows(rows: Array, weights: Array, base: Array | None) -> Array:
    """Form linear combinations of a few long rows.

    Parameters
    ----------
    rows
        ``(k, n)``, with at least one row.
    weights
        ``(k,)`` for one combination, or ``(m, k)``.
    base
        What to add them to, of the result's shape.

    Returns
    -------
    Array
        ``base + weights @ rows``.
    """
    return weights @ rows if base is None else base + weights @ rows

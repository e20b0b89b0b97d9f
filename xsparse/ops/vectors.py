"""The vector arithmetic of iterative solvers, whose coefficients stay on the device.

A call's vectors are all float32, float64, complex64 or complex128, and may be empty.
"""

from __future__ import annotations

import array_api as xp
from array_api import Array
from array_api.backend import operation


@operation
def combine(x: Array, a: Array | float, y: Array | None, b: Array | float) -> Array:
    """Scale two vectors and add them, in one pass.

    Parameters
    ----------
    x, y
        ``(n,)``. Without `y` there is no second term.
    a, b
        Each a Python float, or one element of the vectors' dtype or of its real type.

    Returns
    -------
    Array
        ``a * x + b * y``.
    """
    return x * a if y is None else x * a + y * b


@operation
def quotient(top: Array, bottom: Array, factor: float) -> Array:
    """Divide two coefficients, so that a recurrence that has ended stays finite.

    Parameters
    ----------
    top, bottom
        ``(1,)`` of one dtype.
    factor
        What to multiply by.

    Returns
    -------
    Array
        ``factor * top / bottom``, or zero if `bottom` is zero.
    """
    return xp.where(bottom == 0, bottom, top / bottom * factor)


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

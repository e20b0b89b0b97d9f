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
def combine_three(
    x: Array, a: Array | float, y: Array, b: Array | float, z: Array, c: Array | float
) -> Array:
    """Do `combine` with a third term.

    Parameters
    ----------
    x, a, y, b, z, c
        Three vectors, each with its coefficient, as for `combine`.

    Returns
    -------
    Array
        ``a * x + b * y + c * z``.
    """
    return combine(combine(x, a, y, b), 1.0, z, c)


@operation
def combine_and_square(
    x: Array, a: Array | float, y: Array, b: Array | float
) -> tuple[Array, Array]:
    """Do `combine`, and measure the result while it is at hand.

    Parameters
    ----------
    x, a, y, b
        As for `combine`.

    Returns
    -------
    total : Array
        ``a * x + b * y``.
    square : Array
        ``(1,)``, its inner product with itself, as `row_dots` gives it.
    """
    total = combine(x, a, y, b)
    return total, row_dots(total, total)


@operation
def normalize(x: Array, square: Array) -> tuple[Array, Array]:
    """Divide a vector by a length. If that is zero, so is the result.

    Parameters
    ----------
    x
        ``(n,)``.
    square
        ``(1,)`` of that dtype: an inner product, whose magnitude is the length's square.

    Returns
    -------
    unit : Array
        ``(n,)``.
    length : Array
        ``(1,)`` of the real type.
    """
    size = xp.abs(square)
    length = xp.sqrt(size)
    return combine(x, quotient(length, size, 1.0), None, 0.0), length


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

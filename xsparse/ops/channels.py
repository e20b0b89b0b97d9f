"""Activation, normalisation and float16 conversion, which treat every site alike.

Rows are ``(sites, channels)``, with at least one channel. Unless said otherwise, a call's arrays
are all float32 or all float64.
"""

from __future__ import annotations

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import operation
from array_api.extend import reshaped

from .gathering import take_rows
from .reductions import reduce_segments


@operation
def activate(rows: Array, gate: Array, slope: float) -> Array:
    """Apply a leaky ReLU, or its gradient.

    Parameters
    ----------
    rows
        ``(sites, channels)``, float32 or float64, with at least one channel. There may be no sites.
    gate
        Of the same shape and dtype. It may be the same array.
    slope
        Finite and not negative.

    Returns
    -------
    Array
        Like `rows`, multiplied by `slope` where `gate` is zero or less. A slope of zero clears even
        NaN. A NaN in `gate` changes nothing.
    """
    return xp.where(gate <= 0, rows * slope if slope else 0, rows)


@operation
def channel_sums(left: Array, right: Array, centres: Array) -> Array:
    """Sum ``a = left - centres[0]`` and ``a * (right - centres[1])`` over the sites.

    Parameters
    ----------
    left
        ``(sites, channels)``, float32 or float64, with at least one channel. There may be no sites.
    right
        Of the same shape and dtype. It may be the same array.
    centres
        ``(2, channels)`` of that dtype.

    Returns
    -------
    Array
        The two sums, ``(2, channels)`` of that dtype. Without sites they are zero.
    """
    first = left - centres[0, :]
    terms = xp.stack([first, first * (right - centres[1, :])], axis=1)
    whole = xp.asarray([0, left.shape[0]], dtype=xp.int64, device=left.device)
    return reshaped(reduce_segments(terms, whole, "sum"), *centres.shape)


@operation
def scale_channels(rows: Array, other: Array | None, factors: Array, slope: float) -> Array:
    """Compute ``(rows - factors[0]) * factors[1] + factors[2] + other * factors[3]``, activated.

    Parameters
    ----------
    rows
        ``(sites, channels)``, float32 or float64, with at least one channel. There may be no sites.
    other
        Of the same shape and dtype, or None to leave out the last term.
    factors
        ``(4, channels)`` of that dtype, or ``(3, channels)`` without `other`.
    slope
        What results of zero or less are multiplied by: finite and not negative. Zero clears them,
        and one changes nothing.

    Returns
    -------
    Array
        Of the shape and dtype of `rows`.
    """
    result = (rows - factors[0, :]) * factors[1, :] + factors[2, :]
    if other is not None:
        result += other * factors[3, :]
    return activate(result, result, slope)


@operation
def convert_halves(values: Array) -> Array:
    """Turn float16 into float32, or float32 into float16.

    Parameters
    ----------
    values
        Of any shape, perhaps empty.

    Returns
    -------
    Array
        Of the same shape, in the other dtype. Narrowing rounds to nearest even, and overflows to
        infinity.
    """
    return xp.astype(values, xp.float32 if values.dtype == xp.float16 else xp.float16)


@operation
def widen_bfloats(bits: Array) -> Array:
    """Turn bfloat16, which is no dtype of an array, into float32.

    Parameters
    ----------
    bits
        uint16 of any shape, perhaps empty: the high half of each float32.

    Returns
    -------
    Array
        float32 of the same shape.
    """
    every = (np.arange(2**16, dtype=np.uint32) << 16).view(np.float32)
    places = xp.astype(xp.reshape(bits, (-1,)), xp.int32)
    return xp.reshape(take_rows(xp.asarray(every, device=bits.device), places), bits.shape)


def widen_halves(values: Array) -> Array:
    """Turn float16, or the bits of bfloat16, into float32."""
    return (widen_bfloats if values.dtype == xp.uint16 else convert_halves)(values)

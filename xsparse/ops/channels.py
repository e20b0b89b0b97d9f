"""Activation, normalisation and float16 conversion, which treat every site alike.

Rows are ``(sites, channels)``, with at least one channel. Unless said otherwise, a call's arrays
are all float32 or all float64. `xpu` runs the composed forms of the first three under `xs.fuse`.
`cpu` has loops for them, since there `xs.fuse` adds about 0.1 ms, as much as many layers take.
"""

from __future__ import annotations

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import operation

from .gathering import take_rows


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
def channel_sums(
    left: Array, right: Array, left_centre: Array | None, right_centre: Array | None
) -> tuple[Array, Array]:
    """Sum ``a = left - left_centre`` and ``a * (right - right_centre)`` over the sites.

    Parameters
    ----------
    left
        ``(sites, channels)``, float32 or float64, with at least one channel. There may be no sites.
    right
        Of the same shape and dtype. It may be the same array.
    left_centre, right_centre
        ``(channels,)`` of that dtype, or None for zero.

    Returns
    -------
    sums, products
        Array: ``(channels,)`` of that dtype. Without sites they are zero.
    """
    first = left if left_centre is None else left - left_centre
    second = right if right_centre is None else right - right_centre
    return xp.sum(first, axis=0), xp.sum(first * second, axis=0)


@operation
def scale_channels(
    rows: Array,
    centre: Array | None,
    gain: Array | None,
    shift: Array | None,
    slope: float,
    other: Array | None = None,
    other_gain: Array | None = None,
) -> Array:
    """Compute ``(rows - centre) * gain + shift + other * other_gain``, activated.

    Parameters
    ----------
    rows
        ``(sites, channels)``, float32 or float64, with at least one channel. There may be no sites.
    centre, gain, shift
        ``(channels,)`` of that dtype, or None to leave that step out.
    slope
        What results of zero or less are multiplied by: finite and not negative. Zero clears them,
        and one changes nothing.
    other, other_gain
        Like `rows` and like `gain`, or both None.

    Returns
    -------
    Array
        Of the shape and dtype of `rows`, which it may be if there is nothing to do.
    """
    result = rows if centre is None else rows - centre
    result = result if gain is None else result * gain
    result = result if shift is None else result + shift
    if other is not None and other_gain is not None:
        result = result + other * other_gain
    return result if slope == 1 else activate(result, result, slope)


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

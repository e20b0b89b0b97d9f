"""Activation, normalisation and float16 conversion, which treat every site alike.

Rows are ``(sites, channels)``, with at least one channel. Unless said otherwise, a call's arrays
are all float32 or all float64.
"""

from __future__ import annotations

import array_api as xp
from array_api import Array
from array_api.backend import operation
from array_api.extend import reshaped

from .reductions import reduce_segments


@operation
def activate(rows: Array, gate: Array, slope: float) -> Array:
    """Multiply `rows` by `slope` where `gate` is zero or less. A slope of zero clears even NaN."""
    return xp.where(gate <= 0, rows * slope if slope else 0, rows)


@operation
def channel_sums(left: Array, right: Array, centres: Array) -> Array:
    """Sum ``a = left - centres[0]`` and ``a * (right - centres[1])`` over the sites: ``(2, C)``."""
    first = left - centres[0, :]
    terms = xp.stack([first, first * (right - centres[1, :])], axis=1)
    whole = xp.asarray([0, left.shape[0]], dtype=xp.int64, device=left.device)
    return reshaped(reduce_segments(terms, whole, "sum"), *centres.shape)


@operation
def scale_channels(rows: Array, other: Array | None, factors: Array, slope: float) -> Array:
    """Return ``(rows - factors[0]) * factors[1] + factors[2] + other * factors[3]``, activated.

    Without `other` there are three rows of factors.
    """
    result = (rows - factors[0, :]) * factors[1, :] + factors[2, :]
    if other is not None:
        result += other * factors[3, :]
    return activate(result, result, slope)


@operation
def convert_halves(values: Array) -> Array:
    """Turn float16 of any shape into float32, or round float32 to float16."""
    return xp.astype(values, xp.float32 if values.dtype == xp.float16 else xp.float16)

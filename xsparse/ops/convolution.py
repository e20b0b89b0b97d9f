"""Convolution over the pairs of a rulebook.

Rows are ``(sites, channels)``, with at least one channel, all float32 or all float64 unless the
operation is for halves.
"""

from __future__ import annotations

import array_api as xp
from array_api import Array
from array_api.backend import Pairs, operation, primitive

from .channels import activate, widen_halves


@primitive
def gather_multiply_add(
    features: Array, weights: Array, bias: Array | None, pairs: Pairs[Array], sites: int
) -> Array:
    """Add ``features[source] @ weights[tap]`` to row ``target`` of the result, for each pair.

    Parameters
    ----------
    features
        ``(n, C_in)``, float32 or float64, with at least one channel. `n` may be zero.
    weights
        ``(taps, C_in / groups, C_out)`` of that dtype, with no axis empty. The shapes give
        `groups`, which divides ``C_out``. Each group of outputs reads its own inputs.
    bias
        ``(C_out,)`` of that dtype, added to every row, or None.
    pairs
        With as many taps, any of them empty. Sources are below `n` and targets below `sites`.
    sites
        The number of rows in the result, perhaps zero.

    Returns
    -------
    Array
        ``(sites, C_out)`` of that dtype. A row that no pair reaches is the bias, or zero.
    """


@operation
def convolve_activated(
    features: Array,
    weights: Array,
    bias: Array | None,
    pairs: Pairs[Array],
    sites: int,
    slope: float,
) -> Array:
    """Do `gather_multiply_add`, and `activate` its result.

    Parameters
    ----------
    features
        ``(n, C_in)``, float32 or float64, with at least one channel. `n` may be zero.
    weights
        ``(taps, C_in / groups, C_out)`` of that dtype, with no axis empty. The shapes give
        `groups`, which divides ``C_out``. Each group of outputs reads its own inputs.
    bias
        ``(C_out,)`` of that dtype, added to every row, or None.
    pairs
        With as many taps, any of them empty. Sources are below `n` and targets below `sites`.
    sites
        The number of rows in the result, perhaps zero.
    slope
        What results of zero or less are multiplied by: finite and not negative. Zero clears them,
        and one changes nothing.

    Returns
    -------
    Array
        ``(sites, C_out)`` of that dtype. A row that no pair reaches is the activated bias, or zero.
    """
    sums = gather_multiply_add(features, weights, bias, pairs, sites)
    return activate(sums, sums, slope)


@operation
def convolve_filters(
    features: Array,
    filters: Array,
    bias: Array | None,
    pairs: Pairs[Array],
    sites: int,
    slope: float,
) -> Array:
    """Do `convolve_activated` with the weights stored filter by filter, as PyTorch modules do.

    Parameters
    ----------
    features, bias, pairs, sites, slope
        As for `convolve_activated`.
    filters
        ``(C_out, taps, C_in / groups)``.

    Returns
    -------
    Array
        ``(sites, C_out)`` of the features' dtype.
    """
    weights = xp.permute_dims(filters, (1, 2, 0))
    if slope == 1:
        return gather_multiply_add(features, weights, bias, pairs, sites)
    return convolve_activated(features, weights, bias, pairs, sites, slope)


@operation
def convolve_halves(
    features: Array,
    weights: Array,
    bias: Array | None,
    pairs: Pairs[Array],
    sites: int,
    slope: float,
) -> Array:
    """Do `convolve_activated` on float16 or bfloat16, with float32 sums.

    Parameters
    ----------
    features, weights
        As there, but both float16, or both uint16 that holds the bits of bfloat16.
    bias
        ``(C_out,)`` of float32, or None.
    pairs, sites, slope
        As there.

    Returns
    -------
    Array
        ``(sites, C_out)`` of float32.
    """
    arguments = widen_halves(features), widen_halves(weights), bias, pairs, sites
    return gather_multiply_add(*arguments) if slope == 1 else convolve_activated(*arguments, slope)

"""Convolution over the pairs of a rulebook, and the primitive that every backend builds it on."""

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
def convolve(
    features: Array,
    weights: Array,
    outputs_first: bool,
    bias: Array | None,
    pairs: Pairs[Array],
    sites: int,
    slope: float,
) -> Array:
    """Do `gather_multiply_add` and `activate` its result: a whole layer.

    Parameters
    ----------
    features
        ``(n, C_in)``, with at least one channel. `n` may be zero. It is float32 or float64, or else
        halves, which are summed in float32: float16, or uint16 that holds the bits of bfloat16.
    weights
        ``(taps, C_in / groups, C_out)`` of that dtype, with no axis empty. The shapes give
        `groups`, which divides ``C_out``.
    outputs_first
        Whether the weights are ``(C_out, taps, C_in / groups)`` instead, as spconv stores them.
    bias
        ``(C_out,)`` of the result's dtype, or None.
    pairs, sites
        As for `gather_multiply_add`.
    slope
        What results of zero or less are multiplied by: finite and not negative. Zero clears them,
        and one changes nothing.

    Returns
    -------
    Array
        ``(sites, C_out)`` of the features' dtype, or float32 for halves. A row that no pair reaches
        is the activated bias, or zero.
    """
    if features.dtype.itemsize == 2:
        features, weights = widen_halves(features), widen_halves(weights)
        return convolve(features, weights, outputs_first, bias, pairs, sites, slope)
    by_tap = xp.permute_dims(weights, (1, 2, 0)) if outputs_first else weights
    sums = gather_multiply_add(features, by_tap, bias, pairs, sites)
    return sums if slope == 1 else activate(sums, sums, slope)

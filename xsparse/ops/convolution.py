"""Convolution over the pairs of a rulebook.

Rows are ``(sites, channels)``, with at least one channel, all float32 or all float64.
"""

from __future__ import annotations

from array_api import Array
from array_api.backend import Pairs, operation, primitive

from .channels import activate


@primitive
def gather_multiply_add(
    features: Array, weights: Array, bias: Array | None, pairs: Pairs[Array], sites: int
) -> Array:
    """Return ``(sites, C_out)``: `bias`, plus ``features[source] @ weights[tap]`` per pair.

    `features` is ``(n, C_in)`` and `weights` is ``(taps, C_in / groups, C_out)``, both float32
    or both float64, with at least one channel. Each group of outputs reads its own inputs.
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
    """Do `gather_multiply_add`, and `activate` its result."""
    sums = gather_multiply_add(features, weights, bias, pairs, sites)
    return activate(sums, sums, slope)

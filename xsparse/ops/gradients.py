"""The gradients of a convolution.

Rows are ``(sites, channels)``, with at least one channel, all float32 or all float64 unless the
operation is for halves.
"""

from __future__ import annotations

import array_api as xp
from array_api import Array
from array_api.backend import Pairs, operation
from array_api.extend import reshaped

from .channels import widen_halves
from .convolution import gather_multiply_add
from .gathering import take_rows
from .rulebooks import each_tap, swapped

_BLOCK = 512


@operation
def weight_gradient(features: Array, upstream: Array, pairs: Pairs[Array], groups: int) -> Array:
    """Sum ``outer(features[source], upstream[target])`` over each tap's pairs, within groups.

    Parameters
    ----------
    features
        ``(n, C_in)``, float32 or float64, with at least one channel. `n` may be zero.
    upstream
        ``(sites, C_out)`` of that dtype, likewise.
    pairs
        Sources below `n` and targets below `sites`. Any tap may be empty.
    groups
        It divides both numbers of channels.

    Returns
    -------
    Array
        ``(taps, C_in / groups, C_out)`` of that dtype, which is zero for an empty tap.
    """
    depth, outputs = features.shape[1] // groups, upstream.shape[1]
    width, zero, device = outputs // groups, features.dtype.type(0), features.device
    taps = []
    for sources, targets in each_tap(pairs):
        # A matrix product for each block of pairs, so that no running sum is long.
        blocks = -(-sources.size // _BLOCK)
        padding = xp.full(blocks * _BLOCK - sources.size, -1, dtype=sources.dtype, device=device)
        left, right = (
            reshaped(take_rows(rows, xp.concat([index, padding]), zero), blocks, _BLOCK, groups, n)
            for rows, index, n in ((features, sources, depth), (upstream, targets, width))
        )
        products = xp.permute_dims(left, (0, 2, 3, 1)) @ xp.permute_dims(right, (0, 2, 1, 3))
        sums = xp.sum(products, axis=0)
        taps.append(reshaped(xp.permute_dims(sums, (1, 0, 2)), depth, outputs))
    return xp.stack(taps)


@operation
def filter_gradient(features: Array, upstream: Array, pairs: Pairs[Array], groups: int) -> Array:
    """Do `weight_gradient` in the layout of `convolve_filters`.

    Parameters
    ----------
    features, upstream, pairs, groups
        As for `weight_gradient`.

    Returns
    -------
    Array
        ``(C_out, taps, C_in / groups)`` of the features' dtype.
    """
    by_filter = xp.permute_dims(weight_gradient(features, upstream, pairs, groups), (2, 0, 1))
    return reshaped(by_filter, *by_filter.shape)


@operation
def feature_gradient(
    upstream: Array, filters: Array, pairs: Pairs[Array], sites: int, groups: int
) -> Array:
    """Add ``upstream[target] @ filters[:, tap]`` to row ``source``, for each pair, within groups.

    Parameters
    ----------
    upstream
        ``(n, C_out)``, float32 or float64, with at least one channel. `n` may be zero.
    filters
        ``(C_out, taps, C_in / groups)`` of that dtype, with no axis empty.
    pairs
        Those of the forward pass: sources are below `sites` and targets below `n`.
    sites
        The number of rows in the result, perhaps zero.
    groups
        It divides ``C_out``.

    Returns
    -------
    Array
        ``(sites, C_in)`` of that dtype. A row that no pair reaches is zero.
    """
    return gather_multiply_add(upstream, turned(filters, groups), None, swapped(pairs), sites)


def turned(filters: Array, groups: int) -> Array:
    """Lay filters out as the weights of the layer that takes their outputs back to their inputs."""
    outputs, taps, depth = filters.shape
    grouped = xp.permute_dims(
        reshaped(filters, groups, outputs // groups, taps, depth), (2, 1, 0, 3)
    )
    return reshaped(grouped, taps, outputs // groups, groups * depth)


@operation
def weight_gradient_halves(
    features: Array, upstream: Array, pairs: Pairs[Array], groups: int
) -> Array:
    """Do `weight_gradient` on float16 or bfloat16, with float32 sums.

    Parameters
    ----------
    features, upstream
        As there, but both float16, or both uint16 that holds the bits of bfloat16.
    pairs, groups
        As there.

    Returns
    -------
    Array
        ``(taps, C_in / groups, C_out)`` of float32.
    """
    return weight_gradient(widen_halves(features), widen_halves(upstream), pairs, groups)

"""The gradients of `convolve`, with respect to its input and to its weights."""

from __future__ import annotations

import array_api as xp
from array_api import Array
from array_api.backend import Pairs, operation
from array_api.extend import reshaped

from .channels import widen_halves
from .convolution import convolve
from .gathering import take_rows
from .rulebooks import each_tap, swapped

_BLOCK_PAIRS = 512


@operation
def input_gradient(
    upstream: Array,
    weights: Array,
    outputs_first: bool,
    pairs: Pairs[Array],
    sites: int,
    groups: int,
) -> Array:
    """Add ``upstream[target] @ weights[tap].T`` to row ``source``, for each pair, within groups.

    Parameters
    ----------
    upstream
        ``(n, C_out)``, of a dtype that `convolve` takes. `n` may be zero.
    weights, outputs_first
        As for `convolve`, of that dtype.
    pairs
        Those of the forward pass: sources are below `sites` and targets below `n`.
    sites
        The number of rows in the result, perhaps zero.
    groups
        It divides ``C_out``.

    Returns
    -------
    Array
        ``(sites, C_in)`` of that dtype, or float32 for halves. A row that no pair reaches is zero.
    """
    by_tap = xp.permute_dims(weights, (1, 2, 0)) if outputs_first else weights
    taps, depth, outputs = by_tap.shape
    grouped = xp.reshape(by_tap, (taps, depth, groups, outputs // groups))
    transposed = reshaped(
        xp.permute_dims(grouped, (0, 3, 2, 1)), taps, outputs // groups, groups * depth
    )
    return convolve(upstream, transposed, False, None, swapped(pairs), sites, 1.0)


@operation
def weight_gradient(
    features: Array, upstream: Array, outputs_first: bool, pairs: Pairs[Array], groups: int
) -> Array:
    """Sum ``outer(features[source], upstream[target])`` over each tap's pairs, within groups.

    Parameters
    ----------
    features
        ``(n, C_in)``, of a dtype that `convolve` takes. `n` may be zero.
    upstream
        ``(sites, C_out)`` of that dtype, likewise.
    outputs_first
        Whether the result is ``(C_out, taps, C_in / groups)``.
    pairs
        Sources below `n` and targets below `sites`. Any tap may be empty.
    groups
        It divides both numbers of channels.

    Returns
    -------
    Array
        ``(taps, C_in / groups, C_out)`` unless `outputs_first`, of that dtype, or float32 for
        halves. It is zero for an empty tap.
    """
    if features.dtype.itemsize == 2:
        features, upstream = widen_halves(features), widen_halves(upstream)
        return weight_gradient(features, upstream, outputs_first, pairs, groups)
    depth, outputs = features.shape[1] // groups, upstream.shape[1]
    width, zero, device = outputs // groups, features.dtype.type(0), features.device
    taps = []
    for sources, targets in each_tap(pairs):
        # A matrix product for each block of pairs, so that no running sum is long.
        blocks = -(-sources.size // _BLOCK_PAIRS)
        padding = xp.full(
            blocks * _BLOCK_PAIRS - sources.size, -1, dtype=sources.dtype, device=device
        )
        left, right = (
            reshaped(
                take_rows(rows, xp.concat([index, padding]), zero), blocks, _BLOCK_PAIRS, groups, n
            )
            for rows, index, n in ((features, sources, depth), (upstream, targets, width))
        )
        products = xp.permute_dims(left, (0, 2, 3, 1)) @ xp.permute_dims(right, (0, 2, 1, 3))
        sums = xp.sum(products, axis=0)
        taps.append(reshaped(xp.permute_dims(sums, (1, 0, 2)), depth, outputs))
    return xp.stack([tap.T for tap in taps], axis=1) if outputs_first else xp.stack(taps)

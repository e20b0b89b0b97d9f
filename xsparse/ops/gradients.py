"""The gradient of a convolution's weights.

Rows are ``(sites, channels)``, with at least one channel, all float32 or all float64.
"""

from __future__ import annotations

import array_api as xp
from array_api import Array
from array_api.backend import Pairs, operation
from array_api.extend import reshaped

from .gathering import take_rows
from .rulebooks import each_tap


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
    taps = []
    for sources, targets in each_tap(pairs):
        left = reshaped(take_rows(features, sources), sources.size, groups, depth)
        right = reshaped(take_rows(upstream, targets), targets.size, groups, outputs // groups)
        sums = xp.permute_dims(left, (1, 2, 0)) @ xp.permute_dims(right, (1, 0, 2))
        taps.append(reshaped(xp.permute_dims(sums, (1, 0, 2)), depth, outputs))
    return xp.stack(taps)

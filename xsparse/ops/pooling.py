"""Pooling over the pairs of a rulebook, and its gradient.

Rows are ``(sites, channels)``, with at least one channel, all float32 or all float64.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Pairs, operation

from .gathering import scatter, take_rows
from .rulebooks import each_tap


@operation
def pool_pairs(
    features: Array, pairs: Pairs[Array], sites: int, is_max: bool
) -> tuple[Array, Array]:
    """Take the maximum or the mean of each target's sources.

    Parameters
    ----------
    features
        ``(n, channels)``, float32 or float64, with at least one channel. `n` may be zero.
    pairs
        Sources below `n`. Every target below `sites` has at least one. Any tap may be empty.
    sites
        The number of targets, perhaps zero.
    is_max
        True for the maximum, which propagates NaN.

    Returns
    -------
    pooled
        Array: ``(sites, channels)`` of the features' dtype.
    tally
        Array: int32 of the same shape. For a mean it counts the sources. For a maximum it is the
        source that won: in the order of the taps, the first of equals or the last NaN.
    """
    shape, zero = (sites, features.shape[1]), features.dtype.type(0)
    pooled = xp.zeros(shape, dtype=features.dtype, device=features.device)
    tally = xp.full(shape, -1 if is_max else 0, dtype=xp.int32, device=features.device)
    for source in _sources_by_target(pairs, sites):
        rows, present = take_rows(features, source[:, 0], zero), source >= 0
        if is_max:
            wins = present & ((tally < 0) | (rows > pooled) | xp.isnan(rows))
            pooled, tally = xp.where(wins, rows, pooled), xp.where(wins, source, tally)
        else:
            pooled, tally = pooled + rows, tally + xp.astype(present, xp.int32)
    return pooled if is_max else pooled / xp.astype(tally, features.dtype), tally


@operation
def unpool_pairs(
    upstream: Array, tally: Array, pairs: Pairs[Array], sites: int, is_max: bool
) -> Array:
    """Compute the gradient of `pool_pairs`.

    Parameters
    ----------
    upstream
        That of its result: ``(n, channels)``, float32 or float64, with at least one channel. `n`
        may be zero.
    tally
        The int32 tally that it returned, of the same shape.
    pairs
        Its pairs, swapped: sources are below `n` and targets below `sites`.
    sites
        The number of rows that it pooled, perhaps zero.
    is_max
        As it was given.

    Returns
    -------
    Array
        ``(sites, channels)`` of the dtype of `upstream`. A row is the sum over its pairs of
        ``upstream / tally`` for a mean, or of `upstream` where the tally names it for a maximum. It
        is zero without pairs.
    """
    shape, zero = (sites, upstream.shape[1]), upstream.dtype.type(0)
    total = xp.zeros(shape, dtype=upstream.dtype, device=upstream.device)
    own = xp.arange(sites, dtype=xp.int32, device=upstream.device)[:, None]
    if not is_max:
        upstream = upstream / xp.astype(tally, upstream.dtype)
    for source in _sources_by_target(pairs, sites):
        rows = take_rows(upstream, source[:, 0], zero)
        if is_max:
            rows = xp.where(take_rows(tally, source[:, 0], np.int32(-1)) == own, rows, 0)
        total += rows
    return total


def _sources_by_target(pairs: Pairs[Array], sites: int) -> Iterator[Array]:
    """Yield, for each tap, a column of each target's source or -1."""
    for sources, targets in each_tap(pairs):
        yield scatter(sources[:, None], targets, sites, np.int32(-1))

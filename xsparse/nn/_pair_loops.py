"""The inner loops that run over a layer's pairs, composed so that every backend has them.

Rows are ``(sites, channels)``, with at least one channel, all float32 or all float64.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

import array_api as xp
from array_api import Array
from array_api._kernels import fusable, primitives, reshaped
from array_api._keys import take_rows
from array_api.backend import Pairs

from ._channel_loops import activate


@fusable
def convolve_activated(
    features: Array,
    weights: Array,
    bias: Array | None,
    pairs: Pairs[Array],
    sites: int,
    slope: float,
) -> Array:
    """Do `gather_multiply_add`, and `activate` its result."""
    sums = primitives(features).gather_multiply_add(features, weights, bias, pairs, sites)
    return activate(sums, sums, slope)


@fusable
def weight_gradient(features: Array, upstream: Array, pairs: Pairs[Array], groups: int) -> Array:
    """Sum ``outer(features[source], upstream[target])`` over each tap's pairs, within groups.

    The result is ``(taps, C_in / groups, C_out)``.
    """
    depth, outputs = features.shape[1] // groups, upstream.shape[1]
    taps = []
    for sources, targets in _taps(pairs):
        left = reshaped(take_rows(features, sources), sources.size, groups, depth)
        right = reshaped(take_rows(upstream, targets), targets.size, groups, outputs // groups)
        sums = xp.permute_dims(left, (1, 2, 0)) @ xp.permute_dims(right, (1, 0, 2))
        taps.append(reshaped(xp.permute_dims(sums, (1, 0, 2)), depth, outputs))
    return xp.stack(taps)


@fusable
def pool_pairs(
    features: Array, pairs: Pairs[Array], sites: int, is_max: bool
) -> tuple[Array, Array]:
    """Return the maximum or mean of each target's sources, and an int32 tally of the same shape.

    Every target has a source. For a mean the tally counts them. For a maximum it names the one
    that won: the first of equals, or the last NaN.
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


@fusable
def unpool_pairs(
    upstream: Array, tally: Array, pairs: Pairs[Array], sites: int, is_max: bool
) -> Array:
    """Return the gradient of `pool_pairs`, given its tally and its pairs swapped."""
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


def _taps(pairs: Pairs[Array]) -> Iterator[tuple[Array, Array]]:
    for start, stop in itertools.pairwise(pairs.starts):
        yield pairs.sources[start:stop], pairs.targets[start:stop]


def _sources_by_target(pairs: Pairs[Array], sites: int) -> Iterator[Array]:
    """Yield, for each tap, a column of each target's source or -1."""
    for sources, targets in _taps(pairs):
        yield primitives(sources).scatter(sources[:, None], targets, sites, np.int32(-1))

"""Pooling over all the stored sites of each batch item, and the gradient of pooling by segments."""

from __future__ import annotations

import functools
import math
from typing import Literal

import array_api as xp
from array_api import Array
from array_api.extend import recorded

from ..ops.gathering import repeat_rows
from ..ops.ordering import search_sorted
from ..ops.reductions import reduce_segments
from ..ops.segments import count_up, lengths
from ..sparse import CooArray, to_dense
from ..sparse.internal import CooPattern
from ._floats import as_float, check_input, widened
from ._mixing import check_may_mix
from ._vjp import gradient_for, gradient_of

Pooling = Literal["mean", "sum", "max", "min", "first"]


@recorded
def global_max_pool(x: CooArray) -> Array:
    """Return the dense ``(N, C)`` maximum over each item's stored sites, or zero if it has none.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [0, 1]], [[-1.0], [-3.0]], (2, 4, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.global_max_pool(x)).T
    array([[-1.,  0.]])
    """
    return _pool_items(check_input(x), "max")


@recorded
def global_avg_pool(x: CooArray) -> Array:
    """Return the dense ``(N, C)`` mean over each item's stored sites, or zero if it has none.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [0, 1]], [[-1.0], [-3.0]], (2, 4, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.global_avg_pool(x)).T
    array([[-2.,  0.]])
    """
    return _pool_items(check_input(x), "mean")


def item_offsets(sites: CooPattern) -> Array:
    """Return the site at which each batch item starts, and then their number."""
    check_may_mix("a global pool")
    keys, (items, *extents) = sites.keys(), sites.grid
    return search_sorted(keys, count_up(items + 1, keys) * math.prod(extents))


def pool_segments(rows: Array, offsets: Array, how: Literal["mean", "max"]) -> Array:
    """Pool ``rows[offsets[i]:offsets[i + 1]]``, giving zero where that is empty."""
    counts = lengths(offsets)[:, None]
    if how == "max":
        return xp.where(counts > 0, reduce_segments(rows, offsets, "max"), 0)
    return reduce_segments(rows, offsets, "sum") / xp.astype(xp.maximum(counts, 1), rows.dtype)


def unpool_segments(upstream: Array, rows: Array, offsets: Array, how: Pooling) -> Array:
    """Return the gradient of `rows`, given that of each segment. The first of equals takes all."""
    counts = lengths(offsets)
    if how == "mean":
        upstream = upstream / xp.astype(xp.maximum(counts, 1), upstream.dtype)[:, None]
    spread = repeat_rows(upstream, counts)
    if how == "mean" or how == "sum":
        return spread
    places, winners = count_up(rows.shape[0], rows)[:, None], offsets[:-1, None]
    if how != "first":
        best = repeat_rows(reduce_segments(rows, offsets, how), counts)
        tied = xp.where((rows == best) | xp.isnan(rows), places, rows.shape[0])
        winners = reduce_segments(tied, offsets, "min")
    return xp.where(repeat_rows(winners, counts) == places, spread, 0)


def _pool_items(x: CooArray, how: Literal["mean", "max"]) -> Array:
    return as_float(pool_segments(widened(x.values), item_offsets(x._pattern), how), x.dtype)


def _gradient(how: Pooling, upstream: Array, result: Array, x: CooArray) -> list[Array]:
    rows, offsets = widened(x.values), item_offsets(x._pattern)
    return [gradient_for(x, unpool_segments(widened(to_dense(upstream)), rows, offsets, how))]


gradient_of(global_max_pool)(functools.partial(_gradient, "max"))
gradient_of(global_avg_pool)(functools.partial(_gradient, "mean"))

"""Pooling over whole batch items, and over segments of rows."""

from __future__ import annotations

import functools
import math
from typing import Literal

import array_api as xp
from array_api import Array
from array_api.extend import recorded

from ..ops.gathering import repeat_rows, scatter, take_rows
from ..ops.ordering import search_sorted
from ..ops.reductions import reduce_segments
from ..ops.segments import count_up, lengths
from ..sparse import CooArray, to_dense
from ._docstrings import documented_like
from ._floats import as_float, check_input, widened
from ._mixing import check_may_mix
from ._sites import Sites
from ._vjp import gradient_for, gradient_of

Pooling = Literal["mean", "sum", "max", "min", "first"]


@recorded
def global_max_pool(x: CooArray) -> Array:
    """Take each channel's maximum over the stored sites of each batch item.

    Parameters
    ----------
    x
        COO of floats, ``(N, D, H, W, C)`` or ``(N, H, W, C)``, with only the channels dense.

    Returns
    -------
    Array
        Dense ``(N, C)`` of the dtype of `x`, which is zero for an item without sites.

    Raises
    ------
    TypeError
        If `x` is not COO of floats.
    ValueError
        If `x` has another layout or a fill value that is not zero.

    Notes
    -----
    Time follows the stored values and the result, with a search for each item. Memory is the
    result, and a float32 copy of float16 values.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [0, 1]], [[-1.0], [-3.0]], (2, 4, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.global_max_pool(x)).T
    array([[-1.,  0.]])
    """
    return _pool_items(check_input(x), "max")


@documented_like(global_max_pool)
@recorded
def global_avg_pool(x: CooArray) -> Array:
    """Take each channel's mean over the stored sites of each batch item.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [0, 1]], [[-1.0], [-3.0]], (2, 4, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.global_avg_pool(x)).T
    array([[-2.,  0.]])
    """
    return _pool_items(check_input(x), "mean")


@recorded
def pool_items(rows: Array, how: str, sites: Sites) -> Array:
    """Return the ``"mean"``, or else the maximum, of each batch item's rows, or zero."""
    rows, offsets = _by_item(rows, sites)
    counts = lengths(offsets)[:, None]
    if how != "mean":
        return xp.where(counts > 0, reduce_segments(rows, offsets, "max"), 0)
    return reduce_segments(rows, offsets, "sum") / xp.astype(xp.maximum(counts, 1), rows.dtype)


@recorded
def item_gradient(upstream: Array, rows: Array, how: str, sites: Sites) -> Array:
    """Return the gradient of `pool_items`."""
    passed = unpool_segments(upstream, *_by_item(rows, sites), "mean" if how == "mean" else "max")
    order = sites.order
    return passed if order is None else scatter(passed, order, order.size, passed.dtype.type(0))


def _by_item(rows: Array, sites: Sites) -> tuple[Array, Array]:
    """Return the rows in the order of their sites, and the offsets of the batch items."""
    check_may_mix("a global pool")
    keys, (items, *extents) = sites.pattern.keys(), sites.pattern.grid
    offsets = search_sorted(keys, count_up(items + 1, keys) * math.prod(extents))
    offsets = offsets if sites.offsets is None else take_rows(sites.offsets, offsets)
    return rows if sites.order is None else take_rows(rows, sites.order), offsets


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


def _pool_items(x: CooArray, how: str) -> Array:
    return as_float(pool_items(widened(x._values), how, Sites(x._pattern)), x.dtype)


def _global_gradient(how: str, upstream: Array, result: Array, x: CooArray) -> list[Array]:
    passed, rows = widened(to_dense(upstream)), widened(x._values)
    return [gradient_for(x, item_gradient(passed, rows, how, Sites(x._pattern)))]


gradient_of(global_max_pool)(functools.partial(_global_gradient, "max"))
gradient_of(global_avg_pool)(functools.partial(_global_gradient, "mean"))

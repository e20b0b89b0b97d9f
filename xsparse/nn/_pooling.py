"""Pooling over windows or whole batch items. An absent site takes no part: it is not a zero."""

from __future__ import annotations

import functools
import math
from typing import Literal

import array_api as xp
from array_api import Array
from array_api.extend import recorded

from ..ops.gathering import repeat_rows
from ..ops.ordering import search_sorted
from ..ops.pooling import pool_pairs, unpool_pairs
from ..ops.reductions import reduce_segments
from ..ops.rulebooks import swapped
from ..ops.segments import count_up, lengths
from ..sparse import CooArray, to_dense
from ..sparse.internal import CooPattern
from ._floats import as_float, check_input, on_sites, widened
from ._geometry import Geometry, PerAxis, make_window
from ._mixing import check_may_mix
from ._rulebook import find_link
from ._vjp import gradient_for, gradient_of, stored_like


@recorded
def max_pool3d(
    x: CooArray,
    kernel_size: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
) -> CooArray:
    """Take each channel's maximum over the stored sites in each window that has any.

    Parameters
    ----------
    x
        COO of floats, ``(N, D, H, W, C)`` with ``sparse_dim`` 4.
    kernel_size, stride, padding, dilation
        One integer, or one for each spatial axis. The stride is the kernel's size by default.

    Returns
    -------
    CooArray
        With the channels and dtype of `x`, on the sites that `conv3d` would give.

    Raises
    ------
    TypeError
        If `x` is not COO of floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, a setting is out of range, or
        the kernel does not fit the padded grid.

    Notes
    -----
    Time follows the channels times the pairs of sites that a tap joins, and memory the pairs and
    the result. The pairs are found once for all arrays that share their coordinates, and are kept
    with those at 8 bytes each.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [0, 1]], [[-1.0], [-3.0]], (1, 4, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.max_pool3d(x, 2).values)
    array([[-1.]])
    """
    return _pool(check_input(x, 3), (kernel_size, stride, padding, dilation), is_max=True)


@recorded
def avg_pool3d(
    x: CooArray,
    kernel_size: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
) -> CooArray:
    """Take each channel's mean over the stored sites in each window that has any.

    The divisor is the number of those sites.

    Parameters
    ----------
    x
        COO of floats, ``(N, D, H, W, C)`` with ``sparse_dim`` 4.
    kernel_size, stride, padding, dilation
        One integer, or one for each spatial axis. The stride is the kernel's size by default.

    Returns
    -------
    CooArray
        With the channels and dtype of `x`, on the sites that `conv3d` would give.

    Raises
    ------
    TypeError
        If `x` is not COO of floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, a setting is out of range, or
        the kernel does not fit the padded grid.

    Notes
    -----
    Time follows the channels times the pairs of sites that a tap joins, and memory the pairs and
    the result. The pairs are found once for all arrays that share their coordinates, and are kept
    with those at 8 bytes each.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [0, 1]], [[-1.0], [-3.0]], (1, 4, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.avg_pool3d(x, 2).values)
    array([[-2.]])
    """
    return _pool(check_input(x, 3), (kernel_size, stride, padding, dilation), is_max=False)


@recorded
def max_pool2d(
    x: CooArray,
    kernel_size: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
) -> CooArray:
    """Do `max_pool3d` in two dimensions.

    Parameters
    ----------
    x
        COO of floats, ``(N, H, W, C)`` with ``sparse_dim`` 3.
    kernel_size, stride, padding, dilation
        One integer, or one for each spatial axis. The stride is the kernel's size by default.

    Returns
    -------
    CooArray
        With the channels and dtype of `x`, on the sites that `conv2d` would give.

    Raises
    ------
    TypeError
        If `x` is not COO of floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, a setting is out of range, or
        the kernel does not fit the padded grid.

    Notes
    -----
    Time follows the channels times the pairs of sites that a tap joins, and memory the pairs and
    the result. The pairs are found once for all arrays that share their coordinates, and are kept
    with those at 8 bytes each.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 1]], [[-1.0], [-3.0]], (1, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.max_pool2d(x, 2).values)
    array([[-1.]])
    """
    return _pool(check_input(x, 2), (kernel_size, stride, padding, dilation), is_max=True)


@recorded
def avg_pool2d(
    x: CooArray,
    kernel_size: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
) -> CooArray:
    """Do `avg_pool3d` in two dimensions.

    Parameters
    ----------
    x
        COO of floats, ``(N, H, W, C)`` with ``sparse_dim`` 3.
    kernel_size, stride, padding, dilation
        One integer, or one for each spatial axis. The stride is the kernel's size by default.

    Returns
    -------
    CooArray
        With the channels and dtype of `x`, on the sites that `conv2d` would give.

    Raises
    ------
    TypeError
        If `x` is not COO of floats.
    ValueError
        If `x` has another layout or a fill value that is not zero, a setting is out of range, or
        the kernel does not fit the padded grid.

    Notes
    -----
    Time follows the channels times the pairs of sites that a tap joins, and memory the pairs and
    the result. The pairs are found once for all arrays that share their coordinates, and are kept
    with those at 8 bytes each.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 1]], [[-1.0], [-3.0]], (1, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.avg_pool2d(x, 2).values)
    array([[-2.]])
    """
    return _pool(check_input(x, 2), (kernel_size, stride, padding, dilation), is_max=False)


def pool_geometry(
    rank: int, kernel_size: PerAxis, stride: PerAxis | None, padding: PerAxis, dilation: PerAxis
) -> Geometry:
    """Check a pool's window."""
    step = kernel_size if stride is None else stride
    return Geometry(make_window(rank, kernel_size, step, padding, dilation))


def _pool(
    x: CooArray, window: tuple[PerAxis, PerAxis | None, PerAxis, PerAxis], is_max: bool
) -> CooArray:
    pairs, outputs = find_link(x._pattern, pool_geometry(x.ndim - 2, *window))
    return on_sites(outputs, pool_pairs(widened(x.values), pairs, outputs.nnz, is_max)[0], x.dtype)


def _pool_gradient(
    upstream: Array, result: CooArray, x: CooArray, is_max: bool, **window: PerAxis
) -> list[Array]:
    pairs, _ = find_link(x._pattern, pool_geometry(x.ndim - 2, **window))
    _, tally = pool_pairs(widened(x.values), pairs, result.nnz, is_max)
    rows = widened(stored_like(upstream, result))
    return [gradient_for(x, unpool_pairs(rows, tally, swapped(pairs), x.nnz, is_max))]


gradient_of(max_pool2d, max_pool3d)(functools.partial(_pool_gradient, is_max=True))
gradient_of(avg_pool2d, avg_pool3d)(functools.partial(_pool_gradient, is_max=False))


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


@recorded
def global_avg_pool(x: CooArray) -> Array:
    """Take each channel's mean over the stored sites of each batch item.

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


def _global_gradient(how: Pooling, upstream: Array, result: Array, x: CooArray) -> list[Array]:
    rows, offsets = widened(x.values), item_offsets(x._pattern)
    return [gradient_for(x, unpool_segments(widened(to_dense(upstream)), rows, offsets, how))]


gradient_of(global_max_pool)(functools.partial(_global_gradient, "max"))
gradient_of(global_avg_pool)(functools.partial(_global_gradient, "mean"))

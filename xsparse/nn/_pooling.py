"""Pooling over windows. An absent site takes no part: it is not a zero."""

from __future__ import annotations

import functools
from typing import Any

import array_api as xp
from array_api import Array
from array_api.extend import recorded

from ..ops.gathering import scatter, take_rows
from ..ops.pooling import pool_pairs, unpool_pairs
from ..ops.rulebooks import each_tap, swapped
from ..sparse import CooArray
from ._docstrings import documented_like
from ._floats import check_input, on_sites, widened
from ._geometry import Geometry, PerAxis, make_window
from ._rulebook import kernel_map
from ._sites import KernelMap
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
    return _pool_grid(check_input(x, 3), "max", kernel_size, stride, padding, dilation)


@documented_like(max_pool3d)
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

    The divisor is the number of those sites. The arguments are those of `max_pool3d`.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [0, 1]], [[-1.0], [-3.0]], (1, 4, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.avg_pool3d(x, 2).values)
    array([[-2.]])
    """
    return _pool_grid(check_input(x, 3), "mean", kernel_size, stride, padding, dilation)


@documented_like(max_pool3d)
@recorded
def max_pool2d(
    x: CooArray,
    kernel_size: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
) -> CooArray:
    """Do `max_pool3d` in two dimensions, on ``(N, H, W, C)``.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 1]], [[-1.0], [-3.0]], (1, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.max_pool2d(x, 2).values)
    array([[-1.]])
    """
    return _pool_grid(check_input(x, 2), "max", kernel_size, stride, padding, dilation)


@documented_like(max_pool3d)
@recorded
def avg_pool2d(
    x: CooArray,
    kernel_size: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
) -> CooArray:
    """Do `avg_pool3d` in two dimensions, on ``(N, H, W, C)``.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 1]], [[-1.0], [-3.0]], (1, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.avg_pool2d(x, 2).values)
    array([[-2.]])
    """
    return _pool_grid(check_input(x, 2), "mean", kernel_size, stride, padding, dilation)


@recorded
def pool(rows: Array, how: str, mapping: KernelMap) -> Array:
    """Return each window's ``"mean"``, or else its maximum."""
    (inputs, pairs, outputs), is_max = mapping, how != "mean"
    by_site = inputs.collect(rows, "max" if is_max else "sum")
    pooled, _ = pool_pairs(by_site, pairs, outputs.size, is_max)
    return outputs.spread(pooled if is_max else _per_row(pooled, rows, mapping))


@recorded
def pool_gradient(upstream: Array, rows: Array, how: str, mapping: KernelMap) -> Array:
    """Return the gradient of `pool`. With ``"every max"``, each of equal maxima gets all of it."""
    (inputs, pairs, outputs), is_max = mapping, how != "mean"
    upstream, by_site = outputs.collect(upstream), inputs.collect(rows, "max" if is_max else "sum")
    pooled, tally = pool_pairs(by_site, pairs, outputs.size, is_max)
    if how == "every max":
        passed, zero = xp.zeros_like(by_site), rows.dtype.type(0)
        for sources, targets in each_tap(pairs):
            wins = take_rows(by_site, sources) == take_rows(pooled, targets)
            won = xp.where(wins, take_rows(upstream, targets), 0)
            passed += scatter(won, sources, inputs.size, zero)
    else:
        upstream = upstream if is_max else _per_row(upstream, rows, mapping)
        passed = unpool_pairs(upstream, tally, swapped(pairs), inputs.size, is_max)
    if is_max and inputs.offsets is not None:
        return xp.where(rows == inputs.spread(by_site), inputs.spread(passed), 0)
    return inputs.spread(passed)


def _per_row(means: Array, rows: Array, mapping: KernelMap) -> Array:
    """Turn means over sites into means over rows, where several rows share a site."""
    inputs, pairs, outputs = mapping
    if inputs.offsets is None:
        return means
    counts = inputs.collect(xp.ones_like(rows[:, :1]))
    return means / pool_pairs(counts, pairs, outputs.size, False)[0]


def _windows(
    x: CooArray, kernel_size: PerAxis, stride: PerAxis | None, padding: PerAxis, dilation: PerAxis
) -> KernelMap:
    step = kernel_size if stride is None else stride
    window = make_window(x.ndim - 2, kernel_size, step, padding, dilation)
    return kernel_map(x._pattern, Geometry(window))


def _pool_grid(x: CooArray, how: str, *window: Any) -> CooArray:
    mapping = _windows(x, *window)
    return on_sites(mapping.outputs.pattern, pool(widened(x._values), how, mapping), x.dtype)


def _gradient(
    how: str, upstream: Array, result: CooArray, x: CooArray, **window: PerAxis
) -> list[Array]:
    passed, rows = widened(stored_like(upstream, result)), widened(x._values)
    return [gradient_for(x, pool_gradient(passed, rows, how, _windows(x, **window)))]


gradient_of(max_pool2d, max_pool3d)(functools.partial(_gradient, "max"))
gradient_of(avg_pool2d, avg_pool3d)(functools.partial(_gradient, "mean"))

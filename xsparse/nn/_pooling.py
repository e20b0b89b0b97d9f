"""Pooling over windows. Only stored sites take part: an absent one is not a zero."""

from __future__ import annotations

import functools
from typing import Any

from array_api import Array
from array_api.extend import recorded

from ..ops.pooling import pool_pairs, unpool_pairs
from ..ops.rulebooks import swapped
from ..sparse import CooArray
from ._floats import check_input, on_sites, widened
from ._geometry import Geometry, PerAxis, make_window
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
        COO of shape ``(N, D, H, W, C)`` with ``sparse_dim`` 4, of floats.
    kernel_size, stride, padding, dilation
        As for `conv3d`, which gives the same sites. The stride is the kernel's size by default.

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

    The divisor is the number of those sites. The arguments are those of `max_pool3d`.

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
    """Do `max_pool3d` on COO of shape ``(N, H, W, C)``.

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
    """Do `avg_pool3d` on COO of shape ``(N, H, W, C)``.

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


def _pool(x: CooArray, window: tuple[Any, ...], is_max: bool) -> CooArray:
    pairs, outputs = find_link(x._pattern, pool_geometry(x.ndim - 2, *window))
    return on_sites(outputs, pool_pairs(widened(x.values), pairs, outputs.nnz, is_max)[0], x.dtype)


def _pool_gradient(
    upstream: Array, result: CooArray, x: CooArray, is_max: bool, **window: Any
) -> list[Array]:
    pairs, _ = find_link(x._pattern, pool_geometry(x.ndim - 2, **window))
    _, tally = pool_pairs(widened(x.values), pairs, result.nnz, is_max)
    rows = widened(stored_like(upstream, result))
    return [gradient_for(x, unpool_pairs(rows, tally, swapped(pairs), x.nnz, is_max))]


gradient_of(max_pool2d, max_pool3d)(functools.partial(_pool_gradient, is_max=True))
gradient_of(avg_pool2d, avg_pool3d)(functools.partial(_pool_gradient, is_max=False))

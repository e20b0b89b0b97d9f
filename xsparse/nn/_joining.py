"""Joining the branches of a network. No site is dropped, and equal sites stay shared."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

import array_api as xp
from array_api import Array
from array_api.extend import common_device, recorded

from ..sparse import CooArray
from ..sparse.internal import CooPattern, blocks_at, unite
from ._floats import check_input, on_sites
from ._rulebook import same_sites
from ._vjp import gradient_for, gradient_of, stored_like


@recorded
def residual_add(x: CooArray, other: CooArray) -> CooArray:
    """Add two grids of one shape. Unlike ``x + other``, keep the sites whose sum is zero.

    Parameters
    ----------
    x, other
        COO of floats, ``(N, D, H, W, C)`` or ``(N, H, W, C)``, with only the channels dense.

    Returns
    -------
    CooArray
        New values of the promoted dtype, on every site that any operand has. If all have the same
        sites, it shares the coordinates of the first.

    Raises
    ------
    TypeError
        If either is not COO of floats.
    ValueError
        If their shapes or devices differ, or one has another layout or a fill value that is not
        zero.

    Notes
    -----
    Time and memory follow the stored values. Sites that differ take a merge, and a search for each.

    Examples
    --------
    >>> x = xs.coo([[0], [1], [2], [3]], [[2.0]], (1, 4, 4, 4, 1))
    >>> xs.nn.residual_add(x, -x).nnz, (x + -x).nnz
    (1, 0)
    """
    sites, (left, right) = _aligned([x, other])
    if x.shape != other.shape:
        raise ValueError(
            f"residual_add needs equal channels, got {x.shape[-1]} and {other.shape[-1]}"
        )
    total = left + right
    return on_sites(sites, total, total.dtype)


@recorded
def concat_channels(*grids: CooArray) -> CooArray:
    """Join the channels of grids. Where one lacks a site that another has, it gives zeros.

    Parameters
    ----------
    *grids
        COO of floats, ``(N, D, H, W, C)`` or ``(N, H, W, C)``, that differ in shape only by ``C``.

    Returns
    -------
    CooArray
        New values of the promoted dtype, on every site that any operand has. If all have the same
        sites, it shares the coordinates of the first.

    Raises
    ------
    TypeError
        If one is not COO of floats.
    ValueError
        If there are none, their grids or devices differ, or one has another layout or a fill value
        that is not zero.

    Notes
    -----
    Time and memory follow the stored values. Sites that differ take a merge, and a search for each.

    Examples
    --------
    >>> x = xs.coo([[0], [1], [2], [3]], [[2.0]], (1, 4, 4, 4, 1))
    >>> xs.to_numpy(xs.nn.concat_channels(x, -x).values)
    array([[ 2., -2.]])
    """
    if not grids:
        raise ValueError("concat_channels needs at least one grid")
    sites, parts = _aligned(grids)
    joined = xp.concat(parts, axis=1)
    return on_sites(sites, joined, joined.dtype)


def _aligned(grids: Sequence[CooArray]) -> tuple[CooPattern, list[Array]]:
    """Return the sites that any grid has, and each grid's rows at them."""
    patterns = [check_input(x)._pattern for x in grids]
    common_device(grids)
    if len(shapes := dict.fromkeys(sites.grid for sites in patterns)) > 1:
        raise ValueError(
            f"the grids {' and '.join(map(str, shapes))} cannot be joined; bring them to one "
            "resolution first"
        )
    if all(same_sites(patterns[0], sites) for sites in patterns):
        return patterns[0], [x._values for x in grids]
    keys = functools.reduce(unite, (sites.keys() for sites in patterns))
    whole = (sites for sites in patterns if sites.nnz == keys.size)
    union = next(whole, CooPattern(keys, patterns[0].grid))
    return union, [blocks_at(x, union, x.ndim) for x in grids]


@gradient_of(residual_add)
def _add_gradient(upstream: Array, result: CooArray, **terms: CooArray) -> list[Array]:
    return [
        gradient_for(x, xp.asarray(stored_like(upstream, x), copy=True)) for x in terms.values()
    ]


@gradient_of(concat_channels)
def _concat_gradient(upstream: Array, result: CooArray, grids: Sequence[CooArray]) -> list[Array]:
    edges = itertools.pairwise(itertools.accumulate((x.shape[-1] for x in grids), initial=0))
    gradients = []
    for x, (start, stop) in zip(grids, edges, strict=True):
        rows = xp.broadcast_to(blocks_at(upstream, x._pattern, x.ndim), (x.nnz, result.shape[-1]))
        gradients.append(gradient_for(x, xp.asarray(rows[:, start:stop], copy=True)))
    return gradients

"""Reading any array at the entries of a pattern, with broadcasting."""

from __future__ import annotations

import math

import array_api as xp
from array_api import Array
from array_api.extend import as_array, check_same_device, recorded, reshaped, strides

from ..ops.gathering import repeat_rows, scatter, take_rows
from ..ops.segments import count_up, lengths
from ._arrays import SparseArray, assemble
from ._broadcast import broadcast_weights, with_rank
from ._convert import convert
from ._pattern import CooPattern, CsrPattern, Pattern

_MIN_LOOKUPS_PER_CELL = 2  # From so many, a table of the entries is quicker than searching.


@recorded
def sparse_mask(x: Array, mask: SparseArray) -> SparseArray:
    """Return the values of `x` at the stored coordinates of `mask`.

    The result shares the mask's format and coordinates, and keeps zeros. It has `x`'s dtype and
    fill value zero. The mask's own values are not read.

    Parameters
    ----------
    x
        An array of the mask's shape. A broadcast view is read as it is, without being expanded.
    mask
        A sparse array.

    Returns
    -------
    SparseArray
        Its values are a copy.

    Raises
    ------
    TypeError
        If `mask` is not sparse.
    ValueError
        If the shapes or the devices differ.

    Notes
    -----
    Time and memory follow the mask's entries, each of which takes a search if `x` is sparse. A
    dense `x` that has gaps in memory is copied first.

    Examples
    --------
    >>> mask = xs.coo([[0, 1]], [1, 1], (3,))
    >>> xs.to_numpy(xs.sparse_mask(xs.asarray([4, 0, 6]), mask).values)
    array([4, 0])
    """
    check_mask(mask)
    x = as_array(x, mask.device)
    check_same_device(x.device, mask.device)
    if x.shape != mask.shape:
        raise ValueError(f"x has shape {x.shape} and mask has shape {mask.shape}; they must match")
    values = blocks_at(x, mask._pattern, mask.ndim)
    if values.shape != mask._values.shape or (isinstance(x, SparseArray) and values is x._values):
        values = xp.asarray(xp.broadcast_to(values, mask._values.shape), copy=True)
    return assemble(mask._pattern, values, x.dtype.type(0))


def check_mask(mask: object) -> None:
    """Raise unless `mask` is sparse."""
    if not isinstance(mask, SparseArray):
        given = "a dense array" if isinstance(mask, Array) else type(mask).__name__
        raise TypeError(f"mask must be sparse, got {given}; make one with xs.to_coo or xs.to_csr")


def blocks_at(x: Array, pattern: Pattern, ndim: int) -> Array:
    """Return a block of `x` per entry of `pattern`, whose array has `ndim` axes.

    `x` broadcasts to that array's shape, and its blocks are left to broadcast likewise.
    """
    grid = pattern.grid
    if not isinstance(x, SparseArray):
        return _dense_blocks(unbroadcast(x, ndim), pattern)
    if x._pattern is pattern and x.ndim == ndim:
        return x._values
    if len(x._pattern.grid) + ndim - x.ndim != len(grid):
        x = convert(with_rank(x, ndim), CooPattern, len(grid))
    own = (1,) * (ndim - x.ndim) + x._pattern.grid
    keys = pattern.keys() if own == grid else pattern.weighted(broadcast_weights(own))
    if math.prod(own) <= keys.size // _MIN_LOOKUPS_PER_CELL:
        entries = count_up(x.nnz, x)[:, None]
        table = scatter(entries, x._pattern.keys(), math.prod(own), entries.dtype.type(-1))
        return take_rows(take_rows(x._values, table[:, 0], x._fill), keys)
    return take_rows(x._values, x._pattern.find(xp.astype(keys, xp.int64, copy=False)), x._fill)


def unbroadcast(x: Array, ndim: int) -> Array:
    """View dense `x` with `ndim` axes, cutting each axis that only repeats to length one."""
    steps = strides(x)
    if x.ndim == ndim and all(steps):
        return x
    cuts = (slice(None if step else 1) for step in steps)
    return x[(*(None,) * (ndim - x.ndim), *cuts)]


def _dense_blocks(x: Array, pattern: Pattern) -> Array:
    sparse_dim = len(pattern.grid)
    # Read the sparse axes in their memory order, so that a transposed view is not copied.
    steps = strides(x)
    axes = sorted(range(sparse_dim), key=lambda axis: -abs(steps[axis]))
    if (long := [axis for axis in axes if x.shape[axis] > 1]) == sorted(long):
        axes.sort()
    else:
        x = xp.permute_dims(x, (*axes, *range(sparse_dim, x.ndim)))
    stored = x.shape[:sparse_dim]
    weights = tuple(broadcast_weights(stored)[axes.index(axis)] for axis in range(sparse_dim))
    table = reshaped(x, math.prod(stored), *x.shape[sparse_dim:])
    if isinstance(pattern, CsrPattern) and weights == (1, 0):
        return repeat_rows(table, lengths(pattern.segments().offsets))
    is_same = weights == broadcast_weights(pattern.grid)
    return take_rows(table, pattern.keys() if is_same else pattern.weighted(weights))

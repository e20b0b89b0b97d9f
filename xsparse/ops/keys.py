"""Linear keys: a position in a grid as one non-negative int64, in row-major order."""

from __future__ import annotations

import math

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Segments, operation
from array_api.extend import DType

from .gathering import repeat_rows
from .ordering import search_sorted
from .segments import count_up, lengths


def row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return how much a step along each axis adds to the key."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@operation
def ravel(coordinates: Array, weights: tuple[int, ...]) -> Array:
    """Turn coordinates into keys.

    Parameters
    ----------
    coordinates
        ``(len(weights), n)`` int32 or int64, not negative. There may be no axes, or no columns.
    weights
        What a step along each axis adds. None is negative, and no sum overflows.

    Returns
    -------
    Array
        The ``(n,)`` int64 ``weights @ coordinates``, which is zero without axes.
    """
    keys = xp.zeros(coordinates.shape[1], dtype=np.int64, device=coordinates.device)
    for axis, weight in enumerate(weights):
        keys += xp.astype(coordinates[axis, :], np.int64, copy=False) * weight
    return keys


@operation
def unravel(keys: Array, shape: tuple[int, ...]) -> Array:
    """Turn row-major keys into coordinates.

    Parameters
    ----------
    keys
        ``(n,)`` int64 inside `shape`, in any order. `n` may be zero.
    shape
        Any number of extents, even none. One may be zero if there are no keys.

    Returns
    -------
    Array
        ``(len(shape), n)`` int64.
    """
    coordinates = xp.empty((len(shape), keys.size), dtype=np.int64, device=keys.device)
    for axis in reversed(range(len(shape))):
        quotient = keys // max(shape[axis], 1)
        coordinates[axis, :] = keys - quotient * shape[axis]
        keys = quotient
    return coordinates


@operation
def regrid(keys: Array, shape: tuple[int, ...], weights: tuple[int, ...]) -> Array:
    """Give the same coordinates keys under other weights.

    Parameters
    ----------
    keys
        ``(n,)`` int64 inside `shape`, in any order. `n` may be zero.
    shape
        Any number of extents, even none. One may be zero if there are no keys.
    weights
        One for each axis, perhaps zero but not negative. No sum overflows.

    Returns
    -------
    Array
        ``(n,)`` int64: ``ravel(unravel(keys, shape), weights)``.
    """
    return ravel(unravel(keys, shape), weights)


@operation
def join_keys(rows: Segments[Array], width: int) -> Array:
    """Turn runs of columns into row-major keys.

    Parameters
    ----------
    rows
        Any number of runs, any of them empty. A run's keys are below `width`, and may be in any
        order and repeat.
    width
        The number of columns. ``runs * width`` fits in int64.

    Returns
    -------
    Array
        The int64 ``run * width + key`` of every key, in their order.
    """
    offsets, columns = rows
    return repeat_rows(count_up(offsets.size - 1, offsets) * width, lengths(offsets)) + columns


@operation
def split_keys(keys: Array, count: int, width: int, dtype: DType) -> Segments[Array]:
    """Undo `join_keys`.

    Parameters
    ----------
    keys
        1-D int64, strictly increasing, in ``[0, count * width)`` and perhaps empty.
    count, width
        The numbers of runs and of columns. Either may be zero.
    dtype
        int32 or int64. It holds every column.

    Returns
    -------
    Segments
        ``count + 1`` offsets, and each ``key % width`` in `dtype`.
    """
    starts = count_up(count + 1, keys) * width
    columns = xp.astype(keys % max(width, 1), dtype, copy=False)
    return Segments(search_sorted(keys, starts), columns)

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
    """Return the int64 ``weights @ coordinates`` of a ``(len(weights), n)`` index.

    There may be any number of axes, even none. Nothing is negative and no sum overflows.
    """
    keys = xp.zeros(coordinates.shape[1], dtype=np.int64, device=coordinates.device)
    for axis, weight in enumerate(weights):
        keys += xp.astype(coordinates[axis, :], np.int64, copy=False) * weight
    return keys


@operation
def unravel(keys: Array, shape: tuple[int, ...]) -> Array:
    """Return the int64 ``(len(shape), n)`` coordinates of keys, in any order, inside `shape`."""
    coordinates = xp.empty((len(shape), keys.size), dtype=np.int64, device=keys.device)
    for axis in reversed(range(len(shape))):
        quotient = keys // max(shape[axis], 1)
        coordinates[axis, :] = keys - quotient * shape[axis]
        keys = quotient
    return coordinates


@operation
def regrid(keys: Array, shape: tuple[int, ...], weights: tuple[int, ...]) -> Array:
    """Return the keys of the same coordinates under other weights, which may be zero."""
    return ravel(unravel(keys, shape), weights)


@operation
def join_keys(rows: Segments[Array], width: int) -> Array:
    """Return ``run * width + key``, as int64, for every key. A run's keys may be in any order."""
    offsets, columns = rows
    return repeat_rows(count_up(offsets.size - 1, offsets) * width, lengths(offsets)) + columns


@operation
def split_keys(keys: Array, count: int, width: int, dtype: DType) -> Segments[Array]:
    """Undo `join_keys`: cut increasing keys into `count` runs, with keys of `dtype`."""
    starts = count_up(count + 1, keys) * width
    columns = xp.astype(keys % max(width, 1), dtype, copy=False)
    return Segments(search_sorted(keys, starts), columns)

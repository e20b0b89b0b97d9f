"""Linear keys: a position in a grid as one non-negative int64, in row-major order."""

from __future__ import annotations

import math

import numpy as np

from . import _creation, _elementwise, _manipulation, _type_functions, _utility
from ._array import Array
from ._kernels import fusable, primitives, reshaped


def row_major(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return how much a step along each axis adds to the key."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@fusable
def ravel(coordinates: Array, weights: tuple[int, ...]) -> Array:
    """Return the int64 ``weights @ coordinates`` of a ``(len(weights), n)`` index.

    There may be any number of axes, even none. Nothing is negative and no sum overflows.
    """
    keys = _creation.zeros(coordinates.shape[1], dtype=np.int64, device=coordinates.device)
    for axis, weight in enumerate(weights):
        keys += _type_functions.astype(coordinates[axis, :], np.int64, copy=False) * weight
    return keys


@fusable
def unravel(keys: Array, shape: tuple[int, ...]) -> Array:
    """Return the int64 ``(len(shape), n)`` coordinates of keys, in any order, inside `shape`."""
    coordinates = _creation.empty((len(shape), keys.size), dtype=np.int64, device=keys.device)
    for axis in reversed(range(len(shape))):
        quotient = keys // max(shape[axis], 1)
        coordinates[axis, :] = keys - quotient * shape[axis]
        keys = quotient
    return coordinates


@fusable
def regrid(keys: Array, shape: tuple[int, ...], weights: tuple[int, ...]) -> Array:
    """Return the keys of the same coordinates under other weights, which may be zero."""
    return ravel(unravel(keys, shape), weights)


@fusable
def is_increasing(keys: Array) -> bool:
    """Tell whether each key is greater than the one before."""
    return keys.size < 2 or bool(_utility.all(keys[1:] > keys[:-1]))


@fusable
def run_offsets(keys: Array) -> Array:
    """Return the int64 place where each run of equal keys starts, then their length.

    `keys` is sorted and not empty.
    """
    edge = _creation.ones(1, dtype=np.bool, device=keys.device)
    return primitives(keys).positions(_manipulation.concat([edge, keys[1:] != keys[:-1], edge]))


@fusable
def rows_differ(rows: Array, fill: np.generic) -> Array:
    """Mark the rows of ``(n, width)`` that hold anything but `fill`, a scalar of their dtype.

    The zeros are equal and so are all NaNs. Complex numbers are compared part by part.
    """
    if isinstance(fill, np.complexfloating):
        real, imag = _elementwise.real(rows), _elementwise.imag(rows)
        return rows_differ(real, fill.real) | rows_differ(imag, fill.imag)
    differs = rows == rows if fill != fill else rows != fill.item()
    count, width = rows.shape
    return reshaped(differs, count) if width == 1 else _utility.any(differs, axis=1)


def take_rows(x: Array, index: Array, fill: np.generic | None = None) -> Array:
    """Gather along the first axis by an index that is known to be valid."""
    blocks = reshaped(x, 1, x.shape[0], math.prod(x.shape[1:]))
    return reshaped(primitives(x).gather(blocks, index, fill), index.size, *x.shape[1:])


def keep_rows(x: Array, mask: Array) -> Array:
    """Compact along the first axis by a 1-D mask of that length."""
    kept = primitives(x).compact(reshaped(x, x.shape[0], math.prod(x.shape[1:])), mask)
    return reshaped(kept, kept.shape[0], *x.shape[1:])

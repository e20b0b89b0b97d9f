"""Moving rows by an index or by counts. Every dtype is taken."""

from __future__ import annotations

import math

import numpy as np

from array_api import Array
from array_api.backend import primitive
from array_api.extend import reshaped


@primitive
def gather(blocks: Array, index: Array, fill: np.generic | None = None) -> Array:
    """Pick slices along the middle axis.

    Parameters
    ----------
    blocks
        ``(outer, n, inner)`` of any dtype. Any extent may be zero.
    index
        1-D int32 or int64 in ``[-n, n)``, perhaps empty, in any order and with repeats. A negative
        entry counts from the end.
    fill
        A scalar of the blocks' dtype. If it is given, a negative entry yields it instead, even if
        `n` is zero.

    Returns
    -------
    Array
        ``(outer, len(index), inner)`` of the blocks' dtype.
    """


@primitive
def scatter(rows: Array, index: Array, size: int, fill: np.generic) -> Array:
    """Place rows in a table of `fill`.

    Parameters
    ----------
    rows
        ``(n, width)`` of any dtype. Either extent may be zero.
    index
        ``(n,)`` int32 or int64, unique, in ``[0, size)`` and in any order.
    size
        The number of rows in the table, perhaps zero.
    fill
        A scalar of the rows' dtype.

    Returns
    -------
    Array
        ``(size, width)`` of that dtype, whose row ``index[i]`` is ``rows[i]``.
    """


@primitive
def expand(blocks: Array, counts: Array | int) -> Array:
    """Repeat each slice along the middle axis.

    Parameters
    ----------
    blocks
        ``(outer, n, inner)`` of any dtype. Any extent may be zero.
    counts
        ``(n,)`` int32 or int64, or one integer for all, which is known to be valid. An array is
        *not* checked beforehand, as that would read it once more.

    Returns
    -------
    Array
        ``(outer, total, inner)`` of the blocks' dtype, with the copies of a slice side by side.

    Raises
    ------
    InvalidCountsError
        If a count is negative or the total is 2**63 or more: before allocating, and even if the
        blocks are empty.
    """


def take_rows(x: Array, index: Array, fill: np.generic | None = None) -> Array:
    """Gather along the first axis by an index that is known to be valid."""
    blocks = reshaped(x, 1, x.shape[0], math.prod(x.shape[1:]))
    return reshaped(gather(blocks, index, fill), index.size, *x.shape[1:])


def repeat_rows(x: Array, counts: Array | int) -> Array:
    """Repeat along the first axis, by counts that are known to be valid."""
    repeated = expand(reshaped(x, 1, x.shape[0], math.prod(x.shape[1:])), counts)
    return reshaped(repeated, repeated.shape[1], *x.shape[1:])


def as_rows(values: Array) -> Array:
    """Flatten every axis but the first."""
    return reshaped(values, values.shape[0], math.prod(values.shape[1:]))

"""Moving rows by an index or by counts. Every dtype is taken."""

from __future__ import annotations

import math

import numpy as np

from array_api import Array
from array_api.backend import primitive
from array_api.extend import reshaped


@primitive
def gather(blocks: Array, index: Array, fill: np.generic | None = None) -> Array:
    """Pick from ``(outer, n, inner)`` along its middle axis, by a 1-D index in ``[-n, n)``.

    A negative index counts from the end. If `fill` is given, it yields `fill` instead, and `n`
    may be zero.
    """


@primitive
def scatter(rows: Array, index: Array, size: int, fill: np.generic) -> Array:
    """Return ``(size, width)`` of `fill` with `rows` at `index`, unique in ``[0, size)``."""


@primitive
def expand(blocks: Array, counts: Array | int) -> Array:
    """Repeat ``(outer, n, inner)`` along its middle axis, by `n` counts or by one.

    An array of counts is *not* checked beforehand, as that would read it once more: raise
    `InvalidCountsError` before allocating.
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

"""Reducing rows by segment or by index."""

from __future__ import annotations

import functools
import math
from typing import Literal

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import operation, primitive
from array_api.extend import DType, reshaped

from ._scaled import Scaled
from .gathering import repeat_rows, take_rows
from .ordering import sorted_runs
from .scans import extrema
from .segments import in_pieces, lengths, ranges

Reduction = Literal["sum", "prod", "min", "max"]

# Longer segments are folded in pieces. That keeps the work even, and a float sum accurate.
_MAX_PIECE_SIZE = 64


@primitive
def segment_reduce(rows: Array, offsets: Array, reduction: Reduction, initial: np.generic) -> Array:
    """Fold ``rows[offsets[i]:offsets[i + 1]]`` into `initial`, for each `i`.

    Callers keep segments short, so one may be folded serially.

    Parameters
    ----------
    rows
        ``(n, width)`` of int64, uint64, float32 or float64, or complex for sum and prod. Either
        extent may be zero.
    offsets
        ``(segments + 1,)`` int64 that run from 0 to `n` and never decrease. There may be no
        segments.
    reduction
        ``"sum"``, ``"prod"``, ``"min"`` or ``"max"``. Integers wrap, and min and max propagate NaN.
    initial
        A scalar of the rows' dtype, which an empty segment yields.

    Returns
    -------
    Array
        ``(segments, width)`` of that dtype.
    """


@operation
def reduce_segments(rows: Array, offsets: Array, reduction: Reduction) -> Array:
    """Reduce ``rows[offsets[i]:offsets[i + 1]]`` along the first axis, for each `i`.

    Segments may be of any length, and the error of a float sum must not grow with it as a running
    sum's does. A floating product is as in `multiply_segments`.

    Parameters
    ----------
    rows
        ``(n, ...)`` of any dtype, but complex only for sum and prod. Any extent may be zero.
        float16 is reduced in float32, and a sum of booleans tells whether any is true.
    offsets
        ``(segments + 1,)`` int64 that run from 0 to `n` and never decrease. There may be no
        segments.
    reduction
        ``"sum"``, ``"prod"``, ``"min"`` or ``"max"``. Integers wrap, and min and max propagate NaN.

    Returns
    -------
    Array
        ``(segments, ...)`` of the rows' dtype. An empty segment yields the identity: zero, one, or
        for min and max the greatest and least value of the dtype, which for floats is infinite.
    """
    wide = accumulator(rows.dtype)
    flat = reshaped(xp.astype(rows, wide, copy=False), rows.shape[0], math.prod(rows.shape[1:]))
    if reduction == "prod" and wide.kind in "fc":
        flat = multiply_segments(flat, offsets, None, None)
    else:
        initial = wide.type(identity(reduction, rows.dtype))
        for pieces in in_pieces(offsets, rows.shape[0], _MAX_PIECE_SIZE):
            flat = segment_reduce(flat, pieces, reduction, initial)
    return reshaped(xp.astype(flat, rows.dtype, copy=False), offsets.size - 1, *rows.shape[1:])


@operation
def multiply_segments(
    rows: Array, offsets: Array, mantissas: Array | None, exponents: Array | None
) -> Array:
    """Multiply ``rows[offsets[i]:offsets[i + 1]]`` along the first axis, for each `i`.

    A result overflows or underflows only if the exact product does, whatever the order of its
    factors. So zero times any finite numbers is zero, and only zero times infinity is NaN.

    Parameters
    ----------
    rows
        ``(n, width)`` of float32, float64, complex64 or complex128. Either extent may be zero.
    offsets
        ``(segments + 1,)`` int64 that run from 0 to `n` and never decrease. Segments may be of any
        length, and there may be none.
    mantissas, exponents
        ``(segments,)`` of the rows' dtype and of int64, or both None. Each segment has the further
        factor ``mantissa * 2**exponent``, where the exponent is at most ``2**62`` in size.

    Returns
    -------
    Array
        ``(segments, width)`` of the rows' dtype. The product of nothing is one.
    """
    partial = Scaled.of(rows)
    while offsets.size > 1 and extrema(lengths(offsets))[1] > 1:  # Multiply neighbours.
        pairs = (lengths(offsets) + 1) // 2
        stops = repeat_rows(offsets[1:], pairs)
        left, offsets = ranges(offsets[:-1], pairs, 2)
        partial = partial.take(left).times(partial.take(xp.where(left + 1 < stops, left + 1, -1)))
    partial = partial.take(xp.where(lengths(offsets) > 0, offsets[:-1], -1))
    if mantissas is not None and exponents is not None:
        partial = partial.times(Scaled.of(mantissas[:, None], exponents[:, None]))
    return partial.rounded()


@operation
def scatter_reduce(rows: Array, index: Array, size: int, reduction: Reduction) -> Array:
    """Reduce each row into row ``index[i]`` of a table, as `reduce_segments` would.

    Parameters
    ----------
    rows
        ``(n, width)`` of any dtype, but complex only for sum and prod. Any extent may be zero.
        float16 is reduced in float32, and a sum of booleans tells whether any is true.
    index
        ``(n,)`` int32 or int64 in ``[0, size)``, in any order and with repeats.
    size
        The number of rows in the table, perhaps zero.
    reduction
        ``"sum"``, ``"prod"``, ``"min"`` or ``"max"``. Integers wrap, and min and max propagate NaN.

    Returns
    -------
    Array
        ``(size, width)`` of the rows' dtype. Where nothing lands it holds the identity: zero, one,
        or for min and max the greatest and least value of the dtype, which for floats is infinite.
    """
    order, offsets = sorted_runs(index, size)
    return reduce_segments(take_rows(rows, order), offsets, reduction)


@operation
def count_index(index: Array, size: int) -> Array:
    """Count how often each number occurs.

    Parameters
    ----------
    index
        1-D int32 or int64 in ``[0, size)``, in any order, perhaps empty.
    size
        How many numbers there are, perhaps none.

    Returns
    -------
    Array
        ``(size,)`` int64.
    """
    return lengths(sorted_runs(index, size)[1])


@functools.cache
def accumulator(dtype: DType) -> DType:
    """Return the dtype that sums and products of `dtype` are formed in."""
    if dtype.kind in "fc":
        return np.promote_types(dtype, np.float32)
    return np.dtype(np.uint64 if dtype == np.uint64 else np.int64)


def identity(reduction: Reduction, dtype: DType) -> np.generic:
    """Return the result of reducing nothing."""
    if reduction in ("sum", "prod"):
        value: float = reduction == "prod"
    elif dtype.kind == "b":
        value = reduction == "min"
    elif dtype.kind == "f":
        value = math.inf if reduction == "min" else -math.inf
    else:
        value = np.iinfo(dtype).max if reduction == "min" else np.iinfo(dtype).min
    return dtype.type(value)  # type: ignore[no-any-return]

"""Compressed rows times dense matrices, and dot products of chosen rows.

Values have one dtype: int64, uint64, or a float or complex type other than float16. Only stored
entries are multiplied. The composed forms work in slabs, so that their temporaries stay small.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Segments, operation
from array_api.extend import reshaped

from .comparison import all_finite
from .gathering import take_rows
from .ordering import search_sorted, sorted_runs
from .reductions import reduce_segments
from .segments import count_up, segment_numbers

_SLAB = 2**21


@operation
def rows_times_dense(rows: Segments[Array], values: Array, dense: Array) -> Array:
    """Multiply compressed rows by a dense matrix. Only stored entries are multiplied.

    Parameters
    ----------
    rows
        Any number of runs, any of them empty. Keys are below `k`, and may be in any order and
        repeat.
    values
        1-D, one per key: int64, uint64, float32, float64 or complex. Integers wrap.
    dense
        ``(k, n)`` of that dtype. Either extent may be zero.

    Returns
    -------
    Array
        ``(runs, n)`` of that dtype, which is zero for an empty run.
    """
    offsets, columns = rows
    out = xp.empty((offsets.size - 1, dense.shape[1]), dtype=dense.dtype, device=dense.device)
    for start, stop, first, last in slabs(offsets, offsets * dense.shape[1]):
        terms = take_rows(dense, columns[first:last]) * values[first:last, None]
        out[start:stop, :] = reduce_segments(terms, offsets[start : stop + 1] - first, "sum")
    return out


@operation
def matrix_times_vector(rows: Segments[Array], values: Array, vector: Array) -> Array:
    """Multiply a matrix by a vector, its absent zeros included.

    Parameters
    ----------
    rows
        Any number of runs, any of them empty, each of distinct keys below `k`.
    values
        As for `rows_times_dense`.
    vector
        ``(k,)`` of their dtype.

    Returns
    -------
    Array
        ``(runs,)`` of that dtype, which is NaN where an absent zero meets a NaN or an infinity.
    """
    column = rows_times_dense(rows, values, reshaped(vector, vector.size, 1))
    product = reshaped(column, column.size)
    if all_finite(vector):
        return product
    special = xp.astype(~xp.isfinite(vector), xp.int64)
    met = reduce_segments(take_rows(special, rows.keys), rows.offsets, "sum")
    nan = complex(np.nan, np.nan) if vector.dtype.kind == "c" else np.nan
    return xp.where(met < xp.sum(special), nan, product)


@operation
def columns_times_dense(rows: Segments[Array], values: Array, dense: Array, width: int) -> Array:
    """Multiply the transpose of compressed rows by a dense matrix, at the stored entries only.

    Parameters
    ----------
    rows
        Any number of runs, any of them empty, with keys below `width`.
    values
        1-D, one per key: int64, uint64, float32, float64 or complex. Integers wrap.
    dense
        ``(runs, n)`` of that dtype. `n` may be zero.
    width
        The number of columns, perhaps zero.

    Returns
    -------
    Array
        ``(width, n)`` of that dtype, which is zero for a column without entries.
    """
    order, offsets = sorted_runs(rows.keys, width)
    transposed = Segments(offsets, take_rows(segment_numbers(rows.offsets), order))
    return rows_times_dense(transposed, take_rows(values, order), dense)


@operation
def paired_dots(left: Array, right: Array, left_rows: Array, right_rows: Array) -> Array:
    """Take the dot products of chosen pairs of rows, conjugating neither.

    Parameters
    ----------
    left, right
        Two matrices with as many columns, perhaps none, of one dtype: int64, uint64, float32,
        float64 or complex. Integers wrap.
    left_rows, right_rows
        ``(n,)`` int64 row numbers, in range and not negative, in any order. `n` may be zero.

    Returns
    -------
    Array
        ``(n,)`` of that dtype: ``sum(left[left_rows[i]] * right[right_rows[i]])``.
    """
    out = xp.empty(left_rows.size, dtype=left.dtype, device=left.device)
    step = max(_SLAB // max(left.shape[1], 1), 1)
    for start in range(0, out.size, step):
        part = slice(start, start + step)
        terms = take_rows(left, left_rows[part]) * take_rows(right, right_rows[part])
        out[part] = xp.sum(terms, axis=1)
    return out


def slabs(offsets: Array, work: Array) -> Iterator[tuple[int, int, int, int]]:
    """Cut rows at multiples of their running `work`. Yield each slab's rows, then its entries."""
    if (total := int(work[-1])) <= _SLAB:
        yield 0, offsets.size - 1, 0, int(offsets[-1])
        return
    marks = count_up(total // _SLAB + 1, work) * _SLAB
    rows = np.union1d(xp.to_numpy(search_sorted(work, marks)), offsets.size - 1)
    entries = xp.to_numpy(take_rows(offsets, xp.asarray(rows, device=work.device)))
    cuts = zip(rows.tolist(), entries.tolist(), strict=True)
    for (start, first), (stop, last) in itertools.pairwise(cuts):
        yield start, stop, first, last

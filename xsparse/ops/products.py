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

from .gathering import take_rows
from .ordering import search_sorted, sorted_runs
from .reductions import reduce_segments
from .segments import count_up, segment_numbers

_SLAB = 2**21


@operation
def rows_times_dense(rows: Segments[Array], values: Array, dense: Array) -> Array:
    """Multiply compressed rows by a ``(k, n)`` matrix, giving ``(runs, n)``."""
    offsets, columns = rows
    out = xp.empty((offsets.size - 1, dense.shape[1]), dtype=dense.dtype, device=dense.device)
    for start, stop, first, last in slabs(offsets, offsets * dense.shape[1]):
        terms = take_rows(dense, columns[first:last]) * values[first:last, None]
        out[start:stop, :] = reduce_segments(terms, offsets[start : stop + 1] - first, "sum")
    return out


@operation
def columns_times_dense(rows: Segments[Array], values: Array, dense: Array, width: int) -> Array:
    """Multiply the transpose of rows of `width` columns by ``(runs, n)``, giving ``(width, n)``."""
    order, offsets = sorted_runs(rows.keys, width)
    transposed = Segments(offsets, take_rows(segment_numbers(rows.offsets), order))
    return rows_times_dense(transposed, take_rows(values, order), dense)


@operation
def paired_dots(left: Array, right: Array, left_rows: Array, right_rows: Array) -> Array:
    """Return ``sum(left[i] * right[j])`` for each pair of int64 row numbers."""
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

"""The inner loops of sparse matrix products, which a backend may fuse.

Values have one dtype: int64, uint64, or a float or complex type other than float16. Only stored
entries are multiplied. The composed forms work in slabs, so that their temporaries stay small.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

import array_api as xp
from array_api import Array
from array_api._kernels import fusable, primitives
from array_api._keys import take_rows
from array_api.backend import Segments

from ._convert import places_unlike
from ._grouping import sorted_runs
from ._pattern import split_keys
from ._segments import (
    count_up,
    group_keys,
    lengths,
    ranges,
    reduce_segments,
    repeat_rows,
    segment_numbers,
)

_SLAB = 2**21


@fusable
def rows_times_dense(rows: Segments[Array], values: Array, dense: Array) -> Array:
    """Multiply compressed rows by a ``(k, n)`` matrix, giving ``(runs, n)``."""
    offsets, columns = rows
    out = xp.empty((offsets.size - 1, dense.shape[1]), dtype=dense.dtype, device=dense.device)
    for start, stop, first, last in _slabs(offsets, offsets * dense.shape[1]):
        terms = take_rows(dense, columns[first:last]) * values[first:last, None]
        out[start:stop, :] = reduce_segments(terms, offsets[start : stop + 1] - first, "sum")
    return out


@fusable
def columns_times_dense(rows: Segments[Array], values: Array, dense: Array, width: int) -> Array:
    """Multiply the transpose of rows of `width` columns by ``(runs, n)``, giving ``(width, n)``."""
    order, offsets = sorted_runs(rows.keys, width)
    transposed = Segments(offsets, take_rows(segment_numbers(rows.offsets), order))
    return rows_times_dense(transposed, take_rows(values, order), dense)


@fusable
def rows_times_rows(
    left: Segments[Array],
    left_values: Array,
    right: Segments[Array],
    right_values: Array,
    width: int,
) -> tuple[Segments[Array], Array]:
    """Multiply two sets of compressed rows, the right of `width` columns, and drop the zeros.

    The result's keys have the dtype of the right's, and ``runs * width`` fits in 64 bits.
    """
    counts = take_rows(lengths(right.offsets), left.keys)
    work = take_rows(primitives(counts).prefix_sum(counts), left.offsets)
    keys, values = [count_up(0, counts)], [left_values[:0]]
    for start, stop, first, last in _slabs(left.offsets, work):
        terms, _ = ranges(take_rows(right.offsets, left.keys[first:last]), counts[first:last])
        bases = repeat_rows(count_up(stop - start, work) * width, lengths(work[start : stop + 1]))
        groups = group_keys(bases + take_rows(right.keys, terms), (stop - start) * width)
        products = repeat_rows(left_values[first:last], counts[first:last])
        products *= take_rows(right_values, terms)
        sums = reduce_segments(take_rows(products, groups.order), groups.offsets, "sum")
        kept = places_unlike(sums, sums.dtype.type(0))
        keys.append(take_rows(groups.keys, kept) + start * width)
        values.append(take_rows(sums, kept))
    product = split_keys(xp.concat(keys), left.offsets.size - 1, width, right.keys.dtype)
    return product, xp.concat(values)


@fusable
def paired_dots(left: Array, right: Array, left_rows: Array, right_rows: Array) -> Array:
    """Return ``sum(left[i] * right[j])`` for each pair of int64 row numbers."""
    out = xp.empty(left_rows.size, dtype=left.dtype, device=left.device)
    step = max(_SLAB // max(left.shape[1], 1), 1)
    for start in range(0, out.size, step):
        part = slice(start, start + step)
        terms = take_rows(left, left_rows[part]) * take_rows(right, right_rows[part])
        out[part] = xp.sum(terms, axis=1)
    return out


def _slabs(offsets: Array, work: Array) -> Iterator[tuple[int, int, int, int]]:
    """Cut rows at multiples of their running `work`. Yield each slab's rows, then its entries."""
    if (total := int(work[-1])) <= _SLAB:
        yield 0, offsets.size - 1, 0, int(offsets[-1])
        return
    marks = count_up(total // _SLAB + 1, work) * _SLAB
    rows = np.union1d(xp.to_numpy(primitives(work).search_sorted(work, marks)), offsets.size - 1)
    entries = xp.to_numpy(take_rows(offsets, xp.asarray(rows, device=work.device)))
    cuts = zip(rows.tolist(), entries.tolist(), strict=True)
    for (start, first), (stop, last) in itertools.pairwise(cuts):
        yield start, stop, first, last

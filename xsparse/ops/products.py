"""Products of compressed rows with dense operands: SpMV, SpMM and SDDMM.

Only stored entries are multiplied. The composed forms work in slabs, so that their temporaries stay
small.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Protocol

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Segments, operation
from array_api.extend import reshaped

from .gathering import as_rows, take_rows
from .ordering import search_sorted, sorted_runs
from .reductions import reduce_segments
from .segments import count_up, segment_numbers

_SLAB = 2**21
_MAX_DOT_LENGTH = 2**13
_MAX_NARROW_COLUMNS = 3
_MAX_CACHED_SUMS = 2**18


class _Shaped(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


@operation
def spmm(rows: Segments[Array], values: Array, dense: Array) -> Array:
    """Multiply compressed rows by a dense matrix (SpMM) or vector (SpMV).

    Parameters
    ----------
    rows
        Any number of runs, any of them empty. Keys are below `k`, and may be in any order and
        repeat.
    values
        1-D, one per key: int64, uint64, float32, float64 or complex. Integers wrap.
    dense
        ``(k, n)`` or ``(k,)`` of that dtype. Either extent may be zero.

    Returns
    -------
    Array
        ``(runs, n)`` or ``(runs,)`` of that dtype, which is zero for an empty run.
    """
    (offsets, columns), width = rows, math.prod(dense.shape[1:])
    out = xp.empty((offsets.size - 1, width), dtype=dense.dtype, device=dense.device)
    for start, stop, first, last in slabs(offsets, offsets * width):
        terms = take_rows(as_rows(dense), columns[first:last]) * values[first:last, None]
        out[start:stop, :] = reduce_segments(terms, offsets[start : stop + 1] - first, "sum")
    return reshaped(out, offsets.size - 1, *dense.shape[1:])


@operation
def spmm_transposed(columns: Segments[Array], values: Array, order: Array, dense: Array) -> Array:
    """Multiply by a matrix's transpose, given the transposed pattern and the values as they lie.

    Parameters
    ----------
    columns
        A run for each of the matrix's columns, as `rows` is for `spmm`.
    values
        As for `spmm`, but in the matrix's own order.
    order
        1-D int32 or int64: for each key, the place of its value.
    dense
        As for `spmm`.

    Returns
    -------
    Array
        ``spmm(columns, values[order], dense)``.
    """
    return spmm(columns, take_rows(values, order), dense)


@operation
def spmm_scatter(rows: Segments[Array], values: Array, dense: Array, width: int) -> Array:
    """Multiply by a matrix's transpose with no sort, by adding each term to its column's sum.

    Where no override accepts it, a product sorts the pattern once and calls `spmm_transposed`.

    Parameters
    ----------
    rows
        Any number of runs, any of them empty, with keys below `width`.
    values
        As for `spmm`.
    dense
        ``(runs, n)`` or ``(runs,)`` of their dtype. `n` may be zero.
    width
        The number of columns, perhaps zero.

    Returns
    -------
    Array
        ``(width, n)`` or ``(width,)`` of that dtype, which is zero for a column without entries.
    """
    order, offsets = sorted_runs(rows.keys, width)
    columns = Segments(offsets, take_rows(segment_numbers(rows.offsets), order))
    return spmm_transposed(columns, values, order, dense)


@operation
def sddmm(left: Array, right: Array, left_rows: Array, right_rows: Array) -> Array:
    """Sample ``left @ right.T`` (SDDMM): take the dot products of chosen pairs of rows.

    Callers keep the rows short, so one dot product may be summed serially.

    Parameters
    ----------
    left, right
        ``(rows, width)`` or ``(rows, heads, width)``, alike but for their rows, and of one dtype:
        int64, uint64, float32, float64 or complex. Any extent may be zero. Integers wrap.
    left_rows, right_rows
        ``(n,)`` int64 row numbers, in range and not negative, in any order. `n` may be zero.

    Returns
    -------
    Array
        ``(n,)`` or ``(n, heads)`` of that dtype: ``left[left_rows] * right[right_rows]``, summed
        over the last axis.
    """
    out = xp.empty((left_rows.size, *left.shape[1:-1]), dtype=left.dtype, device=left.device)
    step = max(_SLAB // max(math.prod(left.shape[1:]), 1), 1)
    for start in range(0, left_rows.size, step):
        part = slice(start, start + step)
        terms = take_rows(left, left_rows[part]) * take_rows(right, right_rows[part])
        out[part, ...] = xp.sum(terms, axis=-1)
    return out


def long_sddmm(left: Array, right: Array, left_rows: Array, right_rows: Array) -> Array:
    """Do `sddmm` for rows of any length, by halves."""
    if left.shape[-1] <= _MAX_DOT_LENGTH:
        return sddmm(left, right, left_rows, right_rows)
    half = left.shape[-1] // 2
    first = long_sddmm(left[..., :half], right[..., :half], left_rows, right_rows)
    return first + long_sddmm(left[..., half:], right[..., half:], left_rows, right_rows)


def is_scatter_quick(rows: object, values: object, dense: _Shaped, width: int) -> bool:
    """Tell whether `spmm_scatter` beats a kept sort: its sums must be narrow, or fit in cache."""
    columns = math.prod(dense.shape[1:])
    return columns <= _MAX_NARROW_COLUMNS or width * columns <= _MAX_CACHED_SUMS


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

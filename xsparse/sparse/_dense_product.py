"""A batch of sparse matrices times a batch of dense ones, absent entries included."""

from __future__ import annotations

import functools
from typing import cast

import array_api as xp
from array_api import Array
from array_api.backend import Segments
from array_api.extend import reshaped

from ..ops.comparison import all_finite
from ..ops.gathering import repeat_rows, take_rows
from ..ops.products import columns_times_dense, matrix_times_vector, rows_times_dense
from ..ops.reductions import accumulator
from ..ops.segments import count_up, lengths, segment_numbers
from ._arrays import SparseArray
from ._convert import convert
from ._layout import as_csr
from ._pattern import CsrPattern

_WIDE, _CACHED = 4, 2**18  # Columns, and cells, from which a table of sums is slow to update.


def plain_product(x1: Array, x2: Array) -> Array | None:
    """Do the ``x1 @ x2`` of an iterative solver with little overhead, or return None.

    That is one matrix of fill value zero, and a dense vector or a finite dense matrix.
    """
    x, dense = (x1, x2) if x2.format == "dense" else (x2, x1)
    assert isinstance(x, SparseArray)
    if dense.format != "dense" or len(shape := dense.shape) > 2 or x._fill != 0:
        return None
    is_right = x is x2
    source = x._source
    is_transposed, x = is_right != (source is not None), x if source is None else source
    is_column = len(shape) == 1 and not is_transposed
    if (matrix := as_csr(x)) is None or not (is_column or all_finite(dense)):
        return None
    pattern = cast("CsrPattern", matrix._pattern)
    values, wide = x._values, accumulator(dtype := dense.dtype)
    if wide != dtype:
        values, dense = xp.astype(values, wide), xp.astype(dense, wide)
    if is_column:
        product = matrix_times_vector(pattern.segments(), values, dense)
        return product if wide == dtype else xp.astype(product, dtype)
    factor = reshaped(dense, shape[0], 1) if len(shape) == 1 else dense.mT if is_right else dense
    if is_transposed:
        product = _transpose_times(pattern, values, factor)
    else:
        product = rows_times_dense(pattern.segments(), values, factor)
    product = product if wide == dtype else xp.astype(product, dtype)
    return (
        reshaped(product, product.size) if len(shape) == 1 else product.mT if is_right else product
    )


def _transpose_times(pattern: CsrPattern, values: Array, dense: Array) -> Array:
    """Scatter into a table where that is fused and quick. Else sort the pattern, once for all."""
    rows, width = pattern.segments(), pattern.grid[1]
    is_quick = dense.shape[1] < _WIDE or width * dense.shape[1] <= _CACHED
    fused = columns_times_dense.overridden(rows, values, dense, width) if is_quick else None
    if fused is not None:
        return fused
    transposed, order = pattern.transposed()
    return rows_times_dense(transposed.segments(), take_rows(values, order), dense)


def times_dense(x: SparseArray, dense: Array, transposed: bool) -> Array:
    """Multiply sparse ``(B, M, K)``, or its transpose, by dense ``(B, K or M, N)``."""
    absent_matter = x._fill != 0 or not all_finite(dense)
    if transposed and absent_matter:
        x, transposed = cast("SparseArray", x.mT), False
    batch, height, width = x.shape
    x, columns = convert(x, CsrPattern, 3), dense.shape[2]
    rows = block_diagonal(x._pattern.segments(), batch, width)
    flat = reshaped(dense, batch * dense.shape[1], columns)
    if transposed:
        product = columns_times_dense(rows, x._values, flat, batch * width)
        return reshaped(product, batch, width, columns)
    product = rows_times_dense(rows, x._values, flat)
    if absent_matter:
        firsts = count_up(batch * height, x) // max(height, 1) * width
        product += _range_sums(flat * x._fill, *_gaps(rows, firsts, width))
    return reshaped(product, batch, height, columns)


def block_diagonal(rows: Segments[Array], batch: int, width: int) -> Segments[Array]:
    """Shift each batch item's columns past those of the one before, making one matrix of all."""
    if batch <= 1 or rows.keys.size == 0:
        return rows
    counts = lengths(rows.offsets[:: (rows.offsets.size - 1) // batch])
    return Segments(rows.offsets, repeat_rows(count_up(batch, counts) * width, counts) + rows.keys)


def _gaps(rows: Segments[Array], firsts: Array, width: int) -> tuple[Array, Array, Array]:
    """Return the ranges of absent columns, one more per row than it has entries.

    That is their starts, their stops and where each row's begin. Columns count from `firsts`.
    """
    offsets = rows.offsets + count_up(rows.offsets.size, firsts)
    row = segment_numbers(offsets)
    entry, first = count_up(row.size, row) - row, take_rows(firsts, row)
    edge = count_up(1, row)
    columns = xp.concat([edge, rows.keys, edge])
    before, after = take_rows(columns, entry), take_rows(columns, entry + 1)
    starts = xp.where(entry == take_rows(rows.offsets, row), first, before + 1)
    stops = xp.where(entry == take_rows(rows.offsets, row + 1), first + width, after)
    return starts, stops, offsets


def _range_sums(terms: Array, starts: Array, stops: Array, offsets: Array) -> Array:
    """Sum the rows of `terms` in each group of ranges, from a tree of pairwise sums.

    Subtracting the stored terms from the total would be cheaper, but could cancel every digit, and
    could not take a NaN or an infinity back out.
    """
    zeros = functools.partial(xp.zeros, dtype=terms.dtype, device=terms.device)
    total, nothing = zeros((offsets.size - 1, terms.shape[1])), zeros((1, terms.shape[1]))
    ones = xp.ones(2 * starts.size, dtype=terms.dtype, device=terms.device)
    while count := terms.shape[0]:
        # An end of a range that has no partner in it at this level is taken now.
        is_open = starts < stops
        left = xp.where(is_open & (starts & 1 == 1), starts, count)
        right = xp.where(is_open & (stops & 1 == 1), stops - 1, count)
        picks = Segments(offsets * 2, reshaped(xp.stack([left, right], axis=1), ones.size))
        total += rows_times_dense(picks, ones, xp.concat([terms, nothing]))
        starts, stops = (starts + 1) >> 1, stops >> 1
        terms = terms[: count - 1 : 2, :] + terms[1::2, :]
    return total

"""SpMV and SpMM: a sparse matrix times a dense vector or matrix, or a batch times a batch."""

from __future__ import annotations

import functools
from typing import cast

import array_api as xp
from array_api import Array
from array_api.backend import Segments
from array_api.extend import is_fusing, put_off, reshaped

from ..ops.gathering import as_rows, repeat_rows, take_rows
from ..ops.products import spmm, spmm_scatter, spmm_transposed
from ..ops.segments import count_up, lengths, segment_numbers
from ._arrays import SparseArray
from ._layout import affordable, widened
from ._pattern import CooPattern, CsrPattern, column_dtype

MAX_FUSED_ROW = 32  # Beyond it the operation shares a row between lanes, and between work-groups.


def times_dense(x: SparseArray, dense: Array, transposed: bool) -> Array:
    """Multiply `x`, or its transpose, by `dense`, in a dtype that `spmm` takes.

    They are ``(M, K)`` and ``(K,)`` or ``(K, N)``, or else ``(B, M, K)`` and ``(B, K, N)``.
    """
    if x._fill != 0:
        x, transposed = cast("SparseArray", x.mT) if transposed else x, False
    elif (source := x._source) is not None:
        x, transposed = source, not transposed
    if len(x._values.shape) > 1:
        x = widened(x, x.ndim)
    pattern, values, shape = x._pattern, x._values, dense.shape
    if type(pattern) is not CsrPattern or len(shape) == 3:
        pattern = block_diagonal(x)
    if len(shape) == 3:
        dense = reshaped(dense, shape[0] * shape[1], shape[2])
    if not transposed:
        fused = _fused_spmv(pattern, values, dense) if is_fusing(x._device) else None
        product = spmm(pattern.segments(), values, dense) if fused is None else fused
    else:
        product = _transpose_times(pattern, values, dense)
    if x._fill != 0:
        product += reshaped(_absent_sums(x, pattern.segments(), dense), *product.shape)
    if len(shape) == 3:
        return reshaped(product, shape[0], x.shape[1 + transposed], shape[2])
    return product


def _fused_spmv(pattern: CsrPattern, values: Array, vector: Array) -> Array | None:
    """Let a generated kernel sum each row where it is needed, unless that would be unbalanced."""
    if len(vector.shape) > 1 or vector.dtype.char not in "fd" or not pattern.nnz:
        return None
    offsets, columns = pattern.segments()
    if "longest row" not in pattern.derived:
        pattern.derived["longest row"] = int(xp.max(lengths(offsets)))
    is_balanced = pattern.derived["longest row"] <= MAX_FUSED_ROW
    return put_off("spmv", offsets, columns, values, vector) if is_balanced else None


def _transpose_times(pattern: CsrPattern, values: Array, dense: Array) -> Array:
    """Scatter where the backend finds that quick. Else sort the pattern, once for all products."""
    product = spmm_scatter.overridden(pattern.segments(), values, dense, pattern.grid[1])
    if product is not None:
        return product
    columns, order = pattern.transposed()
    return spmm_transposed(columns.segments(), values, order, dense)


def compressed_rows(x: SparseArray) -> CsrPattern:
    """Return the pattern as CSR. That of a COO array is kept, unless it dwarfs the entries."""
    if not isinstance(pattern := x._pattern, CooPattern):
        return cast("CsrPattern", pattern)
    if len(pattern.grid) == 2 and affordable(pattern.grid[0], x):
        return pattern.as_rows()
    return CsrPattern.from_keys(pattern.keys(), pattern.grid)


def block_diagonal(x: SparseArray) -> CsrPattern:
    """Make one matrix of a batch, with each item's columns past those of the one before.

    It is kept like `compressed_rows`, so that its transpose too is sorted only once.
    """
    if len((pattern := x._pattern).grid) == 2:
        return compressed_rows(x)
    if (found := pattern.derived.get("block diagonal")) is None:
        (batch, height, width), rows = pattern.grid, compressed_rows(x).segments()
        if batch > 1 and rows.keys.size:
            firsts = xp.astype(count_up(batch, x) * width, column_dtype(batch * width), copy=False)
            shifts = repeat_rows(firsts, lengths(rows.offsets[::height]))
            rows = Segments(rows.offsets, shifts + rows.keys)
        found = CsrPattern(rows, (batch * height, batch * width))
        if affordable(batch * height, x):
            pattern.derived["block diagonal"] = found
    return found


def _absent_sums(x: SparseArray, rows: Segments[Array], dense: Array) -> Array:
    """Multiply by a matrix that has the fill value where `x` stores nothing, and else no term."""
    height, width = x.shape[-2:]
    firsts = count_up(rows.offsets.size - 1, x) // max(height, 1) * width
    return _range_sums(as_rows(dense) * x._fill, *_gaps(rows, firsts, width))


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
        total += spmm(picks, ones, xp.concat([terms, nothing]))
        starts, stops = (starts + 1) >> 1, stops >> 1
        terms = terms[: count - 1 : 2, :] + terms[1::2, :]
    return total

"""A batch of sparse matrices times a batch of dense ones, absent entries included."""

from __future__ import annotations

import math
from collections.abc import Callable

import array_api as xp
from array_api import Array
from array_api._kernels import fusable, reshaped
from array_api.backend import Segments

from ._arrays import CsrArray, SparseArray
from ._convert import convert
from ._pattern import CsrPattern
from ._row_products import columns_times_dense, rows_times_dense
from ._segments import accumulator, count_up, lengths, repeat_rows


def plain_product(x1: Array, x2: Array) -> Array | None:
    """Do the ``x1 @ x2`` of an iterative solver with little overhead, or return None.

    That is one CSR matrix of fill value zero, and a finite dense vector or matrix.
    """
    x, dense = (x1, x2) if x2.format == "dense" else (x2, x1)
    is_plain = isinstance(x, CsrArray) and x.ndim == 2 and x._fill == 0 and dense.format == "dense"
    if not (is_plain and dense.ndim <= 2 and accumulator(x.dtype) == x.dtype and all_finite(dense)):
        return None
    assert isinstance(x, CsrArray)
    rows, (height, width) = x._pattern.segments(), x.shape
    if x is x1:
        factor = reshaped(dense, width, math.prod(dense.shape[1:]))
        return reshaped(rows_times_dense(rows, x._values, factor), height, *dense.shape[1:])
    if dense.ndim == 2:
        return columns_times_dense(rows, x._values, dense.mT, width).mT
    return reshaped(columns_times_dense(rows, x._values, reshaped(dense, height, 1), width), width)


def times_dense(x: SparseArray, dense: Array, transposed: bool) -> Array:
    """Multiply sparse ``(B, M, K)``, or its transpose, by dense ``(B, K or M, N)``."""
    batch, height, width = x.shape
    _, inner, columns = dense.shape
    outer = width if transposed else height
    x = convert(x, CsrPattern, 3)
    rows = block_diagonal(x._pattern.segments(), batch, width)

    def multiply(values: Array, factor: Array) -> Array:
        flat = reshaped(factor, batch * inner, columns)
        if transposed:
            product = columns_times_dense(rows, values, flat, batch * width)
        else:
            product = rows_times_dense(rows, values, flat)
        return reshaped(product, batch, outer, columns)

    product = multiply(x._values, dense)
    if x._fill == 0 and all_finite(dense):
        return product

    def absent_sum(terms: Array) -> Array:
        """Sum each column of `terms` over the places where a row of `x` stores nothing."""
        ones = xp.ones(x.nnz, dtype=terms.dtype, device=x.device)
        return xp.sum(terms, axis=1, keepdims=True) - multiply(ones, terms)

    terms = dense * x._fill
    if terms.dtype.kind != "c":
        return product + _with_specials(absent_sum, terms)
    real, imag = (_with_specials(absent_sum, part(terms)) for part in (xp.real, xp.imag))
    return product + real + 1j * imag


def block_diagonal(rows: Segments[Array], batch: int, width: int) -> Segments[Array]:
    """Shift each batch item's columns past those of the one before, making one matrix of all."""
    if batch <= 1 or rows.keys.size == 0:
        return rows
    counts = lengths(rows.offsets[:: (rows.offsets.size - 1) // batch])
    return Segments(rows.offsets, repeat_rows(count_up(batch, counts) * width, counts) + rows.keys)


@fusable
def all_finite(x: Array) -> bool:
    """Tell whether zero times every element of dense `x` is zero."""
    return x.dtype.kind not in "fc" or bool(xp.all(xp.isfinite(x)))


def _with_specials(absent_sum: Callable[[Array], Array], terms: Array) -> Array:
    """A difference of sums cannot take NaN or infinity back out, so count those instead."""
    if all_finite(terms):
        return absent_sum(terms)
    total = absent_sum(xp.where(xp.isfinite(terms), terms, 0))
    for special in (math.nan, math.inf, -math.inf):
        marks = xp.isnan(terms) if math.isnan(special) else terms == special
        total = xp.where(absent_sum(xp.astype(marks, xp.int64)) > 0, total + special, total)
    return total

"""The product of two matrices, or two batches of as many, of which one at least is sparse."""

from __future__ import annotations

from typing import TypeGuard

import array_api as xp
from array_api import Array

from ..ops.reductions import accumulator
from ._arrays import SparseArray
from ._convert import prune, to_dense
from ._spgemm import times_sparse
from ._spmm import times_dense


def has_absent_zeros(x: Array) -> TypeGuard[SparseArray]:
    """Tell whether `x` is sparse with fill value zero, so that a product skips what it lacks."""
    return isinstance(x, SparseArray) and bool(x._fill == 0)


def matrix_product(left: Array, right: Array) -> Array:
    """Return ``left @ right``. Beside a matrix, a dense operand may be a vector."""
    dtype = (right if right.format == "dense" else left).dtype
    if (wide := accumulator(dtype)) != dtype:
        product = matrix_product(xp.astype(left, wide), xp.astype(right, wide))
        return _pruned(xp.astype(product, dtype))
    if not isinstance(right, SparseArray):
        assert isinstance(left, SparseArray)
        return times_dense(left, right, transposed=False)
    if not isinstance(left, SparseArray):
        if left.ndim == 1:
            return times_dense(right, left, transposed=True)
        return times_dense(right, left.mT, transposed=True).mT
    if left._fill == 0 and right._fill == 0:
        return _pruned(times_sparse(left, right))
    # Absent entries now contribute everywhere, so the product is dense by nature.
    is_left_dense = left.size < right.size
    smaller, larger = (left, right) if is_left_dense else (right, left)
    if has_absent_zeros(smaller) and not _is_finite(larger):
        is_left_dense = not is_left_dense  # Stored, those zeros would give NaN.
    if is_left_dense:
        return matrix_product(to_dense(left), right)
    return matrix_product(left, to_dense(right))


def _is_finite(x: Array) -> bool:
    return bool(xp.all(xp.isfinite(x)))


def _pruned(x: Array) -> Array:
    return prune(x._pattern, x._values, x._fill) if isinstance(x, SparseArray) else x

"""The factorised sparse approximate inverse (Kolotilina and Yeremin, 1993).

Each row of the factor comes from a small dense system of its own. Those of about one size are
solved together, with the systems along the last axis.
"""

from __future__ import annotations

import functools
import itertools

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, DType, recorded

from ..fusion import fuse
from ..ops.segments import lengths
from ..sparse import CsrArray, to_csr
from ._equilibration import equilibrated, rows_of, without_zeros
from ._linear_operator import LinearOperator, Product
from ._operators import Operator, matrix_product
from ._vectors import conjugate

_ORDERS = (0, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)  # A system is padded to the next of these.
_MAX_BATCH_ELEMENTS = 2**20
_ROUNDING_MARGIN = 8


@recorded
def fsai(A: ArrayLike) -> LinearOperator:
    """Make the preconditioner ``G.conj().T @ G``, which approximates the inverse of `A`.

    `G` has the pattern of the lower triangle of `A`, with at most the 64 strongest entries of a
    row. It is built and applied on the device, and needs no triangular solve.

    Parameters
    ----------
    A
        A Hermitian positive-definite array, dense or sparse. Only its lower triangle is used. A row
        whose part of `A` is not positive definite is treated as by `jacobi`.

    Returns
    -------
    LinearOperator
        For a solver's `M`. It is positive definite, unless `A` has an empty row.

    Raises
    ------
    TypeError
        If `A` is not an array.
    ValueError
        If `A` is not square or not finite, has a fill value that is not zero, or a row that has
        entries lacks a positive diagonal.

    Notes
    -----
    Building a row takes time in the cube of its length. The result is about as large as `A`, and
    applying it costs about one product with `A`.

    Examples
    --------
    >>> M = xs.solvers.fsai(xs.asarray([[2.0, 1.0], [1.0, 1.0]]))
    >>> xs.to_numpy(M @ [3.0, 1.0]).round(3).tolist()
    [2.0, -1.0]
    """
    matrix, scales = equilibrated(A, "fsai")
    lower = to_csr(xp.tril(matrix))
    pattern = _strongest(lower)
    factor = without_zeros(pattern, _factor(lower, pattern) * xp.take(scales, pattern.indices))

    def build(dtype: DType) -> Product:
        forward, back = (matrix_product(each, dtype) for each in (factor, conjugate(factor.mT)))
        return lambda x: back(forward(x))

    cached = functools.cache(build)
    return Operator(matrix.shape, matrix.dtype, matrix.device, cached, cached)


def _strongest(lower: CsrArray) -> CsrArray:
    """Cut each row to the largest order, and keep its diagonal."""
    if not xp.any(lengths(lower.indptr) > _ORDERS[-1]):
        return lower
    rows = rows_of(lower)
    order = xp.argsort(xp.where(rows == lower.indices, -xp.inf, -xp.abs(lower.values)))
    order = order[xp.argsort(rows[order])]
    is_kept = xp.empty_like(rows, dtype=xp.bool)
    is_kept[order] = xp.arange(rows.size, device=rows.device) - lower.indptr[rows] < _ORDERS[-1]
    return without_zeros(lower, xp.where(is_kept, lower.values, 0))


def _factor(lower: CsrArray, pattern: CsrArray) -> Array:
    """Return the values of `G`."""
    keys = rows_of(lower) * lower.shape[0] + lower.indices
    values, counts = xp.empty_like(pattern.values), lengths(pattern.indptr)
    for shorter, order in itertools.pairwise(_ORDERS):
        (rows,) = xp.nonzero((shorter < counts) & (counts <= order))
        for start in range(0, rows.size, step := _MAX_BATCH_ELEMENTS // order**2):
            batch = rows[start : start + step]
            places = pattern.indptr[batch + 1] + xp.arange(-order, 0, device=rows.device)[:, None]
            is_real = places >= pattern.indptr[batch]
            columns = xp.astype(pattern.indices[xp.maximum(places, 0)], xp.int64)
            found = _last_rows(_submatrices(lower, keys, columns, is_real))
            values[places[is_real]] = found[is_real]
    return values


@fuse
def _submatrices(lower: CsrArray, keys: Array, columns: Array, is_real: Array) -> Array:
    """Return ``A[columns[i], columns[j]]``, padded with the identity. `keys` number the entries."""
    i, j = columns[:, None, :], columns[None, :, :]
    wanted = xp.maximum(i, j) * lower.shape[0] + xp.minimum(i, j)
    places = xp.minimum(xp.searchsorted(keys, wanted), keys.size - 1)
    is_stored = (keys[places] == wanted) & is_real[:, None, :] & is_real[None, :, :]
    entries = lower.values[places]
    entries = xp.where(is_stored, xp.where(i < j, conjugate(entries), entries), 0)
    return xp.where(xp.eye(len(columns), dtype=xp.bool, device=keys.device)[:, :, None], 1, entries)


def _last_rows(systems: Array) -> Array:
    """Return the last row of the inverse of each Cholesky factor, or else of the identity."""
    order, least_pivot = len(systems), xp.ones_like(xp.real(systems[0, 0, :]))
    numbers = xp.arange(order, device=systems.device)[:, None]
    for place in range(order - 1):
        systems, least_pivot = _eliminated(systems, least_pivot, numbers, place)
    column, is_last = systems[:, 0, :], numbers == order - 1
    schur = xp.real(column[-1, :])
    is_definite = xp.minimum(least_pivot, schur) > _ROUNDING_MARGIN * np.finfo(schur.dtype).eps
    row = xp.where(is_last, 1, -conjugate(column)) / xp.sqrt(schur)
    return xp.where(is_definite, row, xp.astype(is_last, row.dtype))


@fuse
def _eliminated(
    systems: Array, least_pivot: Array, numbers: Array, place: int
) -> tuple[Array, Array]:
    """Take a step of Gauss-Jordan elimination, and drop the column that it clears."""
    pivot = xp.real(systems[place, 0, :])
    row = systems[place, 1:, :] / pivot
    others = systems[:, 1:, :] - systems[:, :1, :] * row
    return xp.where(numbers[:, :, None] == place, row, others), xp.minimum(least_pivot, pivot)

"""A matrix with a positive diagonal, scaled so that its diagonal is one.

Preconditioners are built from that, so they depend on the units of no unknown.
"""

from __future__ import annotations

from typing import cast

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike

from ..fusion import fuse
from ..ops.segments import segment_numbers
from ..sparse import CsrArray, SparseArray, to_csr, to_dense
from ._arguments import square_array, working_dtype


def equilibrated(A: ArrayLike, caller: str) -> tuple[CsrArray, Array]:
    """Return ``s[:, None] * A * s`` without stored zeros, and `s`. An empty row has ``s == 1``."""
    given = square_array(A, caller)
    if isinstance(given, SparseArray) and given.fill_value != 0:
        raise ValueError(f"{caller} needs a fill value of zero, got {given.fill_value}")
    matrix = to_csr(xp.astype(given, working_dtype(given.device, given.dtype), copy=False))
    if not xp.all(xp.isfinite(matrix.values)):
        raise ValueError("A holds NaN or infinity")
    diagonal = real_diagonal(matrix := without_zeros(matrix, matrix.values))
    is_used = matrix.indptr[1:] > matrix.indptr[:-1]
    if (bad := xp.nonzero(is_used & (diagonal <= 0))[0]).size:
        row = int(bad[0])
        raise ValueError(
            f"{caller} needs a positive diagonal, but row {row} has {diagonal[row].item()}. "
            "If A is negative definite, solve with -A"
        )
    scales = 1 / xp.sqrt(xp.where(is_used, diagonal, 1.0))
    return without_zeros(matrix, scaled_values(matrix, rows_of(matrix), scales, scales)), scales


def real_diagonal(matrix: CsrArray) -> Array:
    """Return the diagonal's real parts, as a dense vector."""
    return xp.real(to_dense(xp.linalg.diagonal(matrix)))


@fuse
def scaled_values(matrix: CsrArray, rows: Array, left: Array, right: Array) -> Array:
    """Return the stored values of ``left[:, None] * matrix * right``, given its `rows_of`."""
    return matrix.values * xp.take(left, rows) * xp.take(right, matrix.indices)


def rows_of(matrix: CsrArray) -> Array:
    """Return the row of each entry."""
    return segment_numbers(matrix.indptr)


def without_zeros(matrix: CsrArray, values: Array) -> CsrArray:
    """Give a pattern other values, and drop the entries for which those are zero."""
    result = matrix.with_values(values)
    result.eliminate_zeros()
    return cast("CsrArray", result)

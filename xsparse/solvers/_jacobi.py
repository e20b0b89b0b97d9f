"""The diagonal preconditioner."""

from __future__ import annotations

import functools

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, DType, recorded

from ..sparse import to_dense
from ._arguments import square_array, working_dtype
from ._linear_operator import LinearOperator, Product
from ._operators import Operator


@recorded
def jacobi(A: ArrayLike) -> LinearOperator:
    """Make the preconditioner that divides by the diagonal of `A`.

    Parameters
    ----------
    A
        A square array, dense or sparse.

    Returns
    -------
    LinearOperator
        For a solver's `M`.

    Raises
    ------
    TypeError
        If `A` is not an array.
    ValueError
        If `A` is not square, or an element of its diagonal is zero or NaN.

    Notes
    -----
    It keeps one vector.

    Examples
    --------
    >>> M = xs.solvers.jacobi(xs.asarray([[2.0, 1.0], [1.0, 4.0]]))
    >>> xs.to_numpy(M @ [1.0, 1.0]).tolist()
    [0.5, 0.25]
    """
    matrix = square_array(A, "jacobi")
    dtype = working_dtype(matrix.device, matrix.dtype)
    diagonal = xp.astype(to_dense(xp.linalg.diagonal(matrix)), dtype, copy=False)
    inverse = 1 / diagonal
    if (bad := xp.nonzero(~xp.isfinite(inverse))[0]).size:
        row = int(bad[0])
        raise ValueError(
            f"jacobi cannot divide by {diagonal[row].item()}, the diagonal in row {row}"
        )
    return diagonal_operator(inverse)


def diagonal_operator(factors: Array) -> Operator:
    """Return the diagonal matrix of these `factors`."""
    return Operator(
        factors.shape * 2,
        factors.dtype,
        factors.device,
        functools.partial(_scaling, factors),
        lambda dtype: _scaling(xp.conj(factors), dtype),
    )


def _scaling(factors: Array, dtype: DType) -> Product:
    vector = xp.astype(factors, dtype, copy=False)
    column = vector[:, None]
    return lambda x: x * (vector if len(x.shape) == 1 else column)

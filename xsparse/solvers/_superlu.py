"""Sparse LU factorisations on the host, by SciPy's SuperLU, and solves that are checked.

Everything here is in double precision, which the host has even if the device does not.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from array_api import Array
from array_api.backend import note_step
from array_api.extend import HostArray

from ..interop import to_scipy
from ._verification import refine, rounding_tolerance

if TYPE_CHECKING:
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import SuperLU

HostSolve: TypeAlias = Callable[[HostArray], HostArray]

_DOUBLE = np.finfo(np.float64)
_MAX_BACKWARD_ERROR = rounding_tolerance(_DOUBLE.dtype)
_TARGET_BACKWARD_ERROR = _MAX_BACKWARD_ERROR / 32
_STABLE_BACKWARD_ERROR = 256 * float(_DOUBLE.eps)
# Past this, the factorisation's own rounding decides the solution.
MAX_CONDITION = 1 / (8 * float(_DOUBLE.eps))
_SCALING_SWEEPS = 20
# What SuperLU's guide advises for a symmetric pattern with a strong diagonal.
_SYMMETRIC_MODE = {
    "permc_spec": "MMD_AT_PLUS_A",
    "diag_pivot_thresh": 0.001,
    "options": {"SymmetricMode": True},
}


class SingularMatrixError(np.linalg.LinAlgError, RuntimeError):
    """A matrix is singular, exactly or to the precision of its dtype.

    It is a `RuntimeError`, as from SciPy's ``splu``, and a ``numpy.linalg.LinAlgError``.
    """


class Factors(NamedTuple):
    """SuperLU's factors of ``diag(row_scales) @ A @ diag(column_scales)``, or without them of A."""

    lu: SuperLU
    scales: tuple[HostArray, HostArray] | None = None

    def solve(self, b: HostArray, trans: str = "N") -> HostArray:
        """Apply the inverse to columns, with no check."""
        note_step("superlu", "solve")
        if self.scales is None:
            return np.asarray(self.lu.solve(b, trans))
        before, after = self.scales if trans == "N" else self.scales[::-1]
        return np.asarray(after[:, None] * self.lu.solve(before[:, None] * b, trans))


class CheckedSolver:
    """Solves with a matrix through an approximate inverse, refined on the true residual.

    The measure is the componentwise backward error (Oettli and Prager, 1964), which no scaling of
    rows or columns changes.
    """

    def __init__(self, matrix: csc_array, approximate: HostSolve) -> None:
        self.matrix, self.magnitudes, self._approximate = matrix, abs(matrix), approximate
        self.row_sums = self.magnitudes @ np.ones((matrix.shape[1], 1))

    def __call__(self, b: HostArray) -> HostArray:
        """Solve for columns of the matrix's dtype."""
        with np.errstate(all="ignore"):
            x, error, residual = self.refined(b, self._approximate(b), _TARGET_BACKWARD_ERROR)
            if not error <= _MAX_BACKWARD_ERROR:
                # Where the solution is zero, rounding leaves noise that only a norm can measure
                # (Arioli, Demmel and Duff, 1989).
                sizes = self.row_sums * abs(x).max(axis=0) + abs(b)
                if not np.isfinite(x).all():
                    raise overflow_error(x)
                if not (abs(residual) <= _MAX_BACKWARD_ERROR * sizes + _DOUBLE.tiny).all():
                    raise SingularMatrixError(
                        "the factors give no accurate solution: the matrix is nearly singular, "
                        "or the options turn off pivoting that it needs"
                    )
        return x

    def refined(
        self, b: HostArray, x: HostArray, target: float
    ) -> tuple[HostArray, float, HostArray]:
        """Refine the solution `x`. Return the best found, its backward error and its residual."""
        b_sizes = abs(b)
        b_sizes += _DOUBLE.tiny / _DOUBLE.eps  # Smaller numbers lose digits to underflow.

        def measure(x: HostArray) -> tuple[float, HostArray]:
            residual, sizes = b - self.matrix @ x, self.magnitudes @ abs(x)
            sizes += b_sizes
            return float(np.divide(abs(residual), sizes, out=sizes).max(initial=0.0)), residual

        def improve(x: HostArray, residual: HostArray) -> HostArray:
            return x + self._approximate(residual)

        return refine(x, measure, improve, target)


class Factorization:
    """The LU factorisation of a matrix whose condition number is below `max_condition`.

    `is_stable` tells whether the factors solved a random system to rounding, with no refinement.
    """

    def __init__(
        self, matrix: csc_array, name: str, max_condition: float, options: Mapping[str, object]
    ) -> None:
        from scipy.sparse.linalg import splu

        if not options and _suits_symmetric_mode(matrix):
            options = _SYMMETRIC_MODE
        self._matrix, self._solvers = matrix, dict[str, CheckedSolver]()
        factorize = functools.partial(superlu_factors, splu, name=name, options=options)
        self.factors = Factors(factorize(matrix))
        if math.isnan(condition := self._condition()):
            # Pivots are chosen by size, so badly scaled rows mislead them.
            rows, columns = scales = _equilibration(matrix)
            self.factors = Factors(factorize((matrix * rows[:, None] * columns).tocsc()), scales)
            condition = self._condition()
        if math.isnan(condition):
            raise SingularMatrixError(
                f"{name} is singular, or needs pivoting that the options turn off: its factors "
                "give no accurate solution"
            )
        if condition >= max_condition:
            raise SingularMatrixError(
                f"{name} is singular to working precision: its condition number is about "
                f"{condition:.0e}, and its dtype allows {max_condition:.0e}"
            )

    def solver(self, trans: str = "N") -> CheckedSolver:
        """Return what solves with the matrix, its transpose ("T") or its adjoint ("H")."""
        if trans not in self._solvers:
            matrix = self._matrix if trans == "N" else self._matrix.T
            solve = functools.partial(self.factors.solve, trans=trans)
            self._solvers[trans] = CheckedSolver(matrix.conj() if trans == "H" else matrix, solve)
        return self._solvers[trans]

    def _condition(self) -> float:
        """Estimate Skeel's condition number by one step of Hager's method; NaN if unstable.

        A singular matrix seldom leaves a pivot of exactly zero, and a small pivot may only come
        from scaling. This number is ``1 / eps`` or more for the first, and ignores the second.
        """
        self._solvers.clear()
        solver, size = self.solver(), self._matrix.shape[0]
        b = np.random.default_rng(0).uniform(-1, 1, (size, 1)) * solver.row_sums
        with np.errstate(all="ignore"):
            first = self.factors.solve(b := b.astype(self._matrix.dtype, copy=False))
            x, error, _ = solver.refined(b, first, _MAX_BACKWARD_ERROR)
            self.is_stable = x is first and error <= _STABLE_BACKWARD_ERROR
            if not error <= _MAX_BACKWARD_ERROR:
                return math.nan
            sizes = abs(x)
            weights = abs(self.factors.solve(np.sign(x), "H"))
            return float((weights * (solver.magnitudes @ sizes)).sum() / sizes.sum()) if size else 1


def host_matrix(matrix: Array, name: str) -> csc_array:
    """Copy a matrix to the host, in double precision."""
    from scipy.sparse import csc_array

    dtype = np.complex128 if matrix.dtype.kind == "c" else np.float64
    on_host = to_scipy(matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix)
    result = csc_array(on_host, dtype=dtype)
    if not np.isfinite(result.data).all():
        raise ValueError(f"{name} holds NaN or infinity")
    return result


def superlu_factors(
    function: Callable[..., SuperLU], matrix: csc_array, name: str, options: Mapping[str, object]
) -> SuperLU:
    """Call SciPy's ``splu`` or ``spilu``."""
    # SuperLU reads memory that it has not set when a column has no entry left to pivot on.
    if not matrix.diagonal().all() and _structural_rank(matrix) < matrix.shape[0]:
        raise SingularMatrixError(
            f"{name} is exactly singular: it has an empty row or column, or rows that share too "
            "few columns"
        )
    note_step("superlu", function.__name__)
    try:
        return function(matrix, **options)
    except RuntimeError as error:
        if "singular" not in str(error):
            raise
        raise SingularMatrixError(f"{name} is exactly singular: a pivot is zero") from error


def overflow_error(x: HostArray) -> SingularMatrixError:
    """Make the error for a solution that is not finite."""
    return SingularMatrixError(
        f"the solution overflows {x.dtype}: the matrix is nearly singular, or too small beside b"
    )


def _structural_rank(matrix: csc_array) -> int:
    """Return the size of a maximum matching of columns with rows, as a flow from source to sink.

    SciPy's own ``structural_rank`` can take minutes on a grid whose rows are shuffled.
    """
    from scipy.sparse import csgraph, csr_array

    size = matrix.shape[0]
    source, sink = 2 * size, 2 * size + 1
    heads = np.concat([matrix.indices + size, np.full(size, sink), np.arange(size)], dtype=np.int32)
    starts = [matrix.indptr, matrix.nnz + 1 + np.arange(size), np.full(2, heads.size)]
    edges = np.ones_like(heads), heads, np.concat(starts, dtype=np.int32)
    network = csr_array(edges, shape=(sink + 1, sink + 1))
    return int(csgraph.maximum_flow(network, source, sink).flow_value)


def _suits_symmetric_mode(matrix: csc_array) -> bool:
    """Tell whether pivots should stay on the diagonal, where an ordering of A + A.T fills less."""
    counts, roots = np.diff(matrix.indptr), np.sqrt(abs(matrix.diagonal()))
    # Minimum degree is quadratic in a dense column.
    if not counts.size or counts.max() > 10 * math.sqrt(counts.size) or not roots.all():
        return False
    if not np.array_equal(matrix.tocsr().indices, matrix.indices):
        return False
    # Every definite matrix passes this, and few that need pivoting do.
    bounds = roots.take(matrix.indices) * np.repeat(1.001 * roots, counts)
    return bool((abs(matrix.data) <= bounds).all())


def _equilibration(matrix: csc_array) -> tuple[HostArray, HostArray]:
    """Return powers of two that scale each row and column to a geometric mean near one."""
    entries, size = matrix.tocoo(), matrix.shape[0]
    is_nonzero = entries.data != 0
    rows, columns = (each[is_nonzero] for each in entries.coords)
    logs, column_logs = np.log2(abs(entries.data[is_nonzero])), np.zeros(size)
    row_counts, column_counts = (np.bincount(each, minlength=size) for each in (rows, columns))
    for _ in range(_SCALING_SWEEPS):
        row_logs = np.bincount(rows, logs - column_logs[columns], size) / row_counts
        column_logs = np.bincount(columns, logs - row_logs[rows], size) / column_counts
    return np.exp2(-row_logs.round().clip(-1000, 1000)), np.exp2(-column_logs.round())

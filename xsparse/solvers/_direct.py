"""Direct solvers with SciPy's signatures. Arrays come from the device and go back to it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

import array_api as xp
from array_api import Array, Device
from array_api.backend import note_step
from array_api.extend import (
    ArrayLike,
    DType,
    HostArray,
    as_array,
    as_integer,
    check_choice,
    recorded,
)

from ..sparse import SparseArray, to_csr
from ._arguments import dense_on, device_of, square_array, working_dtype
from ._superlu import (
    MAX_CONDITION,
    CheckedSolver,
    Factorization,
    Factors,
    HostSolve,
    SingularMatrixError,
    host_matrix,
    overflow_error,
    superlu_factors,
)

if TYPE_CHECKING:
    from scipy.sparse import csc_array

_MAX_BLOCK_ELEMENTS = 2**20  # Of the columns of a sparse b that are dense at one time.


class SuperLU:
    """The factorisation ``Pr @ A @ Pc == L @ U`` that `splu` and `spilu` return.

    The factors stay on the host. It can be given to a solver as `M`, `Minv` or `OPinv`.

    Attributes
    ----------
    shape, dtype, device
        Those of `A`. Integers count as the default float.
    nnz
        The entries that the factors store.
    L, U
        The triangular factors as CSR, copied to the device at each use. `L` has a unit diagonal.
    perm_r, perm_c
        Row ``i`` of `A` becomes row ``perm_r[i]``, and column ``j`` column ``perm_c[j]``.
    """

    shape: tuple[int, int]
    dtype: DType
    device: Device
    _factors: Factors
    _solver: Callable[[str], HostSolve]

    @recorded
    def solve(self, rhs: ArrayLike, trans: str = "N") -> Array:
        """Solve ``A @ x == rhs``: exactly after `splu`, and approximately after `spilu`.

        Parameters
        ----------
        rhs
            ``(n,)`` or ``(n, k)``. It goes to the host, and the result comes back.
        trans
            ``"N"`` for `A`, ``"T"`` for its transpose or ``"H"`` for its conjugate transpose.

        Returns
        -------
        Array
            Dense, of the shape of `rhs`, in the dtype that it and `A` promote to.

        Raises
        ------
        SingularMatrixError
            If the solution overflows, or after `splu` fails the check of its residual.
        ValueError
            If the shapes or devices do not match, or `rhs` is not finite.
        """
        check_choice(trans := str(trans).upper(), "trans", "N", "T", "H")
        b = _right_side(dense_on(self.device, rhs), self.shape[0])
        return _solve_dense(self._solver(trans), self.dtype, b)

    @property
    def nnz(self) -> int:
        return int(self._factors.lu.nnz)

    @property
    def perm_r(self) -> Array:
        return xp.asarray(self._factors.lu.perm_r, device=self.device, copy=True)

    @property
    def perm_c(self) -> Array:
        return xp.asarray(self._factors.lu.perm_c, device=self.device, copy=True)

    @property
    def L(self) -> Array:
        rows, _ = self._permuted_scales()
        return self._on_device(self._factors.lu.L * (1 / rows[:, None]) * rows)

    @property
    def U(self) -> Array:
        rows, columns = self._permuted_scales()
        return self._on_device(self._factors.lu.U * (1 / rows[:, None]) * (1 / columns))

    def _permuted_scales(self) -> tuple[HostArray, HostArray]:
        lu, scales = self._factors
        rows, columns = scales or (np.ones(self.shape[0]),) * 2
        return rows[np.argsort(lu.perm_r)], columns[np.argsort(lu.perm_c)]

    def _on_device(self, factor: csc_array) -> Array:
        return xp.asarray(factor.tocsr().astype(self.dtype), device=self.device)

    def __repr__(self) -> str:
        return f"<SuperLU: shape={self.shape}, dtype={self.dtype}, device='{self.device}'>"


@recorded
def spsolve(
    A: ArrayLike, b: ArrayLike, permc_spec: str | None = None, use_umfpack: bool = True
) -> Array:
    """Solve ``A @ x == b`` by an LU factorisation on the host.

    Parameters
    ----------
    A
        ``(n, n)``: an array in any format.
    b
        ``(n,)`` or ``(n, k)``, dense or sparse.
    permc_spec
        As for `splu`.
    use_umfpack
        Not used: the factorisation is always SuperLU's.

    Returns
    -------
    Array
        On the operands' device. As in SciPy, it is ``(n,)`` and dense if `b` has one column.
        Otherwise it is ``(n, k)``, and CSR if `b` is sparse.

    Raises
    ------
    SingularMatrixError
        If `A` is singular to the precision of its dtype, or the solution overflows.
    TypeError, ValueError
        If `A` is not a square array, the shapes or devices do not match, or an entry is not finite.

    Notes
    -----
    Time and memory follow the fill of the factors. To solve again with one matrix, use `splu`.

    Examples
    --------
    >>> A = xs.to_csr(xs.asarray([[0.0, 1.0], [3.0, 1.0]]))
    >>> xs.to_numpy(xs.solvers.spsolve(A, [2.0, 5.0]))
    array([1., 2.])
    """
    device = device_of(A, b)
    matrix = square_array(A, "spsolve", device)
    b = _right_side(as_array(b, device), matrix.shape[0])
    lu = splu(matrix, permc_spec)
    if b.shape[1:] in ((), (1,)):
        return lu.solve(xp.reshape(b, -1))
    if not isinstance(b, SparseArray) or b.fill_value != 0:
        return lu.solve(b)
    return _solve_sparse(lu._solver("N"), lu.dtype, b)


@recorded
def splu(
    A: ArrayLike,
    permc_spec: str | None = None,
    diag_pivot_thresh: float | None = None,
    relax: int | None = None,
    panel_size: int | None = None,
    options: Mapping[str, object] | None = None,
) -> SuperLU:
    """Factorise a square matrix on the host, to solve with it many times.

    Parameters
    ----------
    A
        ``(n, n)``: an array in any format. Later changes to it do not reach the result.
    permc_spec
        The column ordering: ``"NATURAL"``, ``"MMD_ATA"``, ``"MMD_AT_PLUS_A"`` or ``"COLAMD"``.
        If no option is given, it is the third for a symmetric pattern with a strong diagonal, and
        otherwise the last.
    diag_pivot_thresh, relax, panel_size, options
        SuperLU's settings, as for ``scipy.sparse.linalg.splu``.

    Returns
    -------
    SuperLU
        Each of its solves is checked on the true residual, and refined if that is too large.

    Raises
    ------
    SingularMatrixError
        If `A` is singular to the precision of its dtype.
    TypeError, ValueError
        If `A` is not a square array, or an entry is not finite.

    Notes
    -----
    The host keeps the factors and a copy of `A`, in double precision.

    Examples
    --------
    >>> lu = xs.solvers.splu(xs.to_csr(xs.asarray([[0.0, 1.0], [3.0, 1.0]])))
    >>> xs.to_numpy(lu.solve([2.0, 5.0]))
    array([1., 2.])
    """
    matrix = square_array(A, "splu")
    given = _given(
        permc_spec=permc_spec,
        diag_pivot_thresh=diag_pivot_thresh,
        relax=relax,
        panel_size=panel_size,
        options=options,
    )
    # Past 1 / eps, the rounding of A's entries decides the solution.
    eps = float(np.finfo(working_dtype(matrix.device, matrix.dtype)).eps)
    max_condition = min(1 / eps, MAX_CONDITION)
    factorization = Factorization(host_matrix(matrix, "A"), "A", max_condition, given)
    return _as_superlu(matrix, factorization.factors, factorization.solver)


@recorded
def spilu(
    A: ArrayLike,
    drop_tol: float | None = None,
    fill_factor: float | None = None,
    drop_rule: str | None = None,
    permc_spec: str | None = None,
    diag_pivot_thresh: float | None = None,
    relax: int | None = None,
    panel_size: int | None = None,
    options: Mapping[str, object] | None = None,
) -> SuperLU:
    """Make an incomplete LU factorisation on the host, as `M` for `gmres` or `bicgstab`.

    Parameters
    ----------
    A
        ``(n, n)``: an array in any format.
    drop_tol, fill_factor, drop_rule
        Which entries are dropped, as for ``scipy.sparse.linalg.spilu``. By default those below
        1e-4, and enough to keep the factors within ten times the size of `A`.
    permc_spec, diag_pivot_thresh, relax, panel_size, options
        SuperLU's other settings.

    Returns
    -------
    SuperLU
        Its solves are approximate.

    Raises
    ------
    SingularMatrixError
        If the incomplete factors are singular, which they can be though `A` is not.
    TypeError, ValueError
        As `splu` does.

    Notes
    -----
    Each solve takes a vector to the host and back.

    Examples
    --------
    >>> A = xs.diags([-1.5, 2.0, -0.5], offsets=[-1, 0, 1], shape=(500, 500))
    >>> xs.solvers.gmres(A, xs.ones(500), M=xs.solvers.spilu(A), maxiter=1)[1]
    0
    """
    from scipy.sparse import linalg

    matrix = square_array(A, "spilu")
    given = _given(
        drop_tol=drop_tol,
        fill_factor=fill_factor,
        drop_rule=drop_rule,
        permc_spec=permc_spec,
        diag_pivot_thresh=diag_pivot_thresh,
        relax=relax,
        panel_size=panel_size,
        options=options,
    )
    name = "the incomplete factorisation of A"
    factors = Factors(superlu_factors(linalg.spilu, host_matrix(matrix, "A"), name, given))
    return _as_superlu(matrix, factors, lambda trans: functools.partial(factors.solve, trans=trans))


@recorded
def factorized(A: ArrayLike) -> Callable[[ArrayLike], Array]:
    """Factorise a square matrix on the host, and return the function that solves with it.

    Parameters
    ----------
    A
        As for `splu`.

    Returns
    -------
    callable
        ``splu(A).solve``.

    Raises
    ------
    SingularMatrixError, TypeError, ValueError
        As `splu` does.

    Examples
    --------
    >>> solve = xs.solvers.factorized(xs.diags([2.0, 4.0]))
    >>> xs.to_numpy(solve([1.0, 1.0])).tolist()
    [0.5, 0.25]
    """
    return splu(A).solve


@recorded
def spsolve_triangular(
    A: ArrayLike,
    b: ArrayLike,
    lower: bool = True,
    overwrite_A: bool = False,
    overwrite_b: bool = False,
    unit_diagonal: bool = False,
) -> Array:
    """Solve ``A @ x == b`` for a triangular `A`, by substitution on the host.

    Parameters
    ----------
    A
        ``(n, n)``: an array in any format.
    b
        ``(n,)`` or ``(n, k)``.
    lower
        Whether `A` is lower triangular, or upper.
    overwrite_A, overwrite_b
        Not used: neither is ever changed.
    unit_diagonal
        Whether to take the diagonal as ones, whatever is stored.

    Returns
    -------
    Array
        Dense, of the shape of `b`, on the operands' device.

    Raises
    ------
    SingularMatrixError
        If the diagonal has a zero, or the solution overflows.
    TypeError, ValueError
        As `spsolve` does, or if `A` has a nonzero in its other triangle.

    Notes
    -----
    Time follows the entries of `A`, which go to the host at each call.

    Examples
    --------
    >>> A = xs.to_csr(xs.asarray([[2.0, 0.0], [1.0, 1.0]]))
    >>> xs.to_numpy(xs.solvers.spsolve_triangular(A, [2.0, 3.0]))
    array([1., 2.])
    """
    from scipy.sparse import diags_array, eye_array, linalg

    device = device_of(A, b)
    matrix = square_array(A, "spsolve_triangular", device)
    b = _right_side(dense_on(device, b), size := matrix.shape[0])
    triangle = host_matrix(matrix, "A")
    if unit_diagonal:
        triangle = triangle - diags_array(triangle.diagonal()) + eye_array(size)
    triangle.eliminate_zeros()
    if (zeros := np.flatnonzero(triangle.diagonal() == 0)).size:
        raise SingularMatrixError(f"A is singular: its diagonal is zero in row {zeros[0]}")
    # Rows are sorted within a column, so the diagonal must be at one end of each.
    ends = triangle.indices[triangle.indptr[:-1] if lower else triangle.indptr[1:] - 1]
    if (wrong := np.flatnonzero(ends != np.arange(size))).size:
        side, function = ("lower", "tril") if lower else ("upper", "triu")
        raise ValueError(
            f"A is not {side} triangular: it has an entry at ({ends[wrong[0]]}, {wrong[0]}). "
            f"Pass lower={not lower}, or xs.{function}(A)"
        )

    def substitute(columns: HostArray) -> HostArray:
        note_step("superlu", "spsolve_triangular")
        return np.asarray(linalg.spsolve_triangular(triangle, columns, lower))

    return _solve_dense(CheckedSolver(triangle, substitute), matrix.dtype, b)


def _given(**options: object) -> dict[str, object]:
    """Keep the options that are set. SuperLU does not check its sizes."""
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {"relax", "panel_size"}:
        if as_integer(given[name], name) < 1:
            raise ValueError(f"{name} must be at least 1, got {given[name]}")
    return given


def _as_superlu(matrix: Array, factors: Factors, solver: Callable[[str], HostSolve]) -> SuperLU:
    lu = SuperLU()
    lu.shape, lu.device = factors.lu.shape, matrix.device
    lu.dtype, lu._factors, lu._solver = working_dtype(lu.device, matrix.dtype), factors, solver
    return lu


def _right_side(b: Array, size: int) -> Array:
    if b.ndim not in (1, 2) or b.shape[0] != size:
        raise ValueError(f"b has shape {b.shape}, but the matrix needs ({size},) or ({size}, k)")
    return b


def _solve_columns(solve: HostSolve, is_complex: bool, b: HostArray, dtype: DType) -> HostArray:
    """Solve on the host with a matrix that `is_complex` or not, and round the result to `dtype`."""
    if not np.isfinite(b).all():
        raise ValueError("b holds NaN or infinity")
    if not b.size:
        return b.astype(dtype)
    if b.dtype.kind == "c" and not is_complex:
        # Real factors take the real and imaginary parts as two columns.
        parts = solve(np.ascontiguousarray(b, np.complex128).view(np.float64))
        x = np.ascontiguousarray(parts).view(np.complex128)
    else:
        x = solve(b.astype(np.complex128 if is_complex else np.float64, copy=False))
    with np.errstate(over="ignore", under="ignore"):
        x = np.ascontiguousarray(x, dtype)
    if not np.isfinite(x).all():
        raise overflow_error(x)
    limits = np.finfo(dtype)
    # A b that has itself all but vanished, as late in a decay, may well give zero.
    has_vanished = abs(x).max(axis=0) < limits.tiny
    if has_vanished.any() and abs(b[:, has_vanished]).max() > limits.tiny / limits.eps:
        raise ValueError(f"the solution underflows {dtype}: scale A down, or b up")
    return x


def _solve_dense(solve: HostSolve, matrix_dtype: DType, b: Array) -> Array:
    dtype, columns = working_dtype(b.device, matrix_dtype, b.dtype), xp.to_numpy(b)
    columns = columns[:, None] if b.ndim == 1 else columns
    x = _solve_columns(solve, matrix_dtype.kind == "c", columns, dtype)
    return xp.asarray(x.reshape(b.shape), device=b.device)


def _solve_sparse(solve: HostSolve, matrix_dtype: DType, b: Array) -> Array:
    """Solve for a few columns at a time, so that only the result's nonzeros are ever held."""
    from scipy.sparse import csc_array, hstack

    dtype, columns = working_dtype(b.device, matrix_dtype, b.dtype), host_matrix(b, "b")
    if not b.size:
        return to_csr(xp.astype(b, dtype))
    width, blocks = max(_MAX_BLOCK_ELEMENTS // b.shape[0], 1), []
    for start in range(0, b.shape[1], width):
        block = columns[:, start : start + width].toarray()
        blocks.append(csc_array(_solve_columns(solve, matrix_dtype.kind == "c", block, dtype)))
    return xp.asarray(hstack(blocks).tocsr(), device=b.device)

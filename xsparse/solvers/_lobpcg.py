"""The locally optimal block preconditioned conjugate gradient method (Knyazev, 2001).

Each step takes the Ritz vectors of the span of the iterates `X`, the last directions `P` and the
preconditioned residuals `W`. That basis is kept orthonormal (Hetmaniuk and Lehoucq, 2006), so
nothing breaks down as the three come near each other. The host solves the projected problem.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, DType, HostArray, recorded

from ..fusion import fuse
from ..random import default_rng
from ._arguments import dense_on, device_of, positive, tolerance, working_dtype
from ._arpack_errors import no_convergence
from ._linear_operator import FunctionOperator
from ._operators import MatrixLike, Operator, as_inverse, as_operator, product, square_size
from ._probes import Hermitian, NotFiniteError, examined, random_vector
from ._scalars import power_of_two
from ._subspaces import Block, gram, on_device, orthonormalized
from ._vectors import columns, norms, scaled
from ._verification import refine

_MIN_ROWS_PER_VECTOR = 5  # With fewer, the basis is the whole space.
_MAX_DEFAULT_TOL = 1e-3  # Of the size of the residual's terms.
_MAX_VALUE_SHARE = 1e-2  # Of the greatest eigenvalue sought, for the default tolerance.
_MIN_DEFAULT_TOL, _ROUNDING_MARGIN = 1e-10, 32  # Of the terms, and in eps: where that share ends.
_REFRESH_STEPS = 32  # The products of the basis are updated, and so drift from their true values.


@recorded
def lobpcg(
    A: MatrixLike,
    X: ArrayLike,
    B: MatrixLike | None = None,
    M: MatrixLike | None = None,
    Y: ArrayLike | None = None,
    tol: float | None = None,
    maxiter: int | None = None,
    largest: bool = True,
    verbosityLevel: int = 0,
    retLambdaHistory: bool = False,
    retResidualNormsHistory: bool = False,
    restartControl: int = 20,
) -> tuple[Array | list[Array], ...]:
    """Find extreme solutions of ``A @ v == w * B @ v`` for a Hermitian `A`, with a preconditioner.

    Parameters
    ----------
    A
        ``(n, n)``: anything that `cg` takes, or a function of an ``(n, m)`` array.
    X
        ``(n, k)``: the first guess at `k` eigenvectors, such as random numbers.
    B
        A positive-definite matrix, given as `A` is. By default the identity.
    M
        A preconditioner, given as `A` is or as a factorisation. For the smallest eigenvalues it
        should approximate the inverse of `A`.
    Y
        ``(n, c)``: the search keeps orthogonal to these columns under `B`, and the residual's part
        along ``B @ Y`` does not count.
    tol
        Success means that ``norm(A @ v - w * B @ v) <= tol`` for each pair. By default it is
        ``n * sqrt(eps)``, and that much, but at most a thousandth, of the size of those terms.
        As far as rounding allows, it is also at most a hundredth of the greatest ``abs(w)`` times
        ``norm(B @ v)``, so that small eigenvalues are resolved.
    maxiter
        The most steps. By default 2,000, where SciPy stops at 20.
    largest
        Whether to find the largest eigenvalues, or else the smallest.
    verbosityLevel
        Above zero, a line is printed for each step.
    retLambdaHistory, retResidualNormsHistory
        Whether to return those too.
    restartControl
        The last directions are dropped if the residual grows to ``2**restartControl`` times its
        least.

    Returns
    -------
    w : Array
        ``(k,)`` real, the most extreme first.
    v : Array
        ``(n, k)``, with columns that are orthonormal under `B`.
    lambdaHistory, residualNormsHistory : list of Array
        If asked for: `w` and the residuals' norms, from the first guess to the result.

    Raises
    ------
    scipy.sparse.linalg.ArpackNoConvergence
        If a true residual is above the tolerance, where SciPy only warns. It holds the pairs that
        did converge.
    TypeError, ValueError
        If the shapes or devices do not match, the columns of `X` are not independent, a matrix is
        not Hermitian, `B` is not positive definite, or there is a NaN.

    Notes
    -----
    A step takes one product with each of `A`, `B` and `M`, of the columns that have not converged.
    Memory is about ``16 * k`` vectors, and half as much again with `B`.

    Examples
    --------
    >>> A = xs.eye(50, format="csr") * xs.arange(1, 51)
    >>> X = xs.random.default_rng(0).standard_normal((50, 2))
    >>> w, v = xs.solvers.lobpcg(A, X, M=xs.solvers.jacobi(A), largest=False)
    >>> xs.to_numpy(w).round(3), v.shape
    (array([1., 2.]), (50, 2))
    """
    device = device_of(A, X, B, M, Y)
    start, outside = dense_on(device, X), None if Y is None else dense_on(device, Y)
    if start.ndim != 2 or not start.shape[1]:
        raise ValueError(f"X must be a matrix with at least one column, got shape {start.shape}")
    size, count = start.shape
    if outside is not None and outside.shape[:-1] != (size,):
        raise ValueError(f"Y has shape {outside.shape}, but X has {size} rows")
    matrix = as_operator(_of_blocks(A, size), "A", device, start.dtype)
    mass = None if B is None else as_operator(_of_blocks(B, size), "B", device, start.dtype)
    if square_size(matrix, "A") != size:
        raise ValueError(f"X has shape {start.shape}, but A has {matrix.shape}")
    square_size(mass or matrix, "B", size)
    given = (each for each in (matrix, mass, start, outside) if each is not None)
    dtype = working_dtype(device, *(each.dtype for each in given))
    inverse = None if M is None else as_inverse(_of_blocks(M, size), "M", size, device, dtype)
    if inverse is not None and inverse.dtype.kind == "c":
        dtype = working_dtype(device, dtype, xp.complex64)

    problem = _Problem(matrix, mass, dtype, None if tol is None else tolerance(tol, "tol"))
    problem.constrain(outside)
    search = _Search(problem, inverse, count, largest, 2.0**restartControl, verbosityLevel > 0)
    search.steps_left = limit = positive(maxiter, "maxiter", 2000)
    found, error, _ = refine(search.begin(start), search.measure, search.improve, 1.0, patience=3)
    values, lengths = problem.in_users_units(found)
    vectors = found.basis.V * (1 / math.sqrt(problem.B.scale))

    def sent(numbers: HostArray) -> Array:
        return on_device(numbers, np.finfo(dtype).dtype, device)

    if not error <= 1:
        advice = "raise maxiter, or give M" if not search.steps_left else f"raise tol for {dtype}"
        reason = f"after {limit - search.steps_left} steps the residuals are {lengths}; {advice}"
        good = np.flatnonzero(found.errors <= 1)
        kept = xp.take(vectors, xp.asarray(good, device=device), axis=1)
        raise no_convergence(count, reason, sent(values[good]), kept)
    history = zip(*search.history, (values, lengths), strict=True)
    asked = zip(history, (retLambdaHistory, retResidualNormsHistory), strict=True)
    return sent(values), vectors, *([*map(sent, each)] for each, is_asked in asked if is_asked)


def _of_blocks(value: MatrixLike, size: int) -> MatrixLike:
    """As in SciPy, a function here takes all columns at once."""
    if callable(value) and not hasattr(value, "shape"):
        return FunctionOperator((size, size), None, matmat=value)
    return value


class _Iterate(NamedTuple):
    """Ritz pairs, in the units of the scaled problem."""

    basis: Block  # The Ritz vectors, and after them any directions.
    projected: HostArray  # `A` in that basis.
    values: HostArray
    residual: Array
    lengths: HostArray  # Of the residual's columns.
    errors: HostArray  # Those over what the tolerance allows.


class _Problem:
    """The matrices, checked and scaled, the constraints and the tolerance."""

    def __init__(self, A: Operator, B: Operator | None, dtype: DType, tol: float | None) -> None:
        self.like = like = xp.empty(A.shape[0], dtype=dtype, device=A.device)
        rng, self.eps = default_rng(0, device=A.device), float(np.finfo(dtype).eps)
        probes = random_vector(rng, like), random_vector(rng, like)
        self.A: Hermitian = examined(A, "A", probes)
        self.B: Hermitian = examined(B, "B", probes)
        self._residual_unit = self.A.scale / math.sqrt(self.B.scale)
        self._relative_tol = None if tol else min(like.size * self.eps**0.5, _MAX_DEFAULT_TOL)
        self._tol = (tol or like.size * self.eps**0.5) / self._residual_unit
        self.constraints: list[Block] = []

    def constrain(self, Y: Array | None) -> None:
        """Keep the search outside the span of some columns."""
        if Y is not None and Y.size and (block := self.basis_of(Y, "Y")) is not None:
            self.constraints = [block]

    def basis_of(self, x: Array, name: str, *others: Block) -> Block | None:
        """Return an orthonormal basis of what is new in some columns, if anything is."""
        lengths = norms(x := xp.astype(x, self.like.dtype, copy=False))
        if not all(map(math.isfinite, lengths)):
            raise ValueError(f"{name} holds NaN or infinity")
        x = scaled(x, [1 / power_of_two(length, x.dtype) for length in lengths])
        return orthonormalized(x, self.B.matvec, [*self.constraints, *others])

    def judged(self, basis: Block, projected: HostArray, values: HostArray) -> _Iterate:
        """Form the residuals of the Ritz pairs, and compare them with the tolerance."""
        like, count = self.like, len(values)
        residual = _residual(basis, on_device(values, like.dtype, like.device))
        for block in self.constraints:
            residual = residual - block.BV @ gram(block.V, residual)
        if not np.isfinite(lengths := np.array(norms(residual))).all():
            raise NotFiniteError.of("A")
        bounds = np.full(count, self._tol)
        if self._relative_tol is not None:
            sizes = self.A.norms.typical + np.abs(values) * self.B.norms.typical
            sizes *= 1 if self.B.operator is None else norms(basis.V[:, :count])
            # A residual that is longer than the eigenvalues says nothing of them, and on a fine
            # mesh the lowest are a tiny share of `sizes`.
            resolved = _MAX_VALUE_SHARE * np.abs(values).max()
            resolved *= 1 if self.B.operator is None else np.array(norms(basis.BV[:, :count]))
            reachable = max(_MIN_DEFAULT_TOL, _ROUNDING_MARGIN * self.eps) * sizes
            bounds = np.minimum(bounds, self._relative_tol * sizes)
            bounds = np.minimum(bounds, np.maximum(resolved, reachable))
        with np.errstate(all="ignore"):
            errors = np.minimum(np.where(lengths > 0, lengths / bounds, 0.0), 1e300)
        return _Iterate(basis, projected, values, residual, lengths, errors)

    def in_users_units(self, now: _Iterate) -> tuple[HostArray, HostArray]:
        """Return the eigenvalues and the residuals' norms."""
        with np.errstate(over="ignore"):
            return now.values * (self.A.scale / self.B.scale), now.lengths * self._residual_unit


@fuse
def _residual(basis: Block, values: Array) -> Array:
    return basis.AV[:, : values.size] - values * basis.BV[:, : values.size]


class _Search:
    """The steps, and what they have come to so far."""

    def __init__(
        self,
        problem: _Problem,
        M: Operator | None,
        count: int,
        largest: bool,
        max_growth: float,
        is_verbose: bool,
    ) -> None:
        self._problem, self._count, self._is_verbose = problem, count, is_verbose
        self._M = None if M is None else product(M, problem.like.dtype)
        self._order, self._max_growth = -1 if largest else 1, max_growth
        self._goal, self.steps_left = 1.0, 0
        self.history: list[tuple[HostArray, HostArray]] = []

    def begin(self, X: Array) -> _Iterate:
        """Return the Ritz pairs of the first guess, or of the whole space if that is small."""
        problem, (size, count) = self._problem, X.shape
        if (basis := problem.basis_of(X, "X")) is None or basis.width < count:
            raise ValueError(
                "linearly dependent initial approximations: the columns of X must be independent "
                "of each other and of those of Y. Random numbers will do"
            )
        if size - sum(each.width for each in problem.constraints) < _MIN_ROWS_PER_VECTOR * count:
            basis = problem.basis_of(xp.eye(size, dtype=X.dtype, device=X.device), "X") or basis
        return self._settled(self._afresh(basis.V, count))

    def measure(self, now: _Iterate) -> tuple[float, None]:
        """Return the largest error of pairs that are `_settled`, their orthogonality included."""
        (V, _, BV), eps = now.basis, self._problem.eps
        skew = np.abs(xp.to_numpy(gram(V, BV)) - np.eye(self._count)).max()
        return float(max(now.errors.max(), skew / eps**0.5)), None

    def improve(self, now: _Iterate, _: None) -> _Iterate | None:
        """Take steps until the updated residuals meet the tolerance."""
        if not self.steps_left:
            return None
        least, taken = math.inf, 0
        while self.steps_left and (active := np.flatnonzero(now.errors > self._goal)).size:
            self.history.append(figures := self._problem.in_users_units(now))
            if self._is_verbose:
                print(f"step {len(self.history)}: values {figures[0]}, residuals {figures[1]}")
            least = min(least, size := float(now.lengths.sum()))
            if size > self._max_growth * least:
                now, least = self._settled(now), size
            elif taken and taken % _REFRESH_STEPS == 0:
                now = self._afresh(now.basis.V, now.basis.width)
            self.steps_left, taken = self.steps_left - 1, taken + 1
            if (later := self._step(now, active.tolist())) is None:
                break
            now = later
        self._goal /= 2  # If the true residuals fall short, the next round leaves more room.
        return self._settled(now)

    def _step(self, now: _Iterate, active: list[int]) -> _Iterate | None:
        problem, count, W = self._problem, self._count, columns(now.residual, active)
        if self._M is not None:
            W = self._M(
                scaled(W, [1 / power_of_two(now.lengths[each], W.dtype) for each in active])
            )
        if (new := problem.basis_of(W, "a product with M", now.basis)) is None:
            return None
        basis = now.basis.joined(new := new._replace(AV=problem.A.matvec(new.V)))
        edge, known = xp.to_numpy(gram(basis.V, new.AV)), now.basis.width
        projected = np.block([[now.projected, edge[:known]], [edge.conj().T]])
        values, vectors = self._ritz_pairs(projected)
        # The directions are what the active vectors had outside the last iterates, less their parts
        # along the new ones.
        others = vectors[:, count:]
        moves = others[count:].conj().T @ vectors[count:, active]
        weights = np.hstack([vectors[:, :count], others @ np.linalg.qr(moves)[0]])
        projected = weights.conj().T @ projected @ weights
        return problem.judged(basis.times(weights), projected, values[:count])

    def _ritz_pairs(self, projected: HostArray) -> tuple[HostArray, HostArray]:
        if not np.isfinite(projected).all():
            raise NotFiniteError.of("A")
        values, vectors = np.linalg.eigh((projected + projected.conj().T) / 2)
        return values[:: self._order], vectors[:, :: self._order]

    def _afresh(self, V: Array, kept: int) -> _Iterate:
        """Return the first Ritz pairs of nearly orthonormal columns, from new products."""
        problem, wide = self._problem, np.promote_types(V.dtype, np.float64)
        basis = orthonormalized(V, problem.B.matvec, problem.constraints)
        assert basis is not None
        basis = basis._replace(AV=problem.A.matvec(basis.V))
        values, vectors = self._ritz_pairs(xp.to_numpy(gram(basis.V, basis.AV)).astype(wide))
        return problem.judged(
            basis.times(vectors[:, :kept]), np.diag(values[:kept]), values[: self._count]
        )

    def _settled(self, now: _Iterate) -> _Iterate:
        """Drop the directions, and take true residuals, of the very numbers that the user gets."""
        problem, count = self._problem, self._count
        now = self._afresh(now.basis.V[:, :count].copy(), count)
        V, values = now.basis.V, now.values.astype(np.finfo(now.basis.V.dtype).dtype)
        basis = Block(V, problem.A.matvec(V), problem.B.matvec(V))
        return problem.judged(basis, now.projected, values.astype(np.float64))

"""Least squares by LSMR: SciPy's arguments and stopping tests, applied to the true residual."""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, recorded

from ..sparse import to_dense
from ._arguments import as_vector, dense_on, device_of, positive, tolerance, working_dtype
from ._iteration import read_ahead
from ._lsmr_recurrence import Iterate, golub_kahan, lsmr_iterates
from ._operators import MatrixLike, Operator, adjoint_product, as_operator, divided, product
from ._scalars import balancing_scale, power_of_two, ratio
from ._vectors import norm, scaled
from ._verification import TrueResidual, refine

_PAST_CONLIM, _PAST_PRECISION, _NOT_CONVERGED = 3, 6, 7
# The stopping tests count norm(A) * norm(x) as at most this many times norm(b). Without a cap, the
# long x of an ill-conditioned system excuses a residual as long as b.
_MAX_AMPLIFICATION = 100
_ROUNDING_MARGIN = 8  # The products that form a true residual round too.


class _Settings(NamedTuple):
    damp: float
    atol: float
    btol: float
    conlim: float
    maxiter: int
    show: bool


class _Verdict(NamedTuple):
    """An iterate with its true figures, and each stopping test's figure over its bound."""

    iterate: Iterate
    ratios: dict[int, float]  # By the `istop` that the test gives.


@recorded
def lsmr(
    A: MatrixLike,
    b: ArrayLike,
    damp: float = 0.0,
    atol: float = 1e-6,
    btol: float = 1e-6,
    conlim: float = 1e8,
    maxiter: int | None = None,
    show: bool = False,
    x0: ArrayLike | None = None,
) -> tuple[Array, int, int, float, float, float, float, float]:
    """Minimise ``norm(b - A @ x)**2 + damp**2 * norm(x - x0)**2``, for `A` of any shape and rank.

    Parameters
    ----------
    A
        ``(m, n)``: an array, or anything with a ``shape``, ``matvec`` and ``rmatvec``.
    b
        ``(m,)`` or ``(m, 1)``.
    damp
        The weight of the regularisation.
    atol, btol
        It stops when the residual `r` has ``norm(r) <= atol * norm(A) * norm(x) + btol * norm(b)``
        or ``norm(A.conj().T @ r) <= atol * norm(A) * norm(r)``. Unlike in SciPy, ``norm(A)``
        counts as at most ``100 * norm(b) / norm(x)``, and for an array the second test must also
        hold with its columns scaled alike.
    conlim
        It stops when its estimate of the condition number passes this. Zero turns that off.
    maxiter
        The most steps. By default ``min(m, n)``.
    show
        Whether to print a line for each step.
    x0
        The first guess. By default zero.

    Returns
    -------
    x : Array
        ``(n,)``, on the operands' device.
    istop : int
        Why it stopped. 0: the first guess is a solution. 1 or 2: the first or second test above
        holds for the true residual. 3: `conlim`. 4 to 6: the same three, at the dtype's precision.
        7: `maxiter`, a NaN, or a true residual that stays above the tolerance.
    itn : int
        The steps taken.
    normr, normar, norma, conda, normx : float
        The norms of `r` and ``A.conj().T @ r``, estimates of the norm and condition number of `A`,
        and the norm of `x`.

    Raises
    ------
    TypeError, ValueError
        As `cg` does, or if `A` has no adjoint.

    Notes
    -----
    A step takes one product with `A` and one with its adjoint. Memory is about two dozen vectors,
    and the transpose of a sparse `A`.

    Examples
    --------
    >>> A = xs.to_csr(xs.asarray([[1.0, 0.0], [1.0, 0.0], [0.0, 2.0]]))
    >>> x, istop, *_ = xs.solvers.lsmr(A, [0.0, 2.0, 4.0])
    >>> xs.to_numpy(x).round(3), istop
    (array([1., 2.]), 2)
    """
    device = device_of(A, b, x0)
    b = dense_on(device, b)
    matrix = as_operator(A, "A", device, b.dtype)
    b = as_vector(xp.reshape(b, -1) if b.size in (1, *b.shape) else b, "b", matrix.shape[0], device)
    guess = None if x0 is None else as_vector(x0, "x0", matrix.shape[1], device)
    dtype = working_dtype(device, *(each.dtype for each in (matrix, b, guess) if each is not None))
    limit = positive(maxiter, "maxiter", min(matrix.shape))
    atol, btol = tolerance(atol, "atol"), tolerance(btol, "btol")
    settings = _Settings(abs(float(damp)), atol, btol, float(conlim), limit, show)
    true = TrueResidual(matrix, xp.astype(b, dtype, copy=False))
    start = xp.zeros(matrix.shape[1], dtype=dtype, device=device)
    if guess is not None and (any(true.b_norms) or damp):
        start = xp.astype(guess, dtype)

    run = _Run(matrix, true, start, settings)
    if not 0 < run.last.normal_residual < math.inf:
        stop = _NOT_CONVERGED if run.last.normal_residual else 0
        return start, stop, 0, *run.figures(run.last), norm(start)
    if show:
        print(f"{'step':>6} {'norm(r)':>10} {'norm(Ar)':>10} {'norm(A)':>10} {'cond(A)':>10}")
    _, error, verdict = refine(run.advance(), run.measure, run.improve, 1.0)
    now, ratios = verdict
    passed = [stop for stop, each in ratios.items() if each <= 1]
    stop = passed[0] if error <= 1 else run.failure or _NOT_CONVERGED
    return scaled(now.x, run.x_scale), stop, run.steps, *run.figures(now), now.x_norm * run.x_scale


class _Run:
    """The recurrence, which can be resumed, with `A` and the first residual scaled to near one."""

    def __init__(self, A: Operator, true: TrueResidual, start: Array, settings: _Settings) -> None:
        dtype, self.A, self.true, self.settings = start.dtype, A, true, settings
        (first,), residual = true(start)
        (self.b_scale,), (b_norm,) = true.scales, true.b_norms
        self.r_scale = power_of_two(first, residual.dtype)
        u = xp.astype(scaled(residual, 1 / self.r_scale), dtype, copy=False)
        rmatvec = adjoint_product(A, dtype)
        self.A_scale = balancing_scale(max(norm(rmatvec(u)), settings.damp), dtype)
        self.rmatvec, self.damp = divided(rmatvec, self.A_scale), settings.damp / self.A_scale
        self.x_scale = self.r_scale * (self.b_scale / self.A_scale)
        self.b_norm = (b_norm or first) / self.r_scale
        self.eps = float(np.finfo(dtype).eps) / 2

        process = golub_kahan(divided(product(A, dtype), self.A_scale), self.rmatvec, u)
        ahead = read_ahead(itertools.islice(process, settings.maxiter + 1))
        v, (_, alpha) = next(ahead)
        beta = first / self.r_scale
        self.start = scaled(start, ratio(1, self.x_scale)) if norm(start) else start
        self.iterates = read_ahead(lsmr_iterates(ahead, self.start, v, alpha.real, beta, self.damp))
        self.last = Iterate(self.start, beta, alpha.real * beta, alpha.real, 1.0)
        self.steps, self.failure, self.strictness = 0, 0, 1.0

    def advance(self) -> Iterate:
        """Go on until the recurrence's estimates pass a test, or it fails."""
        for now, (square,) in self.iterates:
            if not all(map(math.isfinite, (square.real, now.residual, now.matrix_norm))):
                break
            self.last = now = now._replace(x_norm=math.sqrt(square.real))
            self.steps += 1
            if self.settings.show:
                print(f"{self.steps:6}", *(f"{figure:10.3e}" for figure in self.figures(now)))
            ratios = self._ratios(now, self.eps)
            is_flat = now.normal_residual <= self.eps * now.matrix_norm * now.residual
            if min(ratios[1], ratios[2]) * self.strictness <= 1 or ratios[4] <= 1 or is_flat:
                return now
            is_past = 0 < self.settings.conlim <= now.condition
            if is_past or now.condition * self.eps >= 1:
                self.failure = _PAST_CONLIM if is_past else _PAST_PRECISION
                return now
        self.failure = _NOT_CONVERGED
        return self.last

    def measure(self, now: Iterate) -> tuple[float, _Verdict]:
        """Apply the tests to the true residual. One holds if the result is at most one."""
        (length,), residual = self.true(scaled(now.x, self.x_scale))
        change = now.x - self.start
        image = self.rmatvec(xp.astype(scaled(residual, 1 / self.r_scale), now.x.dtype, copy=False))
        gradient = image - self.damp * self.damp * change
        length = math.hypot(length / self.r_scale, self.damp * norm(change))
        now = now._replace(residual=length, normal_residual=norm(gradient))
        ratios = self._ratios(now, eps := _ROUNDING_MARGIN * self.eps)
        is_least_squares = ratios[1] > 1 >= min(ratios[2], ratios[5])
        if is_least_squares and (columns := self._column_norms) is not None:
            ratios = self._ratios(now, eps, norm(gradient / columns) / math.sqrt(columns.size))
        if self.failure:  # Only a recurrence that has converged may plead the dtype's precision.
            ratios = {1: ratios[1], 2: ratios[2]}
        return min(ratios.values()) if math.isfinite(length) else math.nan, _Verdict(now, ratios)

    def improve(self, _: Iterate, verdict: _Verdict) -> Iterate | None:
        """Go on, with the estimates held to as much more as the truth fell short."""
        self.strictness *= 2 * min(verdict.ratios.values())
        return None if self.failure else self.advance()

    def figures(self, now: Iterate) -> tuple[float, float, float, float]:
        """Return SciPy's ``normr, normar, norma, conda``, in the user's units."""
        scale = self.r_scale * self.b_scale
        lengths = now.residual * scale, now.normal_residual * scale * self.A_scale
        return *lengths, now.matrix_norm * self.A_scale, now.condition

    def _ratios(self, now: Iterate, eps: float, columnwise: float = 0.0) -> dict[int, float]:
        """Test an iterate. `columnwise` is ``norm(A^H r) / norm(A)`` for columns of equal norm."""
        atol, btol, b_norm = self.settings.atol, self.settings.btol, self.b_norm
        size = min(now.matrix_norm, ratio(_MAX_AMPLIFICATION * b_norm, now.x_norm))
        slope = max(ratio(now.normal_residual, size), columnwise)
        rounding = min(eps * (b_norm + now.matrix_norm * now.x_norm), math.sqrt(eps) * b_norm)
        tests = {
            1: (now.residual, btol * b_norm + atol * size * now.x_norm),
            2: (slope, atol * now.residual),
            4: (now.residual, rounding),
            5: (slope * ratio(size, now.matrix_norm), rounding),
        }
        return {stop: ratio(top, bound) if top else 0.0 for stop, (top, bound) in tests.items()}

    @functools.cached_property
    def _column_norms(self) -> Array | None:
        """Without them a short column, such as a feature in other units, could be left unfitted."""
        if self.A.matrix is None:
            return None
        sizes = xp.abs(xp.astype(self.A.matrix, self.start.dtype, copy=False))
        sums = to_dense(xp.sum(sizes, axis=0))
        return xp.where(sums == 0, 1.0, sums / self.A_scale + self.damp)

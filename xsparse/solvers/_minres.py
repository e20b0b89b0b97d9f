"""The minimal residual method for Hermitian matrices (Paige and Saunders, 1975)."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, recorded

from ..fusion.internal import traced
from ._arguments import positive
from ._iteration import Iteration
from ._linear_operator import Product
from ._operators import MatrixLike
from ._probes import check_hermitian
from ._scalars import ratio
from ._system import Callback, Correction, Run, System
from ._vectors import column, lanczos_residual, norm, quotient, real_dot, scaled, unit_pair

_MIN_PROGRESS = 0.9  # A later iterate must shorten a least-squares residual by this factor.


@recorded
def minres(
    A: MatrixLike,
    b: ArrayLike,
    x0: ArrayLike | str | None = None,
    *,
    rtol: float = 1e-5,
    shift: float = 0.0,
    maxiter: int | None = None,
    M: MatrixLike | None = None,
    callback: Callback | None = None,
    show: bool = False,
    check: bool = False,
) -> tuple[Array, int]:
    """Minimise ``norm(b - (A - shift * I) @ x)`` for a Hermitian `A`, definite or not.

    Parameters
    ----------
    A, b, x0, M, callback
        As for `cg`.
    rtol
        Success means that the residual's norm is at most ``rtol * norm(b)``, as for `cg`. SciPy's
        test, against ``rtol * norm(A) * norm(x)``, can pass a residual as long as `b`.
    shift
        A real number to subtract from the diagonal.
    maxiter
        The most steps. By default ``5 * n``.
    show
        Whether to print a line for each step of each column.
    check
        Whether to test first that `A` and `M` are Hermitian.

    Returns
    -------
    x : Array
        As for `cg`.
    info : int
        As for `cg`. So it is `maxiter` for a singular system that has no solution, where `x` is
        the iterate that came nearest to a least-squares solution.

    Raises
    ------
    TypeError, ValueError
        As `cg` does, or if `M` proves indefinite or `check` fails.

    Notes
    -----
    A step takes one product with `A` and one with `M`. Memory is about two dozen vectors.

    Examples
    --------
    >>> A = xs.to_csr(xs.asarray([[1.0, 2.0], [2.0, -1.0]]))
    >>> x, info = xs.solvers.minres(A, [5.0, 0.0])
    >>> xs.to_numpy(x).round(3), info
    (array([1., 2.]), 0)
    """
    system = System(A, b, x0, M, float(shift))
    limit = positive(maxiter, "maxiter", 5 * system.size)
    step = functools.partial(_step, system.matvec, system.precondition)
    # A restart from a residual in the null space could not learn the matrix's norm by itself.
    sizes: dict[int, float] = {}

    def run(problem: Correction) -> Run:
        if check:
            _check_symmetry(system, column(problem.b, 0))
        start, squares = _start(system.precondition, problem.b)
        _check_definite(min(xp.to_numpy(squares).real.ravel().tolist()))
        iteration = Iteration(problem)
        estimates = [_Estimates(sizes.get(place, 0.0)) for place in problem.places]
        for each, numbers in iteration.follow(step, start):
            now, figures = estimates[each], _Figures(*[number.real for number in numbers])
            _check_definite(figures.square)
            if not math.isfinite(figures.square + figures.residual):
                iteration.reject(each, limit)
                continue
            now.advance(figures, system.eps)
            if now.normal_residual < min(now.least_normal_residual, system.eps**0.25):
                now.least_normal_residual = now.normal_residual
                now.least_squares = iteration.previous(each)
            if show:
                line = figures.residual * problem.scale[each], now.size * system.A_scale
                print(f"{iteration.steps:6}", *(f"{x:10.3e}" for x in (*line, now.condition)))
            if now.condition == math.inf:  # The matrix is singular, and x is the best there is.
                iteration.reject(each, 0)
            elif figures.residual <= problem.tolerance[each] or now.condition * system.eps >= 1:
                iteration.accept(each)
        # If there is no solution, the iterates pass a least-squares one and then blow up.
        for each, now in enumerate(estimates):
            sizes[problem.places[each]] = now.size
            if now.least_squares is not None:
                b, x = column(problem.b, each), column(iteration.ended.x, each)
                last, earlier = (norm(b - system.matvec(one)) for one in (x, now.least_squares))
                if not last < max(_MIN_PROGRESS * earlier, problem.tolerance[each]):
                    x[...] = now.least_squares
        return iteration.ended

    if show:
        print(f"{'step':>6} {'norm(r)':>10} {'norm(A)':>10} {'cond(A)':>10}")
    return system.solve(run, rtol, 0.0, limit, callback)


def _check_symmetry(system: System, b: Array) -> None:
    for name, matvec in (("A", system.matvec), ("M", system.precondition)):
        image = matvec(b)
        check_hermitian(matvec, b, scaled(image, 1 / (norm(image) or 1.0)), name)


def _check_definite(square: float) -> None:
    if square < 0:
        raise ValueError("indefinite preconditioner: M must be positive definite")


class _State(NamedTuple):
    x: Array
    r: Array  # The residual. Without a preconditioner `phi` is its norm, and it is left as it was.
    # The Lanczos process: the latest vector `v`, which is ``M @ u``, and the `u` before.
    v: Array
    u: Array
    old_u: Array
    beta: Array
    # The QR factorisation of its tridiagonal matrix: the latest rotation, what the rotations have
    # made of the next column, and the right-hand side's last entry.
    c: Array
    s: Array
    delta_bar: Array
    epsilon: Array
    phi: Array
    # The last two directions.
    d: Array
    old_d: Array


class _Figures(NamedTuple):
    """A column of the tridiagonal matrix, and of its triangular factor."""

    alpha: float
    square: float  # Of the next beta.
    epsilon: float
    delta: float
    gamma: float
    slope: float  # norm(A @ r) / norm(r), before the step.
    residual: float  # Its 2-norm after the step.


def _start(M: Product, b: Array) -> tuple[_State, Array]:
    """Return the first state, and the squared norm of `b` in `M`."""
    u, v, beta, square = unit_pair(b, M(b))
    origin, zero = xp.zeros_like(b), xp.zeros_like(beta)
    rotations = zero - 1, zero, zero, zero
    return _State(origin, b, v, u, origin, zero, *rotations, beta, origin, origin), square


def _step(A: Product, M: Product, state: _State) -> tuple[_State, Sequence[Array]]:
    """Return the next state, and the `_Figures`."""
    w, alpha = lanczos_residual(A(state.v), state.v, state.u, state.old_u, state.beta)
    results = _rotated(w, M(w), alpha, *state)
    return _State(*results[: len(state)]), results[len(state) :]


@traced
def _rotated(w: Array, z: Array, alpha: Array, *state: Array) -> tuple[Array, ...]:
    x, r, v, u, _, _, c, s, delta_bar, epsilon, phi, d, old_d = state
    new_u, new_v, beta, square = unit_pair(w, z)

    delta, gamma_bar = c * delta_bar + s * alpha, s * delta_bar - c * alpha
    delta_bar, new_epsilon = -c * beta, s * beta
    gamma, slope = xp.hypot(gamma_bar, beta), xp.hypot(gamma_bar, delta_bar)
    inverse = quotient(1.0, gamma)
    c, s = gamma_bar * inverse, beta * inverse
    tau, phi = c * phi, s * phi

    d, old_d = (v - delta * d - epsilon * old_d) * inverse, d
    x, residual = x + tau * d, phi
    if z is not w:
        r = s * s * r - tau * inverse * w
        residual = xp.sqrt(real_dot(r, r))
    state = _State(x, r, new_v, new_u, u, beta, c, s, delta_bar, new_epsilon, phi, d, old_d)
    return *state, alpha, square, epsilon, delta, gamma, slope, residual


class _Estimates:
    """What the host learns of the matrix from one column's steps."""

    def __init__(self, size: float) -> None:
        self.size, self._beta = size, 0.0  # The first is the matrix's norm.
        self.condition = self.normal_residual = self.least_normal_residual = math.inf
        self.least_squares: Array | None = None  # The iterate that had the least.
        # The Gram matrix of the last two directions. They are columns of the inverse of the
        # triangular factor, so their norms bound the condition number from below.
        self._gram = 0.0, 0.0, 0.0

    def advance(self, figures: _Figures, eps: float) -> None:
        """Take a step's figures."""
        above, self._beta, gamma = self._beta, math.sqrt(figures.square), figures.gamma
        self.size = max(self.size, math.hypot(figures.alpha, above, self._beta))
        if gamma <= eps * self.size:
            self.condition, self.normal_residual = math.inf, 0.0
            return
        p, q, (newest, cross, oldest) = -figures.delta / gamma, -figures.epsilon / gamma, self._gram
        inherited = abs(p * p * newest + 2 * p * q * cross + q * q * oldest)
        self._gram = inherited + 1 / gamma / gamma, p * newest + q * cross, newest
        self.condition = self.size * math.sqrt(self._gram[0])
        self.normal_residual = ratio(figures.slope, self.size)

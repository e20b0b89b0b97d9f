"""The stabilised biconjugate gradient method (van der Vorst, 1992)."""

from __future__ import annotations

import cmath
import functools
import math
from typing import NamedTuple

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, recorded

from ..fusion.internal import traced
from ._arguments import positive
from ._iteration import Iteration
from ._linear_operator import Product
from ._operators import MatrixLike
from ._system import Callback, Correction, Run, System
from ._vectors import dot, inner, quotient

_RHO_BREAKDOWN, _STEP_BREAKDOWN = -10, -11


@recorded
def bicgstab(
    A: MatrixLike,
    b: ArrayLike,
    x0: ArrayLike | str | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: MatrixLike | None = None,
    callback: Callback | None = None,
) -> tuple[Array, int]:
    """Solve ``A @ x == b`` for any square `A`, by stabilised biconjugate gradients.

    Parameters
    ----------
    A, b, x0, rtol, atol, maxiter
        As for `cg`.
    M
        A preconditioner, which approximates the inverse of `A`.
    callback
        Called with the iterate after each step.

    Returns
    -------
    x : Array
        As for `cg`.
    info : int
        0 if the true residual of `x` meets the tolerance. -10 or -11 after a breakdown. Otherwise
        `maxiter`, at once after a NaN or if the dtype cannot reach the tolerance. For several
        columns it is as for `cg`.

    Raises
    ------
    TypeError, ValueError
        As `cg` does.

    Notes
    -----
    A step takes two products with `A` and two with `M`. Memory is about two dozen vectors.

    Examples
    --------
    >>> A = xs.to_csr(xs.asarray([[4.0, 1.0], [0.0, 3.0]]))
    >>> x, info = xs.solvers.bicgstab(A, [6.0, 6.0])
    >>> xs.to_numpy(x).round(3), info
    (array([1., 2.]), 0)
    """
    system = System(A, b, x0, M)
    limit, min_rho = positive(maxiter, "maxiter", 10 * system.size), system.eps**2
    step = functools.partial(_step, system.matvec, system.precondition)

    def run(problem: Correction) -> Run:
        iteration = Iteration(problem)
        for column, (rho, alpha, omega, square) in iteration.follow(step, _start(problem.b)):
            if abs(rho) < min_rho:
                iteration.reject(column, _RHO_BREAKDOWN)
            elif not alpha or not cmath.isfinite(square):
                iteration.reject(column, limit if alpha else _STEP_BREAKDOWN)
            elif math.sqrt(square.real) <= problem.tolerance[column]:
                iteration.accept(column)
            elif not omega:
                iteration.accept(column, _STEP_BREAKDOWN)
        return iteration.ended

    return system.solve(run, rtol, atol, limit, callback)


class _State(NamedTuple):
    x: Array
    r: Array
    p: Array
    shadow: Array
    rho: Array


def _start(b: Array) -> _State:
    return _State(xp.zeros_like(b), b, b, b, inner(b, b))


def _step(A: Product, M: Product, state: _State) -> tuple[_State, list[Array]]:
    """Return the next state, the step's three coefficients and the residual's squared norm."""
    x, r, p, shadow, old_rho = state
    v = A(y := M(p))
    s, alpha = _first_half(r, v, shadow, old_rho)
    t = A(z := M(s))
    x, r, p, rho, omega, square = _second_half(x, p, y, v, s, z, t, shadow, alpha, old_rho)
    return _State(x, r, p, shadow, rho), [old_rho, alpha, omega, square]


@traced
def _first_half(r: Array, v: Array, shadow: Array, rho: Array) -> tuple[Array, ...]:
    alpha = quotient(rho, dot(shadow, v))
    return r - alpha * v, alpha


@traced
def _second_half(*arrays: Array) -> tuple[Array, ...]:
    x, p, y, v, s, z, t, shadow, alpha, old_rho = arrays
    omega = quotient(dot(t, s), dot(t, t))
    r = s - omega * t
    rho = dot(shadow, r)
    beta = quotient(rho, old_rho) * quotient(alpha, omega)
    return x + alpha * y + omega * z, r, r + beta * (p - omega * v), rho, omega, dot(r, r)

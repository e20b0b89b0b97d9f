"""Conjugate gradients (Hestenes and Stiefel, 1952)."""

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


@recorded
def cg(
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
    """Solve ``A @ x == b`` for a Hermitian positive-definite `A`, by conjugate gradients.

    Parameters
    ----------
    A
        ``(n, n)``: an array, or anything with a ``shape`` and ``matvec`` or ``@``.
    b
        ``(n,)`` or ``(n, 1)``, or ``(n, k)`` for several systems. Those take their steps together,
        and each ends on its own.
    x0
        The first guess, for each column or for all, or ``"Mb"`` for ``M @ b``. By default zero.
    rtol, atol
        Success means that ``norm(b - A @ x) <= max(rtol * norm(b), atol)``.
    maxiter
        The most steps. By default ``10 * n``.
    M
        A positive-definite preconditioner, which approximates the inverse of `A`: a matrix, a
        function of a vector, or the result of `splu` or `spilu`.
    callback
        Called with the iterate after each step.

    Returns
    -------
    x : Array
        ``(n,)``, or ``(n, k)`` for several columns, on the operands' device.
    info : int
        0 if the true residual of `x` meets the tolerance. Otherwise `maxiter`, at once after a
        breakdown or a NaN, or if the dtype cannot reach the tolerance. For several columns it is
        that of the first that failed, and its attribute ``columns`` has that of each.

    Raises
    ------
    TypeError
        If `A` or `M` is neither an array nor an operator.
    ValueError
        If the shapes or devices do not match, a tolerance is negative or `maxiter` is below one.

    Notes
    -----
    A step takes one product with `A` and one with `M`. Memory is about a dozen vectors for each
    column.

    Examples
    --------
    >>> A = xs.to_csr(xs.asarray([[4.0, 1.0], [1.0, 3.0]]))
    >>> x, info = xs.solvers.cg(A, [6.0, 7.0])
    >>> xs.to_numpy(x).round(3), info
    (array([1., 2.]), 0)
    """
    system = System(A, b, x0, M)
    limit = positive(maxiter, "maxiter", 10 * system.size)
    step = functools.partial(_step, system.matvec, system.precondition)

    def run(problem: Correction) -> Run:
        iteration, start = Iteration(problem), _start(system.precondition, problem.b)
        for column, (alpha, square) in iteration.follow(step, start):
            if not alpha or not cmath.isfinite(square):
                iteration.reject(column, limit)
            elif math.sqrt(square.real) <= problem.tolerance[column]:
                iteration.accept(column)
        return iteration.ended

    return system.solve(run, rtol, atol, limit, callback)


class _State(NamedTuple):
    x: Array
    r: Array
    p: Array
    rho: Array


def _start(M: Product, b: Array) -> _State:
    z = M(b)
    return _State(xp.zeros_like(b), b, z, inner(b, z))


def _step(A: Product, M: Product, state: _State) -> tuple[_State, list[Array]]:
    """Return the next state, the step's length and the residual's squared norm."""
    r, alpha, square = _descend(state.r, state.p, A(state.p), state.rho)
    x, p, rho = _turn(state.x, r, M(r), state.p, alpha, square, state.rho)
    return _State(x, r, p, rho), [alpha, square]


@traced
def _descend(r: Array, p: Array, q: Array, rho: Array) -> tuple[Array, ...]:
    alpha = quotient(rho, dot(p, q))
    r = r - alpha * q
    return r, alpha, dot(r, r)


@traced
def _turn(
    x: Array, r: Array, z: Array, p: Array, alpha: Array, square: Array, old_rho: Array
) -> tuple[Array, ...]:
    rho = square if z is r else dot(r, z)
    turned = z + quotient(rho, old_rho) * p  # First, so that the update of `x` joins its kernel.
    return x + alpha * p, turned, rho

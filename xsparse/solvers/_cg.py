"""Conjugate gradients (Hestenes and Stiefel, 1952)."""

from __future__ import annotations

import cmath
import itertools
import math
from collections.abc import Iterator

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, recorded

from ..ops.vectors import combine, combine_and_square, quotient, row_dots
from ._arguments import positive
from ._operators import MatrixLike
from ._scalars import read_ahead
from ._system import Callback, Correction, Run, System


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
        ``(n,)`` or ``(n, 1)``.
    x0
        The first guess, or ``"Mb"`` for ``M @ b``. By default zero.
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
        ``(n,)``, on the operands' device.
    info : int
        0 if the true residual of `x` meets the tolerance. Otherwise `maxiter`, at once after a
        breakdown or a NaN, or if the dtype cannot reach the tolerance.

    Raises
    ------
    TypeError
        If `A` or `M` is neither an array nor an operator.
    ValueError
        If the shapes or devices do not match, a tolerance is negative or `maxiter` is below one.

    Notes
    -----
    A step takes one product with `A` and one with `M`. Memory is about a dozen vectors.

    Examples
    --------
    >>> A = xs.to_csr(xs.asarray([[4.0, 1.0], [1.0, 3.0]]))
    >>> x, info = xs.solvers.cg(A, [6.0, 7.0])
    >>> xs.to_numpy(x).round(3), info
    (array([1., 2.]), 0)
    """
    system = System(A, b, x0, M)
    limit = positive(maxiter, "maxiter", 10 * system.size)

    def run(problem: Correction) -> Run:
        x = xp.zeros_like(problem.b)
        steps = read_ahead(itertools.islice(_steps(system, x, problem.b), problem.max_steps))
        for taken, (iterate, (square, alpha)) in enumerate(steps, 1):
            if not alpha or not cmath.isfinite(square):
                break
            x = iterate
            if callback is not None:
                callback(problem.solution(x))
            if math.sqrt(square.real) <= problem.tolerance:
                return Run(x, taken, 0)
        return Run(x, problem.max_steps, limit)

    return system.solve(run, rtol, atol, limit)


def _steps(system: System, x: Array, residual: Array) -> Iterator[tuple[Array, list[Array]]]:
    """Yield each iterate, with its residual's squared norm and the step length."""
    direction = system.precondition(residual)
    rho = row_dots(residual, direction)
    while True:
        image = system.matvec(direction)
        curvature = row_dots(direction, image)
        alpha = quotient(rho, curvature, 1.0)
        residual, square = combine_and_square(residual, 1.0, image, quotient(rho, curvature, -1.0))
        x = combine(x, 1.0, direction, alpha)
        yield x, [square, alpha]
        preconditioned, previous = system.precondition(residual), rho
        rho = square if preconditioned is residual else row_dots(residual, preconditioned)
        direction = combine(preconditioned, 1.0, direction, quotient(rho, previous, 1.0))

"""The stabilised biconjugate gradient method (van der Vorst, 1992)."""

from __future__ import annotations

import cmath
import itertools
import math
from collections.abc import Iterator

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, recorded

from ..ops.vectors import combine, combine_and_square, combine_three, quotient, row_dots
from ._arguments import positive
from ._operators import MatrixLike
from ._scalars import read_ahead
from ._system import Callback, Correction, Run, System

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
        Called with the iterate after each whole step. The last step may be a half.

    Returns
    -------
    x : Array
        ``(n,)``, on the operands' device.
    info : int
        0 if the true residual of `x` meets the tolerance. -10 or -11 after a breakdown. Otherwise
        `maxiter`, at once after a NaN or if the dtype cannot reach the tolerance.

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

    def run(problem: Correction) -> Run:
        x, goal = xp.zeros_like(problem.b), problem.tolerance
        steps = read_ahead(itertools.islice(_steps(system, x, problem.b), problem.max_steps))
        for taken, ((first, iterate), numbers) in enumerate(steps, 1):
            rho, alpha, half_square, omega, square = numbers
            if abs(rho) < min_rho or not alpha:
                return Run(x, taken, _STEP_BREAKDOWN if abs(rho) > min_rho else _RHO_BREAKDOWN)
            if math.sqrt(half_square.real) <= goal:
                return Run(combine(x, 1.0, *first), taken, 0)
            if not cmath.isfinite(square):
                break
            x = iterate
            if callback is not None:
                callback(problem.solution(x))
            if math.sqrt(square.real) <= goal:
                return Run(x, taken, 0)
            if not omega:
                return Run(x, taken, _STEP_BREAKDOWN)
        return Run(x, problem.max_steps, limit)

    return system.solve(run, rtol, atol, limit)


def _steps(
    system: System, x: Array, residual: Array
) -> Iterator[tuple[tuple[tuple[Array, Array], Array], list[Array]]]:
    """Yield the first half of each step and the iterate after it, with their scalars."""
    shadow = direction = residual
    rho = row_dots(shadow, residual)
    while True:
        first = system.precondition(direction)
        image = system.matvec(first)
        alpha = quotient(rho, row_dots(shadow, image), 1.0)
        residual, half_square = combine_and_square(residual, 1.0, image, -alpha)
        second = system.precondition(residual)
        other = system.matvec(second)
        omega = quotient(row_dots(other, residual), row_dots(other, other), 1.0)
        x = combine_three(x, 1.0, first, alpha, second, omega)
        residual, square = combine_and_square(residual, 1.0, other, against := -omega)
        yield ((first, alpha), x), [rho, alpha, half_square, omega, square]
        rho, previous = row_dots(shadow, residual), rho
        beta = quotient(rho, previous, 1.0) * quotient(alpha, omega, 1.0)
        direction = combine_three(residual, 1.0, direction, beta, image, beta * against)

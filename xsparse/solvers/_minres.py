"""The minimal residual method for Hermitian matrices (Paige and Saunders, 1975).

The Lanczos process runs ahead on the device. The host factorises its tridiagonal matrix, and the
iterates follow from that.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, recorded

from ..ops.vectors import combine, combine_and_square, combine_three, normalize, row_dots
from ._arguments import positive
from ._linear_operator import Product
from ._operators import MatrixLike
from ._probes import check_hermitian
from ._scalars import givens, norm, ratio, read_ahead, scaled
from ._system import Callback, Correction, Run, System

_MIN_PROGRESS = 0.9  # A later iterate must shorten a least-squares residual by this factor.


class _Iterate(NamedTuple):
    x: Array
    residual: float  # In the norm of M.
    normal_residual: float  # norm(A @ r) / (norm(A) * norm(r)), one step earlier.
    matrix_norm: float
    condition: float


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
        Whether to print a line for each step.
    check
        Whether to test first that `A` and `M` are Hermitian.

    Returns
    -------
    x : Array
        ``(n,)``, on the operands' device.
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

    def run(problem: Correction) -> Run:
        if check:
            for name, matvec in (("A", system.matvec), ("M", system.precondition)):
                image = matvec(problem.b)
                check_hermitian(matvec, problem.b, scaled(image, 1 / (norm(image) or 1.0)), name)
        x = least_squares = xp.zeros_like(problem.b)
        least_normal_residual, info, taken = math.inf, limit, 0
        for now, residual in _steps(system, problem, is_preconditioned=M is not None):
            if not math.isfinite(residual):
                break
            if now.normal_residual < least_normal_residual:
                least_squares, least_normal_residual = x, now.normal_residual
            x, taken = now.x, taken + 1
            if show:
                figures = residual * problem.scale, now.matrix_norm * system.A_scale, now.condition
                print(f"{taken:6}", *(f"{figure:10.3e}" for figure in figures))
            if callback is not None:
                callback(problem.solution(x))
            if residual <= problem.tolerance or now.condition * system.eps >= 1:
                info = 0
                break
        # If there is no solution, the iterates pass a least-squares one and then blow up.
        if least_normal_residual < system.eps**0.25:
            last, earlier = (
                norm(combine(problem.b, 1.0, system.matvec(each), -1.0))
                for each in (x, least_squares)
            )
            x = x if last < max(_MIN_PROGRESS * earlier, problem.tolerance) else least_squares
        return Run(x, taken, info)

    if show:
        print(f"{'step':>6} {'norm(r)':>10} {'norm(A)':>10} {'cond(A)':>10}")
    return system.solve(run, rtol, 0.0, limit)


def _steps(
    system: System, problem: Correction, is_preconditioned: bool
) -> Iterator[tuple[_Iterate, float]]:
    """Yield each iterate, with the recurrence's estimate of its residual's 2-norm."""
    lanczos = _lanczos(system.matvec, system.precondition, problem.b)
    process = read_ahead(itertools.islice(lanczos, problem.max_steps))
    if not (first := _m_norm(row_dots(problem.b, system.precondition(problem.b)).item())):
        return
    iterates = _iterates(process, problem.b, first, system.eps, is_preconditioned)
    if is_preconditioned:
        yield from ((now, math.sqrt(square.real)) for now, (square,) in read_ahead(iterates))
    else:
        yield from ((now, now.residual) for now, _ in iterates)


def _m_norm(square: complex) -> float:
    if square.real < 0:
        raise ValueError("indefinite preconditioner: M must be positive definite")
    return math.sqrt(square.real)


def _lanczos(
    matvec: Product, precondition: Product, residual: Array
) -> Iterator[tuple[tuple[Array, Array], list[Array]]]:
    """Yield each Lanczos vector and what is left of its product, with alpha and beta squared."""
    preconditioned, before = precondition(residual), None
    square, is_plain = row_dots(residual, preconditioned), preconditioned is residual
    while True:
        vector, beta = normalize(preconditioned, square)
        dual = vector if is_plain else normalize(residual, square)[0]
        image = matvec(vector) if before is None else combine(matvec(vector), 1.0, before, -beta)
        alpha, before = row_dots(vector, image), dual
        if is_plain:
            residual, square = combine_and_square(image, 1.0, dual, -alpha)
            preconditioned = residual
        else:
            preconditioned = precondition(residual := combine(image, 1.0, dual, -alpha))
            square = row_dots(residual, preconditioned)
        yield (vector, residual), [alpha, square]


def _iterates(
    process: Iterator[tuple[tuple[Array, Array], list[complex]]],
    residual: Array,
    phi: float,
    eps: float,
    updates_residual: bool,
) -> Iterator[tuple[_Iterate, list[Array]]]:
    """Yield each iterate, and if asked its residual's squared 2-norm. `phi` is its norm in M."""
    cosine, sine, carried, far = -1.0, 0.0, 0.0, 0.0
    size = beta = 0.0
    x = direction = older = xp.zeros_like(residual)
    # The Gram matrix of the last two directions. They are columns of the inverse of the triangular
    # factor, so their norms bound the condition number from below.
    newest = cross = oldest = 0.0
    for (vector, remainder), (diagonal, square) in process:
        alpha, above, beta = diagonal.real, beta, _m_norm(square)
        size = max(size, math.hypot(alpha, above, beta))
        near, pending = cosine * carried + sine * alpha, sine * carried - cosine * alpha
        farther, far, carried = far, sine * beta, -cosine * beta
        normal_residual = ratio(math.hypot(pending, carried), size)
        cosine, sine, pivot = givens(pending, beta)
        if pivot <= eps * size:  # The matrix is singular, and x is the best that there is.
            squares = [row_dots(residual, residual)] if updates_residual else []
            yield _Iterate(x, phi, 0.0, size, math.inf), squares
            return
        p, q = -near / pivot, -farther / pivot
        direction, older = combine_three(vector, 1 / pivot, older, q, direction, p), direction
        x, squares = combine(x, 1.0, direction, cosine * phi), []
        if updates_residual:
            residual, total = combine_and_square(
                residual, sine**2, remainder, -phi * cosine / pivot
            )
            squares = [total]
        phi *= sine
        inherited = abs(p * p * newest + 2 * p * q * cross + q * q * oldest)
        newest, cross, oldest = inherited + 1 / pivot / pivot, p * newest + q * cross, newest
        yield _Iterate(x, phi, normal_residual, size, size * math.sqrt(newest)), squares

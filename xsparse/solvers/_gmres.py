"""The restarted generalised minimal residual method (Saad and Schultz, 1986)."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, HostArray, check_choice, recorded

from ..ops.vectors import combine
from ._arguments import positive
from ._basis import Basis
from ._operators import MatrixLike
from ._scalars import norm, ratio, read_ahead
from ._system import Callback, Correction, Run, System


@recorded
def gmres(
    A: MatrixLike,
    b: ArrayLike,
    x0: ArrayLike | str | None = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: MatrixLike | None = None,
    callback: Callback | Callable[[float], object] | None = None,
    callback_type: str | None = None,
) -> tuple[Array, int]:
    """Solve ``A @ x == b`` for any square `A`, by restarted GMRES.

    Parameters
    ----------
    A, b, x0, rtol, atol
        As for `cg`.
    restart
        The steps in a cycle. By default 20.
    maxiter
        The most cycles. By default ``10 * n``.
    M
        A preconditioner, which approximates the inverse of `A`. It is applied on the left.
    callback, callback_type
        With ``"x"`` it gets the iterate after each cycle. With ``"pr_norm"`` it gets the length of
        the preconditioned residual over that of `b`, after each step. ``"legacy"``, the default,
        does the same and makes `maxiter` count steps.

    Returns
    -------
    x : Array
        ``(n,)``, on the operands' device.
    info : int
        0 if the true residual meets the tolerance. Otherwise `maxiter`, at once after a NaN or when
        no cycle can make progress.

    Raises
    ------
    TypeError, ValueError
        As `cg` does, or if `restart` is below one or `callback_type` is unknown.

    Notes
    -----
    A step takes one product with `A`, one with `M`, and four passes over the cycle's vectors.

    Examples
    --------
    >>> A = xs.to_csr(xs.asarray([[0.0, 1.0], [3.0, 0.0]]))
    >>> x, info = xs.solvers.gmres(A, [2.0, 3.0])
    >>> xs.to_numpy(x).round(3), info
    (array([1., 2.]), 0)
    """
    check_choice(callback_type, "callback_type", None, "x", "pr_norm", "legacy")
    kind = None if callback is None else callback_type or "legacy"
    report: Callable[..., object] = callback or (lambda _: None)
    system = System(A, b, x0, M)
    limit = positive(maxiter, "maxiter", 10 * system.size)
    length = min(positive(restart, "restart", 20), system.size)

    def run(problem: Correction) -> Run:
        x, residual, goal = xp.zeros_like(problem.b), problem.b, problem.tolerance
        basis, steps, spent = Basis(length + 1, x), 0, 0
        distance, inner_goal, safety = norm(residual), math.nan, 1.0
        best_distance = best_preconditioned = math.inf
        while spent < problem.max_steps:
            preconditioned = math.sqrt(basis.put(0, system.precondition(residual)).item().real)
            if not (distance < best_distance or preconditioned < best_preconditioned):
                return Run(x, spent, 0)  # It has stagnated.
            best_distance = min(best_distance, distance)
            best_preconditioned = min(best_preconditioned, preconditioned)
            if not spent:
                inner_goal = preconditioned * goal / distance
            fit = _LeastSquares(preconditioned, system.eps)
            count = min(length, problem.max_steps - steps) if kind == "legacy" else length
            for place, numbers in read_ahead(_arnoldi(system, basis, count), steps):
                fit.add(np.add(numbers[:place], numbers[place:-1]), math.sqrt(numbers[-1].real))
                steps += 1
                if kind in ("legacy", "pr_norm"):
                    report(fit.residual * system.M_scale * (problem.scale / system.b_norm))
                if not fit.residual > inner_goal or fit.is_complete:
                    break
            spent = steps if kind == "legacy" else spent + 1
            if not math.isfinite(fit.residual) or not (weights := fit.solution()).any():
                return Run(x, spent, 0)
            x = basis.combinations(weights, x)
            distance = norm(residual := combine(problem.b, 1.0, system.matvec(x), -1.0))
            if kind == "x":
                report(problem.solution(x))
            if not distance > goal or fit.is_complete:
                return Run(x, spent, 0)
            # A cycle sees only the preconditioned residual. Its goal is adjusted as SciPy's is.
            was_met = fit.residual <= inner_goal
            safety = max(system.eps, safety / 4) if was_met else min(1.0, safety * 1.5)
            inner_goal = fit.residual * min(safety, ratio(goal, distance))
        return Run(x, spent, limit)

    return system.solve(run, rtol, atol, limit)


def _arnoldi(system: System, basis: Basis, count: int) -> Iterator[tuple[int, list[Array]]]:
    for place in range(1, count + 1):
        yield (
            place,
            basis.extend(place, system.precondition(system.matvec(basis.rows[place - 1, :]))),
        )


class _LeastSquares:
    """A cycle's Hessenberg problem on the host, made triangular a column at a time."""

    def __init__(self, length: float, eps: float) -> None:
        self.residual, self.is_complete, self._eps = length, False, eps
        self._target: list[complex] = [length]
        self._columns: list[list[complex]] = []
        self._rotations: list[tuple[complex, float]] = []

    def add(self, parts: HostArray, below: float) -> None:
        """Take the next column, and the entry under it."""
        column: list[complex] = parts.tolist()
        size = math.hypot(below, *map(abs, column))
        if not math.isfinite(size):
            self.residual = math.nan
            return
        self.is_complete = below <= self._eps * size
        for row, (cosine, sine) in enumerate(self._rotations):
            upper, lower = column[row : row + 2]
            column[row] = cosine.conjugate() * upper + sine * lower
            column[row + 1] = cosine * lower - sine * upper
        pivot = math.hypot(abs(column[-1]), below)
        if pivot <= self._eps * size:  # The column adds nothing: the matrix is singular.
            return
        cosine, sine, last = column[-1] / pivot, below / pivot, self._target.pop()
        self._rotations.append((cosine, sine))
        self._columns.append([*column[:-1], pivot])
        self._target += cosine.conjugate() * last, -sine * last
        self.residual = abs(self._target[-1])

    def solution(self) -> HostArray:
        """Return the weights of the basis that leave the shortest residual."""
        weights = self._target[:-1]
        for place, column in reversed(list(enumerate(self._columns))):
            weights[place] /= column[place]
            for row in range(place):
                weights[row] -= weights[place] * column[row]
        return np.array(weights)

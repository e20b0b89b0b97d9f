"""The restarted generalised minimal residual method (Saad and Schultz, 1986)."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, HostArray, check_choice, recorded

from ..fusion import fuse
from ._arguments import positive
from ._basis import Basis
from ._iteration import read_ahead
from ._operators import MatrixLike
from ._scalars import ratio
from ._system import Callback, Correction, Run, System
from ._vectors import columns, norms, with_columns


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
        does the same and makes `maxiter` count steps. For several columns those lengths are a NumPy
        array.

    Returns
    -------
    x : Array
        As for `cg`.
    info : int
        0 if the true residual meets the tolerance. Otherwise `maxiter`, at once after a NaN or when
        no cycle can make progress. For several columns it is as for `cg`.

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
    latest = np.zeros(len(system.b_norms))

    def run(problem: Correction) -> Run:
        x, residual, basis = xp.zeros_like(problem.b), problem.b, None
        progress = [
            _Cycles(*each, limit, system.eps, counts_steps=kind == "legacy")
            for each in zip(norms(residual), problem.tolerance, problem.max_steps, strict=True)
        ]
        places = list(range(len(progress)))
        while places:
            if basis is None or basis.rows.shape[1:] != residual.shape:
                basis = Basis(length + 1, residual)
            squares = xp.to_numpy(basis.put(0, system.precondition(residual))).ravel().tolist()
            cycles = [progress[each] for each in places]
            count = max(
                [
                    each.begin(square.real, length)
                    for each, square in zip(cycles, squares, strict=True)
                ]
            )
            arnoldi = (_arnoldi(system, basis, place) for place in range(1, count + 1))
            for place, numbers in read_ahead(arnoldi, cycles[0].steps):
                for at, (each, cycle) in enumerate(zip(places, cycles, strict=True)):
                    if cycle.is_open:
                        cycle.add(numbers[at :: len(cycles)], place)
                        scale = problem.scale[each] / system.b_norms[problem.places[each]]
                        latest[problem.places[each]] = cycle.fit.residual * system.M_scale * scale
                if kind in ("legacy", "pr_norm"):
                    report(latest.item() if x.ndim == 1 else latest.copy())
                if not any(cycle.is_open for cycle in cycles):
                    break
            if not (weights := _side_by_side([cycle.weights() for cycle in cycles])).any():
                break
            moved = basis.combinations(
                weights[:, 0] if x.ndim == 1 else weights, columns(x, places)
            )
            x, residual = (
                with_columns(x, places, moved),
                _residual(system, columns(problem.b, places), moved),
            )
            if problem.callback is not None:
                problem.callback(x)
            for cycle, distance in zip(cycles, norms(residual), strict=True):
                cycle.end(distance)
            left = [at for at, cycle in enumerate(cycles) if cycle.info is None]
            places, residual = (
                [places[at] for at in left],
                columns(residual, left) if left else residual,
            )
        return Run(x, [each.spent for each in progress], [each.info or 0 for each in progress])

    return system.solve(run, rtol, atol, limit, report if kind == "x" else None)


def _arnoldi(system: System, basis: Basis, place: int) -> tuple[int, list[Array]]:
    image = system.precondition(system.matvec(basis.rows[place - 1, ...]))
    return place, basis.extend(place, image)


@fuse
def _residual(system: System, b: Array, x: Array) -> Array:
    return b - system.matvec(x)


def _side_by_side(weights: list[list[complex]]) -> HostArray:
    return np.array(list(itertools.zip_longest(*weights, fillvalue=0.0)))


class _Cycles:
    """One column's cycles. `info` is set once there are to be no more."""

    def __init__(
        self, distance: float, goal: float, budget: int, limit: int, eps: float, counts_steps: bool
    ) -> None:
        self._distance, self._goal, self._budget, self._limit = distance, goal, budget, limit
        self._eps, self._counts_steps = eps, counts_steps
        self._best_distance = self._best_preconditioned = math.inf
        self._inner_goal, self._safety = math.nan, 1.0
        self.steps = self.spent = self._length = 0
        self.fit, self.is_open = _LeastSquares(0.0, eps), False
        self.info: int | None = None

    def begin(self, square: float, length: int) -> int:
        """Take the preconditioned residual's squared norm. Return the cycle's most steps."""
        preconditioned = math.sqrt(square)
        self.fit = _LeastSquares(preconditioned, self._eps)
        if not (self._distance < self._best_distance or preconditioned < self._best_preconditioned):
            self.info = 0  # It has stagnated.
            return 0
        self._best_distance = min(self._best_distance, self._distance)
        self._best_preconditioned = min(self._best_preconditioned, preconditioned)
        if not self.spent:
            self._inner_goal = preconditioned * self._goal / self._distance
        self._length = min(length, self._budget - self.steps) if self._counts_steps else length
        self.is_open, self.spent = True, self.spent + (not self._counts_steps)
        return self._length

    def add(self, numbers: list[complex], place: int) -> None:
        """Take what both passes of a step removed, and the square of what was left."""
        parts = list(map(operator.add, numbers[:place], numbers[place:-1]))
        self.fit.add(parts, math.sqrt(numbers[-1].real))
        self.steps, self.spent = self.steps + 1, self.spent + self._counts_steps
        is_done = self.fit.is_complete or place == self._length
        self.is_open = self.fit.residual > self._inner_goal and not is_done

    def weights(self) -> list[complex]:
        """Return the combination of the basis to move by."""
        weights = self.fit.solution() if math.isfinite(self.fit.residual) else []
        if not any(weights):
            self.info = 0
        return weights

    def end(self, distance: float) -> None:
        """Take the norm of the residual after the cycle."""
        if self.info is not None or not distance > self._goal or self.fit.is_complete:
            self.info = 0
        elif self.spent >= self._budget:
            self.info = self._limit
        # A cycle sees only the preconditioned residual. Its goal is adjusted as SciPy's is.
        was_met = self.fit.residual <= self._inner_goal
        self._safety = max(self._eps, self._safety / 4) if was_met else min(1.0, self._safety * 1.5)
        self._inner_goal = self.fit.residual * min(self._safety, ratio(self._goal, distance))
        self._distance = distance


class _LeastSquares:
    """A cycle's Hessenberg problem on the host, made triangular a column at a time."""

    def __init__(self, length: float, eps: float) -> None:
        self.residual, self.is_complete, self._eps = length, False, eps
        self._target: list[complex] = [length]
        self._columns: list[list[complex]] = []
        self._rotations: list[tuple[complex, float]] = []

    def add(self, column: list[complex], below: float) -> None:
        """Take the next column, and the entry under it."""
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

    def solution(self) -> list[complex]:
        """Return the weights of the basis that leave the shortest residual."""
        weights = self._target[:-1]
        for place, column in reversed(list(enumerate(self._columns))):
            weights[place] /= column[place]
            for row in range(place):
                weights[row] -= weights[place] * column[row]
        return weights

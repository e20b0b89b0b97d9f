"""A square linear system for a Krylov method: its arguments, its scaling and its restarts."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike

from ..ops.vectors import combine
from ._arguments import as_vector, dense_on, device_of, tolerance, working_dtype
from ._linear_operator import Product
from ._operators import MatrixLike, as_inverse, as_operator, divided, product, square_size
from ._scalars import balancing_scale, coefficient, norm, power_of_two, scaled
from ._verification import TrueResidual, refine

Callback: TypeAlias = Callable[[Array], object]

# After a near miss the next run aims this much lower, to leave room for the rounding of x.
_RESTART_MARGIN = 4


class Correction(NamedTuple):
    """One run's problem: ``system.matvec(x) == b`` from zero, where `b` has a norm near one."""

    b: Array
    tolerance: float  # On the residual's norm.
    max_steps: int
    scale: float  # A residual times this is in the user's units.
    solution: Callable[[Array], Array]  # The user's x for an iterate.


class Run(NamedTuple):
    """How a run ended. `info` is the solver's signal of failure, or zero if another may follow."""

    x: Array
    steps: int
    info: int


class System:
    """``(A - shift * I) @ x == b``, with `A` and `M` scaled so that squares stay in range."""

    def __init__(
        self,
        A: MatrixLike,
        b: ArrayLike,
        x0: ArrayLike | str | None,
        M: MatrixLike | None,
        shift: float = 0.0,
    ) -> None:
        device = device_of(A, b, x0, M)
        b = dense_on(device, b)
        matrix = as_operator(A, "A", device, b.dtype)
        self.size = square_size(matrix, "A")
        b = as_vector(b, "b", self.size, device)
        dtype = working_dtype(device, matrix.dtype, b.dtype)
        inverse = None if M is None else as_inverse(M, "M", self.size, device, dtype)
        if isinstance(x0, str) and x0 != "Mb":
            raise ValueError(f"x0 must be a vector, None or 'Mb', got {x0!r}")
        guess = (
            None if x0 is None or isinstance(x0, str) else as_vector(x0, "x0", self.size, device)
        )
        if any(each is not None and each.dtype.kind == "c" for each in (inverse, guess)):
            dtype = working_dtype(device, dtype, xp.complex64)

        self.eps = float(np.finfo(dtype).eps)
        self._true = TrueResidual(matrix, b := xp.astype(b, dtype, copy=False), shift)
        self.b_norm = self._true.b_norm * self._true.scale
        unshifted = product(matrix, dtype)
        matvec = (lambda x: combine(unshifted(x), 1.0, x, -shift)) if shift else unshifted
        precondition: Product = (lambda x: x) if inverse is None else product(inverse, dtype)
        self.A_scale = self.M_scale = 1.0
        self._start = self._zero = xp.zeros_like(b)
        if 0 < self.b_norm < math.inf:
            probe = xp.astype(self._true.b, dtype, copy=False)
            self.A_scale = balancing_scale(norm(matvec(probe)), dtype)
            if inverse is not None:
                self.M_scale = balancing_scale(norm(precondition(probe)), dtype)
            if x0 is not None:
                self._start = xp.astype(precondition(b) if guess is None else guess, dtype)
        self.matvec = divided(matvec, self.A_scale)
        self.precondition = divided(precondition, self.M_scale)

    def solve(
        self, run: Callable[[Correction], Run], rtol: float, atol: float, maxiter: int
    ) -> tuple[Array, int]:
        """Restart `run` from the true residual until that meets the tolerance. Return x and info.

        Each run solves for a correction, so its steps are not lost in the rounding of `x`.
        """
        true, dtype = self._true, self._zero.dtype
        goal = max(tolerance(rtol, "rtol") * true.b_norm, tolerance(atol, "atol") / true.scale)
        last = Run(self._start, 0, 0)

        def measure(x: Array) -> tuple[float, tuple[float, Array]]:
            is_known = x is self._zero and goal < true.b_norm
            length, residual = (true.b_norm, true.b) if is_known else true(x)
            return length, (length, residual)

        def improve(x: Array, measured: tuple[float, Array]) -> Array | None:
            nonlocal last
            if last.info or last.steps >= maxiter:
                return None
            length, residual = measured
            scale = power_of_two(length, residual.dtype)
            b = xp.astype(scaled(residual, 1 / scale), dtype, copy=False)
            target = max(goal / _RESTART_MARGIN if last.steps else goal, self.eps * length)
            x_scale = coefficient(scale * (true.scale / self.A_scale), dtype)

            def solution(correction: Array) -> Array:
                return combine(x, 1.0, correction, x_scale)

            steps_left = maxiter - last.steps
            ended = run(Correction(b, target / scale, steps_left, scale * true.scale, solution))
            last = Run(solution(ended.x), last.steps + ended.steps, ended.info)
            return last.x

        # Rounding can leave a run with a good x and a long residual, which the next one mends.
        x, error, _ = refine(self._start, measure, improve, goal, patience=2)
        if error <= goal:
            return x, 0
        # As in SciPy, a run that was cut short gives its last iterate, to go on from.
        return (last.x, last.info) if last.info else (x, maxiter)

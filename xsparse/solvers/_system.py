"""A square linear system for a Krylov method: its arguments, its scaling and its restarts."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike

from ._arguments import as_vectors, dense_on, device_of, tolerance, working_dtype
from ._linear_operator import Product
from ._operators import MatrixLike, as_inverse, as_operator, divided, product, shifted, square_size
from ._scalars import balancing_scale, power_of_two
from ._vectors import columns, norms, scaled, width, with_columns
from ._verification import Progress, TrueResidual

Callback: TypeAlias = Callable[[Array], object]

# After a near miss the next run aims this much lower, to leave room for the rounding of x.
_RESTART_MARGIN = 4


class Correction(NamedTuple):
    """One run's problem: ``system.matvec(x) == b`` from zero. Lists have an item for each column.

    `b` is a vector or a block, and its columns have norms near one.
    """

    b: Array
    tolerance: list[float]  # On the residual's norm.
    max_steps: list[int]
    limit: int  # The `info` of a column that runs out of steps.
    places: list[int]  # Among the user's columns.
    scale: list[float]  # A residual times this is in the user's units.
    callback: Callback | None  # Gives the user's callback the x for an iterate.


class Run(NamedTuple):
    """How a run ended. `info` is the solver's signal of failure, or zero if another may follow."""

    x: Array
    steps: list[int]
    info: list[int]


class Info(int):
    """The `info` of several right-hand sides: that of the first that failed, or else zero."""

    columns: tuple[int, ...]

    @classmethod
    def of(cls, columns: Sequence[int]) -> Self:
        """Make it from that of each."""
        info = cls(next(filter(None, columns), 0))
        info.columns = tuple(columns)
        return info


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
        b = as_vectors(b, "b", self.size, device)
        dtype = working_dtype(device, matrix.dtype, b.dtype)
        inverse = None if M is None else as_inverse(M, "M", self.size, device, dtype)
        if isinstance(x0, str) and x0 != "Mb":
            raise ValueError(f"x0 must be a vector, None or 'Mb', got {x0!r}")
        guess = None if x0 is None or isinstance(x0, str) else _guess_for(b, x0)
        if any(each is not None and each.dtype.kind == "c" for each in (inverse, guess)):
            dtype = working_dtype(device, dtype, xp.complex64)

        self.eps = float(np.finfo(dtype).eps)
        self._true = true = TrueResidual(matrix, b := xp.astype(b, dtype, copy=False), shift)
        self.b_norms = [a * b for a, b in zip(true.b_norms, true.scales, strict=True)]
        matvec = shifted(product(matrix, dtype), shift)
        precondition: Product = (lambda x: x) if inverse is None else product(inverse, dtype)
        self.A_scale = self.M_scale = 1.0
        self._start = self._zero = xp.zeros(b.shape, dtype=dtype, device=device)
        if places := [each for each, size in enumerate(self.b_norms) if 0 < size < math.inf]:
            probe = xp.astype(columns(true.b, places), dtype, copy=False)
            self.A_scale = balancing_scale(max(norms(matvec(probe))), dtype)
            if inverse is not None:
                self.M_scale = balancing_scale(max(norms(precondition(probe))), dtype)
            if x0 is not None:
                own = precondition(columns(b, places)) if guess is None else columns(guess, places)
                self._start = with_columns(self._zero, places, xp.astype(own, dtype))
        self.matvec = divided(matvec, self.A_scale)
        self.precondition = divided(precondition, self.M_scale)

    def solve(
        self,
        run: Callable[[Correction], Run],
        rtol: float,
        atol: float,
        maxiter: int,
        callback: Callback | None,
    ) -> tuple[Array, int]:
        """Restart `run` from the true residual until that meets the tolerance. Return x and info.

        Each run solves for a correction, so its steps are not lost in the rounding of `x`. It takes
        the columns that still need one.
        """
        true, rtol, atol = self._true, tolerance(rtol, "rtol"), tolerance(atol, "atol")
        every = range(width(x := self._start))
        goals = [max(rtol * true.b_norms[each], atol / true.scales[each]) for each in every]
        is_known = x is self._zero and all(goals[each] < true.b_norms[each] for each in every)
        lengths, residual = (true.b_norms, true.b) if is_known else true(x)
        # Rounding can leave a run with a good x and a long residual, which the next one mends.
        progress = [Progress(lengths[each], goals[each], patience=2) for each in every]
        best, steps, info = x, [0] * len(every), [0] * len(every)

        while places := [
            each
            for each in every
            if progress[each].goes_on and not info[each] and steps[each] < maxiter
        ]:
            scales = [power_of_two(lengths[each], residual.dtype) for each in places]
            b = scaled(columns(residual, places), [1 / scale for scale in scales])
            targets = [
                max(goals[each] / (_RESTART_MARGIN if steps[each] else 1), self.eps * lengths[each])
                for each in places
            ]
            solution = self._corrected(x, places, scales)
            ended = run(
                Correction(
                    xp.astype(b, x.dtype, copy=False),
                    [target / scale for target, scale in zip(targets, scales, strict=True)],
                    [maxiter - steps[each] for each in places],
                    maxiter,
                    places,
                    [scale * true.scales[each] for each, scale in zip(places, scales, strict=True)],
                    callback and _after(callback, solution),
                )
            )
            lengths, residual = true(x := solution(ended.x))
            for each, taken, signal in zip(places, ended.steps, ended.info, strict=True):
                steps[each], info[each] = steps[each] + taken, signal
            # As in SciPy, a run that was cut short gives its last iterate, to go on from.
            if kept := [
                each for each in places if progress[each].is_best(lengths[each]) or info[each]
            ]:
                best = with_columns(best, kept, columns(x, kept))

        info = [
            0 if progress[each].error <= goals[each] else info[each] or maxiter for each in every
        ]
        return best, info[0] if x.ndim == 1 else Info.of(info)

    def _corrected(self, x: Array, places: list[int], scales: list[float]) -> Product:
        """Return what gives the user's x for a run's iterate."""
        units = [self._true.scales[each] / self.A_scale for each in places]
        factors = [scale * unit for scale, unit in zip(scales, units, strict=True)]
        return lambda change: with_columns(x, places, columns(x, places) + scaled(change, factors))


def _after(callback: Callback, solution: Product) -> Callback:
    return lambda iterate: callback(solution(iterate))


def _guess_for(b: Array, x0: ArrayLike) -> Array:
    """Take a first guess for each column, or one for all."""
    guess = as_vectors(x0, "x0", b.shape[0], b.device)
    if guess.ndim < b.ndim:
        return xp.broadcast_to(guess[:, None], b.shape)
    if guess.shape != b.shape:
        raise ValueError(f"x0 has shape {guess.shape}, but b has {b.shape}")
    return guess

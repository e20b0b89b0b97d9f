"""A square linear system: its arguments, checked, and the verdict on a solution."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, as_integer

from ..ops.vectors import combine
from ._operators import (
    MatrixLike,
    Product,
    as_operator,
    as_vector,
    dense_on,
    device_of,
    product,
    square_size,
    working_dtype,
)
from ._scalars import norm, scaled, unit_of

Callback: TypeAlias = Callable[[Array], object]


class System:
    """``A x = b`` with `b` and `x` divided by `unit`, so that their squares stay in range."""

    def __init__(
        self, A: MatrixLike, b: ArrayLike, x0: ArrayLike | str | None, M: MatrixLike | None
    ) -> None:
        device = device_of(A, b, x0, M)
        b = dense_on(device, b)
        matrix = as_operator(A, "A", device, b.dtype)
        self.size = square_size(matrix, "A")
        b = as_vector(b, "b", self.size, device)
        dtype = working_dtype(device, matrix.dtype, b.dtype)
        inverse = None if M is None else as_operator(M, "M", device, dtype)
        if inverse is not None:
            square_size(inverse, "M", self.size)
        if isinstance(x0, str) and x0 != "Mb":
            raise ValueError(f"x0 must be a vector, None or 'Mb', got {x0!r}")
        guess = (
            None if x0 is None or isinstance(x0, str) else as_vector(x0, "x0", self.size, device)
        )
        if any(each is not None and each.dtype.kind == "c" for each in (inverse, guess)):
            dtype = working_dtype(device, dtype, xp.complex64)

        self.eps = float(np.finfo(dtype).eps)
        self.times = product(matrix, dtype)
        self.precondition: Product = (lambda x: x) if inverse is None else product(inverse, dtype)
        b = xp.astype(b, dtype, copy=False)
        self.unit = unit_of(b)
        self.b = scaled(b, 1 / self.unit)
        self.b_norm = norm(self.b)
        if x0 is None or not self.b_norm:
            self.start, self.first_residual = xp.zeros_like(b), self.b
            return
        if guess is None:
            self.start = self.precondition(self.b)
        else:
            self.start = scaled(xp.astype(guess, dtype, copy=False), 1 / self.unit)
        self.first_residual = self.residual(self.start)

    def residual(self, x: Array) -> Array:
        """Return ``b - A x``."""
        return combine(self.b, 1.0, self.times(x), -1.0)

    def answer(self, x: Array) -> Array:
        """Return an iterate in the user's scale."""
        return scaled(x, self.unit)

    def goal(self, rtol: float, atol: float) -> float:
        """Return the length of residual that is short enough."""
        rtol, atol = tolerance(rtol, "rtol"), tolerance(atol, "atol")
        return max(rtol * self.b_norm, atol / self.unit)

    def is_solved(self, x: Array, residual: Array, goal: float, steps: int) -> bool:
        """Tell whether a true residual meets the goal, or misses it only by the rounding of `x`."""
        length = norm(residual)
        if not math.isfinite(length) or length <= goal:
            return math.isfinite(length)
        # A vast x, from a singular matrix, would excuse any residual.
        if not steps or length > self.eps**0.2 * self.b_norm:
            return False
        matrix_norm = norm(self.times(scaled(residual, 1 / length)))
        return length <= goal + 4 * math.sqrt(steps) * self.eps * matrix_norm * norm(x)


class Run(NamedTuple):
    """How a recurrence ended. The signal is zero if its own residual met the goal."""

    x: Array
    steps: int
    signal: int


def solve_checked(
    system: System, goal: float, maxiter: int, recur: Callable[[Array, Array, int], Run]
) -> tuple[Array, int]:
    """Do ``recur(x, residual, steps_left)`` until the true residual bears out its success.

    A recurrence's residual can drift far from the true one. It then starts again from that.
    """
    x, residual, steps = system.start, system.first_residual, 0
    while not system.is_solved(x, residual, goal, steps):
        if steps == maxiter:
            return system.answer(x), maxiter
        x, taken, signal = recur(x, residual, maxiter - steps)
        if signal:
            return system.answer(x), signal
        residual, steps = system.residual(x), steps + taken
    return system.answer(x), 0


def tolerance(value: float, name: str) -> float:
    """Take a real number that is not negative."""
    number = float(value) if isinstance(value, numbers.Real | Array) else math.nan
    if not number >= 0:
        raise ValueError(f"{name} must be a real number that is not negative, got {value!r}")
    return number


def positive(value: float | None, name: str, default: int) -> int:
    """Take a count of at least one, which may be written as a float such as ``1e4``."""
    if value is None:
        return max(default, 1)
    count = (
        int(value) if isinstance(value, float) and value.is_integer() else as_integer(value, name)
    )
    if count < 1:
        raise ValueError(f"{name} must be at least 1, got {value}")
    return count

"""The check that every result passes before it is returned: its true residual.

A recurrence's own estimate drifts from the truth, and a factorisation can be unstable. So each
solver gives `refine` a measure that is computed from the user's operands and the very numbers that
the user will get, and a way to do better if that falls short.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import DType

from ..ops.vectors import combine
from ._arguments import working_dtype
from ._operators import Operator, product
from ._scalars import norm, power_of_two, scaled

_Result = TypeVar("_Result")
_Residual = TypeVar("_Residual")

_STAGNATION_RATIO = 0.9  # A round stagnates if it leaves more than this share of the error.


def refine(
    result: _Result,
    measure: Callable[[_Result], tuple[float, _Residual]],
    improve: Callable[[_Result, _Residual], _Result | None],
    tolerance: float,
    patience: int = 1,
) -> tuple[_Result, float, _Residual]:
    """Do iterative refinement until the error meets `tolerance`, or `patience` rounds stagnate.

    `measure` gives a result's error and residual. `improve` gives a better result from those, or
    None if it has none. Return the best result, with its error and residual. An error that is not
    finite is returned as NaN, so ``error <= tolerance`` is the test of success.
    """
    error, residual = measure(result)
    best, best_error, best_residual = result, error, residual
    while patience and tolerance < error < math.inf:
        if (candidate := improve(result, residual)) is None:
            break
        result, (error, residual) = candidate, measure(candidate)
        patience -= not error < _STAGNATION_RATIO * best_error
        if error < best_error:
            best, best_error, best_residual = result, error, residual
    return best, best_error if math.isfinite(best_error) else math.nan, best_residual


def rounding_tolerance(dtype: DType) -> float:
    """Return the backward error that is allowed where the user asks for the dtype's precision."""
    return float(np.finfo(dtype).eps ** (2 / 3))


class TrueResidual:
    """``(b - (A - shift * I) @ x) / scale``, where `scale` is a power of two near ``norm(b)``.

    A sparse matrix is multiplied in double precision if the device has it. In single precision the
    product's own rounding can be as large as the residual.
    """

    def __init__(self, A: Operator, b: Array, shift: float = 0.0) -> None:
        is_sparse = A.matrix is not None and A.matrix.format != "dense"
        self.dtype = working_dtype(b.device, b.dtype, xp.float64) if is_sparse else b.dtype
        self._matvec, self._shift = product(A, self.dtype), shift
        length = norm(b := xp.astype(b, self.dtype, copy=False))
        self.scale = power_of_two(length, self.dtype)
        self.b, self.b_norm = scaled(b, 1 / self.scale), length / self.scale

    def __call__(self, x: Array) -> tuple[float, Array]:
        """Return the residual's norm, which is NaN unless `x` is finite, and the residual."""
        x = scaled(xp.astype(x, self.dtype, copy=False), 1 / self.scale)
        image = combine(self._matvec(x), 1.0, x, -self._shift) if self._shift else self._matvec(x)
        residual = combine(self.b, 1.0, image, -1.0)
        # An empty column of the matrix would hide a NaN.
        return norm(residual) if math.isfinite(norm(x)) else math.nan, residual

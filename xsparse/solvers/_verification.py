"""The check that every result passes before it is returned: its true residual.

A recurrence's own estimate drifts from the truth, and a factorisation can be unstable. So each
solver gives `refine` a measure that is computed from the user's operands and the very numbers that
the user will get, and a way to do better if that falls short.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TypeVar

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import DType

from ..fusion import fuse
from ._arguments import working_dtype
from ._operators import Operator, product, shifted
from ._scalars import power_of_two
from ._vectors import norms, scaled

_Result = TypeVar("_Result")
_Residual = TypeVar("_Residual")

_STAGNATION_RATIO = 0.9  # A round stagnates if it leaves more than this share of the error.


class Progress:
    """The rounds of an iterative refinement: its least error, and whether to go on.

    An error that is not finite counts as NaN, so ``error <= tolerance`` is the test of success.
    """

    def __init__(self, error: float, tolerance: float, patience: int) -> None:
        self.error = self._latest = error if math.isfinite(error) else math.nan
        self._tolerance, self._patience = tolerance, patience

    @property
    def goes_on(self) -> bool:
        """Whether the tolerance is not met, and fewer than `patience` rounds have stagnated."""
        return self._patience > 0 and self._tolerance < self._latest < math.inf

    def is_best(self, error: float) -> bool:
        """Take another round's error, and tell whether it is the least."""
        self._patience -= not error < _STAGNATION_RATIO * self.error
        self._latest, is_best = error, error < self.error
        self.error = error if is_best else self.error
        return is_best


def refine(
    result: _Result,
    measure: Callable[[_Result], tuple[float, _Residual]],
    improve: Callable[[_Result, _Residual], _Result | None],
    tolerance: float,
    patience: int = 1,
) -> tuple[_Result, float, _Residual]:
    """Do iterative refinement for as long as its `Progress` goes on.

    `measure` gives a result's error and residual. `improve` gives a better result from those, or
    None if it has none. Return the best result, with its error and residual.
    """
    error, residual = measure(result)
    progress, best, best_residual = Progress(error, tolerance, patience), result, residual
    while progress.goes_on and (candidate := improve(result, residual)) is not None:
        result, (error, residual) = candidate, measure(candidate)
        if progress.is_best(error):
            best, best_residual = result, residual
    return best, progress.error, best_residual


def rounding_tolerance(dtype: DType) -> float:
    """Return the backward error that is allowed where the user asks for the dtype's precision."""
    return float(np.finfo(dtype).eps ** (2 / 3))


class TrueResidual:
    """``(b - (A - shift * I) @ x) / scale``, with a power of two near each column's norm.

    A sparse matrix is multiplied in double precision if the device has it. In single precision the
    product's own rounding can be as large as the residual.
    """

    def __init__(self, A: Operator, b: Array, shift: float = 0.0) -> None:
        is_sparse = A.matrix is not None and A.matrix.format != "dense"
        self.dtype = working_dtype(b.device, b.dtype, xp.float64) if is_sparse else b.dtype
        self._matvec = shifted(product(A, self.dtype), shift)
        lengths = norms(b := xp.astype(b, self.dtype, copy=False))
        self.scales = [power_of_two(length, self.dtype) for length in lengths]
        self._factors = [1 / scale for scale in self.scales]
        self.b = scaled(b, self._factors)
        self.b_norms = list(map(operator.mul, lengths, self._factors))

    def __call__(self, x: Array) -> tuple[list[float], Array]:
        """Return the residual's norms, which are NaN where `x` is not finite, and the residual."""
        x, residual = self._residual(x)
        # An empty column of the matrix would hide a NaN.
        pairs = zip(norms(residual), norms(x), strict=True)
        return [length if math.isfinite(size) else math.nan for length, size in pairs], residual

    @fuse
    def _residual(self, x: Array) -> tuple[Array, Array]:
        x = scaled(xp.astype(x, self.dtype, copy=False), self._factors)
        return x, self.b - self._matvec(x)

"""Bringing clouds of points into the range in which their squared distances can be compared."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, DType

from ._arguments import bad_row, check_rows, float_arrays


class Clouds(NamedTuple):
    """Points as the operations take them, the length that is one there, and the results' dtype."""

    arrays: list[Array]
    unit: float
    dtype: DType

    def distances(self, squares: Array) -> Array:
        """Turn an operation's squared distances into the caller's distances."""
        roots = xp.sqrt(squares)
        with np.errstate(over="ignore"):
            return xp.astype(roots if self.unit == 1 else roots * self.unit, self.dtype, copy=False)


def checked_clouds(**named: ArrayLike) -> Clouds:
    """Check clouds of equal dimension. If squares would leave the dtype's range, widen or scale."""
    arrays = float_arrays(**named)
    first, dtype = arrays[0], arrays[0].dtype
    magnitudes = [check_rows(first, next(iter(named)))]
    for name, array in list(zip(named, arrays, strict=True))[1:]:
        magnitudes.append(check_rows(array, name, first.shape[1], ", as the points have"))
    magnitude, top = max(magnitudes), np.finfo(dtype).maxexp
    exponent = math.frexp(magnitude)[1]
    highest = (top - 3 - first.shape[1].bit_length()) // 2
    if -top // 8 <= exponent <= highest:
        return Clouds(arrays, 1.0, dtype)
    if dtype == xp.float32 and first.device.has_float64:
        return Clouds([xp.astype(array, xp.float64) for array in arrays], 1.0, dtype)
    if magnitude > (limit := 2.0 ** (top * 13 // 16)):  # Scaling would lose ordinary distances.
        name, array = list(zip(named, arrays, strict=True))[magnitudes.index(magnitude)]
        problem = f"is beyond {limit:.2g}, too far to compare distances in {dtype}"
        raise bad_row(array, name, xp.abs(array) > limit, problem)
    unit = 2.0 ** max(exponent - highest, 2 - top)  # A power of two changes no rounding.
    return Clouds([array * (1 / unit) for array in arrays], unit, dtype)

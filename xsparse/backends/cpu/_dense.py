"""The standard's dense functions from NumPy, with fixes where NumPy departs from it."""

from __future__ import annotations

import contextvars
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from array_api.backend import note_step

# NumPy keeps its error state in a context variable. Running in a copy of this context silences
# arithmetic warnings at a tenth of the cost of `np.errstate`.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")


@functools.cache
def function(name: str) -> Callable[..., Any]:
    """Return the function `name`, giving arrays rather than scalars and no arithmetic warnings."""
    native = _REPLACEMENTS.get(name) or operator.attrgetter(name)(np)

    def call(*args: Any, **kwargs: Any) -> Any:
        note_step("numpy", name)
        result = _QUIET.copy().run(native, *args, **kwargs)
        if type(result) is np.ndarray:
            return result
        return tuple(map(np.asarray, result)) if isinstance(result, tuple) else np.asarray(result)

    return call


def _mean(x: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    if x.size:
        return x.mean(axis, keepdims=keepdims)
    return x.sum(axis, keepdims=keepdims) * (
        complex(math.nan, math.nan) if x.dtype.kind == "c" else math.nan
    )


def _var(x: Any, axis: tuple[int, ...], keepdims: bool, correction: float) -> Any:
    if x.size and math.prod(x.shape[each] for each in axis) > correction:
        return x.var(axis, ddof=correction, keepdims=keepdims)
    return x.real.sum(axis, keepdims=keepdims) * math.nan


def _arange(start: Any, stop: Any, step: Any, dtype: np.dtype[Any]) -> Any:
    if dtype.kind not in "iu" or max(abs(start), abs(stop)) < 2**52:
        return np.arange(start, stop, step, dtype=dtype)
    # NumPy finds the length in floating point. Unsigned arithmetic wraps to the exact values.
    steps = np.arange((stop - start) // step, dtype=np.uint64)
    return (steps * (step % 2**64) + start % 2**64).astype(dtype)


_REPLACEMENTS: dict[str, Callable[..., Any]] = {
    "arange": _arange,
    "mean": _mean,
    "std": lambda x, **options: np.sqrt(_var(x, **options)),
    "var": _var,
    # NumPy returns the operand, or a view of it, where every other function gives a new array.
    "imag": lambda x: x.imag.copy(),
    "real": lambda x: x.real.copy(),
    "round": lambda x: x.round() if x.dtype.kind in "fc" else x.copy(),
    # The same as NumPy's functions, less a layer of Python.
    "all": lambda x, axis, keepdims: np.logical_and.reduce(x, axis, bool, None, keepdims),
    "any": lambda x, axis, keepdims: np.logical_or.reduce(x, axis, bool, None, keepdims),
    "astype": np.ndarray.astype,
    "max": np.maximum.reduce,
    "min": np.minimum.reduce,
    "permute_dims": lambda x, axes: x.transpose(axes),
    "prod": np.multiply.reduce,
    "reshape": np.ndarray.reshape,
    "sum": np.add.reduce,
}

"""Parts a call, as a backend gets it, into operands and options.

Operands are arrays and numbers, which may change from run to run. A plan depends on the options.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from array_api.extend import Buffer, DType

from . import functions
from ._emitter import INT32, INT64
from .functions.integers import reciprocal_of
from .strided import Shape

Operand: TypeAlias = Buffer | complex
Request: TypeAlias = tuple[str, Sequence[Operand], tuple[object, ...]]

NUMBERS = (int, float, complex)
_POWERS = {2: "square", 0.5: "half_power", -1: "reciprocal"}
_COMPOSED_POWERS = (3, 4, -0.5, 1.5, -1.5)


def _pow(x: Operand, y: Operand) -> Request | None:
    """Give None for an array of signed exponents, which must be looked at first."""
    if not isinstance(y, NUMBERS):
        return None if y.dtype.kind == "i" else ("pow", (x, y), ())
    assert not isinstance(x, NUMBERS)
    if x.dtype.kind == "i" and y.real < 0 and 0 not in x.shape:
        raise ValueError("Integers to negative integer powers are not allowed.")
    if y == 2 or (x.dtype.kind == "f" and y in _POWERS):
        return _POWERS[y.real], (x,), ()
    if x.dtype.char in "fd" and y in _COMPOSED_POWERS:
        return "composed_power", (x,), (y,)
    return "pow", (x, y), ()


def division(name: str, x: Operand, y: Operand) -> Request:
    """Divide by a positive integer with a multiplication: vectors and GPUs have no division."""
    if isinstance(y, int) and y > 0 and not isinstance(x, NUMBERS) and x.dtype in (INT32, INT64):
        return "divide_by_number", (x, y, *reciprocal_of(y, 8 * x.dtype.itemsize)), (name,)
    return name, (x, y), ()


def _clip(x: Buffer, lower: Operand | None, upper: Operand | None) -> Request:
    if lower is not None and upper is not None:
        return "clip", (x, lower, upper), ()
    limit = upper if lower is None else lower
    assert limit is not None
    return "minimum" if lower is None else "maximum", (x, limit), ()


@np.errstate(all="ignore")
def _arange(start: float, stop: float, step: float, *, dtype: DType) -> Request:
    is_whole = isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)
    size = int(-((start - stop) // step)) if is_whole else math.ceil((stop - start) / step)
    if dtype.kind in "fc":  # As NumPy does, round the first two values and continue from them.
        first, second = (complex(dtype.type(each)).real for each in (start, start + step))
        start, step = first, second - first
    return "arange", (start, step), (size, dtype)


def _reduction(name: str) -> Callable[..., Request]:
    def parse(x: Buffer, *, axis: Shape | int | None, keepdims: bool, **more: object) -> Request:
        return name, (x,), (axis, keepdims, *more.values())

    return parse


def _prod(x: Buffer, *, axis: Shape, keepdims: bool, dtype: DType) -> Request | None:
    """Leave floats to the backend, whose partial products do not overflow."""
    return None if dtype.kind in "fc" else ("prod", (x,), (axis, keepdims, dtype))


def _vecdot(x: Buffer, y: Buffer, *, axis: int) -> Request | None:
    """Leave a call that broadcasts both operands, which is a matrix product, to the library."""
    is_plain = x.shape == y.shape or np.broadcast_shapes(x.shape, y.shape) in (x.shape, y.shape)
    return ("vecdot", (x, y), ()) if is_plain else None


def _matmul(x: Buffer, y: Buffer) -> Request | None:
    return ("matmul", (x, y), ()) if 1 in (len(x.shape), len(y.shape)) else None


REDUCTIONS = (
    "all",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "max",
    "mean",
    "min",
    "std",
    "sum",
    "var",
)

PARSERS: dict[str, Callable[..., Request | None]] = {
    **{name: _reduction(name) for name in REDUCTIONS},
    "arange": _arange,
    "astype": lambda x, dtype: ("astype", (x,), (dtype,)),
    "clip": _clip,
    "eye": lambda rows, columns, *, k, dtype: ("eye", (), ((rows, columns), k, dtype)),
    "floor_divide": functools.partial(division, "floor_divide"),
    "full": lambda shape, value, *, dtype: ("full", (value,), (shape, dtype)),
    "linalg.diagonal": lambda x, *, offset: ("linalg.diagonal", (x,), (offset,)),
    "matmul": _matmul,
    "ones": lambda shape, *, dtype: ("full", (1,), (shape, dtype)),
    "pow": _pow,
    "prod": _prod,
    "remainder": functools.partial(division, "remainder"),
    "roll": lambda x, *, shift, axis: ("roll", (x,), (shift, axis)),
    "take_along_axis": lambda x, index, *, axis: ("take_along_axis", (x, index), (axis,)),
    "tril": lambda x, *, k: ("tril", (x,), (k,)),
    "triu": lambda x, *, k: ("triu", (x,), (k,)),
    "vecdot": _vecdot,
    "zeros": lambda shape, *, dtype: ("full", (0,), (shape, dtype)),
}
"""For each function with options or special cases. None leaves a call to the backend."""

ELEMENTWISE = functions.NAMES | {"where"}
"""The functions whose arguments are all operands, unless they have a parser."""

"""The launches of complex functions. Operands that are strided or broadcast are copied first."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from array_api.extend import DType

from ..._runtime import words
from ..._runtime.buffers import Buffer, view
from ..._runtime.launch import Launcher
from ..._runtime.views import BUILDS, Shape, bits_of, geometry
from ...kernels import codes

_Operand = Buffer | int | float | complex


def _launch(
    run: Launcher,
    function: int,
    dtype: DType,
    shape: Shape,
    x: _Operand,
    y: _Operand = 0,
    mask: Buffer | None = None,
) -> Buffer:
    """Apply one of the kernel's functions in the complex `dtype`."""
    part, number = np.dtype(dtype.char.lower()), 0j
    is_real = function == codes.ABS or function >= codes.REAL
    out = run.empty(shape, part if is_real else np.bool if function >= codes.EQUAL else dtype)
    given: list[Buffer | int | None] = []
    for operand in x, y:
        if isinstance(operand, int | float | complex):
            given, number = [*given, None, codes.NUMBER], complex(operand)
            continue
        is_flat = operand.size > 1 or out.size == 1
        operand = _laid_out(run, operand, shape if is_flat else operand.shape)
        items = view(operand, (operand.nbytes // part.itemsize,), part)
        given += items, codes.FLAT if is_flat else codes.REPEATED
    bits = bits_of(number.real, part), bits_of(number.imag, part)
    mask = None if mask is None else _laid_out(run, mask, shape)
    run(
        ("complex_arithmetic", BUILDS[part]), run.tile(out.size), function, *given, *bits, mask, out
    )
    return out


def _laid_out(run: Launcher, x: Buffer, shape: Shape) -> Buffer:
    if x.size == math.prod(shape):
        return words.contiguous(run, x)
    out = run.empty(shape, x.dtype)
    words.copy(run, x, out, geometry(out))
    return out


def _binary(
    function: int, run: Launcher, x: _Operand, y: _Operand, mask: Buffer | None = None
) -> Buffer | None:
    arrays = [each for each in (x, y) if not isinstance(each, int | float | complex)]
    shape = np.broadcast_shapes(*(each.shape for each in (*arrays, mask) if each is not None))
    dtype = functools.reduce(np.promote_types, [each.dtype for each in arrays])
    if dtype.kind != "c" or 0 in shape:
        return None
    left, right = _widened(run, x, dtype), _widened(run, y, dtype)
    if left is None or right is None:
        return None
    return _launch(run, function, dtype, shape, left, right, mask)


def _unary(function: int, run: Launcher, x: Buffer, second: float = 0) -> Buffer | None:
    return _launch(run, function, x.dtype, x.shape, x, second) if x.size else None


def _widened(run: Launcher, x: _Operand, dtype: DType) -> _Operand | None:
    if isinstance(x, int | float | complex) or x.dtype == dtype:
        return x
    return from_real(run, x, dtype)


def from_real(run: Launcher, x: Buffer, dtype: DType) -> Buffer | None:
    """Give floats of a complex dtype's precision imaginary parts of zero."""
    if x.dtype.char != dtype.char.lower() or not x.size:
        return None
    return _launch(run, codes.FROM_REAL, dtype, x.shape, x)


def truth(run: Launcher, x: Buffer) -> Buffer | None:
    """Tell which numbers are not zero."""
    return _unary(codes.NOT_EQUAL, run, x)


def where(run: Launcher, mask: Buffer | bool, x: _Operand, y: _Operand) -> Buffer | None:
    """Choose between operands, of which one is a complex array."""
    return None if isinstance(mask, int) else _binary(codes.WHERE, run, x, y, mask)


def _square(run: Launcher, x: _Operand, power: _Operand = 2) -> Buffer | None:
    is_square = isinstance(power, int | float | complex) and power == 2
    return _binary(codes.MULTIPLY, run, x, x) if is_square else None


FUNCTIONS: dict[str, Callable[..., Buffer | None]] = {
    "abs": functools.partial(_unary, codes.ABS),
    "add": functools.partial(_binary, codes.ADD),
    "conj": functools.partial(_unary, codes.CONJUGATE),
    "divide": functools.partial(_binary, codes.DIVIDE),
    "equal": functools.partial(_binary, codes.EQUAL),
    "imag": functools.partial(_unary, codes.IMAG),
    "isfinite": functools.partial(_unary, codes.ABS_LESS, second=math.inf),
    "isinf": functools.partial(_unary, codes.ABS_EQUAL, second=math.inf),
    "isnan": lambda run, x: _binary(codes.NOT_EQUAL, run, x, x),
    "maximum": functools.partial(_binary, codes.MAXIMUM),
    "minimum": functools.partial(_binary, codes.MINIMUM),
    "multiply": functools.partial(_binary, codes.MULTIPLY),
    "negative": lambda run, x: _binary(codes.SUBTRACT, run, complex(-0.0, -0.0), x),
    "not_equal": functools.partial(_binary, codes.NOT_EQUAL),
    "pow": _square,
    "real": functools.partial(_unary, codes.REAL),
    "reciprocal": functools.partial(_unary, codes.RECIPROCAL),
    "round": functools.partial(_unary, codes.ROUND),
    "square": _square,
    "subtract": functools.partial(_binary, codes.SUBTRACT),
    "where": where,
}
"""For calls with a complex array among their operands."""

"""The launches of complex arithmetic. Operands that are strided or broadcast are copied first."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from array_api.extend import DType

from ..._runtime import words
from ..._runtime.buffers import Buffer, view
from ..._runtime.launch import Launcher, build_of
from ..._runtime.views import bits_of, geometry
from ...kernels import codes

_Operand = Buffer | int | float | complex


def _launch(
    run: Launcher, function: int, out: Buffer, x: _Operand, y: _Operand = 0, which: int = 0
) -> Buffer:
    part, number = np.dtype(out.dtype.char.lower()), 0j

    def items(array: Buffer) -> Buffer:
        return view(words.contiguous(run, array), (array.nbytes // part.itemsize,), part)

    given: list[Buffer | int | None] = []
    for operand in x, y:
        if isinstance(operand, int | float | complex):
            given, number = [*given, None, -1], complex(operand)
            continue
        if operand.size not in (1, out.size):
            source, operand = operand, run.empty(out.shape, operand.dtype)
            words.copy(run, source, operand, geometry(operand))
        given += items(operand), 2 * (operand.size == out.size)
    bits = which or bits_of(number.real, part), bits_of(number.imag, part), bits_of(1, part)
    result = items(out)
    run(
        ("complex_arithmetic", build_of(result)),
        run.tile(out.size),
        function,
        *given,
        *bits,
        result,
    )
    return out


def _binary(function: int, run: Launcher, x: _Operand, y: _Operand) -> Buffer | None:
    arrays = [each for each in (x, y) if not isinstance(each, int | float | complex)]
    shape = np.broadcast_shapes(*(each.shape for each in arrays))
    dtype = functools.reduce(np.promote_types, [each.dtype for each in arrays])
    if dtype.kind != "c" or 0 in shape:
        return None
    left, right = _widened(run, x, dtype), _widened(run, y, dtype)
    if left is None or right is None:
        return None
    return _launch(run, function, run.empty(shape, dtype), left, right)


def _widened(run: Launcher, x: _Operand, dtype: DType) -> _Operand | None:
    if isinstance(x, int | float | complex) or x.dtype == dtype:
        return x
    return from_real(run, x, dtype)


def from_real(run: Launcher, x: Buffer, dtype: DType) -> Buffer | None:
    """Give floats of a complex dtype's precision imaginary parts of zero."""
    if x.dtype.char != dtype.char.lower() or not x.size:
        return None
    return _launch(run, codes.FROM_REAL, run.empty(x.shape, dtype), x)


def _part(which: int, run: Launcher, x: Buffer) -> Buffer | None:
    if not x.size:
        return None
    return _launch(run, codes.PART, run.empty(x.shape, x.dtype.char.lower()), x, which=which)


def _conjugate(run: Launcher, x: Buffer) -> Buffer | None:
    return _launch(run, codes.CONJUGATE, run.empty(x.shape, x.dtype), x) if x.size else None


def _square(run: Launcher, x: _Operand, power: _Operand = 2) -> Buffer | None:
    is_square = isinstance(power, int | float | complex) and power == 2
    return _binary(codes.MULTIPLY, run, x, x) if is_square else None


FUNCTIONS: dict[str, Callable[..., Buffer | None]] = {
    "add": functools.partial(_binary, codes.ADD),
    "conj": _conjugate,
    "divide": functools.partial(_binary, codes.DIVIDE),
    "imag": functools.partial(_part, 1),
    "multiply": functools.partial(_binary, codes.MULTIPLY),
    "negative": lambda run, x: _binary(codes.SUBTRACT, run, complex(-0.0, -0.0), x),
    "pow": _square,
    "real": functools.partial(_part, 0),
    "square": _square,
    "subtract": functools.partial(_binary, codes.SUBTRACT),
}
"""For calls with a complex array among their operands."""

"""The launches of arithmetic, comparison, logic and choice."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from array_api.extend import DType

from ..._runtime.buffers import Buffer, view
from ..._runtime.launch import Launcher
from ..._runtime.views import (
    BUILDS,
    Geometry,
    Layout,
    Shape,
    bits_of,
    geometry,
    layout_of,
    located,
    memory_order,
    strides_for,
    strides_in,
    with_strides,
)
from ..._runtime.words import copied, full
from ...kernels import codes
from . import complexes
from .copies import astype, count

Operand: TypeAlias = Buffer | int | float
_Function: TypeAlias = Callable[..., Buffer | None]

_BOOL = np.dtype(np.bool)
_FLAGS = {"b": codes.BOOLEAN, "u": codes.UNSIGNED}
_COSTS = {codes.FLOOR_DIVIDE: 8, codes.REMAINDER: 8}


class _Plan(NamedTuple):
    shape: Shape
    strides: Shape | None
    layout: Layout


@functools.lru_cache(maxsize=512)
def _plan(*operands: Geometry | None) -> _Plan:
    """Go in the order in which the operands are stored, if they agree on one."""
    shapes = {each[0] for each in operands if each}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    strides = [each and strides_in(shape, each) for each in operands]
    axes = [axis for axis, extent in enumerate(shape) if extent > 1]
    whole = [each for each in strides if each and all(each[axis] for axis in axes)]
    orders = {tuple(axis for axis in memory_order(each) if axis in axes) for each in whole}
    order = orders.pop() if len(orders) == 1 else axes
    ordered = [None if each is None else [each[axis] for axis in order] for each in strides]
    layout = layout_of([shape[axis] for axis in order], *ordered)
    return _Plan(shape, strides_for(shape, order), layout)


def _prepared(
    run: Launcher, x: Operand, dtype: DType
) -> tuple[Geometry | None, Buffer | None, int]:
    if isinstance(x, int | float):
        return None, None, bits_of(x, dtype)
    if x.dtype != dtype:
        converted = astype(run, x, dtype)
        assert converted is not None
        x = converted
    return geometry(x), *located(x, dtype.itemsize)


def launch(
    run: Launcher, function: int, dtype: DType, x: Operand, y: Operand = 0, third: Buffer | int = 0
) -> Buffer:
    """Apply one of the kernel's functions in `dtype`. `third` is a mask, or its `extra`."""
    left, x_memory, x_origin = _prepared(run, x, dtype)
    right, y_memory, y_origin = _prepared(run, y, dtype)
    choice, mask, extra = (
        (None, None, third) if isinstance(third, int) else _prepared(run, third, _BOOL)
    )
    shape, strides, layout = _plan(left, right, choice)
    out = run.empty(shape, _BOOL if function >= codes.EQUAL else dtype)
    if size := out.size:
        run(
            ("elementwise", BUILDS[dtype]),
            run.tile(size, cost=_COSTS.get(function, 1)),
            function << codes.FLAG_BITS | _FLAGS.get(dtype.kind, 0),
            layout.forms,
            layout.table(run),
            *(x_memory, x_origin, y_memory, y_origin, mask, extra, out),
        )
    return with_strides(out, strides)


def zeros_and_ones(run: Launcher, x: Buffer) -> Buffer:
    """Copy booleans so that each true byte is 1, as other libraries' need not be."""
    return launch(run, codes.NOT_EQUAL, _BOOL, x)


def _common(x: Operand | complex, y: Operand | complex) -> DType | None:
    """Return the dtype that two operands are computed in, if there is a build for it."""
    if isinstance(x, int | float | complex):
        x, y = y, x
    if isinstance(x, int | float | complex) or isinstance(y, complex):
        return None
    dtype = x.dtype
    if not isinstance(y, int | float) and y.dtype != dtype:
        dtype = np.promote_types(dtype, y.dtype)
        if dtype.kind == "f" and {x.dtype, y.dtype} != {np.dtype("f4"), np.dtype("f8")}:
            return None  # int64 beside uint64, which are compared exactly.
    return dtype if dtype in BUILDS else None


def _binary(*, swapped: bool = False, **by_kinds: int) -> _Function:
    """Make a function from the kernel's function for each kind of dtype, as in ``iu=codes.AND``."""
    functions = {kind: function for kinds, function in by_kinds.items() for kind in kinds}

    def call(run: Launcher, x: Operand, y: Operand) -> Buffer | None:
        dtype = _common(x, y)
        if dtype is None or (function := functions.get(dtype.kind)) is None:
            return None
        return launch(run, function, dtype, y, x) if swapped else launch(run, function, dtype, x, y)

    return call


def _unary(same: str = "", **by_kinds: int | tuple[int, float]) -> _Function:
    """Do as `_binary` does, perhaps with a fixed second operand. The kinds in `same` are copied."""
    functions = {
        kind: function if isinstance(function, tuple) else (function, 0)
        for kinds, function in by_kinds.items()
        for kind in kinds
    }

    def call(run: Launcher, x: Buffer) -> Buffer | None:
        dtype = x.dtype
        if dtype.kind in same:
            return copied(run, x)
        if dtype not in BUILDS or dtype.kind not in functions:
            return None
        function, second = functions[dtype.kind]
        return launch(run, function, dtype, x, second)

    return call


_multiply = _binary(iuf=codes.MULTIPLY, b=codes.AND)
_divide = _binary(f=codes.DIVIDE)
_maximum, _minimum = _binary(biuf=codes.MAXIMUM), _binary(biuf=codes.MINIMUM)
_not_equal = _binary(biuf=codes.NOT_EQUAL)
_half_power = _unary(f=codes.HALF_POWER)
_floor_divide_any = _binary(iuf=codes.FLOOR_DIVIDE)


def _floor_divide(run: Launcher, x: Operand, y: Operand) -> Buffer | None:
    """Divide signed integers by a positive number as `launch.divisor` does, in their own width."""
    dtype = _common(x, y)
    if dtype is None or dtype.kind != "i" or not isinstance(y, int) or y <= 0:
        return _floor_divide_any(run, x, y)
    shift = (y - 1).bit_length()
    multiplier = (1 << 8 * dtype.itemsize - 1 + shift) // y + 1
    return launch(run, codes.DIVIDE_BY_NUMBER, dtype, x, multiplier, shift)


def _pow(run: Launcher, x: Operand, y: Operand) -> Buffer | None:
    if isinstance(x, int | float | complex) or not isinstance(y, int | float):
        return None
    if y == 2:
        return _multiply(run, x, x)
    return _half_power(run, x) if y == 0.5 else _divide(run, 1.0, x) if y == -1 else None


def _classifying(real: _Function, of_integers: bool) -> _Function:
    def call(run: Launcher, x: Buffer) -> Buffer | None:
        return full(run, x.shape, of_integers, _BOOL) if x.dtype.kind in "biu" else real(run, x)

    return call


def _where(run: Launcher, mask: Buffer | bool, x: Operand, y: Operand) -> Buffer | None:
    dtype = _common(x, y)
    if dtype is None or isinstance(mask, int):
        return None
    return launch(run, codes.WHERE, dtype, x, y, mask)


def _clip(run: Launcher, x: Buffer, lower: Operand | None, upper: Operand | None) -> Buffer | None:
    if x.dtype not in BUILDS:
        return None
    if lower is not None and isinstance(upper, int | float):
        return launch(run, codes.CLIP, x.dtype, x, lower, bits_of(upper, x.dtype))
    raised = x if lower is None else launch(run, codes.MAXIMUM, x.dtype, x, lower)
    return raised if upper is None else launch(run, codes.MINIMUM, x.dtype, raised, upper)


@np.errstate(all="ignore")
def _arange(
    run: Launcher, start: float, stop: float, step: float, *, dtype: DType
) -> Buffer | None:
    is_whole = isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)
    size = int(-((start - stop) // step)) if is_whole else math.ceil((stop - start) / step)
    if dtype.kind != "f":
        return count(run, int(start), int(step), size, dtype) if dtype.kind in "iu" else None
    # As NumPy does, round the first two values and continue from them.
    first, second = dtype.type(start), dtype.type(start + step)
    counted = count(run, 0, 1, size, dtype) if np.isfinite(second - first) else None
    if counted is None or (first, second) == (0, 1):
        return counted
    scaled = launch(run, codes.MULTIPLY, dtype, counted, float(second - first))
    return launch(run, codes.ADD, dtype, scaled, float(first))


def _triangle(run: Launcher, x: Buffer, *, k: int, is_lower: bool) -> Buffer | None:
    is_complex = x.dtype.kind == "c"
    if not x.size or not (is_complex or x.dtype in BUILDS):
        return None
    (height, width), index = x.shape[-2:], np.dtype(np.int32 if x.size < 2**29 else np.int64)
    rows, columns = count(run, k, 1, height, index), count(run, 0, 1, width, index)
    if rows is None or columns is None:
        return None
    sides = columns, view(rows, (height, 1), index)
    inside = launch(run, codes.LESS_EQUAL, index, *(sides if is_lower else sides[::-1]))
    return (complexes.where if is_complex else _where)(run, inside, x, 0)


def _imag(run: Launcher, x: Buffer) -> Buffer | None:
    return None if x.dtype.kind == "c" else full(run, x.shape, 0, x.dtype)


FUNCTIONS: dict[str, _Function] = {
    "abs": _unary("bu", fi=codes.ABS),
    "add": _binary(iuf=codes.ADD, b=codes.OR),
    "arange": _arange,
    "bitwise_and": _binary(biu=codes.AND),
    "bitwise_invert": _unary(iu=(codes.XOR, -1), b=(codes.XOR, 1)),
    "bitwise_left_shift": _binary(iu=codes.LEFT_SHIFT),
    "bitwise_or": _binary(biu=codes.OR),
    "bitwise_right_shift": _binary(iu=codes.RIGHT_SHIFT),
    "bitwise_xor": _binary(biu=codes.XOR),
    "ceil": _unary("biu", f=codes.CEIL),
    "clip": _clip,
    "conj": _unary("iuf"),
    "copysign": _binary(f=codes.COPYSIGN),
    "divide": _divide,
    "equal": _binary(biuf=codes.EQUAL),
    "floor": _unary("biu", f=codes.FLOOR),
    "floor_divide": _floor_divide,
    "greater": _binary(biuf=codes.LESS, swapped=True),
    "greater_equal": _binary(biuf=codes.LESS_EQUAL, swapped=True),
    "imag": _imag,
    "isfinite": _classifying(_unary(f=(codes.ABS_LESS, math.inf)), of_integers=True),
    "isinf": _classifying(_unary(f=(codes.ABS_EQUAL, math.inf)), of_integers=False),
    "isnan": _classifying(lambda run, x: _not_equal(run, x, x), of_integers=False),
    "less": _binary(biuf=codes.LESS),
    "less_equal": _binary(biuf=codes.LESS_EQUAL),
    "logical_and": _binary(b=codes.AND),
    "logical_not": _unary(b=(codes.XOR, 1)),
    "logical_or": _binary(b=codes.OR),
    "logical_xor": _binary(b=codes.XOR),
    "maximum": _maximum,
    "minimum": _minimum,
    "multiply": _multiply,
    "negative": _unary(iuf=codes.NEGATIVE),
    "not_equal": _not_equal,
    "positive": _unary("iufc"),
    "pow": _pow,
    "real": _unary("biuf"),
    "reciprocal": lambda run, x: _divide(run, 1.0, x),
    "remainder": _binary(iuf=codes.REMAINDER),
    "round": _unary("biu", f=codes.ROUND),
    "sign": _unary(fi=codes.SIGN, u=(codes.MINIMUM, 1)),
    "signbit": _unary(f=codes.SIGNBIT),
    "sqrt": _unary(f=codes.SQRT),
    "square": lambda run, x: None if x.dtype == _BOOL else _multiply(run, x, x),
    "subtract": _binary(iuf=codes.SUBTRACT),
    "tril": functools.partial(_triangle, is_lower=True),
    "triu": functools.partial(_triangle, is_lower=False),
    "trunc": _unary("biu", f=codes.TRUNC),
    "where": _where,
}

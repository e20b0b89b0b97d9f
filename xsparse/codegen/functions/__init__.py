"""The standard's elementwise functions, for every dtype, written once over the emitter."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias, cast

from array_api.extend import DType

from .._emitter import BOOL, FLOAT16, FLOAT32, Value, greater, lesser, select
from . import complexes, floats, integers, transcendental
from .complexes import Complex

Number: TypeAlias = Value | Complex
"""An element of any dtype. A float16 is its bits, so that moving one converts nothing."""

_Table: TypeAlias = dict[str, Callable[..., Number]]

_COMPARISONS: _Table = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
TRANSCENDENTAL = (
    *("exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "pow", "atan2", "hypot", "logaddexp"),
)


def _same(x: Number) -> Number:
    return x


def _always(answer: bool) -> Callable[[Value], Value]:
    return lambda x: x.emitter.number(answer, BOOL)


def _rounding(name: str) -> Callable[[Value], Value]:
    return lambda x: floats.library(name, x)


def _by_parts(function: Callable[..., Value]) -> Callable[..., Complex]:
    return lambda *operands: Complex(*map(function, *operands))


def _as_bytes(function: Callable[..., Number]) -> Callable[..., Number]:
    return lambda x, y: function(x.to("u1"), y.to("u1"))


_EXACT: _Table = {
    **dict.fromkeys(("ceil", "floor", "trunc", "round", "conj", "real", "positive"), _same),
    "abs": abs,
    "imag": lambda x: x.like(0),
    "isfinite": _always(True),
    "isinf": _always(False),
    "isnan": _always(False),
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_invert": operator.invert,
}
_ARITHMETIC: _Table = {
    **_COMPARISONS,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "square": lambda x: x * x,
}
_BOOLEANS: _Table = {
    **_EXACT,
    **{name: _as_bytes(function) for name, function in _COMPARISONS.items()},
    **dict.fromkeys(("add", "maximum", "logical_or"), operator.or_),
    **dict.fromkeys(("multiply", "minimum", "logical_and"), operator.and_),
    "logical_xor": operator.xor,
    "logical_not": operator.invert,
}
_INTEGERS: _Table = {
    **_EXACT,
    **_ARITHMETIC,
    "bitwise_left_shift": integers.left_shift,
    "bitwise_right_shift": integers.right_shift,
    "floor_divide": integers.floor_divide,
    "floor_divide_by_number": integers.floor_divide_by_number,
    "maximum": greater,
    "minimum": lesser,
    "mixed_order": integers.mixed_order,
    "pow": integers.power,
    "remainder": integers.remainder,
    "sign": integers.sign,
}
_FLOATS: _Table = {
    **_ARITHMETIC,
    **dict.fromkeys(("conj", "real", "positive"), _same),
    **{name: _rounding(name) for name in ("ceil", "floor", "trunc")},
    **{name: getattr(transcendental, name) for name in TRANSCENDENTAL},
    "abs": abs,
    "complex": Complex,
    "copysign": floats.copysign,
    "divide": operator.truediv,
    "floor_divide": floats.floor_divide,
    "half_power": floats.half_power,
    "imag": lambda x: x.like(0),
    "isfinite": floats.isfinite,
    "isinf": floats.isinf,
    "isnan": floats.isnan,
    "maximum": floats.maximum,
    "minimum": floats.minimum,
    "nextafter": floats.nextafter,
    "reciprocal": lambda x: 1 / x,
    "remainder": floats.remainder,
    "round": _rounding("rint"),
    "sign": floats.sign,
    "signbit": floats.signbit,
    "sqrt": floats.sqrt,
}
_COMPLEX: _Table = {
    **{name: getattr(complexes, name) for name in TRANSCENDENTAL if hasattr(complexes, name)},
    "abs": complexes.magnitude,
    "add": _by_parts(operator.add),
    "conj": lambda z: Complex(z.real, -z.imag),
    "divide": complexes.divide,
    "equal": complexes.equal,
    "greater": lambda x, y: complexes.precedes(y, x, False),
    "greater_equal": lambda x, y: complexes.precedes(y, x, True),
    "imag": operator.attrgetter("imag"),
    "isfinite": lambda z: floats.isfinite(z.real) & floats.isfinite(z.imag),
    "isinf": lambda z: floats.isinf(z.real) | floats.isinf(z.imag),
    "isnan": complexes.has_nan,
    "less": lambda x, y: complexes.precedes(x, y, False),
    "less_equal": lambda x, y: complexes.precedes(x, y, True),
    "log2": complexes.log_to_base(2),
    "log10": complexes.log_to_base(10),
    "maximum": lambda x, y: choose(complexes.has_nan(x) | complexes.precedes(y, x, True), x, y),
    "minimum": lambda x, y: choose(complexes.has_nan(x) | complexes.precedes(x, y, True), x, y),
    "multiply": complexes.multiply,
    "negative": _by_parts(operator.neg),
    "not_equal": lambda x, y: ~complexes.equal(x, y),
    "positive": _same,
    "pow": complexes.power,
    "real": operator.attrgetter("real"),
    "reciprocal": complexes.reciprocal,
    "round": _by_parts(_rounding("rint")),
    "sign": complexes.sign,
    "sqrt": complexes.sqrt,
    "square": lambda z: complexes.multiply(z, z),
    "subtract": _by_parts(operator.sub),
}
_BY_KIND = {"b": _BOOLEANS, "i": _INTEGERS, "u": _INTEGERS, "f": _FLOATS, "c": _COMPLEX}

_COSTS = dict.fromkeys(
    ("divide", "floor_divide", "half_power", "reciprocal", "remainder", "sqrt"), 4
)
_COSTS |= {"scalar": 0, "spmv": 100}

NAMES = frozenset(name for table in _BY_KIND.values() for name in table)


def cost(name: str, dtype: DType) -> int:
    """Estimate the work of a function or an instruction, in additions."""
    own = 12 if name in TRANSCENDENTAL else _COSTS.get(name, 1)
    return own * (4 if dtype.kind == "c" or dtype == FLOAT16 else 1)


def parts(x: Number) -> tuple[Value, ...]:
    """Return the one or two values that make up an element."""
    return x if isinstance(x, Complex) else (x,)


def from_parts(values: Sequence[Value]) -> Number:
    """Undo `parts`."""
    return values[0] if len(values) == 1 else Complex(*values)


def choose(condition: Value, x: Number, y: Number) -> Number:
    """Do ``where``."""
    return from_parts([select(condition, *pair) for pair in zip(parts(x), parts(y), strict=True)])


def compute(name: str, dtype: DType, operands: Sequence[Number]) -> Number:
    """Apply a function to operands of `dtype`."""
    if dtype != FLOAT16:
        return _BY_KIND[dtype.kind][name](*operands)
    halves = cast("Sequence[Value]", operands)
    wide = [floats.from_half(x) for x in halves]
    if name == "nextafter":
        return floats.next_bits(halves[0], wide[0], wide[1], nan=0x7E00)
    result = cast("Value", _FLOATS[name](*wide))
    return result if result.dtype == BOOL else floats.to_half(result)


def convert(x: Number, source: DType, target: DType) -> Number:
    """Do ``astype``."""
    if isinstance(x, Complex):
        if target == BOOL:
            return (x.real != 0) | (x.imag != 0)
        return Complex(*(part.to(target.char.lower()) for part in x))
    x = floats.from_half(x) if source == FLOAT16 else x
    if target.kind == "c":
        real = x.to(target.char.lower())
        return Complex(real, real.like(0))
    if target == FLOAT16:  # An integer that float32 must round is beyond float16 anyway.
        return floats.to_half(x if x.dtype.kind == "f" else x.to(FLOAT32))
    return (
        floats.to_integer(x, target) if source.kind == "f" and target.kind in "iu" else x.to(target)
    )

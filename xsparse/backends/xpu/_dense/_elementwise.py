"""Elementwise functions whose special cases dpnp answers differently."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import dpnp

_UNDEFINED = complex(math.nan, math.nan)  # What NumPy makes of a complex zero to a negative power.


def _where(*operands: Any) -> dpnp.ndarray:
    """Copy reversed operands first. Beside a broadcast one, dpnp reads outside their memory."""
    return dpnp.where(*(x.copy(order="C") if _is_reversed(x) else x for x in operands))


def _is_reversed(x: Any) -> bool:
    return isinstance(x, dpnp.ndarray) and min(x.get_array().strides, default=0) < 0


def _floor_divide(x1: Any, x2: Any) -> dpnp.ndarray:
    """Agree with `remainder`, where dpnp floors a rounded quotient: ``1.0 // 0.1`` is 9."""
    floored = dpnp.floor_divide(x1, x2)
    if floored.dtype.kind != "f":
        return floored
    if floored.dtype == dpnp.float16:
        wide = (
            x.astype(dpnp.float32) if hasattr(x, "astype") else float(dpnp.float16(x))
            for x in (x1, x2)
        )
        return _floor_divide(*wide).astype(dpnp.float16)
    exact = dpnp.rint((x1 - dpnp.remainder(x1, x2)) / x2)
    return _where(dpnp.isfinite(exact), dpnp.copysign(exact, floored), floored)


def _pow(x1: Any, x2: Any) -> dpnp.ndarray:
    result = dpnp.pow(x1, x2)
    kind, is_array = result.dtype.kind, isinstance(x2, dpnp.ndarray)
    if kind == "i" and result.size and (x2.min() if is_array else x2) < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")
    if kind != "c":
        return result
    result = _where((x1 == 0) & (x2.real < 0), _UNDEFINED, result)
    if is_array:
        return _where(x2 == 0, 1, result)
    return dpnp.ones_like(result) if x2 == 0 else result


def _reciprocal(x: dpnp.ndarray) -> dpnp.ndarray:
    result = dpnp.reciprocal(x)
    return _where(x == 0, _UNDEFINED, result) if x.dtype.kind == "c" else result


def _right_shift(x1: Any, x2: Any) -> dpnp.ndarray:
    """Keep the sign, as NumPy does, when the count is negative."""
    if dpnp.result_type(x1, x2).kind == "i":
        x2 = (127 if x2 < 0 else x2) if isinstance(x2, int) else _where(x2 < 0, 127, x2)
    return dpnp.bitwise_right_shift(x1, x2)


def _acosh(x: dpnp.ndarray) -> dpnp.ndarray:
    result = dpnp.acosh(x)
    if x.dtype.kind != "c":
        return result
    return _where((x.real == 0) & dpnp.isnan(x.imag), complex(math.nan, math.pi / 2), result)


def _odd_inverse(name: str, sign: int, x: dpnp.ndarray) -> dpnp.ndarray:
    """Take a step of Newton's method near zero, where dpnp's complex logarithms lose digits."""
    result = getattr(dpnp, f"a{name}")(x)
    if x.dtype.kind != "c":
        return result
    slope = 1 + sign * x * x
    slope = dpnp.sqrt(slope) if name.startswith("sin") else slope
    refined = result - (getattr(dpnp, name)(result) - x) * slope
    refined.real[...] = dpnp.copysign(refined.real, x.real)
    refined.imag[...] = dpnp.copysign(refined.imag, x.imag)
    return _where(dpnp.abs(x) < 0.5, refined, result)


def _expm1(x: dpnp.ndarray) -> dpnp.ndarray:
    result = dpnp.expm1(x)
    # The standard wants no negative zero in the real part.
    return result + complex(0.0, -0.0) if x.dtype.kind == "c" else result


def _tanh(x: dpnp.ndarray) -> dpnp.ndarray:
    result = dpnp.tanh(x)
    if x.dtype.kind == "c":
        result.real[...] = _where(x.real == 0, x.real, result.real)
        result.imag[...] = _where(dpnp.isinf(x.real), dpnp.copysign(0.0, x.imag), result.imag)
    return result


def _tan(x: dpnp.ndarray) -> dpnp.ndarray:
    result = dpnp.tan(x)
    if x.dtype.kind == "c":
        result.imag[...] = _where(x.imag == 0, x.imag, result.imag)
    return result


REPLACEMENTS: dict[str, Callable[..., Any]] = {
    "acosh": _acosh,
    "asin": functools.partial(_odd_inverse, "sin", -1),
    "asinh": functools.partial(_odd_inverse, "sinh", 1),
    "atan": functools.partial(_odd_inverse, "tan", 1),
    "atanh": functools.partial(_odd_inverse, "tanh", -1),
    "bitwise_right_shift": _right_shift,
    "expm1": _expm1,
    "floor_divide": _floor_divide,
    "pow": _pow,
    "reciprocal": _reciprocal,
    "tan": _tan,
    "tanh": _tanh,
    "where": _where,
    # dpnp returns the operand, or a view of it, where every other function gives a new array.
    "imag": lambda x: x.imag.copy(),
    "real": lambda x: x.real.copy(),
    "round": lambda x: dpnp.round(x) if x.dtype.kind in "fc" else x.copy(),
}

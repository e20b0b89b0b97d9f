"""Checks, promotes and runs an elementwise call.

NumPy's ufuncs are the table of dtype rules: they agree with the standard wherever it speaks. A
backend is only ever given the combinations of dtypes that the standard defines.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _creation, _dtypes, _operands
from .._array import Array, wrap
from .._device import Device
from .._dtypes import DType, Number, Promotable, Scalar, python_scalar
from .._router import delegate
from .._shapes import LARGE, broadcast, check_fits
from .._typing import Buffer, DenseFunction

Operand: TypeAlias = Array | Scalar
_Function: TypeAlias = Callable[..., Array]

_COMPARISONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
_EXACT_IN_FLOAT64 = -(2**53), 2**53
# NumPy truncates an integer's reciprocal and dpnp does not, so neither answer is given.
_FLOATING_ONLY = {"reciprocal"}


class _Plan(NamedTuple):
    inputs: tuple[DType, ...]
    output: DType
    direct: bool  # No array needs casting before the backend sees it.


def _resolve(name: str, types: tuple[Promotable, ...]) -> tuple[DType, ...]:
    common = _dtypes.promote(True, *types)
    if name == "where":
        common = _dtypes.promote(True, *types[1:])
        return _dtypes.bool_, common, common, common
    if name.startswith("logical_"):
        return (_dtypes.bool_,) * (len(types) + 1)
    if name in ("real", "imag"):
        return common, _dtypes.real_dtype(common)
    if name == "round":
        return common, common
    if name in _FLOATING_ONLY and common.kind not in "fc":
        raise TypeError
    if all(isinstance(each, type) for each in types):
        types = (common,) * len(types)
    return getattr(np, name).resolve_dtypes((*types, None))  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=None, typed=True)
def _plan(name: str, has_float64: bool, *types: Promotable) -> _Plan:
    try:
        resolved = [_dtypes.as_dtype(dtype) for dtype in _resolve(name, types)]
    except TypeError:
        given = " and ".join(getattr(each, "__name__", str(each)) for each in types)
        raise TypeError(f"{name} is not defined for {given}; convert with astype") from None
    *inputs, output = (_dtypes.narrowed(dtype, has_float64) for dtype in resolved)
    pairs = [pair for pair in zip(types, inputs, strict=True) if not isinstance(pair[0], type)]
    # A Python number takes its dtype from an array beside it, and where's condition is not one.
    anchored = any(source == target for source, target in pairs[name == "where" :])
    direct = anchored and not any(_dtypes.needs_cast(*pair) for pair in pairs)  # type: ignore[arg-type]
    return _Plan(tuple(inputs), output, direct)


# The next three look for the backend's function among the device's shortcuts, where `apply` has
# left it if the operands' types need no conversion. Whatever is unusual falls through to `apply`.


def unary(function: _Function, x: Array) -> Array:
    """Do the public `function` of one array."""
    if type(x) is Array:
        buffer, device = x._data, x._device
        call = device._shortcuts.get((function, buffer.dtype))
        if call is not None and buffer.size < LARGE:
            return wrap(call(buffer), device)
    return apply(function, _operands.as_array(x))


def binary(function: _Function, x1: Operand, x2: Operand) -> Array:
    """Do the public `function` of two operands."""
    if type(x1) is Array and type(x2) is Array:
        left, right, device = x1._data, x2._data, x1._device
        call = device._shortcuts.get((function, left.dtype, right.dtype))
        if call is not None and x2._device is device:
            same = left.shape == right.shape
            if (left.size if same else math.prod(broadcast(left.shape, right.shape))) < LARGE:
                return wrap(call(left, right), device)
    elif type(x1) is Array:
        left, device = x1._data, x1._device
        call = device._shortcuts.get((function, left.dtype, type(x2)))
        if call is not None and left.size < LARGE and (type(x2) is float or _holds(left, x2)):
            return wrap(call(left, x2), device)
    elif type(x2) is Array:
        right, device = x2._data, x2._device
        call = device._shortcuts.get((function, type(x1), right.dtype))
        if call is not None and right.size < LARGE and (type(x1) is float or _holds(right, x1)):
            return wrap(call(x1, right), device)
    return apply(function, x1, x2)


def ternary(function: _Function, x1: Operand, x2: Operand, x3: Operand) -> Array:
    """Do the public `function` of three operands."""
    if type(x1) is Array and type(x2) is Array and type(x3) is Array:
        device, a, b, c = x1._device, x1._data, x2._data, x3._data
        call = device._shortcuts.get((function, a.dtype, b.dtype, c.dtype))
        alike = device is x2._device is x3._device and a.shape == b.shape == c.shape
        if call is not None and alike and a.size < LARGE:
            return wrap(call(a, b, c), device)
    return apply(function, x1, x2, x3)


def update(name: str, x: Array, other: object) -> bool:
    """Have the backend do ``x op= other`` in one step, if it can and nothing needs converting."""
    buffer, device = x._data, x._device
    operand: Buffer | float
    kind: Promotable
    if type(other) is Array and other._device is device:
        operand, kind = other._data, other._data.dtype
        if operand.shape != buffer.shape and broadcast(buffer.shape, operand.shape) != buffer.shape:
            return False
    elif type(other) is float or (type(other) is int and _holds(buffer, other)):
        operand, kind = float(other) if buffer.dtype.kind in "fc" else other, type(other)
    else:
        return False
    if not _keeps_dtype(name, device.has_float64, buffer.dtype, kind):  # type: ignore[arg-type]
        return False
    return device._backend.update(name, buffer, operand)


@functools.lru_cache(maxsize=None, typed=True)
def _keeps_dtype(name: str, has_float64: bool, dtype: DType, other: Promotable) -> bool:
    plan = _plan(name, has_float64, dtype, other)
    return plan.direct and plan.output == dtype


def _holds(buffer: Buffer, number: Number) -> bool:
    least, greatest = _dtypes.INTEGER_RANGE.get(buffer.dtype, _EXACT_IN_FLOAT64)
    return least <= number <= greatest  # type: ignore[no-any-return]


def apply(function: _Function, *operands: Operand) -> Array:
    """Do the public `function` of any operands."""
    name = function.__name__
    given, device = _operands.gathered(operands)
    types = tuple(map(_operands.type_of, given))
    plan = _plan(name, device.has_float64, *types)
    arrays = [each for each in given if isinstance(each, Array)]
    shape = broadcast(*(array.shape for array in arrays))
    if any(array.format != "dense" for array in arrays):
        return delegate("elementwise", function, *_without_numpy_scalars(given, plan, device))
    check_fits(shape, plan.output, device)
    if name in _COMPARISONS and (answer := _constant_comparison(name, given, plan)) is not None:
        return _creation.full(shape, answer, device=device)
    # Read together, since another thread's `xs.fuse` may replace both at any moment.
    functions, shortcuts = device._functions, device._shortcuts
    call = functions[name]
    if plan.direct and not any(each is complex for each in types):
        shortcuts[function, *types] = _converting_numbers(call, types, plan.inputs)
    pairs = zip(given, plan.inputs, strict=True)
    return wrap(call(*[_converted(each, dtype, plan, device) for each, dtype in pairs]), device)


def _converting_numbers(
    call: DenseFunction, types: Sequence[Promotable], inputs: Sequence[DType]
) -> DenseFunction:
    """Let a shortcut give the backend the very number that `_converted` would."""
    for place, (given, dtype) in enumerate(zip(types, inputs, strict=True)):
        if isinstance(given, type) and given is not (kind := _dtypes.PYTHON_TYPE[dtype.kind]):
            return (lambda x, n: call(x, kind(n))) if place else (lambda n, x: call(kind(n), x))
    return call


def _converted(operand: Any, dtype: DType, plan: _Plan, device: Device) -> object:
    if plan.direct and isinstance(operand, Array):
        return operand._data
    if plan.direct and type(operand) in (int, float, complex):
        return python_scalar(operand, dtype)
    return _operands.with_dtype(operand, dtype, device)._data


def _without_numpy_scalars(given: Sequence[Operand], plan: _Plan, device: Device) -> list[Operand]:
    """Replace NumPy's scalars by Python's, giving the arrays the dtype that they called for."""
    if not any(isinstance(each, np.generic) for each in given):
        return list(given)
    return [
        _operands.with_dtype(each, dtype, device)
        if isinstance(each, Array)
        else python_scalar(each, dtype)
        for each, dtype in zip(given, plan.inputs, strict=True)
    ]


def _constant_comparison(name: str, given: Sequence[Operand], plan: _Plan) -> bool | None:
    """Answer a comparison with a Python int that is beyond the range of the other's dtype."""
    for place, (each, dtype) in enumerate(zip(given, plan.inputs, strict=True)):
        if isinstance(each, int) and dtype.kind in "iu":
            least, greatest = _dtypes.INTEGER_RANGE[dtype]
            if not least <= each <= greatest:
                other = given[1 - place] if isinstance(given[1 - place], int) else 0
                return bool(_COMPARISONS[name](*((other, each) if place else (each, other))))
    return None

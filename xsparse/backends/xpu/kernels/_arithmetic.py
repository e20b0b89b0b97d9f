"""Integer loops, division and search without the 64-bit divide that GPUs emulate slowly."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models

from ._declare import Array, Divisor, inline
from ._pointers import MODELS, builtin


class _Steps(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, counter: Any) -> None:
        super().__init__(f"steps_{counter}", counter)


class _StepsModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, steps: _Steps) -> None:
        counter = steps.yield_type
        bounds = [("stop", counter), ("step", counter)]
        super().__init__(manager, steps, [("next", types.EphemeralPointer(counter)), *bounds])


MODELS.register(_Steps, _StepsModel)


def _advance(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    state = context.make_helper(builder, signature.args[0], args[0])
    value = builder.load(state.next)
    result.set_valid(builder.icmp_signed("<", value, state.stop))
    result.yield_(value)
    builder.store(builder.add(value, state.step), state.next)


lower_builtin("iternext", _Steps)(iternext_impl(RefType.UNTRACKED)(_advance))


def _counting_in(counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        state = context.make_helper(builder, _Steps(counter))
        state.next = cgutils.alloca_once_value(builder, args[0])
        state.stop, state.step = args[1:]
        return state._getvalue()

    return _Steps(counter)(counter, counter, counter), emit


@builtin
def steps(_: Any, start: Any, stop: Any, step: Any) -> Any:
    """Count up like `range`, which would divide by the step. Use it only in a `for` statement."""
    return _counting_in(types.int64)


@builtin
def small_steps(_: Any, start: Any, stop: Any, step: Any) -> Any:
    """Do `steps` in 32 bits."""
    return _counting_in(types.int32)


@builtin
def narrow(_: Any, value: Any) -> Any:
    """Keep the low 32 bits. Numba computes in 64, which Arc emulates, unless the result is cut."""
    return types.int32(types.int32), lambda context, builder, signature, args: args[0]


@builtin
def like(_: Any, model: Any, value: Any) -> Any:
    """Give an integer the type of another."""
    return model(model, model), lambda context, builder, signature, args: args[1]


@builtin
def small_quotient(_: Any, dividend: Any, divisor: Any) -> Any:
    """Divide integers that are below 2**32 and not negative."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        narrow = [builder.trunc(arg, ir.IntType(32)) for arg in args]
        return builder.zext(builder.udiv(*narrow), ir.IntType(64))

    return types.int64(types.int64, types.int64), emit


@builtin
def _high_product(_: Any, left: Any, right: Any, shift: Any) -> Any:
    """Return ``left * right >> (64 + shift)``, all unsigned."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        kind = ir.FunctionType(word, [word, word])
        mul_hi = cgutils.get_or_insert_function(builder.module, kind, "_Z20__spirv_ocl_u_mul_himm")
        mul_hi.calling_convention = "spir_func"
        return builder.lshr(builder.call(mul_hi, args[:2]), args[2])

    return types.int64(types.int64, types.int64, types.int64), emit


@inline
def divide(dividend: int, divisor: Divisor) -> tuple[int, int]:
    """Return the quotient and remainder of any int64 that is not negative."""
    quotient: int = _high_product(divisor.multiplier, dividend << 1, divisor.shift)
    return quotient, dividend - quotient * divisor.value


@inline
def divisor_at(table: Array, place: int) -> Divisor:
    """Read a divisor from three consecutive entries of a table."""
    return Divisor(table[place], table[place + 1], table[place + 2])


@inline
def lower_bound(keys: Array, start: int, stop: int, key: int) -> int:
    """Find the first place in ``[start, stop)`` whose key is not below `key`, or else `stop`."""
    count = stop - start
    while count > 0:
        half = count >> 1
        start += (count - half) & -int(keys[start + half] < key)
        count = half
    return start


@inline
def gallop(keys: Array, start: int, stop: int, key: int) -> int:
    """Do what `lower_bound` does, in a time that follows the answer's distance from `start`."""
    stride = 1
    while start + stride <= stop and keys[start + stride - 1] < key:
        start += stride
        stride += stride
    return lower_bound(keys, start, min(start + stride - 1, stop), key)

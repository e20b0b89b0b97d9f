"""Explicit 32-byte vectors, since nothing vectorises a work-group of one for us."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models

from ._pointers import MODELS, builtin

VECTOR_BYTES = 32


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        # SPIR-V has no vector of more than 16 items.
        self.dtype, self.count = dtype, min(16, VECTOR_BYTES * 8 // dtype.bitwidth)
        super().__init__(f"vector_{dtype}")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        item = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(item, vector.count))


MODELS.register(_Vector, _VectorModel)


def _address(context: Any, builder: Any, array: Any, args: Any) -> Any:
    vector = context.get_value_type(_Vector(array.dtype))
    return builder.bitcast(builder.gep(args[0], [args[1]]), vector.as_pointer(array.space))


@builtin
def vector_length(_: Any, array: Any) -> Any:
    """Give the items of `array` that one vector holds, as a constant."""
    count = _Vector(array.dtype).count
    return types.int64(array), lambda context, *_: context.get_constant(types.int64, count)


@builtin
def load_vector(_: Any, array: Any, place: Any) -> Any:
    """Read the vector that starts at any item of `array`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args)
        return builder.load(address, align=array.dtype.bitwidth // 8)

    return _Vector(array.dtype)(array, types.int64), emit


@builtin
def store_vector(_: Any, array: Any, place: Any, vector: Any) -> Any:
    """Write a vector that starts at any item of `array`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args)
        builder.store(args[2], address, align=array.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.none(array, types.int64, vector), emit


@builtin
def splat(_: Any, value: Any) -> Any:
    """Make a vector of copies of `value`."""
    vector = _Vector(value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blank = context.get_value_type(vector)(ir.Undefined)
        first = builder.insert_element(blank, args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(
            first, blank, ir.VectorType(ir.IntType(32), vector.count)(None)
        )

    return vector(value), emit


@builtin
def add_vectors(_: Any, left: Any, right: Any) -> Any:
    """Return ``left + right`` for vectors of floats."""
    return left(left, left), lambda context, builder, signature, args: builder.fadd(*args)


@builtin
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """Return ``left * right + addend`` for numbers or vectors of them. Floats are rounded once."""
    is_vector = isinstance(left, _Vector)
    suffix = f"v{left.count}f{left.dtype.bitwidth}" if is_vector else f"f{left.bitwidth}"

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(left.dtype if is_vector else left, types.Integer):
            return builder.add(builder.mul(args[0], args[1]), args[2])
        kind = ir.FunctionType(args[0].type, [args[0].type] * 3)
        fma = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fma.{suffix}")
        return builder.call(fma, args)

    return left(left, left, left), emit

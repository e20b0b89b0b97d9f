"""Small arrays in a lane's registers, and the operands of a product that fill them.

An array stays in registers only if every index is a constant. In a kernel that uses sub-groups,
each loop whose bounds are constants is unrolled, so such a loop's counter is one.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba_dpex.kernel_api import AddressSpace

from ._declare import SUB_GROUP_WIDTH
from ._pointers import Pointer, builtin
from ._spirv import INT32, together

_MOST_REGISTERS = 64
ROWS, DEPTH = 8, 16  # Of the left matrix in `multiply_matrices`.


@builtin
def registers(_: Any, like: Any) -> Any:
    """Make an array of the type of `like`. Items that are not used cost nothing."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = cgutils.alloca_once(builder, ir.ArrayType(args[0].type, _MOST_REGISTERS))
        return builder.bitcast(array, args[0].type.as_pointer())

    return Pointer(like, AddressSpace.PRIVATE)(like), emit


@builtin
def widen(_: Any, value: Any) -> Any:
    """Turn the bits of a half into float32, and leave any other float as it is.

    A kernel sees float16 as int16, and bfloat16 as uint16.
    """
    if value.bitwidth != 16:
        return value(value), lambda context, builder, signature, args: args[0]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if value.signed:
            return builder.fpext(builder.bitcast(args[0], ir.HalfType()), ir.FloatType())
        return builder.bitcast(builder.shl(builder.zext(args[0], INT32), INT32(16)), ir.FloatType())

    return types.float32(value), emit


@builtin
def zero_unless(_: Any, condition: Any, value: Any) -> Any:
    """Choose between a value and zero, with no branch around the load that gives it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], args[1], args[1].type(0))

    return value(types.boolean, value), emit


def _vector(builder: Any, array: Any, count: int, in_twos: bool) -> Any:
    def item(place: int) -> Any:
        return builder.load(builder.gep(array, [INT32(place)]))

    def two(place: int) -> Any:
        low, high = (builder.zext(item(2 * place + half), INT32) for half in range(2))
        return builder.or_(low, builder.shl(high, INT32(16)))

    items = [(two if in_twos else item)(place) for place in range(count)]
    vector = ir.VectorType(items[0].type, count)(ir.Undefined)
    for place, value in enumerate(items):
        vector = builder.insert_element(vector, value, INT32(place))
    return vector


def matrix_multiplier(width: int) -> Any:
    """Make ``multiply_matrices(left, right, sums, like)`` for XMX in sub-groups of `width`.

    It adds the product of two matrices, of halves as in the array `like`, to the float32 `sums`. A
    lane holds one column of `right`, and the `ROWS` sums of that column. Of each row of `left` it
    holds ``DEPTH / width`` adjacent items. Two halves may come as one word.
    """

    @builtin
    def multiply_matrices(_: Any, left: Any, right: Any, sums: Any, like: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            # As one vector, or the compiler moves each sum in and out of place for every product.
            totals = builder.bitcast(args[2], ir.VectorType(ir.FloatType(), ROWS).as_pointer())
            operands = (
                _vector(builder, args[0], ROWS, in_twos=width * left.dtype.bitwidth < 16 * DEPTH),
                _vector(builder, args[1], DEPTH // 2, in_twos=right.dtype.bitwidth == 16),
                builder.load(totals, align=4),
            )
            half = "f16" if like.dtype.signed else "bf16"
            name = f"intel_sub_group_{half}_{half}_matrix_mad_k16"
            mangled = "Dv8_iS_Dv8_f" if width < SUB_GROUP_WIDTH else ""  # S_ repeats a type.
            result = together(builder, name, operands[2].type, *operands, mangled=mangled)
            builder.store(result, totals, align=4)
            return context.get_dummy_value()

        return types.none(left, right, sums, like), emit

    return multiply_matrices

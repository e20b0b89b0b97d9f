"""The Numba types of kernel arguments.

A numba-dpex array costs five kernel arguments and a test for a negative index at every access. Our
arrays are contiguous and our indices checked, so a kernel takes bare pointers instead.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, type_callable
from numba_dpex.core.descriptor import dpex_kernel_target
from numba_dpex.kernel_api import AddressSpace

MODELS = dpex_kernel_target.target_context.data_model_manager


def builtin(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a function that is typed by `definition`, which also returns its LLVM emitter."""
    declared: Callable[..., Any] = intrinsic(target="spirv")(definition)
    return declared


class Pointer(types.Type):  # type: ignore[misc]
    """The address of `dtype` items. `solo` marks the local memory of a work-group of one."""

    def __init__(self, dtype: Any, space: int = AddressSpace.GLOBAL, solo: bool = False) -> None:
        self.dtype, self.space, self.solo = dtype, int(space), solo
        super().__init__(f"pointer_{dtype}_{self.space}_{solo}")


class IndexPointer(types.Type):  # type: ignore[misc]
    """The address of int32 or int64 items, and a flag that is set for int64."""

    dtype = types.int64

    def __init__(self) -> None:
        super().__init__("index_pointer")


class _PointerModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pointer: Pointer) -> None:
        item = manager.lookup(pointer.dtype).get_data_type()
        super().__init__(manager, pointer, item.as_pointer(pointer.space))


class _IndexPointerModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pointer: IndexPointer) -> None:
        fields = [("address", Pointer(types.int32)), ("is_wide", types.int64)]
        super().__init__(manager, pointer, fields)


MODELS.register(Pointer, _PointerModel)
MODELS.register(IndexPointer, _IndexPointerModel)


@type_callable(operator.getitem)  # type: ignore[untyped-decorator]
def _type_load(context: Any) -> Any:
    return lambda array, place: array.dtype if isinstance(array, Pointer | IndexPointer) else None


@type_callable(operator.setitem)  # type: ignore[untyped-decorator]
def _type_store(context: Any) -> Any:
    def typer(array: Any, place: Any, value: Any) -> Any:
        return types.none if isinstance(array, Pointer | IndexPointer) else None

    return typer


@type_callable(operator.add)  # type: ignore[untyped-decorator]
def _type_advance(context: Any) -> Any:
    return lambda array, places: array if isinstance(array, Pointer) else None


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    place = context.cast(builder, args[1], signature.args[1], types.int64)
    return builder.gep(args[0], [place], inbounds=True)


def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(context, builder, signature, args))


def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = context.cast(builder, args[2], signature.args[2], signature.args[0].dtype)
    builder.store(value, _address(context, builder, signature, args))
    return context.get_dummy_value()


def _index_addresses(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any, Any]:
    narrow, flag = (builder.extract_value(args[0], field) for field in range(2))
    wide = builder.bitcast(narrow, ir.IntType(64).as_pointer(narrow.type.addrspace))
    return (
        builder.icmp_signed("!=", flag, flag.type(0)),
        _address(context, builder, signature, (wide, args[1])),
        _address(context, builder, signature, (narrow, args[1])),
    )


def _load_index(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    is_wide, wide, narrow = _index_addresses(context, builder, signature, args)
    loaded = []
    with builder.if_else(is_wide) as (if_wide, if_narrow):
        with if_wide:
            loaded.append((builder.load(wide), builder.block))
        with if_narrow:
            loaded.append((builder.sext(builder.load(narrow), ir.IntType(64)), builder.block))
    result = builder.phi(ir.IntType(64))
    for value, block in loaded:
        result.add_incoming(value, block)
    return result


def _store_index(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    is_wide, wide, narrow = _index_addresses(context, builder, signature, args)
    value = context.cast(builder, args[2], signature.args[2], types.int64)
    with builder.if_else(is_wide) as (if_wide, if_narrow):
        with if_wide:
            builder.store(value, wide)
        with if_narrow:
            builder.store(builder.trunc(value, ir.IntType(32)), narrow)
    return context.get_dummy_value()


lower_builtin(operator.add, Pointer, types.Integer)(_address)
lower_builtin(operator.getitem, Pointer, types.Integer)(_load)
lower_builtin(operator.setitem, Pointer, types.Integer, types.Any)(_store)
lower_builtin(operator.getitem, IndexPointer, types.Integer)(_load_index)
lower_builtin(operator.setitem, IndexPointer, types.Integer, types.Any)(_store_index)


@builtin
def retype(_: Any, array: Any, like: Any) -> Any:
    """See `array` as items of another array's dtype, or of a NumPy scalar type."""
    result = Pointer(like.dtype, array.space)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(array, like), emit


@builtin
def retype_as(_: Any, array: Any, value: Any) -> Any:
    """See `array` as items of the type of `value`."""
    result = Pointer(value, array.space)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(array, value), emit


@builtin
def index_parts(_: Any, indices: Any) -> Any:
    """Split `Indices` into a pointer to int32, and a flag that is set if they are really int64."""
    result = types.Tuple([Pointer(types.int32), types.int64])

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fields = [builder.extract_value(args[0], field) for field in range(2)]
        return context.make_tuple(builder, result, fields)

    return result(indices), emit


@builtin
def item_size(_: Any, array: Any) -> Any:
    """Give the bytes in an item of `array`, as a constant."""
    size = array.dtype.bitwidth // 8
    return types.int64(array), lambda context, *_: context.get_constant(types.int64, size)


@builtin
def is_solo(_: Any, scratch: Any) -> Any:
    """Tell, as a constant, whether this build is for work-groups of one."""
    solo = scratch.solo
    return types.boolean(scratch), lambda context, *_: context.get_constant(types.boolean, solo)


@builtin
def from_bits(_: Any, array: Any, bits: Any) -> Any:
    """Make an item of `array`'s dtype from the low bits of an integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        low = builder.trunc(args[1], ir.IntType(array.dtype.bitwidth))
        return builder.bitcast(low, context.get_value_type(array.dtype))

    return array.dtype(array, types.int64), emit

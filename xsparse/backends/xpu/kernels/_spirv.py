"""SPIR-V instructions that numba-dpex has no function for. Its translator knows them by name."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ._pointers import builtin

INT32 = ir.IntType(32)
WORK_GROUP, SUB_GROUP = INT32(2), INT32(3)  # Scopes.
_ACQUIRE_RELEASE, _LOCAL_MEMORY, _GLOBAL_MEMORY = 0x8, 0x100, 0x200
_MANGLED = {"i16": "s", "i32": "i", "i64": "l", "float": "f", "double": "d"}


def _mangled(kind: Any) -> str:
    if isinstance(kind, ir.VectorType):
        return f"Dv{kind.count}_{_mangled(kind.element)}"
    return _MANGLED[str(kind)]


def together(builder: Any, name: str, result: Any, *arguments: Any, mangled: str = "") -> Any:
    """Emit a call that lanes make together, which the optimiser must not move into a branch."""
    kinds = [argument.type for argument in arguments]
    symbol = f"_Z{len(name)}{name}{mangled or ''.join(map(_mangled, kinds))}"
    declared = ir.FunctionType(result, kinds)
    function = cgutils.get_or_insert_function(builder.module, declared, symbol)
    function.calling_convention = "spir_func"
    function.attributes.add("convergent")
    function.attributes.add("nounwind")
    return builder.call(function, arguments)


def _barrier(memory: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fence = INT32(_ACQUIRE_RELEASE | memory)
        together(builder, "__spirv_ControlBarrier", ir.VoidType(), WORK_GROUP, WORK_GROUP, fence)
        return context.get_dummy_value()

    return types.none(), emit


@builtin
def local_barrier(_: Any) -> Any:
    """Wait for the work-group, and for its writes to local memory."""
    return _barrier(_LOCAL_MEMORY)


@builtin
def full_barrier(_: Any) -> Any:
    """Wait for the work-group, and for all its writes."""
    return _barrier(_LOCAL_MEMORY | _GLOBAL_MEMORY)


@builtin
def fetch_add(_: Any, counts: Any, place: Any, amount: Any) -> Any:
    """Add to an integer atomically, and return what it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", builder.gep(args[0], [args[1]]), args[2], "monotonic")

    return counts.dtype(counts, types.int64, counts.dtype), emit


@builtin
def count_ones(_: Any, bits: Any) -> Any:
    """Count the set bits among an integer's lowest 32."""
    return types.int32(types.int32), lambda context, builder, _, args: builder.ctpop(args[0])


@builtin
def lowest_bit(_: Any, bits: Any) -> Any:
    """Find the lowest set bit among an integer's lowest 32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int32(types.int32), emit

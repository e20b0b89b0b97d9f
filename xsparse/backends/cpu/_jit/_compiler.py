"""Compiles one variant of a loop, with Numba, to an object file that needs only the C library."""

from __future__ import annotations

import functools
import inspect
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import extending, types

from . import _target
from ._job import Variant
from ._sharing import entry_points
from ._source import Intrinsic, callees
from .emit import Items, integer

# Without exceptions or reference counts, the code calls nothing in Numba or Python.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compile_loop(body: FunctionType, variant: Variant) -> bytes:
    """Return an object file whose entry points work through a job's chunks."""
    names = list(inspect.signature(body).parameters)[3 + len(variant.kinds) :]
    constants = dict(variant.constants)
    signature = (
        *[types.int64] * 3,
        *(types.int64 if kind is None else _pointer(kind) for kind in variant.kinds),
        *(types.literal(int(constants[name])) for name in names),
    )
    compiled = numba.njit(no_cpython_wrapper=True, **_OPTIONS)(_bound(body))
    compiled.compile(types.void(*signature))
    result = compiled.overloads[signature]
    module = llvm.parse_assembly(result.library.get_llvm_str())
    prototype = result.target_context.call_conv.get_function_type(types.void, signature)
    entry = entry_points(result.fndesc.mangled_name, prototype, len(variant.kinds))
    entry.triple, entry.data_layout = module.triple, module.data_layout
    module.link_in(llvm.parse_assembly(str(entry)))
    return bytes(_target.machine().emit_object(module))


def _pointer(dtype: Any) -> Any:
    return types.CPointer(numba.from_dtype(dtype))


def _bound(function: FunctionType) -> FunctionType:
    """Copy `function`, with Numba's versions of the helpers and intrinsics that it calls."""
    names = function.__globals__ | {name: _lowered(each) for name, each in callees(function)}
    return FunctionType(function.__code__, names)


@functools.cache
def _lowered(callee: Any) -> Any:
    if not isinstance(callee, Intrinsic):
        return extending.register_jitable(forceinline=True, **_OPTIONS)(_bound(callee))
    signature = inspect.signature(callee.emit)
    result = types.void if signature.return_annotation == "None" else types.int64

    def generate(context: Any, builder: Any, site: Any, values: Any) -> Any:
        def operand(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.IntegerLiteral):
                return integer(kind.literal_value)
            if isinstance(kind, types.CPointer):
                element = context.get_data_type(kind.dtype)
                return Items(value, element, context.get_abi_sizeof(element))
            return context.cast(builder, value, kind, types.int64)

        value = callee.emit(builder, *map(operand, site.args, values))
        return context.get_dummy_value() if value is None else value

    def resolve(_context: Any, *kinds: Any) -> Any:
        return result(*kinds), generate

    resolve.__dict__["__signature__"] = signature
    return extending.intrinsic(prefer_literal=True)(resolve)

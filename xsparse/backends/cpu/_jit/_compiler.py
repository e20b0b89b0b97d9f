"""Compiles one variant of a loop, with Numba, to an object file that needs only the C library.

Numba has no public way to do that. All that we use of its internals is in this file, and
``tests/cpu/test_private_parts.py`` names it.
"""

from __future__ import annotations

import functools
import inspect
import itertools
from types import FunctionType

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import extending, types
from numba.core.base import BaseContext
from numba.core.typing import Signature

from . import _target
from ._source import RUN_CHUNK, Intrinsic, Kind, PerThread, callees
from .emit import Builder, Items, Value, integer

# Without exceptions or reference counts, the code calls nothing in Numba or Python.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INT = ir.IntType(64)


def compile_loop(body: FunctionType, kinds: list[Kind], constants: dict[str, int]) -> bytes:
    """Return an object file that exports `RUN_CHUNK`."""
    names = list(inspect.signature(body).parameters)[3 + len(kinds) :]
    signature = (
        *[types.int64] * 3,
        *map(_numba_type, kinds),
        *(types.literal(int(constants[name])) for name in names),
    )
    module, callee = _compile(body, *signature)
    entry = _write_run_chunk(callee, kinds)
    entry.triple, entry.data_layout = module.triple, module.data_layout
    module.link_in(llvm.parse_assembly(str(entry)))
    return bytes(_target.machine().emit_object(module))


def _numba_type(kind: Kind) -> types.Type:
    if kind is None:
        return types.int64
    return types.CPointer(numba.from_dtype(kind.dtype if isinstance(kind, PerThread) else kind))


def _compile(function: FunctionType, *signature: types.Type) -> tuple[llvm.ModuleRef, ir.Function]:
    """Return a function's optimised code, and its declaration in an empty module."""
    # `NUMBA_DISABLE_JIT` is for debugging the user's functions. Ours cannot run as Python.
    is_disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
    try:
        compiled = numba.njit(no_cpython_wrapper=True, **_OPTIONS)(_bound(function))
        compiled.compile(types.void(*signature))
    finally:
        numba.config.DISABLE_JIT = is_disabled
    result = compiled.overloads[signature]
    prototype = result.target_context.call_conv.get_function_type(types.void, signature)
    declaration = ir.Function(ir.Module(), prototype, result.fndesc.mangled_name)
    return llvm.parse_assembly(result.library.get_llvm_str()), declaration


def _write_run_chunk(body: ir.Function, kinds: list[Kind]) -> ir.Module:
    """Write the function that `run_chunks` calls, which reads the fields that `Loop` gives it."""
    prototype = ir.FunctionType(ir.VoidType(), [_INT.as_pointer(), _INT, _INT])
    function = ir.Function(body.module, prototype, RUN_CHUNK)
    first_field, chunk, slot = function.args
    builder = ir.IRBuilder(function.append_basic_block())
    fields = (builder.load(builder.gep(first_field, [integer(at)])) for at in itertools.count())

    length, step = next(fields), next(fields)
    start = builder.mul(chunk, step)
    stop = builder.add(start, step)
    stop = builder.select(builder.icmp_signed("<", stop, length), stop, length)
    # Numba's functions take a place for the result and one for an exception first.
    arguments = [*(builder.alloca(each.type.pointee) for each in body.args[:2]), chunk, start, stop]
    for kind, parameter in zip(kinds, body.args[5:], strict=False):
        value = next(fields)
        if isinstance(kind, PerThread):
            value = builder.add(value, builder.mul(slot, next(fields)))
        arguments.append(value if kind is None else builder.inttoptr(value, parameter.type))
    arguments += [integer(0)] * (len(body.args) - len(arguments))  # Constants are compiled in.
    builder.call(body, arguments)
    builder.ret_void()
    return body.module


def _bound(function: FunctionType) -> FunctionType:
    """Copy `function`, with Numba's versions of the helpers and intrinsics that it calls."""
    names = function.__globals__ | {name: _lowered(each) for name, each in callees(function)}
    return FunctionType(function.__code__, names)


@functools.cache
def _lowered(callee: FunctionType | Intrinsic) -> object:
    if not isinstance(callee, Intrinsic):
        return extending.register_jitable(forceinline=True, **_OPTIONS)(_bound(callee))
    signature = inspect.signature(callee.emit)
    results = {"None": types.void, "Items": types.CPointer(types.int64)}
    result = results.get(signature.return_annotation, types.int64)

    def generate(context: BaseContext, builder: Builder, site: Signature, values: Value) -> Value:
        def operand(kind: types.Type, value: Value) -> Value:
            if isinstance(kind, types.IntegerLiteral):
                return integer(kind.literal_value)
            if isinstance(kind, types.CPointer):
                element = context.get_data_type(kind.dtype)
                return Items(value, element, context.get_abi_sizeof(element))
            return context.cast(builder, value, kind, types.int64)

        value = callee.emit(builder, *map(operand, site.args, values))
        value = value.pointer if isinstance(value, Items) else value
        return context.get_dummy_value() if value is None else value

    def resolve(_context: object, *kinds: types.Type) -> tuple[Signature, object]:
        return result(*kinds), generate

    resolve.__dict__["__signature__"] = signature
    return extending.intrinsic(prefer_literal=True)(resolve)

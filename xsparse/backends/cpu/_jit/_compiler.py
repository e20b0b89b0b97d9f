"""Compiles one variant of a loop, with Numba, to an object file that needs only the C library."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from types import FunctionType
from typing import cast

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import extending, types
from numba.core.base import BaseContext
from numba.core.typing import Signature

from . import _job, _scheduler, _target
from ._job import Variant
from ._source import Intrinsic, callees
from .emit import Builder, Items, Value, integer

# Without exceptions or reference counts, the code calls nothing in Numba or Python.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INT = ir.IntType(64)


def compile_object(body: FunctionType, variant: Variant | None) -> bytes:
    """Return the object file of a variant of a loop or, with no variant, of the scheduler."""
    module = _scheduler_module() if variant is None else _loop_module(body, variant)
    return bytes(_target.machine().emit_object(module))


def _scheduler_module() -> llvm.ModuleRef:
    fields, number = types.CPointer(types.int64), types.int64
    module = _export(_scheduler.lead, _job.LEAD, fields, fields, number)
    module.link_in(_export(_scheduler.serve, _job.SERVE, fields))
    module.link_in(_export(_scheduler.assist, _job.ASSIST, fields))
    if os.name == "posix":
        module.link_in(_export(_scheduler.break_in, _job.BREAK_IN, types.int32))
    return module


def _loop_module(body: FunctionType, variant: Variant) -> llvm.ModuleRef:
    names = list(inspect.signature(body).parameters)[3 + len(variant.kinds) :]
    constants = dict(variant.constants)
    signature = (
        *[types.int64] * 3,
        *(types.int64 if k is None else types.CPointer(numba.from_dtype(k)) for k in variant.kinds),
        *(types.literal(int(constants[name])) for name in names),
    )
    module, callee = _compile(body, *signature)
    _link(module, _write_run_chunk(callee, len(variant.kinds)))
    return module


def _compile(function: FunctionType, *signature: types.Type) -> tuple[llvm.ModuleRef, ir.Function]:
    """Return a function's optimised code, and its declaration in an empty module."""
    compiled = numba.njit(no_cpython_wrapper=True, **_OPTIONS)(_bound(function))
    compiled.compile(types.void(*signature))
    result = compiled.overloads[signature]
    prototype = result.target_context.call_conv.get_function_type(types.void, signature)
    declaration = ir.Function(ir.Module(), prototype, result.fndesc.mangled_name)
    return llvm.parse_assembly(result.library.get_llvm_str()), declaration


def _link(module: llvm.ModuleRef, written: ir.Module) -> None:
    written.triple, written.data_layout = module.triple, module.data_layout
    module.link_in(llvm.parse_assembly(str(written)))


def _call(builder: Builder, callee: ir.Function, *arguments: Value) -> None:
    # Numba's functions take a place for the result and one for an exception first.
    builder.call(callee, [*(builder.alloca(a.type.pointee) for a in callee.args[:2]), *arguments])


def _export(function: Callable[..., None], name: str, *signature: types.Type) -> llvm.ModuleRef:
    """Compile a function that C can call as `name`."""
    module, callee = _compile(cast("FunctionType", function), *signature)
    entry = ir.Function(callee.module, ir.FunctionType(ir.VoidType(), callee.ftype.args[2:]), name)
    builder = ir.IRBuilder(entry.append_basic_block())
    _call(builder, callee, *entry.args)
    builder.ret_void()
    _link(module, callee.module)
    return module


def _write_run_chunk(body: ir.Function, count: int) -> ir.Module:
    """Write ``run_chunk(job, slot)``: claim a chunk and run it, or return zero if none is left."""
    prototype = ir.FunctionType(_INT, [_INT.as_pointer(), _INT])
    function = ir.Function(body.module, prototype, _job.RUN_CHUNK)
    job, slot = function.args
    builder = ir.IRBuilder(function.append_basic_block())

    def field(place: int) -> Value:
        return builder.load(builder.gep(job, [integer(place)]))

    chunk = builder.atomic_rmw("add", builder.gep(job, [integer(_job.NEXT)]), integer(1), "acq_rel")
    with builder.if_then(builder.icmp_signed(">=", chunk, field(_job.CHUNKS))):
        builder.ret(integer(0))
    arguments = []
    for place, kind in enumerate(body.ftype.args[5:]):
        value = integer(0)  # A constant is compiled in.
        if place < count:
            first, stride = (field(_job.ARGUMENTS + 2 * place + half) for half in (0, 1))
            if kind != _INT:  # What NumPy's `PyArray_DATA` reads, just after the object's header.
                data = builder.add(first, integer(object.__basicsize__))
                first = builder.load(builder.inttoptr(data, _INT.as_pointer()))
            value = builder.add(first, builder.mul(slot, stride))
        arguments.append(value if kind == _INT else builder.inttoptr(value, kind))
    start, length = builder.mul(chunk, field(_job.STEP)), field(_job.LENGTH)
    stop = builder.add(start, field(_job.STEP))
    stop = builder.select(builder.icmp_signed("<", stop, length), stop, length)
    _call(builder, body, chunk, start, stop, *arguments)
    builder.ret(integer(1))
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

"""Compiles one variant of a loop, with Numba, to an object file that needs only the C library."""

from __future__ import annotations

import functools
import inspect
import sys
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import extending, types

from . import _target
from ._emit import INT, INT32, Items, call, integer, spin_for
from ._job import ARGUMENTS, CHUNKS, ENTRY, FINISHED, LENGTH, NEXT, STEP, THREADS, Variant
from ._source import Intrinsic, callees

# Without exceptions or reference counts, the code calls nothing in Numba or Python.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compile_loop(body: FunctionType, variant: Variant) -> bytes:
    """Return an object file whose function `ENTRY` works through a job's chunks."""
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
    entry = _entry(result.fndesc.mangled_name, prototype, len(variant.kinds))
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


def _entry(name: str, prototype: Any, count: int) -> Any:
    """Write ``entry(job, wait)``: claim and run chunks until none is left, then maybe wait."""
    module = ir.Module()
    body = ir.Function(module, prototype, name)
    entry = ir.Function(module, ir.FunctionType(ir.VoidType(), [INT.as_pointer(), INT]), ENTRY)
    job, wait = entry.args
    begin, claim, work, end = (entry.append_basic_block() for _ in range(4))
    builder = ir.IRBuilder(begin)

    def field(place: int) -> Any:
        return builder.gep(job, [integer(place)])

    def increment(place: int) -> Any:
        return builder.atomic_rmw("add", field(place), integer(1), "acq_rel")

    # Numba's functions take a place for the result and one for an exception first.
    outputs = [builder.alloca(kind.pointee) for kind in prototype.args[:2]]
    chunks, length, step = (builder.load(field(place)) for place in (CHUNKS, LENGTH, STEP))
    thread = increment(THREADS)
    arguments = []
    for place, kind in enumerate(prototype.args[5:]):
        value = integer(0)  # A constant is compiled in.
        if place < count:
            first, stride = (builder.load(field(ARGUMENTS + 2 * place + half)) for half in (0, 1))
            value = builder.add(first, builder.mul(thread, stride))
        arguments.append(value if kind == INT else builder.inttoptr(value, kind))
    builder.branch(claim)

    builder.position_at_end(claim)
    chunk = increment(NEXT)
    builder.cbranch(builder.icmp_signed("<", chunk, chunks), work, end)

    builder.position_at_end(work)
    start = builder.mul(chunk, step)
    stop = builder.add(start, step)
    stop = builder.select(builder.icmp_signed("<", stop, length), stop, length)
    builder.call(body, [*outputs, chunk, start, stop, *arguments])
    increment(FINISHED)
    builder.branch(claim)

    builder.position_at_end(end)
    # Spin first, since a busy system may not give a yielded core back for milliseconds.
    wanted = builder.mul(chunks, wait)
    finished = spin_for(builder, field(FINISHED), wanted)
    with builder.if_then(builder.icmp_signed("<", finished, wanted)):
        call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", INT32)
        builder.branch(end)
    builder.ret_void()
    return module

"""How a caller and the pool's workers share a job's chunks, written as LLVM IR.

Waking a thread takes as long as a small loop, and most calls run several loops in a row. So a
worker polls for the next job for a moment, without the GIL, before it goes back to sleep. With a
`ThreadPoolExecutor` instead, `masked_select` of 2^18 float32 took 2.4 times as long and `voxelize`
1.4 times (two cores of an AMD EPYC).

A job runs in time slices. At the end of one, each thread finishes its chunk and the caller returns
to Python, which runs the signal handlers. So no thread is in a job when a handler raises or forks.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ._deferred import ir
from .emit import Builder, Items, Value, call, integer, repeat, spin_wait

# A job is a header and then the code's own fields, all int64. A slot is a thread's number within
# the job. `TEAM` is the address of `GOMP_parallel`, or zero for our own workers.
NEXT_CHUNK, CHUNKS, CODE, WORKERS, TEAM, _NEXT_SLOT, _DEADLINE, HEADER = range(8)
# The pool's state. One caller at a time owns it and posts a job. Workers take its free slots, and
# are counted as they finish. `POLLING` counts those awake, and a change of `RECALLS` ends polling.
_OWNED, _JOB, _FREE_SLOTS, _FINISHED, POLLING, RECALLS, STATE_FIELDS = range(7)

LEAD, SERVE, STATE = "xsparse_lead", "xsparse_serve", "xsparse_state"

_SLICE_MS = 100
_IDLE_YIELDS = 2**10  # A few tenths of a millisecond in all.
_PYBUF_STRIDES, _PYBUF_WORDS = 0x18, 10  # From Python's stable ABI. A buffer's address comes first.


def scheduler_ir() -> str:
    """Define `LEAD`, `SERVE` and `STATE`."""
    module = ir.Module()
    state = ir.GlobalVariable(module, ir.ArrayType(ir.IntType(64), STATE_FIELDS), STATE)
    state.initializer, state.align = ir.Constant(state.value_type, None), 64
    work = _define_work(module)
    _define_serve(module, state, work)
    _define_lead(module, _define_share(module, state, work), _define_read_field(module))
    return str(module)


class _Fields:
    """The int64 fields at an address, which threads share."""

    def __init__(self, builder: Builder, address: Value) -> None:
        word = ir.IntType(64)
        cast = builder.inttoptr if address.type == word else builder.bitcast
        self._builder, self.items = builder, Items(cast(address, word.as_pointer()), word, 8)

    def at(self, place: int) -> Value:
        return self.items.at(self._builder, integer(place))

    def __getitem__(self, place: int) -> Value:
        return self._builder.load_atomic(self.at(place), "acquire", 8)

    def __setitem__(self, place: int, value: Value) -> None:
        self._builder.store_atomic(value, self.at(place), "release", 8)

    def fetch_add(self, place: int, amount: int) -> Value:
        return self._builder.atomic_rmw("add", self.at(place), integer(amount), "acq_rel")

    def exchange(self, place: int, value: Value) -> Value:
        return self._builder.atomic_rmw("xchg", self.at(place), value, "acq_rel")

    def compare_swap(self, place: int, old: Value, new: Value) -> Value:
        outcome = self._builder.cmpxchg(self.at(place), old, new, "acq_rel", "acquire")
        return self._builder.extract_value(outcome, 1)


def _function(module: ir.Module, name: str, count: int) -> tuple[Builder, list[Value]]:
    """Start a function of `count` int64, each of which may be an address, that returns one."""
    word = ir.IntType(64)
    function = ir.Function(module, ir.FunctionType(word, [word] * count), name)
    return ir.IRBuilder(function.append_basic_block()), list(function.args)


def _call_at(builder: Builder, address: Value, *arguments: Value) -> None:
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(builder.inttoptr(address, kind.as_pointer()), arguments)


@contextmanager
def _forever(builder: Builder) -> Iterator[None]:
    top = builder.append_basic_block()
    builder.branch(top)
    builder.position_at_end(top)
    yield
    builder.branch(top)


@contextmanager
def _returning_if(builder: Builder, left: Value, test: str, right: Value) -> Iterator[None]:
    with builder.if_then(builder.icmp_signed(test, left, right)):
        yield
        builder.ret(integer(0))


def _return_if(builder: Builder, left: Value, test: str, right: Value) -> None:
    with _returning_if(builder, left, test, right):
        pass


def _local(builder: Builder, words: int) -> Value:
    with builder.goto_entry_block():
        builder.position_at_start(builder.block)
        return builder.alloca(ir.IntType(64), words)


def _milliseconds(builder: Builder) -> Value:
    if sys.platform == "win32":
        return call(builder, "GetTickCount64", ir.IntType(64))
    now, status = _Fields(builder, _local(builder, 2)), ir.IntType(32)
    call(builder, "clock_gettime", status, status(time.CLOCK_MONOTONIC), now.at(0))
    return builder.add(builder.mul(now[0], integer(1000)), builder.udiv(now[1], integer(10**6)))


def _yield_core(builder: Builder) -> None:
    call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", ir.IntType(32))


def _define_work(module: ir.Module) -> Value:
    """``work(job, slot)`` runs chunks until none is left or the time slice is over."""
    builder, (address, slot) = _function(module, "work", 2)
    job = _Fields(builder, address)
    chunks, code, deadline = job[CHUNKS], job[CODE], job[_DEADLINE]
    with _forever(builder):
        chunk = job.fetch_add(NEXT_CHUNK, 1)
        _return_if(builder, chunk, ">=", chunks)
        _call_at(builder, code, job.at(HEADER), chunk, slot)
        _return_if(builder, _milliseconds(builder), ">", deadline)
    return builder.function


def _define_serve(module: ir.Module, shared: Value, work: Value) -> None:
    """``serve()`` joins the jobs of any caller, until none has come for a while."""
    builder, _ = _function(module, SERVE, 0)
    state, idle = _Fields(builder, shared), _local(builder, 1)
    builder.store(integer(0), idle)
    recalls = state[RECALLS]
    state.fetch_add(POLLING, 1)
    with _forever(builder):
        slot = state[_FREE_SLOTS]
        with (
            builder.if_then(builder.icmp_signed(">", slot, integer(0))),
            builder.if_then(state.compare_swap(_FREE_SLOTS, slot, builder.sub(slot, integer(1)))),
        ):
            builder.call(work, [state[_JOB], slot])
            state.fetch_add(_FINISHED, 1)
            builder.store(integer(0), idle)
        _yield_core(builder)
        yields = builder.add(builder.load(idle), integer(1))
        builder.store(yields, idle)
        is_recalled = builder.icmp_signed("!=", state[RECALLS], recalls)
        patience = builder.select(is_recalled, integer(0), integer(_IDLE_YIELDS))
        with _returning_if(builder, yields, ">", patience):
            state.fetch_add(POLLING, -1)


def _define_team_member(module: ir.Module, work: Value) -> Value:
    """``team_member(job)`` is what each thread of an OpenMP team runs."""
    builder, (address,) = _function(module, "team_member", 1)
    job = _Fields(builder, address)
    slot = job.fetch_add(_NEXT_SLOT, 1)
    _return_if(builder, slot, ">", job[WORKERS])
    builder.ret(builder.call(work, [address, slot]))
    return builder.function


def _define_share(module: ir.Module, shared: Value, work: Value) -> Value:
    """``share(job)`` runs one time slice, and returns when no thread is in the job."""
    builder, (address,) = _function(module, "share", 1)
    job, state, zero = _Fields(builder, address), _Fields(builder, shared), integer(0)
    job[_DEADLINE] = builder.add(_milliseconds(builder), integer(_SLICE_MS))
    with _returning_if(builder, team := job[TEAM], "!=", zero):
        # The whole team, since OpenMP ends the threads that a region leaves out.
        default = ir.IntType(32)(0)
        _call_at(builder, team, _define_team_member(module, work), address, default, default)
    with _returning_if(builder, workers := job[WORKERS], "==", zero):
        builder.call(work, [address, zero])
    with _returning_if(builder, state.exchange(_OWNED, integer(1)), "!=", zero):
        builder.call(work, [address, zero])  # Alone, while another caller has the workers.
    state[_JOB], state[_FINISHED], state[_FREE_SLOTS] = address, zero, workers
    builder.call(work, [address, zero])
    joined = builder.sub(workers, state.exchange(_FREE_SLOTS, zero))
    with _forever(builder):
        # Spin first, since a busy system may not give a yielded core back for milliseconds.
        with _returning_if(builder, spin_wait(builder, state.at(_FINISHED), joined), "==", joined):
            state[_OWNED] = zero
        _yield_core(builder)
    return builder.function


def _define_read_field(module: ir.Module) -> Value:
    """``read_field(item, ndarray)`` gives an integer, or an array's address. It may set an error.

    Asking for an address from Python takes a microsecond for each array, ten times as long.
    """
    builder, (item, ndarray) = _function(module, "read_field", 2)
    word, flag, void = ir.IntType(64), ir.IntType(32), ir.VoidType()
    kind = call(builder, "PyObject_Type", word, item)
    is_array = call(builder, "PyType_IsSubtype", flag, kind, ndarray)
    call(builder, "Py_DecRef", void, kind)
    with builder.if_then(builder.icmp_signed("==", is_array, flag(0))):
        builder.ret(call(builder, "PyLong_AsLongLong", word, item))
    view = _local(builder, _PYBUF_WORDS)
    status = call(builder, "PyObject_GetBuffer", flag, item, view, flag(_PYBUF_STRIDES))
    _return_if(builder, status, "!=", flag(0))
    address = builder.load(view)
    call(builder, "PyBuffer_Release", void, view)
    builder.ret(address)
    return builder.function


def _define_lead(module: ir.Module, share: Value, read_field: Value) -> None:
    """``lead(job, ndarray)`` runs a slice of a job given as a list, and returns the next chunk.

    Call it with the GIL, which it releases meanwhile.
    """
    builder, (items, ndarray) = _function(module, LEAD, 2)
    word, void, zero = ir.IntType(64), ir.VoidType(), integer(0)
    count = call(builder, "PyList_Size", word, items)
    address = call(builder, "PyMem_Malloc", word, builder.mul(count, integer(8)))
    with _returning_if(builder, address, "==", zero):
        call(builder, "PyErr_NoMemory", word)
    job = _Fields(builder, address)

    def read(place: Value, _: list[Value]) -> list[Value]:
        item = call(builder, "PyList_GetItem", word, items, place)
        builder.store(builder.call(read_field, [item, ndarray]), job.items.at(builder, place))
        with _returning_if(builder, call(builder, "PyErr_Occurred", word), "!=", zero):
            call(builder, "PyMem_Free", void, address)
        return []

    repeat(builder, zero, count, [], read)
    thread = call(builder, "PyEval_SaveThread", word)
    builder.call(share, [address])
    call(builder, "PyEval_RestoreThread", void, thread)
    next_chunk = job[NEXT_CHUNK]
    call(builder, "PyMem_Free", void, address)
    builder.ret(next_chunk)

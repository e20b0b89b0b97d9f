"""How a caller and the pool's workers share a job's chunks. This is compiled, and has no GIL.

Waking a thread takes as long as a small loop, and most calls run several loops in a row. So a
worker watches for the next job for a moment before it goes back to sleep.

That is why this is not a `ThreadPoolExecutor`. With one, running the same chunks, calls took this
many times as long (medians of 105 calls, 15 for the encoder, the two taking turns in one process on
two cores of an AMD EPYC; the ranges are over the benchmark's two scans):

    masked_select of 2^18 and 2^20 float32    2.4 and 1.7
    voxelize                                  1.35 to 1.45
    a 16-channel layer with its rulebook      1.07 to 1.21
    a 64-channel layer                        1.00
    the SECOND encoder, forward               1.05
"""

from __future__ import annotations

import os

from ._deferred import ir
from ._job import (
    AWAKE,
    CALLER,
    CANCELLED,
    CHUNK_KEY,
    CODE,
    DUE,
    ERROR,
    FINISHED,
    FREE_SLOTS,
    GUEST,
    GUEST_SLOTS,
    JOB,
    OWNED,
    POSTED,
    THREAD_IDS,
    THREADS,
)
from ._source import Pointer, helper, intrinsic
from .emit import Builder, Items, Value, call, integer, spin_wait

_IDLE_YIELDS = 2**10  # A few tenths of a millisecond in all.
# A thread's record of the chunk that it is in: the job, its slot, and a `jmp_buf` to leave by.
_ITS_JOB, _ITS_SLOT, _EXIT, _RECORD_FIELDS = 0, 1, 2, 128


def lead(state: Pointer, job: Pointer, workers: int) -> None:
    """Run a job in slot 0 with up to `workers` others, and return when none is in it."""
    # While another caller owns the pool, work alone, and ask again after each chunk.
    while not (workers and _compare_swap(state, OWNED, 0, 1)):
        if not _next_chunk(job, 0):
            return
    state[JOB], state[FINISHED] = _address(job), 0
    _exchange(state, FREE_SLOTS, workers)
    while _next_chunk(job, 0):
        pass
    joined = workers - _exchange(state, FREE_SLOTS, 0)
    # Spin first, since a busy system may not give a yielded core back for milliseconds.
    while _spin_wait(state, FINISHED, joined) < joined:
        _yield_core()
        _run_handlers_if_due(job)
    _exchange(state, OWNED, 0)


def serve(state: Pointer) -> None:
    """Join the jobs of any loop, until none has come for a while."""
    _add(state, AWAKE, 1)
    yields = posted = 0
    while yields < _IDLE_YIELDS:
        slot = _load(state, FREE_SLOTS)
        if not slot:
            _yield_core()
            # A caller that saw this worker awake will not wake another, so stay for its job.
            before, posted = posted, _load(state, POSTED)
            yields = yields + 1 if posted == before else 0
        elif _compare_swap(state, FREE_SLOTS, slot, slot - 1):
            while _next_chunk(_fields_at(state[JOB]), slot):
                pass
            _add(state, FINISHED, 1)
            yields = 0
    _add(state, AWAKE, -1)


def assist(job: Pointer) -> None:
    """Work on a job as one of another library's threads, all of which call this."""
    slot = 0
    if _thread_id() != job[CALLER]:
        job[GUEST], slot = _thread_id(), _add(job, GUEST_SLOTS, -1)
        if slot <= 0:
            return
    while _next_chunk(job, slot):
        pass
    # Stay for the signal handlers while another thread is in a chunk.
    other = 1
    while slot == 0 and other < job[THREADS]:
        if _load(job, job[THREAD_IDS] + other):
            _run_handlers_if_due(job)
        else:
            other += 1


def break_in(number: int) -> None:
    """Handle the watchdog's signal: in a chunk, run the handlers, and leave if one has raised."""
    found = _chunk_record()
    if not found:
        return
    record = _fields_at(found)
    job, slot = _fields_at(record[_ITS_JOB]), record[_ITS_SLOT]
    _set_chunk_record(0)
    thread = _exchange(job, job[THREAD_IDS] + slot, 0)
    _unblock(number)  # This may never return, and a handler may run a long loop of its own.
    if slot == 0:
        _run_handlers_if_due(job)
    if _load(job, CANCELLED):
        _leave_chunk(record)
    _exchange(job, job[THREAD_IDS] + slot, thread)
    _set_chunk_record(found)


@helper
def _next_chunk(job: Pointer, slot: int) -> int:
    """Claim a chunk and run it, or return zero if that is over."""
    if slot == 0:
        _run_handlers_if_due(job)
    if _load(job, CANCELLED):
        return 0
    job[job[THREAD_IDS] + slot] = _thread_id()
    has_run: int = _run_chunk(job[CODE], _address(job), slot)
    job[job[THREAD_IDS] + slot] = 0
    return has_run


@helper
def _run_handlers_if_due(job: Pointer) -> None:
    if _load(job, DUE) and not job[CANCELLED]:
        _exchange(job, DUE, 0)
        _exchange(job, CANCELLED, _run_handlers(job, ERROR))


@intrinsic
def _run_handlers(builder: Builder, fields: Items, place: Value) -> Value:
    """Run Python's signal handlers. If one raises, store the exception and return nonzero."""
    before = call(builder, "PyGILState_Ensure", ir.IntType(32))
    has_raised = call(builder, "PyErr_CheckSignals", ir.IntType(32))
    parts = (fields.at(builder, builder.add(place, integer(i))) for i in range(3))
    call(builder, "PyErr_Fetch", ir.VoidType(), *parts)
    call(builder, "PyGILState_Release", ir.VoidType(), before)
    return builder.sext(has_raised, ir.IntType(64))


@intrinsic
def _run_chunk(builder: Builder, code: Value, job: Value, slot: Value) -> Value:
    """Call a loop's `RUN_CHUNK` so that `break_in` can leave it, which then gives zero."""
    word = ir.IntType(64)
    guard = ir.Function(builder.module, ir.FunctionType(word, [word] * 3), "xsparse_guard")
    guard.linkage = "internal"
    guard.attributes.add("noinline")
    inside = ir.IRBuilder(guard.append_basic_block())
    target = inside.inttoptr(guard.args[0], ir.FunctionType(word, [word] * 2).as_pointer())
    if os.name == "posix":
        record = inside.alloca(word, _RECORD_FIELDS)
        record.align = 16
        for place, value in zip((_ITS_JOB, _ITS_SLOT), guard.args[1:], strict=True):
            inside.store(value, inside.gep(record, [integer(place)]))
        has_left = call(inside, "_setjmp", ir.IntType(32), inside.gep(record, [integer(_EXIT)]))
        has_left.callee.attributes.add("returns_twice")
        with inside.if_then(inside.icmp_signed("!=", has_left, has_left.type(0))):
            inside.ret(integer(0))
        _emit_set_record(inside, inside.ptrtoint(record, word))
    has_run = inside.call(target, guard.args[1:])
    if os.name == "posix":
        _emit_set_record(inside, integer(0))
    inside.ret(has_run)
    return builder.call(guard, [code, job, slot])


def _key(builder: Builder) -> Value:
    if (key := builder.module.globals.get(CHUNK_KEY)) is None:
        key = ir.GlobalVariable(builder.module, ir.IntType(64), CHUNK_KEY)
        key.linkage, key.initializer = "weak", integer(0)
    return builder.load(key)


def _emit_set_record(builder: Builder, address: Value) -> None:
    call(builder, "pthread_setspecific", ir.IntType(32), _key(builder), address)


_set_chunk_record = intrinsic(_emit_set_record)


@intrinsic
def _chunk_record(builder: Builder) -> Value:
    return call(builder, "pthread_getspecific", ir.IntType(64), _key(builder))


@intrinsic
def _leave_chunk(builder: Builder, record: Items) -> None:
    call(builder, "_longjmp", ir.VoidType(), record.at(builder, integer(_EXIT)), ir.IntType(32)(1))


@intrinsic
def _unblock(builder: Builder, number: Value) -> None:
    call(builder, "sigrelse", ir.IntType(32), builder.trunc(number, ir.IntType(32)))


@intrinsic
def _thread_id(builder: Builder) -> Value:
    return call(builder, "pthread_self", ir.IntType(64)) if os.name == "posix" else integer(0)


@intrinsic
def _fields_at(builder: Builder, address: Value) -> Items:
    return Items(builder.inttoptr(address, ir.IntType(64).as_pointer()), ir.IntType(64), 8)


@intrinsic
def _address(builder: Builder, fields: Items) -> Value:
    return builder.ptrtoint(fields.pointer, ir.IntType(64))


@intrinsic
def _load(builder: Builder, fields: Items, place: Value) -> Value:
    return builder.load_atomic(fields.at(builder, place), "acquire", 8)


@intrinsic
def _add(builder: Builder, fields: Items, place: Value, amount: Value) -> Value:
    return builder.atomic_rmw("add", fields.at(builder, place), amount, "acq_rel")


@intrinsic
def _exchange(builder: Builder, fields: Items, place: Value, value: Value) -> Value:
    return builder.atomic_rmw("xchg", fields.at(builder, place), value, "acq_rel")


@intrinsic
def _compare_swap(builder: Builder, fields: Items, place: Value, old: Value, new: Value) -> Value:
    outcome = builder.cmpxchg(fields.at(builder, place), old, new, "acq_rel", "acquire")
    return builder.zext(builder.extract_value(outcome, 1), old.type)


@intrinsic
def _spin_wait(builder: Builder, fields: Items, place: Value, minimum: Value) -> Value:
    return spin_wait(builder, fields.at(builder, place), minimum)


@intrinsic
def _yield_core(builder: Builder) -> None:
    call(builder, "SwitchToThread" if os.name == "nt" else "sched_yield", ir.IntType(32))

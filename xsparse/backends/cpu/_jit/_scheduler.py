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

import sys

from llvmlite import ir

from ._job import AWAKE, CODE, FINISHED, FREE_SLOTS, JOB, OWNED, POSTED
from ._source import Pointer, intrinsic
from .emit import Builder, Items, Value, call, spin_wait

_IDLE_YIELDS = 2**10  # A few tenths of a millisecond in all.


def lead(state: Pointer, code: int, job: int, workers: int) -> None:
    """Run a job in slot 0 with up to `workers` others, and return when none is in it."""
    # While another caller owns the pool, work alone, and ask again after each chunk.
    while not (workers and _compare_swap(state, OWNED, 0, 1)):
        if not _run_chunk(code, job, 0):
            return
    state[CODE], state[JOB], state[FINISHED] = code, job, 0
    _exchange(state, FREE_SLOTS, workers)
    while _run_chunk(code, job, 0):
        pass
    joined = workers - _exchange(state, FREE_SLOTS, 0)
    # Spin first, since a busy system may not give a yielded core back for milliseconds.
    while _spin_wait(state, FINISHED, joined) < joined:
        _yield_core()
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
            while _run_chunk(state[CODE], state[JOB], slot):
                pass
            _add(state, FINISHED, 1)
            yields = 0
    _add(state, AWAKE, -1)


@intrinsic
def _run_chunk(builder: Builder, code: Value, job: Value, slot: Value) -> Value:
    kind = ir.FunctionType(slot.type, [job.type, slot.type])
    return builder.call(builder.inttoptr(code, kind.as_pointer()), [job, slot])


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
    call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", ir.IntType(32))

"""The machine code round a loop's body, by which a caller and its helpers share the chunks.

Waking a thread takes as long as a small loop, and most calls run several loops in a row. So a
helper watches the board for a moment, without the GIL, before it goes back to sleep.
"""

from __future__ import annotations

import sys
from typing import Any

from llvmlite import ir

from . import _job
from .emit import Builder, Value, call, integer, spin_for

INT, INT32 = ir.IntType(64), ir.IntType(32)
_FIELDS = INT.as_pointer()
_RUN_CHUNK = ir.FunctionType(ir.IntType(1), [_FIELDS, INT])
_PATIENCE = 2**10  # Yields of the core, which take a few tenths of a millisecond in all.


def entry_points(name: str, prototype: Any, count: int) -> Any:
    """Write `LEAD` and `SERVE` for the compiled function `name`, which has `count` arguments."""
    module = ir.Module()
    _write_lead(module, _write_run_chunk(module, ir.Function(module, prototype, name), count))
    _write_serve(module)
    return module


def _write_run_chunk(module: Any, body: Any, count: int) -> Any:
    """Write ``run_chunk(job, seat)``: claim a chunk and run it, or return false if none is left."""
    function = ir.Function(module, _RUN_CHUNK, "run_chunk")
    function.linkage = "internal"
    function.attributes.add("noinline")
    job, seat = function.args
    builder, kinds = ir.IRBuilder(function.append_basic_block()), body.ftype.args

    def field(place: int) -> Value:
        return builder.load(_at(builder, job, place))

    # Numba's functions take a place for the result and one for an exception first.
    outputs = [builder.alloca(kind.pointee) for kind in kinds[:2]]
    chunk = _add(builder, job, _job.NEXT, 1)
    with builder.if_then(builder.icmp_signed(">=", chunk, field(_job.CHUNKS))):
        builder.ret(_RUN_CHUNK.return_type(0))
    arguments = []
    for place, kind in enumerate(kinds[5:]):
        value = integer(0)  # A constant is compiled in.
        if place < count:
            first, stride = (field(_job.ARGUMENTS + 2 * place + half) for half in (0, 1))
            value = builder.add(first, builder.mul(seat, stride))
        arguments.append(value if kind == INT else builder.inttoptr(value, kind))
    start, length = builder.mul(chunk, field(_job.STEP)), field(_job.LENGTH)
    stop = builder.add(start, field(_job.STEP))
    stop = builder.select(builder.icmp_signed("<", stop, length), stop, length)
    builder.call(body, [*outputs, chunk, start, stop, *arguments])
    builder.ret(_RUN_CHUNK.return_type(1))
    return function


def _write_lead(module: Any, run_chunk: Any) -> None:
    """Write ``lead(board, job)``, which returns when the job is done and no helper is in it."""
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [_FIELDS] * 2), _job.LEAD)
    board, job = function.args
    begin, ask, alone, post, wait, linger, release, end = _blocks(function, 8)
    builder = ir.IRBuilder(begin)
    seats = builder.load(_at(builder, job, _job.HELPERS))
    builder.cbranch(builder.icmp_signed(">", seats, integer(0)), ask, alone)

    builder.position_at_end(ask)
    builder.cbranch(_swap(builder, board, _job.TAKEN, integer(0), integer(1)), post, alone)

    # While another caller has the board, ask for it again after each chunk.
    builder.position_at_end(alone)
    with builder.if_then(builder.not_(builder.call(run_chunk, [job, integer(0)]))):
        builder.branch(end)
    builder.cbranch(builder.icmp_signed(">", seats, integer(0)), ask, alone)

    builder.position_at_end(post)
    _write(builder, board, _job.JOB, builder.ptrtoint(job, INT))
    _write(builder, board, _job.CODE, builder.ptrtoint(run_chunk, INT))
    _write(builder, board, _job.LEFT, integer(0))
    _write(builder, board, _job.SEATS, seats)
    _run_chunks(builder, run_chunk, job, integer(0))
    free = builder.atomic_rmw("xchg", _at(builder, board, _job.SEATS), integer(0), "acq_rel")
    seated = builder.sub(seats, free)
    builder.branch(wait)

    # Spin first, since a busy system may not give a yielded core back for milliseconds.
    builder.position_at_end(wait)
    left = spin_for(builder, _at(builder, board, _job.LEFT), seated)
    builder.cbranch(builder.icmp_signed("<", left, seated), linger, release)

    builder.position_at_end(linger)
    _yield_core(builder)
    builder.branch(wait)

    builder.position_at_end(release)
    _write(builder, board, _job.TAKEN, integer(0))
    builder.branch(end)
    ir.IRBuilder(end).ret_void()


def _write_serve(module: Any) -> None:
    """Write ``serve(board)``, which joins any loop's jobs until none has come for a while."""
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [_FIELDS]), _job.SERVE)
    (board,) = function.args
    begin, fresh, look, sit, work, idle, tire, end = _blocks(function, 8)
    builder = ir.IRBuilder(begin)
    _add(builder, board, _job.AWAKE, 1)
    builder.branch(fresh)

    builder.position_at_end(fresh)
    notices = _read(builder, board, _job.NOTICES)
    builder.branch(look)

    builder.position_at_end(look)
    patience = builder.phi(INT)
    patience.add_incoming(integer(_PATIENCE), fresh)
    seat = _read(builder, board, _job.SEATS)
    builder.cbranch(builder.icmp_signed(">", seat, integer(0)), sit, idle)

    builder.position_at_end(sit)
    is_seated = _swap(builder, board, _job.SEATS, seat, builder.sub(seat, integer(1)))
    builder.cbranch(is_seated, work, fresh)

    builder.position_at_end(work)
    run_chunk = builder.inttoptr(_read(builder, board, _job.CODE), _RUN_CHUNK.as_pointer())
    _run_chunks(
        builder, run_chunk, builder.inttoptr(_read(builder, board, _job.JOB), _FIELDS), seat
    )
    _add(builder, board, _job.LEFT, 1)
    builder.branch(fresh)

    # A caller that saw this helper awake will not wake another, so stay for its job.
    builder.position_at_end(idle)
    _yield_core(builder)
    is_quiet = builder.icmp_signed("==", _read(builder, board, _job.NOTICES), notices)
    builder.cbranch(is_quiet, tire, fresh)

    builder.position_at_end(tire)
    patience.add_incoming(builder.sub(patience, integer(1)), tire)
    builder.cbranch(builder.icmp_signed(">", patience, integer(0)), look, end)

    builder.position_at_end(end)
    _add(builder, board, _job.AWAKE, -1)
    builder.ret_void()


def _run_chunks(builder: Builder, run_chunk: Value, job: Value, seat: Value) -> None:
    again, after = _blocks(builder.function, 2)
    builder.branch(again)
    builder.position_at_end(again)
    builder.cbranch(builder.call(run_chunk, [job, seat]), again, after)
    builder.position_at_end(after)


def _blocks(function: Any, count: int) -> list[Any]:
    return [function.append_basic_block() for _ in range(count)]


def _at(builder: Builder, fields: Value, place: int) -> Value:
    return builder.gep(fields, [integer(place)])


def _read(builder: Builder, fields: Value, place: int) -> Value:
    return builder.load_atomic(_at(builder, fields, place), "acquire", 8)


def _write(builder: Builder, fields: Value, place: int, value: Value) -> None:
    builder.store_atomic(value, _at(builder, fields, place), "release", 8)


def _add(builder: Builder, fields: Value, place: int, amount: int) -> Value:
    return builder.atomic_rmw("add", _at(builder, fields, place), integer(amount), "acq_rel")


def _swap(builder: Builder, fields: Value, place: int, old: Value, new: Value) -> Value:
    """Replace `old` by `new`, and tell whether it was there."""
    outcome = builder.cmpxchg(_at(builder, fields, place), old, new, "acq_rel", "acquire")
    return builder.extract_value(outcome, 1)


def _yield_core(builder: Builder) -> None:
    call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", INT32)

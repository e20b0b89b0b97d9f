"""`xs.fuse` for the library's own inner loops, without running their Python at every turn.

A function is run once for each signature, on arrays that have types but no memory. So the program
that it leaves cannot depend on any element. If it asks for one, writes to an array, returns a view
or reads an array that it was not given, it leaves no program and is fused as usual.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn, TypeAlias, cast

from array_api import Array, Device
from array_api.extend import Buffer, is_fusing, wrap

from ..codegen import Engine
from ..codegen.graph import ArrayType
from ..codegen.parsing import NUMBERS
from ..codegen.program import Step, run_step
from ..codegen.strided import is_row_major
from ._interposer import LOCAL, Interposer
from ._outside import OutsideMemory
from ._pending import Operand, Pending
from ._planning import INPUT, plan_of
from ._session import run
from ._tape import Tape

_Function: TypeAlias = Callable[..., Sequence[Array]]


def traced(function: _Function) -> _Function:
    """Decorate a function of dense arrays that returns some, and has no other inputs or effects.

    On arrays that are too small to gain from a kernel, it is simply called.
    """

    @functools.wraps(function)
    def call(*arrays: Array) -> Sequence[Array]:
        device, buffers = arrays[0]._device, [x._data for x in arrays]
        if is_fusing(device):
            return run(function, arrays, {})
        engine = cast("Engine[Buffer] | None", device._hardware.engine)
        if engine is None or max([x.size for x in buffers]) < engine.min_size:
            return function(*arrays)
        try:
            kinds = tuple(map(engine.describe, buffers))
        except BufferError:
            return run(function, arrays, {})
        identities = [*map(id, arrays)]
        trace = _trace(function, device, engine, kinds, tuple(map(identities.index, identities)))
        if trace is None:
            return run(function, arrays, {})
        slots: list[Operand | None] = [*buffers, *trace.other_slots]
        for step in trace.steps:
            run_step(engine, step, slots)
        return [
            arrays[at] if at < len(arrays) else wrap(cast("Buffer", slots[at]), device)
            for at in trace.results
        ]

    return call


class _Trace(NamedTuple):
    steps: list[Step[Buffer]]
    other_slots: list[Operand | None]  # Those after the arguments': numbers, or nothing yet.
    results: list[int]


class _UntraceableError(Exception):
    pass


class _TapeWithoutMemory(Tape):
    def _flush(self, *_: object, **__: object) -> NoReturn:
        raise _UntraceableError

    assign = _flush

    def trace(self, function: _Function, arguments: list[Array]) -> _Trace:
        """Run a function whose arguments are this tape's first entries."""
        results, count = [], len(arguments)
        for x in (each._data for each in function(*arguments)):
            if type(x) is not Pending or x.entry is None:
                raise _UntraceableError
            results.append(x.entry)
        if not all(isinstance(x, NUMBERS) for x in self._values.values()):
            raise _UntraceableError
        # A pending view counts its places as in new memory, which has no gaps.
        has_views = any(name == "view" for name, *_ in self.entries)
        kinds = (cast("ArrayType", kind) for _, kind, _ in self.entries[:count])
        if has_views and not all(is_row_major(*kind[1:]) for kind in kinds):
            raise _UntraceableError
        new = tuple(sorted({each for each in results if each >= count}))
        program, stored, *_ = plan_of(self.engine, tuple(self.entries), (), new, new, (), 0)
        others = [*map(self._values.get, range(count, len(self.entries))), *program.spare]
        return _Trace(program.steps, others, [stored.get(each, each) for each in results])


@functools.lru_cache(maxsize=512)
def _trace(
    function: _Function,
    device: Device,
    engine: Engine[Buffer],
    kinds: tuple[ArrayType, ...],
    firsts: tuple[int, ...],
) -> _Trace | None:
    """`firsts` has, for each argument, the place of the first that is the very same array."""
    tape = _TapeWithoutMemory(device, engine, OutsideMemory(), has_own_records=False)
    tape.entries += [(INPUT, kind, ()) for kind in kinds]
    arrays = [wrap(Pending(tape, kind, at), device) for at, kind in enumerate(kinds)]

    def record() -> _Trace | None:
        interposer = cast("Interposer", device._backend)
        LOCAL.tapes[interposer] = tape
        try:
            return tape.trace(function, [arrays[at] for at in firsts])
        except _UntraceableError:
            return None
        finally:
            del LOCAL.tapes[interposer]

    return run(record, (), {})

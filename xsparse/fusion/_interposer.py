"""Stands between a device and its backend while any thread is in a fused function."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import TypeVar, cast

import numpy as np

from array_api import Device
from array_api.backend import Operation
from array_api.extend import Buffer, DType, HostArray, is_host

from ..codegen import Engine, strided
from ..codegen.graph import ArrayType
from ..codegen.parsing import NUMBERS
from ..codegen.strided import Shape, View, row_major
from ._outside import OutsideMemory
from ._pending import Operand, Pending, resolved
from ._planning import result_type
from ._tape import Tape

_T = TypeVar("_T")
_MAX_SIZE = 2**56  # Beyond it no view could address the elements.
_MIN_BYTES_TO_FREE = 2**16


class _Local(threading.local):
    outside: OutsideMemory | None = None  # Set while this thread is in a fused function.
    has_own_records = False

    def __init__(self) -> None:
        self.tapes: dict[Interposer, Tape] = {}


LOCAL = _Local()
TAPES_LOCK = threading.RLock()


class Interposer:
    """Has the methods of a `Backend`. It serves threads that are not fusing too, and safely."""

    def __init__(self, device: Device) -> None:
        self._device, self.backend = device, device._hardware
        self.tapes: list[Tape] = []  # Every thread's. The list is replaced, never changed.
        self.primitives = _Operations(self)

    def __getattr__(self, name: str) -> object:
        return getattr(self.backend, name)

    @property
    def engine(self) -> Engine[Buffer]:
        return self.backend.engine  # type: ignore[return-value]

    def _tape(self) -> Tape | None:
        """Return this thread's tape, if it is in a fused function and may use it."""
        tape = LOCAL.tapes.get(self)
        if tape is None and LOCAL.outside is not None:
            tape = Tape(self._device, self.engine, LOCAL.outside, LOCAL.has_own_records)
            LOCAL.tapes[self] = tape
            with TAPES_LOCK:
                self.tapes = [*self.tapes, tape]
        return None if tape is None or tape.is_busy else tape

    def settled(self, read: Sequence[_T], written: Buffer | None = None) -> Sequence[_T]:
        """Run what a call that is not put off depends on, and return its real arguments."""
        arrays = [x for each in read for x in (each if isinstance(each, list | tuple) else (each,))]
        if self.tapes:
            buffers = [x for x in arrays if type(x) is Pending or hasattr(type(x), "__dlpack__")]
            self._settle(cast("list[Buffer]", buffers), written, None)
        return [*map(_resolved, read)] if Pending in map(type, arrays) else read

    def _settle(self, read: list[Buffer], written: Buffer | None, unless: Tape | None) -> None:
        """Another thread's tape is looked at without its lock, so that threads seldom wait."""
        own = LOCAL.tapes.get(self)
        for tape in self.tapes:
            if tape is not unless and (tape is own or tape.is_needed_for(read, written)):
                tape.settle(read, written)

    def make_room(self, nbytes: int) -> None:
        """Before a large allocation, free what only the tape holds: in a loop it would add up."""
        if nbytes >= _MIN_BYTES_TO_FREE:
            self.settled(())

    def record(
        self,
        name: str,
        operands: Sequence[Operand],
        options: tuple[object, ...] = (),
        if_small: Callable[[], _T] | None = None,
    ) -> Pending | _T | None:
        """Put a call off, or return None if it is to run as usual once it has been `settled`.

        A call that is too small to gain, and that depends on nothing, is `if_small`.
        """
        tapes = self.tapes
        tape = LOCAL.tapes.get(self) if tapes else None
        if tape is None and LOCAL.outside is None:
            return None
        engine, is_apart = self.engine if tape is None else tape.engine, True
        kinds: list[ArrayType | None] = []
        try:
            for x in operands:
                if type(x) is Pending:
                    kinds.append(x.kind)
                    is_apart = False
                else:
                    kinds.append(None if isinstance(x, NUMBERS) else engine.describe(x))
        except BufferError:
            return None
        if (found := result_type(engine, name, options, *kinds)) is None:
            return None
        is_alone = len(tapes) == (tape is not None)
        if found[1] < engine.min_size and is_apart and not (tape and tape.writes):
            return if_small() if if_small and is_alone else None
        if not is_alone:
            self._settle([x for x in operands if not isinstance(x, NUMBERS)], None, tape)
        tape = self._tape() if tape is None or tape.is_busy else tape
        return None if tape is None else tape.record(name, options, operands, kinds, found[0])

    def empty(self, shape: Shape, dtype: DType) -> Buffer:
        is_worthwhile = max(self.engine.min_size, 2) <= math.prod(shape) < _MAX_SIZE
        tape = self._tape() if is_worthwhile else None
        if tape is None:
            return self.backend.empty(shape, dtype)
        with tape.lock:
            return Pending(tape, (np.dtype(dtype), shape, row_major(shape)), None)

    def assign(
        self,
        buffer: Buffer,
        key: EllipsisType | tuple[Buffer, ...],
        value: Operand,
        is_apart: bool = False,
    ) -> None:
        """With `is_apart`, the caller vouches that nothing else touches the buffer's memory."""
        may_wait = self.tapes or buffer.size >= self.engine.min_size
        if key is ... and may_wait and (tape := self._tape()) is not None:
            if len(self.tapes) > 1:
                self._settle([] if isinstance(value, NUMBERS) else [value], buffer, tape)
            if tape.assign(buffer, value, is_apart):
                return
        real = self.settled((key, value), buffer)
        self.backend.assign(resolved(buffer), *real)  # type: ignore[arg-type]

    def update(self, name: str, buffer: Buffer, other: Operand) -> bool:
        """Decline unless it is small, so that the call and the assignment are each put off."""
        is_small = not self.tapes and buffer.size < self.engine.min_size
        return is_small and self.backend.update(name, buffer, other)

    def contiguous(self, buffer: Buffer) -> Buffer:
        if not self.tapes and buffer.size < self.engine.min_size:
            return self.backend.contiguous(buffer)
        if strided.is_row_major(buffer.shape, self.strides(buffer)):
            if type(buffer) is Pending or self.backend.contiguous(buffer) is buffer:
                return buffer
        elif (copy := self.record("copy", (buffer,))) is not None:
            return copy
        return self.backend.contiguous(*self.settled((buffer,)))

    def reshape(self, buffer: Buffer, shape: Shape) -> Buffer:
        if type(buffer) is Pending:
            return buffer.viewed(View(shape, row_major(shape), buffer.offset))
        return self.backend.reshape(buffer, shape)

    def strides(self, buffer: Buffer) -> Shape:
        return buffer.kind[2] if type(buffer) is Pending else self.backend.strides(buffer)

    def read_only(self, buffer: Buffer) -> Buffer:
        if type(buffer) is Pending:
            return buffer.viewed(buffer.layout, is_writable=False)
        return self.backend.read_only(buffer)

    def part(self, buffer: Buffer, name: str) -> Buffer:
        return buffer.part(name) if type(buffer) is Pending else self.backend.part(buffer, name)

    @property
    def small_subscript(self) -> int:
        """That short cut reads buffers behind our back."""
        return (
            0
            if any(each.entries or each.arrays for each in self.tapes)
            else self.backend.small_subscript
        )

    def synchronize(self) -> None:
        if (tape := LOCAL.tapes.get(self)) is not None:
            tape.finish("synchronize")
        self.backend.synchronize()

    # Whoever is given memory may write to it, at once or later.

    def to_host(self, buffer: Buffer) -> HostArray:
        return self.backend.to_host(*self.settled((buffer,)))

    def to_numpy(self, buffer: Buffer) -> HostArray:
        if not is_host(self._device):
            return self.to_host(buffer)
        self.settled((), buffer)
        array = self.backend.to_numpy(resolved(buffer))
        if LOCAL.outside is not None:
            # Its views refer to this one and not to the memory's owner, so it outlives them.
            array = np.lib.stride_tricks.as_strided(array)
            LOCAL.outside.add_arrays([array])
        return array

    def to_dlpack(self, buffer: Buffer, copy: bool | None, **options: object) -> object:
        self.settled((), buffer)
        real = resolved(buffer) if copy else self.shared(resolved(buffer))
        return self.backend.to_dlpack(real, copy, **options)

    def from_new_host(self, array: HostArray) -> Buffer:
        """Do `from_host` for an array that nobody else holds."""
        self.make_room(array.nbytes)
        return self.backend.from_host(array)

    def from_host(self, array: HostArray) -> Buffer:
        buffer = self.from_new_host(array)
        return self.shared(buffer) if is_host(self._device) else buffer

    def adopt(self, obj: object) -> Buffer | None:
        buffer = self.backend.adopt(obj)
        return None if buffer is None else self.shared(buffer)

    def shared(self, buffer: Buffer) -> Buffer:
        """Note that another library holds a buffer's memory too."""
        if type(buffer) is Pending:
            self.settled((), buffer)
            buffer = resolved(buffer)
        if LOCAL.outside is not None and buffer.size:
            if any(tape.is_needed_for([], buffer) for tape in self.tapes):
                self.settled((), buffer)
            if isinstance(buffer, np.ndarray):
                LOCAL.outside.add_arrays([buffer])
            else:
                LOCAL.outside.add(self.engine.span(buffer))
        return buffer


class _Operations:
    """Stands for a backend's `Overrides`."""

    def __init__(self, interposer: Interposer) -> None:
        self._settled, self._backend = interposer.settled, interposer.backend

    def __getattr__(self, name: str) -> object:
        return getattr(self._backend.primitives, name)

    def _run(self, operation: Operation[..., object], *arguments: object) -> object:
        return self._backend.primitives._run(operation, *self._settled(arguments))


def _resolved(value: _T) -> _T:
    if isinstance(value, Pending):
        return cast("_T", resolved(value))
    if isinstance(value, list | tuple) and Pending in map(type, value):
        return cast("_T", getattr(type(value), "_make", type(value))(map(_resolved, value)))
    return value

"""One thread's work that has been put off on one device, and the moments at which it must run.

Two rules keep the order of reads and writes. Every entry reads memory as it was before any of the
pending writes. And those never overlap each other. A call that would break one runs the tape first.
"""

from __future__ import annotations

import math
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

from array_api import Device
from array_api.extend import Buffer, DType, note_deferral

from ..codegen import Engine, strided
from ..codegen.graph import ArrayType
from ..codegen.parsing import NUMBERS
from ..codegen.strided import View
from ._execution import INTERRUPTED, Run
from ._outside import OutsideMemory
from ._pending import Operand, Pending, real_buffer, resolved
from ._planning import INPUT, NUMBER, Entry, PendingWrite, plan_of

MAX_ENTRIES = 160  # From here on it is run when a loop comes round, and at twice this, regardless.
MAX_OVERLAYS = 8


class _Write(NamedTuple):
    target: Buffer
    kind: ArrayType
    entries: PendingWrite


class Tape:
    """The calls that have been put off. Only its own thread adds to it; any may have it run."""

    def __init__(
        self, device: Device, engine: Engine[Buffer], outside: OutsideMemory, has_own_records: bool
    ) -> None:
        self.backend, self.engine, self._outside = device._hardware, engine, outside
        self._recorded_on = device if has_own_records else None
        self.lock = threading.RLock()
        self.is_busy = False  # Then a call comes from a signal handler or a finalizer.
        self.arrays: list[weakref.ref[Pending]] = []
        self._run: Run | None = None
        self._begin([], {})

    def _begin(self, entries: list[Entry], values: dict[int, Operand]) -> None:
        self.entries, self._values = entries, values  # The buffer or the number of each input.
        self._inputs = (
            {id(values[at]): at for at in values if entries[at][0] == INPUT} if values else {}
        )
        self._views: dict[tuple[int, DType, View], int] = {}
        self.writes: list[_Write] = []
        self._carried = len(entries)

    # Adding to it.

    def record(
        self,
        name: str,
        options: tuple[object, ...],
        operands: Sequence[Operand],
        kinds: Sequence[ArrayType | None],
        result: ArrayType,
    ) -> Pending:
        """Put a call off."""
        with self.lock:
            try:
                self.is_busy = True
                is_usual = not (self.writes or self._outside.ranges or self._run)
                is_exposed = (not is_usual or len(self.entries) > MAX_ENTRIES) and self._prepare(
                    name, operands
                )
                pending = Pending(self, result, self._append(name, options, operands, kinds))
                if is_exposed:
                    self._flush("shared memory", [pending])
                return pending
            finally:
                self.is_busy = False

    def _prepare(self, name: str, operands: Sequence[Operand]) -> bool:
        """Run the tape if it is full or in the way. Tell whether an operand may change unseen."""
        if len(self.entries) > MAX_ENTRIES and self._is_time_to_stop(name):
            self._flush("limit")
        buffers = [x for x in map(real_buffer, operands) if x is not None]
        if self._run or (self.writes and False in map(self._pending_write, buffers)):
            self._flush("write")
        return bool(self._outside.ranges) and any(
            self._outside.holds(self.engine, x) for x in buffers
        )

    def _is_time_to_stop(self, name: str) -> bool:
        """Stop where the tape began, so that the next turns of a loop reuse its kernels."""
        names = (each[0] for each in self.entries[self._carried :])
        first = next((each for each in names if each not in (INPUT, NUMBER[0], "view")), name)
        return len(self.entries) > 2 * MAX_ENTRIES or name == first

    def _pending_write(self, buffer: Buffer) -> _Write | bool | None:
        """Return the write to this very view, False if one only overlaps it, or else None."""
        for write in self.writes:
            if write.target is buffer:
                return write
            if (starts_alike := self.engine.overlap(write.target, buffer)) is not None:
                return starts_alike and write.kind == self.engine.describe(buffer) and write
        return None

    def _append(
        self,
        name: str,
        options: tuple[object, ...],
        operands: Sequence[Operand],
        kinds: Sequence[ArrayType | None],
    ) -> int:
        entries, numbers, inputs = self.entries, [], None if self.writes else self._inputs
        for x, kind in zip(operands, kinds):  # noqa: B905
            if kind is None:
                numbers.append(len(entries))
                self._values[len(entries)] = x
                entries.append(NUMBER)
            else:
                known = x.entry if type(x) is Pending else inputs.get(id(x)) if inputs else None
                numbers.append(self._entry_of(cast("Buffer", x), kind) if known is None else known)
        entries.append((name, options, tuple(numbers)))
        note_deferral()
        return len(entries) - 1

    def _entry_of(self, x: Buffer, kind: ArrayType) -> int:
        entries = self.entries
        if type(x) is not Pending or not x.is_pending:
            buffer = resolved(x) if type(x) is Pending else x
            write = self._pending_write(buffer) if self.writes else None
            return write.entries[1] if isinstance(write, _Write) else self._input(buffer, kind)
        base = x.base or x
        if base.entry is None:  # What is unset may as well be zero.
            base.entry = self._append("assign", (base.kind,), (0,), (None,))
        if base is x:
            return base.entry
        if (key := (base.entry, x.dtype, x.layout)) not in self._views:
            source, _, layout = key
            if x.dtype != base.dtype:
                layout, part = strided.wholes(layout)
                source = self._append(part, (), (base,), (base.kind,))
            entries.append(("view", (layout,), (source,)))
            self._views[key] = len(entries) - 1
        return self._views[key]

    def _input(self, buffer: Buffer, kind: ArrayType) -> int:
        if (entry := self._inputs.get(id(buffer))) is None:
            entry = len(self.entries)
            self._values[entry] = buffer
            self.entries.append((INPUT, kind, ()))
            self._inputs[id(buffer)] = entry
        return entry

    def assign(self, target: Buffer, value: Operand, is_apart: bool) -> bool:
        """Put off ``target[...] = value``, or return False if it is to run as usual."""
        with self.lock:
            try:
                self.is_busy = True
                return self._assign(target, value, is_apart)
            except BufferError:
                return False
            finally:
                self.is_busy = False

    def _assign(self, target: Buffer, value: Operand, is_apart: bool) -> bool:
        engine, is_pending = self.engine, type(target) is Pending and target.is_pending
        is_writable = target.is_writable if type(target) is Pending else engine.is_writable(target)
        is_small = (
            target.size < engine.min_size
            and not self.writes
            and Pending not in (type(target), type(value))
        )
        if is_small or not (is_writable and target.size):
            return False
        kind = (
            value.kind
            if type(value) is Pending
            else None
            if isinstance(value, NUMBERS)
            else engine.describe(value)
        )
        is_exposed = self._prepare("assign", (value,) if is_apart else (target, value))
        if is_pending and type(target) is Pending and target.is_pending:
            if self._replace(target, value, kind, is_apart):
                if is_exposed:
                    self._flush("shared memory", [target])
                return True
            self._flush("write", [target])
        self._store(resolved(target), value, kind, is_apart)
        if is_exposed:
            self._flush("shared memory")
        return True

    def _replace(
        self, target: Pending, value: Operand, kind: ArrayType | None, is_apart: bool
    ) -> bool:
        """Assign to memory that does not exist yet, by giving it another expression."""
        base = target.base or target
        box = strided.box_of(base.layout, target.layout) if target.dtype == base.dtype else None
        if box is None:
            return False
        if box[0] == base.shape == target.shape:
            base.entry = self._append("assign", (base.kind,), (value,), (kind,))
            return True
        # On a GPU an overlay computes both its sides everywhere, so a small one must be cheap.
        is_dear = kind is not None and real_buffer(value) is None and math.prod(kind[1]) > 1
        is_small = 2 * target.size < base.size and not is_apart
        if (is_dear and is_small) or self._overlays(base.entry) >= MAX_OVERLAYS:
            return False
        old, old_kind = (0, None) if base.entry is None else (base, base.kind)
        base.entry = self._append(
            "overlay", (base.kind, target.shape, *box), (old, value), (old_kind, kind)
        )
        return True

    def _overlays(self, entry: int | None) -> int:
        if entry is None or self.entries[entry][0] != "overlay":
            return 0
        return 1 + self._overlays(self.entries[entry][2][0])

    def _store(
        self, target: Buffer, value: Operand, value_kind: ArrayType | None, is_apart: bool
    ) -> None:
        """Put off a write to real memory."""
        overlap, kind = self.engine.overlap, self.engine.describe(target)
        entry = self._append(
            "assign", ((*kind[:2], strided.packed(*kind[1:])),), (value,), (value_kind,)
        )
        own = self._input(target, kind)
        inputs = [own] if is_apart else self._inputs.values()
        found = [(each, overlap(target, cast("Buffer", self._values[each]))) for each in inputs]
        overlaps = tuple([(each, is_alike) for each, is_alike in found if is_alike is not None])
        earlier = None if is_apart else self._pending_write(target)
        kept = [each for each in self.writes if each is not earlier]
        self.writes = [*kept, _Write(target, kind, (own, entry, overlaps))]

    # Running it.

    def is_needed_for(self, read: Sequence[Buffer], written: Buffer | None) -> bool:
        """Tell whether using some arrays depends on the tape. This needs no lock."""
        used = [*read] if written is None else [*read, written]
        if any(type(x) is Pending and x.tape is self and x.is_pending for x in used):
            return True
        overlap, real = (
            self.engine.overlap,
            [x for x in map(real_buffer, used) if x is not None and x.size],
        )
        if any(overlap(write.target, x) is not None for write in self.writes for x in real):
            return True
        if (target := real_buffer(written)) is None or not target.size:
            return False
        inputs = [x for x in list(self._values.values()) if not isinstance(x, NUMBERS)]
        return self._run is not None or any(overlap(x, target) is not None for x in inputs)

    def settle(self, read: Sequence[Buffer], written: Buffer | None = None) -> None:
        """Do what must be done before a call that is not put off reads and writes some arrays."""
        used = [*read] if written is None else [*read, written]
        with self.lock:
            needed = [x for x in used if type(x) is Pending and x.tape is self and x.is_pending]
            if self.is_busy and needed:
                raise RuntimeError(
                    "a signal handler cannot use an array that xs.fuse is working on"
                )
            if self.is_busy or not (needed or self.entries):
                return
            try:
                self.is_busy = True
                if (
                    needed
                    or self._run
                    or (self.writes and self.is_needed_for(used, None))
                    or self._dropped()
                ):
                    self._flush("read", needed)
                if written is not None and self.is_needed_for((), written):
                    self._flush("write", is_final=True)
            finally:
                self.is_busy = False

    def finish(self, reason: str) -> None:
        """Do all that anybody could still see."""
        with self.lock:
            if not self.is_busy:
                try:
                    self.is_busy = True
                    self._flush(reason, is_final=True)
                finally:
                    self.is_busy = False

    def abandon(self) -> None:
        """Give up what is left, and have its arrays say so when they are used."""
        for ref in self.arrays:
            if (x := ref()) is not None and x.is_pending:
                x.fail(RuntimeError(INTERRUPTED))
        self._begin([], {})
        self.arrays, self._run = [], None

    def _dropped(self) -> tuple[int, ...]:
        """List the inputs that only the tape refers to. Without it their memory would be free."""
        values: Mapping[int, object] = {-1: object()}
        alone = sys.getrefcount(values[-1])
        values = self._values
        targets = [write.entries[0] for write in self.writes]  # Each write refers to one too.
        inputs = self._inputs.values()
        return tuple(
            [at for at in inputs if sys.getrefcount(values[at]) <= alone + (at in targets)]
        )

    def _flush(self, reason: str, needed: Sequence[Pending] = (), is_final: bool = False) -> None:
        """Carry out the writes, and compute `needed` and what else should not wait, or all."""
        if self._run is not None and (self.writes or any(ref() for ref in self.arrays)):
            self._resume(self._run, reason)
        live, wanted = self._live_and_wanted(None if is_final else needed)
        if not live and not self.writes:
            self._deliver({}, {}, None)
            self._begin([], {})
            self._run = None
            return
        writes = tuple([each.entries for each in self.writes])
        history = ((), 0) if is_final else (self._dropped(), self._carried)
        plan = plan_of(self.engine, tuple(self.entries), writes, wanted, live, *history)
        self._run = Run(
            plan, [*map(self._values.get, range(len(self.entries))), *plan.program.spare]
        )
        self._values, self._inputs = {}, {}  # So that each input is freed after its last use.
        self._resume(self._run, reason)

    def _live_and_wanted(
        self, needed: Sequence[Pending] | None
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """List the entries that Python refers to, and those of `needed` or else all."""
        bases = [x for ref in self.arrays if (x := ref()) is not None and x.base is None]
        wanted = bases if needed is None else {each.base or each for each in needed}
        for x in wanted:
            if x.entry is None and x.is_pending:
                x.become(self.engine.allocate(*x.kind))
        live = tuple([x.entry for x in bases if x.entry is not None])
        return live, live if needed is None else tuple(
            sorted([x.entry for x in wanted if x.entry is not None])
        )

    def _resume(self, run: Run, reason: str) -> None:
        run.resume(self.engine, self._recorded_on, reason)
        plan, slots, lost = run.plan, run.slots, run.lost
        buffers = {entry: slots[at] for entry, at in plan.stored.items() if at not in lost}
        if plan.entries and lost.isdisjoint(plan.inputs.values()):
            self._deliver(buffers, plan.waiting, run.error)
            self._begin(
                plan.entries[:],
                {new: cast("Operand", slots[at]) for new, at in plan.inputs.items()},
            )
        else:
            self._deliver(buffers, {}, run.error)
            self._begin([], {})
        self._run = None
        if isinstance(run.error, MemoryError):
            raise run.error

    def _deliver(
        self,
        buffers: dict[int, Operand | None],
        waiting: dict[int, int],
        error: BaseException | None,
    ) -> None:
        """Hand the arrays their buffers. A base comes before its views."""
        left = []
        for ref in self.arrays:
            if (x := ref()) is None or x.buffer is not None:
                continue
            if (base := x.base) is not None:
                if base.error is not None:
                    x.fail(base.error)
                elif base.buffer is not None:
                    x.become(x.in_memory(x.layout, x.is_writable))
            elif x.entry in buffers:
                x.become(cast("Buffer", buffers[x.entry]))
            elif x.entry in waiting:
                x.entry = waiting[x.entry]
            elif x.entry is not None and error is not None:
                x.fail(error)
            if x.buffer is None and x.error is None:
                left.append(ref)
        self.arrays = left

"""Writes a `Kernel` through an emitter: one source for vectors on a CPU and work-items on a GPU.

Each value is computed in the outermost loop that it depends on. A reduction whose terms need
another's result gets a further pass over the row, and elements are stored in the last pass, so a
kernel may overwrite what it reads.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from contextlib import ExitStack
from typing import TypeAlias, cast

from . import functions
from ._accumulator import Accumulator
from ._emitter import BOOL, INT32, INT64, Emitter, Pointer, Value, Variable, lesser
from ._iteration import OUTSIDE, Cursor, Job
from ._memory import Memory, Offsets, is_below, word_of
from ._monoids import State
from .functions import Number, from_parts
from .kernel import ZERO, Instruction, Kernel

MAX_SMALL_COST = 40  # In a dearer loop the tests for the end of an array do not show.
PREFETCH_DISTANCE = 512  # In entries. The short loops of rows hide the streams from the processor.
ROWS_AHEAD, PREFETCHED_BYTES = 12, 192  # For rows that are gathered.

_CACHE_LINE = 64
_UNIFORM, _KEPT, _REDUCED = range(3)
_Values: TypeAlias = dict[int, Number | State]


def lower(kernel: Kernel, emitter: Emitter) -> None:
    """Emit a kernel's parameters and body."""
    pointers = [emitter.pointer_parameter(word_of(dtype)) for dtype in kernel.pointers]
    integers = [Value(emitter, emitter.integer_parameter(), INT64) for _ in range(kernel.integers)]
    job, memory = Job(kernel, emitter, integers), Memory(emitter, kernel.vector_width)
    body_of = functools.partial(_Body, kernel, emitter, pointers, integers, job, memory)
    body = body_of(kernel.instructions)
    whole = body_of(kernel.interior.instructions) if kernel.interior else body
    job.form_teams()
    is_small = not kernel.reduced and body.is_small(range(len(kernel.instructions)))
    job.over_kept(body.write_row, whole.write_row if kernel.interior or is_small else None)


class _Body:
    """Some instructions. Making one emits those that are the same in every turn of the loops."""

    def __init__(
        self,
        kernel: Kernel,
        emitter: Emitter,
        pointers: list[Pointer],
        integers: list[Value],
        job: Job,
        memory: Memory,
        instructions: tuple[Instruction, ...],
    ) -> None:
        self._kernel, self._emitter, self._instructions = kernel, emitter, instructions
        self._pointers, self._integers, self._job, self._memory = pointers, integers, job, memory
        self._levels: list[int] = []
        self._passes: list[int] = []  # The passes over the row that each instruction waits for.
        for each in instructions:
            level = max([self._levels[operand] for operand in each.operands], default=_UNIFORM)
            if access := each.access:
                is_reduced = set(access.reduced_steps) != {ZERO}
                is_kept = set(access.kept_steps) != {ZERO} or each.name == "store"
                level = max(level, _REDUCED if is_reduced else _KEPT if is_kept else _UNIFORM)
            before = max([self._passes[operand] for operand in each.operands], default=0)
            self._levels.append(_KEPT if each.name == "reduce" else level)
            self._passes.append(before + (each.name == "reduce"))
        self._uniform: _Values = {}
        self._compute(self._uniform, _UNIFORM, 0, OUTSIDE)

    def is_small(self, places: Iterable[int]) -> bool:
        """Tell whether a loop of these instructions gains from a copy for whole vectors."""
        inside = (self._instructions[place] for place in places if self._levels[place] > _UNIFORM)
        return sum(functions.cost(each.name, each.dtype) for each in inside) <= MAX_SMALL_COST

    def _named(self, name: str) -> list[int]:
        return [place for place, each in enumerate(self._instructions) if each.name == name]

    def write_row(self, kept: Cursor) -> None:
        """Emit one turn of the outer loop."""
        job, values, stores = self._job, dict(self._uniform), self._named("store")
        inner = [place for place in stores if self._levels[place] == _REDUCED]
        count = max([*self._passes, *(self._passes[place] + 1 for place in inner)])
        if self._kernel.lanes_reduce and self._kernel.vector_width > 1 and len(kept.indices) == 1:
            self._prefetch_gathered_rows(kept)
        for done in range(count):
            self._compute(values, _KEPT, done, kept)
            due = [place for place in self._named("reduce") if self._passes[place] == done + 1]
            self._write_pass(values, due, inner if done == count - 1 else [], kept)
        self._compute(values, _KEPT, count, kept)
        with ExitStack() as guard:
            if job.is_working is not None and self._kernel.lanes_reduce:
                guard.enter_context(self._emitter.when(job.is_working & (job.lane == 0)))
            for place in sorted(set(stores) - set(inner)):
                skip = job.part * job.index(self._kernel.kept.size) if self._kernel.teams else None
                self._store(self._instructions[place], values, kept, OUTSIDE, skip)

    def _prefetch_gathered_rows(self, kept: Cursor) -> None:
        last = self._job.index(self._kernel.kept.size) - 1
        ahead, values = (
            Cursor([Offsets(lesser(kept.indices[0].first + ROWS_AHEAD, last))]),
            dict(self._uniform),
        )
        for place in self._named("load"):
            _, dtype, operands, access, *_ = self._instructions[place]
            if (
                access
                and operands
                and self._levels[operands[0]] == _KEPT
                and not self._passes[place]
            ):
                for each in self._needed_by([place], _KEPT):
                    values[each] = self._evaluate(self._instructions[each], values, ahead, OUTSIDE)
                row = self._job.offsets(
                    access, ahead, OUTSIDE, cast("Value", values[operands[0]])
                ).first
                pointer = self._pointers[access.pointer]
                words = dtype.itemsize // pointer.dtype.itemsize
                for skip in range(0, PREFETCHED_BYTES, _CACHE_LINE):
                    self._emitter.prefetch(pointer, row * words + skip // pointer.dtype.itemsize)

    def _write_pass(
        self, values: _Values, reductions: list[int], stores: list[int], kept: Cursor
    ) -> None:
        width, needed = self._kernel.vector_width, self._needed_by([*reductions, *stores], _REDUCED)
        is_long = not (self._kernel.reduced and self._kernel.reduced.is_short)
        accumulators = [
            self._accumulator(self._instructions[each], width, is_long) for each in reductions
        ]

        def step(reduced: Cursor) -> None:
            inside, mask = dict(values), None
            for place in needed:
                inside[place] = self._evaluate(self._instructions[place], inside, kept, reduced)
            if isinstance(reduced.active, Value):
                mask = self._emitter.number(range(width), INT32) < reduced.active.to(INT32)
            for place, accumulator in zip(reductions, accumulators, strict=True):
                state = [inside[each] for each in self._instructions[place].operands]
                accumulator.add(cast("State", state), mask)
            for place in stores:
                self._store(self._instructions[place], inside, kept, reduced, None)

        def end_run() -> None:
            for accumulator in accumulators:
                accumulator.end_run()

        self._job.over_reduced(step, step if self.is_small(needed) else None, end_run)
        for place, accumulator in zip(reductions, accumulators, strict=True):
            is_shared = self._kernel.lanes_reduce
            values[place] = self._combined(accumulator) if is_shared else accumulator.result()

    def _accumulator(self, reduction: Instruction, lanes: int, is_long: bool) -> Accumulator:
        dtypes = [self._instructions[each].dtype for each in reduction.operands]
        pointed = [self._kernel.pointers[place] for place in reduction.arguments[1:]]
        return Accumulator(self._emitter, reduction.monoid, dtypes or pointed, lanes, is_long)

    def _combined(self, accumulator: Accumulator) -> State:
        if self._emitter.group_size == 1:
            return accumulator.vector_result()
        return accumulator.team_result(self._job.local_id, self._job.lane, self._job.team_size)

    def _needed_by(self, ends: list[int], level: int) -> list[int]:
        """List the instructions of one loop that some others depend on."""
        found: set[int] = set()
        for place in (pending := list(ends)):
            operands = self._instructions[place].operands
            new = {each for each in operands if self._levels[each] == level} - found
            found |= new
            pending += new
        return sorted(found)

    def _compute(self, values: _Values, level: int, done: int, kept: Cursor) -> None:
        for place, each in enumerate(self._instructions):
            is_due = self._levels[place] == level and self._passes[place] == done
            if is_due and each.name not in ("store", "reduce"):
                values[place] = self._evaluate(each, values, kept, OUTSIDE)

    def _evaluate(
        self, each: Instruction, values: _Values, kept: Cursor, reduced: Cursor
    ) -> Number | State:
        name, dtype, places, access, arguments, _ = each
        operands = cast("list[Number]", [values[place] for place in places])
        first = cast("Value", operands[0] if operands else None)
        if access is not None:
            at = self._job.offsets(access, kept, reduced, first)
            if name == "position":
                return self._job.in_lanes(at, dtype)
            if name == "inside":
                return is_below(
                    self._job.in_lanes(at, self._job.lane_dtype), self._integers[arguments[0]]
                )
            is_vector = at.first.lanes > 1 or not isinstance(at.step, int) or at.step
            may_stray = access.may_stray or (
                is_vector and isinstance(self._active(kept, reduced), Value)
            )
            limit = self._job.index(access.limit) if may_stray else None
            return self._memory.load(
                self._pointers[access.pointer], dtype, at, limit, access.may_stray and not operands
            )
        if name == "part":
            return cast("State", first)[arguments[0]]
        if name == "scalar":
            word = word_of(dtype)
            words = [self._integers[p].to(f"u{word.itemsize}").view(word) for p in arguments]
            return words[0] != 0 if dtype == BOOL else from_parts(words)
        if name == "total":
            return self._total(each)
        if name == "spmv":
            return self._row_products(each, first)
        if name == "where":
            return functions.choose(first, operands[1], operands[2])
        source = self._instructions[places[0]].dtype
        if name == "astype":
            return functions.convert(first, source, dtype)
        return functions.compute(name, source, operands)

    def _active(self, kept: Cursor, reduced: Cursor) -> Value | int:
        return (reduced if self._kernel.lanes_reduce else kept).active

    def _store(
        self, each: Instruction, values: _Values, kept: Cursor, reduced: Cursor, skip: Value | None
    ) -> None:
        assert each.access is not None
        value, *extra = cast("list[Value]", [values[place] for place in each.operands])
        at = self._job.offsets(each.access, kept, reduced, extra[0] if extra else None)
        at = at if skip is None else at._replace(first=at.first + skip.to(at.first.dtype))
        self._memory.store(
            self._pointers[each.access.pointer], at, value, self._active(kept, reduced)
        )

    def _total(self, each: Instruction) -> State:
        """Add up partial results. The order is the same in every kernel, and so are the bits."""
        (count, *partials), job = each.arguments, self._job
        accumulator = self._accumulator(each, lanes=1, is_long=False)
        with self._emitter.loop(job.lane, job.index(count), job.team_size) as place:
            arrays = ((self._pointers[p], self._kernel.pointers[p]) for p in partials)
            accumulator.add([self._memory.load(*array, Offsets(place), None) for array in arrays])
        return self._combined(accumulator)

    def _row_products(self, each: Instruction, rows: Value) -> Value:
        """Give each lane a row to add up. The caller has seen to it that no row is long."""
        emitter, zero, (count, *arrays) = self._emitter, self._job.zero, each.arguments
        offsets, columns, entries, factors = (self._pointers[place] for place in arrays)
        numbers, sums = (
            self._memory.scratch(rows.dtype, "rows"),
            self._memory.scratch(each.dtype, "sums"),
        )
        last = (self._job.index(count) - 1).to(f"u{rows.dtype.itemsize}")
        emitter.write(numbers, zero, lesser(rows.view(last.dtype), last))
        with emitter.loop(zero, rows.lanes) as lane:
            row, total = (
                emitter.load(numbers, lane).to(INT64),
                Variable(emitter.number(0, each.dtype)),
            )
            start, stop = (emitter.load(offsets, row + end) for end in (0, 1))
            for stream in (columns, entries) if rows.lanes > 1 else ():
                emitter.prefetch(stream, start + PREFETCH_DISTANCE)
            with emitter.loop(start, stop) as entry:
                factor = emitter.load(factors, emitter.load(columns, entry))
                total.value = total.value + emitter.load(entries, entry) * factor
            emitter.write(sums, lane, total.value)
        return emitter.load(sums, zero, rows.lanes)

"""Runs one call at a time, as an expression of one step whose program is kept for the next."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Generic, TypeAlias, cast

from array_api.extend import Buffer

from . import calls, graph
from .calls import Given
from .graph import ArrayType, Input, Node, Write
from .parsing import ELEMENTWISE, NUMBERS, Operand
from .program import BufferT, Engine, Program, run_step
from .strided import row_major

MAX_PROGRAMS = 4096
_Kinds: TypeAlias = tuple[ArrayType | None, ...]  # None for a number.
_Overlaps: TypeAlias = tuple[bool | None, ...]
_ANY_LENGTH = ELEMENTWISE | {"astype", "clip", "composed_power", "divide_by_number"}
_TEMPLATE, _MAX_RESIZED = (2**12,), 2**29


class Eager(Generic[BufferT]):
    """The calls of one engine."""

    def __init__(self, engine: Engine[BufferT]) -> None:
        self.engine = engine
        self._describe = cast("Callable[[Buffer], ArrayType]", engine.describe)
        self._program = functools.lru_cache(MAX_PROGRAMS)(self._plan)

    def call(
        self, name: str, operands: Sequence[Operand], options: tuple[object, ...] = ()
    ) -> BufferT:
        """Return the result of a call that has been parsed."""
        describe = self._describe
        kinds = tuple([None if isinstance(x, NUMBERS) else describe(x) for x in operands])
        program = self._program(name, options, kinds, None)
        if not isinstance(program, Program):
            return self.engine.allocate(*program)
        return cast("BufferT", self._run(program, operands)[program.results[0]])

    def write(
        self, name: str, operands: Sequence[Operand], options: tuple[object, ...] = ()
    ) -> None:
        """Store a call's result in its first operand, which is writable and not empty."""
        engine, arrays = self.engine, cast("Sequence[BufferT]", operands)
        kinds = tuple([None if isinstance(x, NUMBERS) else self._describe(x) for x in operands])
        overlaps = [kind and engine.overlap(arrays[0], x) for x, kind in zip(arrays, kinds)]  # noqa: B905
        self._run(
            cast("Program[BufferT]", self._program(name, options, kinds, tuple(overlaps))), operands
        )

    def _run(
        self, program: Program[BufferT], operands: Sequence[Operand]
    ) -> list[BufferT | complex | None]:
        slots: list[BufferT | complex | None] = [*operands, *program.spare]  # type: ignore[list-item]
        for step in program.steps:
            run_step(self.engine, step, slots)
        return slots

    def _plan(
        self, name: str, options: tuple[object, ...], kinds: _Kinds, overlaps: _Overlaps | None
    ) -> Program[BufferT] | ArrayType:
        """Return a call's program, or if its result is empty, the type of that."""
        if resized := self._resized(name, options, kinds, overlaps):
            return resized
        given: list[Given] = [slot if k is None else Input(slot, k) for slot, k in enumerate(kinds)]
        if overlaps is None:
            node = calls.build(name, given, options)
            if not node.size:
                return node.dtype, node.shape, node.strides
            return Program(self.engine, len(kinds), [node], [])
        target, shared = (
            cast("Node", given[0]),
            {s: o for s, o in enumerate(overlaps) if o is not None},
        )
        if name == "scatter":
            return Program(
                self.engine,
                len(kinds),
                [],
                [calls.scatter(target, given[1], *cast("list[Node]", given[2:]))],
            )
        value = (
            calls.typed(given[1], target.dtype)
            if name == "assign"
            else calls.build(name, given, options)
        )
        write = Write(target, graph.cast(value, target.dtype), shared)
        return Program(self.engine, len(kinds), [], [write])

    def _resized(
        self, name: str, options: tuple[object, ...], kinds: _Kinds, overlaps: _Overlaps | None
    ) -> Program[BufferT] | None:
        """Reuse the plan of a contiguous elementwise call: irregular work seldom repeats a size."""
        arrays = [kind for kind in kinds if kind]
        if name == "full":
            shape, options = cast("tuple[int, ...]", options[0]), (_TEMPLATE, options[1])
        elif name in _ANY_LENGTH or name in ("assign", "copy"):
            shape = arrays[0][1] if overlaps else max([kind[1] for kind in arrays], key=len)
        else:
            return None
        size = math.prod(shape)
        is_flat = all(
            not own or (own, steps) == (shape, row_major(shape)) for _, own, steps in arrays
        )
        if (
            shape == _TEMPLATE
            or not (is_flat and 0 < size < _MAX_RESIZED)
            or False in (overlaps or ())
        ):
            return None
        lines = tuple([k and (k if shape and not k[1] else (k[0], _TEMPLATE, (1,))) for k in kinds])
        template = cast("Program[BufferT]", self._program(name, options, lines, overlaps))
        return template.resized(shape) if len(template.steps) == 1 else None

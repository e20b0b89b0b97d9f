"""Turns a tape into a program: which of its arrays to store now, and which may wait.

A plan depends on nothing but the tape's entries and on what is still referred to, so it is kept for
the next call of the function.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias, cast

from array_api.extend import Buffer

from ..codegen import Engine, calls
from ..codegen.calls import Given
from ..codegen.graph import ArrayType, Input, Node, Write
from ..codegen.program import Program

Entry: TypeAlias = tuple[str, tuple[object, ...], tuple[int, ...]]
"""A call's name, its options, and the earlier entries that are its operands.

An array in memory is the call `INPUT` with its type as the options, and a number is `NUMBER`.
"""
PendingWrite: TypeAlias = tuple[int, int, tuple[tuple[int, bool], ...]]
"""The entries of the target and of the value, and the `overlaps` of a `Write`."""

INPUT = "input"
NUMBER: Entry = "number", (), ()
MAX_WAITING_ENTRIES = 48
MIN_EXPANSION = 4


class Plan(NamedTuple):
    """What to run, and the tape that is left."""

    program: Program[Buffer]
    stored: dict[int, int]  # The slot of each entry that the program stores.
    entries: list[Entry]
    inputs: dict[int, int]  # The slot of each of those that is an input or a number.
    waiting: dict[int, int]  # The new number of each entry that is still referred to.


@functools.lru_cache(maxsize=8192)
def result_type(
    engine: Engine[Buffer], name: str, options: tuple[object, ...], *kinds: ArrayType | None
) -> tuple[ArrayType, int] | None:
    """Return the type of a call's result and its largest size, if the call can be put off."""
    given = [slot if kind is None else Input(slot, kind) for slot, kind in enumerate(kinds)]
    arrays = [each for each in given if isinstance(each, Node)]
    node = calls.build(name, given, options)
    sizes = [each.size for each in (node, *arrays)]
    if 0 in sizes or any(engine.declines(name, each.dtype) for each in arrays):
        return None
    return (node.dtype, node.shape, node.strides), max(sizes)


@functools.lru_cache(maxsize=512)
def plan_of(
    engine: Engine[Buffer],
    entries: tuple[Entry, ...],
    writes: tuple[PendingWrite, ...],
    needed: tuple[int, ...],
    live: tuple[int, ...],
    dropped: tuple[int, ...],
    carried: int,
) -> Plan:
    """Plan the `needed` entries and the writes, and those of the `live` ones that should not wait.

    Python no longer refers to the inputs in `dropped`. The first `carried` entries waited before.
    """
    nodes: list[Given] = []
    for slot, (name, options, operands) in enumerate(entries):
        if name == INPUT:
            nodes.append(Input(slot, cast("ArrayType", options)))
        elif name == NUMBER[0]:
            nodes.append(slot)
        else:
            nodes.append(calls.build(name, [nodes[each] for each in operands], options))
    arrays = cast("list[Node]", nodes)
    tape = _Tape(entries, nodes)
    stored = set(needed)
    if len(stored) < len(live):
        stored = tape.to_store(stored, writes, live, set(dropped), carried)
    order = sorted(stored)
    assignments = [Write(arrays[to], arrays[value], dict(shared)) for to, value, shared in writes]
    program = Program(engine, len(entries), [arrays[each] for each in order], assignments)
    slots = dict(zip(order, program.results, strict=True))

    waiting = [each for each in live if each not in stored]
    numbers = {old: new for new, old in enumerate(sorted(tape.ancestors(waiting, stored)))}
    left: list[Entry] = []
    inputs = {}
    for old, new in numbers.items():
        name, options, operands = entries[old]
        if old in stored:
            name, options, operands = (
                INPUT,
                (arrays[old].dtype, arrays[old].shape, arrays[old].strides),
                (),
            )
        if name in (INPUT, NUMBER[0]):
            inputs[new] = slots.get(old, old)
        left.append((name, options, tuple([numbers[each] for each in operands])))
    program.keep(inputs.values())
    return Plan(program, slots, left, inputs, {each: numbers[each] for each in waiting})


class _Tape(NamedTuple):
    entries: tuple[Entry, ...]
    nodes: list[Given]

    def ancestors(self, ends: Iterable[int], stored: set[int]) -> set[int]:
        """Return some entries and all that they are computed from, up to those that are stored."""
        found = set(ends)
        for entry in range(max(found, default=-1), -1, -1):
            if entry in found and entry not in stored:
                found.update(self.entries[entry][2])
        return found

    def to_store(
        self,
        needed: set[int],
        writes: tuple[PendingWrite, ...],
        live: tuple[int, ...],
        dropped: set[int],
        carried: int,
    ) -> set[int]:
        """Let an array wait if that holds no more memory than storing it, and repeats little work.

        So a local variable that is never used again is never stored.
        """
        overwritten = {entry for _, _, shared in writes for entry, _ in shared}
        computed = self.ancestors([*needed, *(value for _, value, _ in writes)], set())
        stored = set(needed)
        for entry in sorted(set(live) - needed):
            # What a reduction has read need not be read again.
            stored |= {each for each in self.ancestors([entry], stored) if self._reduces(each)}
            if entry in stored:
                continue
            own = self.ancestors([entry], stored)
            leaves = [each for each in own if each in stored or self.entries[each][0] == INPUT]
            held = [
                each for each in leaves if each in dropped or (each in stored and each not in live)
            ]
            is_expansion = self._size([entry]) >= MIN_EXPANSION * self._size(leaves)
            is_repeated = entry in computed and min(own - set(leaves)) < carried
            if (
                not overwritten.isdisjoint(own)
                or self._size(held) >= self._size([entry])
                or (is_repeated and not is_expansion)
            ):
                stored.add(entry)
        too_long = len(self.ancestors(set(live) - stored, stored)) > MAX_WAITING_ENTRIES
        return needed | set(live) if too_long else stored

    def _size(self, entries: Iterable[int]) -> int:
        """Count the bytes of some arrays."""
        arrays = [cast("Node", self.nodes[each]) for each in entries]
        return sum(each.size * each.dtype.itemsize for each in arrays)

    def _reduces(self, entry: int) -> bool:
        name, _, operands = self.entries[entry]
        return name in calls.REDUCING and bool(operands)

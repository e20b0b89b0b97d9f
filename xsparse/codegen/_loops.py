"""Cuts a group's loops into jobs, and parts what is compiled from what is only an argument."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from typing import NamedTuple

from array_api.extend import DType

from . import graph, strided
from ._accumulator import RUN_LENGTH
from ._interior import interior_of
from ._ordering import Axes, Ordering
from ._schedule import Group
from ._terms import Term
from .functions.integers import reciprocal_of
from .graph import Node
from .kernel import ONE, ZERO, Access, Divisor, Instruction, Interior, Kernel, Loop, Target, Teams
from .strided import Shape, View

MAX_NARROW = (
    2**30 - 2**20
)  # With room for the difference of two offsets, and for lanes past the end.
MIN_TERMS_PER_LANE = 8


class Arguments(NamedTuple):
    """A launch's arguments, with the places of those that change from run to run."""

    pointers: list[tuple[Node, int]]  # Each with the bytes to skip.
    integers: list[int]
    scalars: list[tuple[int, int, Callable[[complex], int]]]  # Each with its slot and its encoder.


class Arranged(NamedTuple):
    """A kernel and its launch."""

    group: Group
    kernel: Kernel
    arguments: Arguments
    groups: int


def encoder(dtype: DType, part: str = "real") -> Callable[[complex], int]:
    """Return what gives the bits of a number, or of one of its parts, as an int64."""
    if dtype.kind not in "fc":
        return lambda number: (int(number.real) + 2**63) % 2**64 - 2**63
    size = dtype.itemsize // (2 if dtype.kind == "c" else 1)
    pack, unpack = struct.Struct(f"<{dtype.char.lower()}{8 - size}x").pack, _INT64.unpack

    def encode(number: complex) -> int:
        value = getattr(number, part)
        try:
            bits: int = unpack(pack(value))[0]
        except OverflowError:
            bits = unpack(pack(math.inf if value > 0 else -math.inf))[0]
        return bits

    return encode


_INT64 = struct.Struct("<q")


def arrange(group: Group, target: Target) -> list[Arranged]:
    """Turn a group into a kernel and its launch, after any that prepare its operands."""
    ordering = Ordering(group, target)
    orderings = [Ordering(each, target) for each in ordering.repacked()] or [ordering]
    return [_Arranger(each, target).arranged for each in orderings]


def _ceil_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


class _Arranger:
    def __init__(self, ordering: Ordering, target: Target) -> None:
        group, order = ordering.group, ordering.order
        self._group, self._order, self._target = group, order, target
        self._width, self._cost, terms = ordering.vector_width, ordering.cost, ordering.terms
        self._has_total = any(term.fields.name == "total" for term in terms)
        self._arguments = Arguments([], [], [])
        arrays = [x for term in terms for x in term.fields.sources] + [
            x.target for x in group.stores
        ]
        reaches = [strided.reach(view) for view in ordering.views + [x.view for x in arrays]]
        self._is_narrow = (
            max(math.prod(group.domain), *(abs(n) for ends in reaches for n in ends)) < MAX_NARROW
        )

        kept_span, reduced_span, teams, groups = self._jobs()
        self._kept = self._loop(order.kept, kept_span, not order.lanes_reduce, False)
        is_short = order.reduced.size <= RUN_LENGTH and order.kept.size > 1
        reduced = teams and self._loop(order.reduced, reduced_span, order.lanes_reduce, is_short)
        self._accesses: dict[tuple[Node | None, View, bool], Access] = {}
        self._scalars: dict[Node, list[int]] = {}
        instructions, interior = self._instructions(group), None
        has_rows = self._width > 1 and not (teams or self._kept.is_flat or group.stores[0].offsets)
        if has_rows and (found := interior_of(group.stores, terms, order.kept)):
            bounds = [
                (self._integer(each.start), self._integer(each.stop)) for each in found.ranges
            ]
            interior = Interior(
                tuple(bounds), self._instructions(Group(group.domain, *found.stores))
            )
        kernel = Kernel(
            tuple([node.dtype for node, _ in self._arguments.pointers]),
            len(self._arguments.integers),
            instructions,
            interior,
            self._kept,
            reduced,
            teams,
            order.lanes_reduce,
            self._width,
            self._is_narrow,
        )
        self.arranged = Arranged(group, kernel, self._arguments, groups)

    def _jobs(self) -> tuple[int, int, Teams | None, int]:
        """Return a job's kept and reduced positions, how teams find theirs, and the work-groups."""
        (group_size, _, busy_groups), order = self._target, self._order
        tile_size = self._target.tile(self._cost)
        kept, reduced, parts = order.kept.size, order.reduced.size, self._group.parts or 1
        lanes = group_size * self._width
        if not self._group.reduced:
            span = tile_size
            if self._has_total:
                span = max(span, _ceil_power_of_two(kept // (4 * busy_groups) + 1))
            span = max(span, lanes)
            return span, 0, None, -(-kept // span)
        reduced_span = -(-reduced // parts)
        if order.lanes_reduce and reduced_span > lanes:
            reduced_span += -reduced_span % self._width
        if group_size == 1:
            team, kept_span = 1, max(tile_size // reduced_span, 1)
            if not order.lanes_reduce:
                kept_span = _ceil_power_of_two(max(kept_span, 16 * self._width))
        elif order.lanes_reduce:
            wanted = _ceil_power_of_two(
                max(-(-reduced_span // MIN_TERMS_PER_LANE), min(reduced_span, 16))
            )
            team, kept_span = min(wanted, group_size), 1
        else:
            team = kept_span = min(_ceil_power_of_two(kept), group_size)
        tiles = -(-kept // kept_span)
        teams = Teams(*map(self._integer, (tiles, tiles * parts, team.bit_length() - 1)))
        return kept_span, reduced_span, teams, -(-tiles * parts * team // group_size)

    def _integer(self, number: int) -> int:
        self._arguments.integers.append(number)
        return len(self._arguments.integers) - 1

    def _pointer(self, node: Node, skip: int = 0) -> int:
        self._arguments.pointers.append((node, skip * node.dtype.itemsize))
        return len(self._arguments.pointers) - 1

    def _loop(self, axes: Axes, span: int, has_lanes: bool, is_short: bool) -> Loop:
        is_gpu = self._target.group_size > 1
        is_flat = len(axes.runs) > 1 and (is_gpu or (has_lanes and self._order.is_flat))
        bits = 32 if self._is_narrow and (is_gpu or is_flat) else 64
        size, inner = self._integer(axes.size), []
        for extent, _ in axes.runs[1:]:
            multiplier, shift = reciprocal_of(extent, bits)
            multiplier -= 2**64 * (multiplier >= 2**63)
            inner.append(Divisor(*map(self._integer, (extent, multiplier, shift))))
        return Loop(size, self._integer(span), tuple(inner), is_flat, is_short)

    def _steps(self, axes: Axes, strides: Shape) -> tuple[int, ...]:
        step, steps = axes.linear_step(strides), [strides[axis] for _, axis in axes.runs]
        steps = [0, *steps] if step is None else [step]
        return tuple([ZERO if s == 0 else ONE if s == 1 else self._integer(s) for s in steps])

    def _access(self, node: Node | None, view: View, may_stray: bool, is_read: bool) -> Access:
        # The interior shares the arguments of the loads that stray elsewhere.
        known = self._accesses.get((node, view, True)) or self._accesses.get(
            (node, view, may_stray)
        )
        if known and (known.limit != ZERO or not is_read):
            return known._replace(may_stray=may_stray)
        order, (low, high) = self._order, strided.reach(node.view if node and may_stray else view)
        low = low if node else 0
        is_moved = may_stray or node is None or view.offset != low
        pointer = ZERO if node is None else self._pointer(node, low)
        origin = self._integer(view.offset - low) if is_moved else ZERO
        kept, reduced = (
            self._steps(order.kept, view.strides),
            self._steps(order.reduced, view.strides),
        )
        limit = ZERO
        if is_read and (may_stray or self._width > 1):
            is_whole = (kept, reduced) == ((ONE,), (ZERO,)) and not may_stray
            limit = self._kept.size if is_whole else self._integer(high - low + 1)
        access = Access(pointer, origin, kept, reduced, limit, may_stray)
        self._accesses[node, view, may_stray] = access
        return access

    def _instructions(self, group: Group) -> tuple[Instruction, ...]:
        places = {term: place for place, term in enumerate(group.terms())}
        instructions = [self._instruction(term, places) for term in places]
        for term, node, view, offsets in group.stores:
            operands = (places[term], *([places[offsets]] if offsets else []))
            access = self._access(node, view, may_stray=False, is_read=False)
            instructions.append(Instruction("store", node.dtype, operands, access))
        return tuple(instructions)

    def _instruction(self, term: Term, places: dict[Term, int]) -> Instruction:
        name, dtype, operands, sources, view, may_stray, monoid, number = term.fields
        access, arguments = None, []
        if view is not None:
            access = self._access(sources[0] if sources else None, view, may_stray, bool(sources))
        if name == "inside":
            arguments = [self._integer(number)]
        elif name == "part":
            arguments = [number]
        elif name == "total":
            arguments = [self._integer(sources[0].size), *map(self._pointer, sources)]
        elif name == "spmv":
            arguments = [self._integer(sources[0].size - 1), *map(self._pointer, sources)]
        elif sources and isinstance(sources[0], graph.Scalar):
            arguments = self._scalar(sources[0])
        given = tuple([places[each] for each in operands])
        return Instruction(name, dtype, given, access, tuple(arguments), monoid)

    def _scalar(self, scalar: graph.Scalar) -> list[int]:
        if scalar not in self._scalars:
            self._scalars[scalar] = places = []
            for part in ("real", "imag") if scalar.dtype.kind == "c" else ("real",):
                encode = encoder(scalar.dtype, part)
                places.append(self._integer(encode(scalar.number)))
                if scalar.slot is not None:
                    self._arguments.scalars.append((places[-1], scalar.slot, encode))
        return self._scalars[scalar]

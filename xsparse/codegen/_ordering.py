"""Chooses the order of a kernel's axes, and which of them has the lanes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from . import strided
from ._schedule import Group, Store
from ._terms import Fields, Terms
from .functions import cost
from .graph import Node
from .kernel import Target
from .strided import Shape, View

# Rough cycles for one vector, which only have to rank the choices.
GATHER_CYCLES, ROW_CYCLES, COORDINATE_CYCLES, FOLD_CYCLES, TAIL_CYCLES = 16, 4, 4, 12, 8
SUB_GROUP_WIDTH = 16
MIN_REUSE = 32  # An array that is read so many times over is worth copying into the loops' order.


class Axes(NamedTuple):
    """A loop's runs of axes, from the outermost: the extent and the last axis of each."""

    runs: list[tuple[int, int]]
    size: int

    def linear_step(self, strides: Shape) -> int | None:
        """Return the step for each position, if that is all that the strides come to."""
        step = expected = strides[self.runs[-1][1]] if self.runs else 0
        for extent, axis in reversed(self.runs):
            if strides[axis] != expected:
                return None
            expected *= extent
        return step


class Order(NamedTuple):
    """The two loops, as `kernel.Kernel` has them."""

    kept: Axes
    reduced: Axes
    lanes_reduce: bool
    is_flat: bool
    axes: Sequence[int]  # The last has the lanes.


class Ordering:
    """What a group reads and writes, and the best `order` for it."""

    def __init__(self, group: Group, target: Target) -> None:
        self.group, self._is_gpu = group, target.group_size > 1
        self.terms = group.terms()
        fields = [term.fields for term in self.terms]
        self._loads = [each for each in fields if each.name == "load"]
        self._written = [store.view for store in group.stores]
        self.views = [each.view for each in fields if each.view] + self._written
        is_wide = any(each.dtype.char in "dD" for each in fields) or any(
            each.dtype.itemsize == 8 and each.dtype.kind != "c" for each in self._loads
        )
        self.vector_width = 1 if self._is_gpu or not group.domain else 8 if is_wide else 16
        self.cost = sum([cost(each.name, each.dtype) for each in fields])
        self.order = self._best()

    def _axes(self, order: Sequence[int]) -> Axes:
        runs = strided.coalesced(self.group.domain, [v.strides for v in self.views], order)
        return Axes(runs, math.prod([extent for extent, _ in runs]))

    def _best(self) -> Order:
        """Follow the largest array in memory, and give the lanes to the axis where they do most."""
        domain, reduced = self.group.domain, self.group.reduced
        ranked = sorted(
            self._written + [x.view for x in self._loads if x.view], key=strided.distinct
        )
        weights = [
            [abs(v.strides[a]) for v in ranked[::-1] if v.strides[a]] for a in range(len(domain))
        ]
        axes = sorted(range(len(domain)), key=weights.__getitem__, reverse=True)
        choices = []
        for last in reversed(axes):
            order = [axis for axis in axes if axis != last] + [last]
            outer = self._axes([axis for axis in order if axis not in reduced])
            inner = self._axes([axis for axis in order if axis in reduced])
            has_rows = len((inner if last in reduced else outer).runs) > 1
            forms = [True] if self._is_gpu else [False, True] if has_rows else [False]
            choices += [Order(outer, inner, last in reduced, is_flat, order) for is_flat in forms]
        if not choices:
            return Order(self._axes(()), self._axes(()), False, False, ())
        return choices[0] if len(choices) == 1 else min(choices, key=self._cycles)

    def _cycles(self, order: Order) -> float:
        """Estimate the time for each element. Extents count only while they are small."""
        width = SUB_GROUP_WIDTH if self._is_gpu else self.vector_width
        lanes = order.reduced if order.lanes_reduce else order.kept
        row = lanes.size if order.is_flat else lanes.runs[-1][0]
        vector = 1 + self.cost / 2 + COORDINATE_CYCLES * (len(lanes.runs) - 1) * order.is_flat
        for load in self._loads:
            assert load.view is not None
            moved = (
                each.view for term in load.operands for each in (t.fields for t in term.subterms)
            )
            is_gathered = any(view and self._step(order, view) != 0 for view in moved)
            if is_gathered or (
                self._step(order, load.view) not in (0, 1) and not self._is_repacked(order, load)
            ):
                vector += GATHER_CYCLES / self._uses(order, load.view)
        for view in self._written:
            vector += (
                2
                * GATHER_CYCLES
                / self._uses(order, view)
                * (self._step(order, view) not in (0, 1))
            )
        if row > 16 * width:
            return vector / width
        extra = ROW_CYCLES + FOLD_CYCLES * order.lanes_reduce * row / lanes.size
        if row % width and not order.lanes_reduce:
            extra += TAIL_CYCLES / order.reduced.size
        return (-(-row // width) * vector + extra) / row

    def _step(self, order: Order, view: View) -> int | None:
        """Return how far apart the elements of adjacent lanes are, if that is one number."""
        if order.is_flat and not self._is_gpu:
            return (order.reduced if order.lanes_reduce else order.kept).linear_step(view.strides)
        return view.strides[order.axes[-1]]

    def _uses(self, order: Order, view: View) -> int:
        is_per_row = not any(view.strides[axis] for axis in self.group.reduced)
        return order.reduced.size if is_per_row else 1

    def _is_repacked(self, order: Order, load: Fields) -> bool:
        if load.name != "load" or load.may_stray or order.is_flat or load.view is None:
            return False
        is_reused = math.prod(self.group.domain) >= MIN_REUSE * strided.distinct(load.view)
        return is_reused and self._step(order, load.view) not in (0, 1)

    def repacked(self) -> list[Group]:
        """Return the copies that make small, strided operands contiguous, and then the group."""
        if not self.order.axes or not any(self._is_repacked(self.order, x) for x in self._loads):
            return []
        terms, domain = Terms(), self.group.domain
        copies: dict[Fields, Store] = {}

        def rewrite(old: Fields) -> Fields:
            if old.view is None or not self._is_repacked(self.order, old):
                return old
            own = [axis for axis in self.order.axes if old.view.strides[axis]]
            source = strided.permuted(old.view, own)
            if old not in copies:
                node = Node(old.dtype, source.shape, strided.row_major(source.shape))
                copies[old] = Store(terms[old._replace(view=source)], node, node.view)
            steps = dict(zip(own, copies[old].view.strides, strict=True))
            view = View(domain, tuple([steps.get(axis, 0) for axis in range(len(domain))]))
            return old._replace(sources=(copies[old].target,), view=view)

        stores = [
            each._replace(term=terms.rewritten(each.term, rewrite) or each.term)
            for each in self.group.stores
        ]
        self.group.stores = stores
        return [*(Group(each.view.shape, each) for each in copies.values()), self.group]

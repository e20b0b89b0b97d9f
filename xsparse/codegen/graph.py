"""Expressions of whole arrays: the few kinds of node that every call is made of."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from array_api.extend import DType

from . import strided
from ._emitter import BOOL, INT32, INT64
from .strided import Shape, View

ArrayType: TypeAlias = tuple[DType, Shape, Shape]
"""All that a plan depends on of an array: its dtype, extents and strides."""

_serial = itertools.count()


class Node:
    """An array that is not computed yet. Were it stored, it would have these `strides`."""

    __slots__ = ("dtype", "label", "operands", "serial", "shape", "size", "strides")

    def __init__(self, dtype: DType, shape: Shape, strides: Shape, *operands: Node) -> None:
        self.dtype, self.shape, self.strides, self.operands = dtype, shape, strides, operands
        self.size, self.serial = math.prod(shape), next(_serial)
        self.label: str | None = None  # The call whose result it is.

    @property
    def view(self) -> View:
        """Where its elements lie in the memory of `base`."""
        return View(self.shape, self.strides)

    @property
    def base(self) -> Node:
        """The node that it is a view of, or else itself."""
        return self


class Input(Node):
    """An array in memory, which a program finds in a numbered slot."""

    __slots__ = ("slot",)

    def __init__(self, slot: int, kind: ArrayType) -> None:
        super().__init__(*kind)
        self.slot = slot


class Scalar(Node):
    """A Python number that a program finds in a slot or, with none, has as `number`.

    Either way it reaches a kernel as an argument, so another number compiles nothing.
    """

    __slots__ = ("number", "slot")

    def __init__(self, dtype: DType, slot: int | None = None, number: complex = 0) -> None:
        super().__init__(dtype, (), ())
        self.slot, self.number = slot, number


class Position(Node):
    """Integers that are a linear function of the index, as the offsets of a view are."""

    __slots__ = ("line",)

    def __init__(self, line: View) -> None:
        is_small = max(map(abs, strided.reach(line))) < 2**30
        super().__init__(INT32 if is_small else INT64, line.shape, strided.row_major(line.shape))
        self.line = line


class Inside(Node):
    """Whether each of some `Position`s is at least zero and below `extent`."""

    __slots__ = ("extent", "line")

    def __init__(self, line: View, extent: int) -> None:
        super().__init__(BOOL, line.shape, (0,) * len(line.shape))
        self.line, self.extent = line, extent


class Viewed(Node):
    """A view of its operand."""

    __slots__ = ("offset",)

    def __init__(self, base: Node, view: View) -> None:
        super().__init__(base.dtype, view.shape, view.strides, base)
        self.offset = view.offset

    @property
    def view(self) -> View:
        return View(self.shape, self.strides, self.offset)

    @property
    def base(self) -> Node:
        return self.operands[0]


class Shifted(Node):
    """Its operand, from `start` on, in a larger array whose other elements mean nothing."""

    __slots__ = ("start",)

    def __init__(self, x: Node, start: Shape, shape: Shape) -> None:
        super().__init__(x.dtype, shape, (0,) * len(shape), x)  # It has no say in any layout.
        self.start = start


class Applied(Node):
    """An elementwise function, ``where``, ``astype`` or ``copy``, of operands that broadcast."""

    __slots__ = ("name",)

    def __init__(self, name: str, dtype: DType, *operands: Node, like: View | None = None) -> None:
        shapes = {each.shape for each in operands if each.shape} or {()}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        shape = shape if like is None else like.shape
        given = [each if isinstance(each, Scalar) else broadcast(each, shape) for each in operands]
        arrays = [each.strides for each in given if each.shape]
        strides = strided.laid_out_like(shape, arrays) if like is None else like.strides
        super().__init__(dtype, shape, strides, *given)
        self.name = name


class Reduced(Node):
    """One part of the state of a monoid, whose operands are that state for each element."""

    __slots__ = ("axes", "monoid", "part")

    def __init__(
        self, monoid: str, state: Sequence[Node], axes: Shape, keepdims: bool, part: int = 0
    ) -> None:
        x = state[0]
        shown = [axis for axis in range(len(x.shape)) if keepdims or axis not in axes]
        shape = tuple([1 if axis in axes else x.shape[axis] for axis in shown])
        strides = strided.laid_out_like(shape, [tuple([x.strides[axis] for axis in shown])])
        super().__init__(state[part].dtype, shape, strides, *state)
        self.monoid, self.axes, self.part = monoid, axes, part


class Gathered(Node):
    """Elements of the first operand: at the offsets of `line`, plus the second operand."""

    __slots__ = ("line",)

    def __init__(self, x: Node, line: View, offsets: Node) -> None:
        shape = line.shape
        super().__init__(x.dtype, shape, strided.row_major(shape), x, broadcast(offsets, shape))
        self.line = line


class RowProducts(Node):
    """SpMV of CSR's offsets, columns and values with a vector. All four are contiguous."""

    __slots__ = ()

    def __init__(self, offsets: Node, columns: Node, values: Node, vector: Node) -> None:
        super().__init__(vector.dtype, (offsets.size - 1,), (1,), offsets, columns, values, vector)


class Write:
    """An assignment to an input. Everything in its program reads the memory as it was before.

    Parameters
    ----------
    target
        An input, or a view of one.
    value
        Of the target's dtype, and of a shape that broadcasts to the target's.
    overlaps
        The slots of the inputs that may share memory with the target's, each with whether it starts
        at the same address.
    offsets
        Added to each element's place, which makes it a scatter. Nothing may overlap then.
    """

    def __init__(
        self, target: Node, value: Node, overlaps: dict[int, bool], offsets: Node | None = None
    ) -> None:
        shape = target.shape
        self.target, self.overlaps = target, overlaps
        self.offsets = offsets and broadcast(offsets, shape)  # First, and so scheduled first.
        self.value = Applied(
            "copy", target.dtype, value, like=View(shape, strided.packed(shape, target.strides))
        )


def viewed(x: Node, view: View) -> Node:
    """Return a view of the memory that `x` is in."""
    base = x.base
    return base if view == base.view else Viewed(base, view)


def broadcast(x: Node, shape: Shape) -> Node:
    """Do ``broadcast_to``."""
    return x if x.shape == shape else Viewed(x.base, strided.broadcast(x.view, shape))


def cast(x: Node, dtype: DType) -> Node:
    """Do ``astype``, without a copy if there is nothing to do."""
    return x if x.dtype == dtype else Applied("astype", dtype, x)


def coordinate(shape: Shape, axis: int, start: int = 0) -> Position:
    """Number the elements along one axis."""
    return Position(View(shape, tuple([int(each == axis) for each in range(len(shape))]), start))


def overlaid(base: Node | None, piece: Node, start: Shape, like: View) -> Node:
    """Return `base` with `piece` in the box from `start`. With no `base` the rest is unset."""
    inside: Node | None = None
    for axis, (first, extent) in enumerate(zip(start, piece.shape, strict=True)):
        if extent != like.shape[axis] and base is not None:
            test = Inside(coordinate(like.shape, axis, -first).line, extent)
            inside = test if inside is None else Applied("logical_and", BOOL, inside, test)
    piece = piece if piece.shape == like.shape else Shifted(piece, start, like.shape)
    if base is None or inside is None:
        return Applied("copy", piece.dtype, piece, like=like)
    return Applied("where", piece.dtype, inside, piece, base, like=like)

"""Shorthand for writing LLVM instructions."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple, TypeAlias

from llvmlite import ir

Builder: TypeAlias = Any
Value: TypeAlias = Any

BYTE, INT32, INT = ir.IntType(8), ir.IntType(32), ir.IntType(64)


class Items(NamedTuple):
    """A pointer as an intrinsic receives it."""

    pointer: Value
    element: Any
    size: int

    def at(self, builder: Builder, place: Value, kind: Any = None) -> Value:
        """Point to an item, or to a value of another `kind` that starts there."""
        pointer = builder.gep(self.pointer, [place])
        return pointer if kind is None else builder.bitcast(pointer, kind.as_pointer())

    def load(self, builder: Builder, place: Value, lanes: int) -> Value:
        """Read a vector of items."""
        return builder.load(self.at(builder, place, ir.VectorType(self.element, lanes)), align=1)

    def store(self, builder: Builder, place: Value, vector: Value) -> None:
        """Write a vector over the items from `place`."""
        builder.store(vector, self.at(builder, place, vector.type), align=1)


def integer(value: int) -> Value:
    """Make a 64-bit constant."""
    return ir.Constant(INT, value)


def call(builder: Builder, name: str, result: Any, *arguments: Value) -> Value:
    """Call a function of LLVM or of the C library."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments)


def splat(builder: Builder, value: Value, lanes: int) -> Value:
    """Make a vector with `value` in every lane."""
    blank = ir.Constant(ir.VectorType(value.type, lanes), None)
    first = builder.insert_element(blank, value, integer(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(INT32, lanes), None))


def lane_bits(builder: Builder, truths: Value) -> Value:
    """Pack a vector of truths into an integer, the first lane lowest."""
    return builder.zext(builder.bitcast(truths, ir.IntType(truths.type.count)), INT)


def hidden(builder: Builder, value: Value) -> Value:
    """Pass an integer through an empty instruction that the optimiser cannot see into."""
    return builder.asm(ir.FunctionType(INT, [INT]), "", "=r,0", [value], side_effect=False)


def relax(builder: Builder) -> None:
    """Offer the core to another thread: the one being waited for may have none."""
    call(builder, "SwitchToThread" if sys.platform == "win32" else "sched_yield", INT32)

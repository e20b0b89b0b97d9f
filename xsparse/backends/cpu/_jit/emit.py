"""Shorthand for writing LLVM instructions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from ._deferred import ir

# llvmlite has no types.
Builder: TypeAlias = Any
Value: TypeAlias = Any
Type: TypeAlias = Any

_MAX_SPINS = 2**18  # The time that a few chunks take.


class Items(NamedTuple):
    """A pointer as an intrinsic receives it."""

    pointer: Value
    element: Type
    size: int

    def at(self, builder: Builder, place: Value, kind: Type = None) -> Value:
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
    return ir.Constant(ir.IntType(64), value)


def call(builder: Builder, name: str, result: Type, *arguments: Value) -> Value:
    """Call a function of LLVM or of the C library."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments)


def splat(builder: Builder, value: Value, lanes: int) -> Value:
    """Make a vector with `value` in every lane."""
    blank = ir.Constant(ir.VectorType(value.type, lanes), None)
    first = builder.insert_element(blank, value, integer(0))
    return builder.shuffle_vector(
        first, blank, ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)
    )


def lane_bits(builder: Builder, truths: Value) -> Value:
    """Pack a vector of truths into an integer, the first lane lowest."""
    return builder.zext(builder.bitcast(truths, ir.IntType(truths.type.count)), ir.IntType(64))


def take_lanes(builder: Builder, vector: Value, count: int, first: int = 0) -> Value:
    """Make a vector of `count` lanes from lane `first` on, starting over at the end."""
    return builder.shuffle_vector(vector, vector, _lane_numbers(count, first))


def _lane_numbers(count: int, first: int = 0) -> Value:
    return ir.Constant(ir.VectorType(ir.IntType(32), count), list(range(first, first + count)))


def fold_lanes(builder: Builder, vector: Value, combine: Callable[[Value, Value], Value]) -> Value:
    """Combine the halves of a vector until one item is left."""
    while half := vector.type.count // 2:
        vector = combine(take_lanes(builder, vector, half), take_lanes(builder, vector, half, half))
    return builder.extract_element(vector, integer(0))


def multiply_add(builder: Builder, left: Value, right: Value, total: Value) -> Value:
    """Return ``total + left * right`` for vectors, in one instruction where there is one."""
    kind = total.type
    if isinstance(kind.element, ir.IntType):
        return builder.add(total, builder.mul(left, right))
    name = f"llvm.fmuladd.v{kind.count}{kind.element.intrinsic_name}"
    return call(builder, name, kind, left, right, total)


def repeat(
    builder: Builder,
    start: Value,
    stop: Value,
    initial: list[Value],
    step: Callable[[Value, list[Value]], list[Value]],
) -> list[Value]:
    """Do ``values = step(i, values)`` over a range that is not empty, keeping them in registers."""
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    carried = [builder.phi(value.type) for value in (start, *initial)]
    values = step(carried[0], carried[1:])
    following = builder.add(carried[0], integer(1))
    for phi, first, later in zip(carried, (start, *initial), (following, *values), strict=True):
        phi.add_incoming(first, before)
        phi.add_incoming(later, builder.block)
    builder.cbranch(builder.icmp_signed("<", following, stop), body, after)
    builder.position_at_end(after)
    return values


def fold_run(
    builder: Builder,
    first: Value,
    count: Value,
    initial: Value,
    step: Callable[[Value, Value], Value],
) -> Value:
    """Do ``total = step(place, total)`` a vector at a time over `count` items from `first`.

    `step` runs at least once and reads whole vectors, but lanes past the end keep their totals.
    That spares a short run the mispredicted branch of a scalar tail.
    """
    lanes = initial.type.count

    def masked_step(number: Value, totals: list[Value]) -> list[Value]:
        done = builder.mul(number, integer(lanes))
        stepped = step(builder.add(first, done), totals[0])
        left = splat(builder, builder.trunc(builder.sub(count, done), ir.IntType(32)), lanes)
        is_inside = builder.icmp_signed("<", _lane_numbers(lanes), left)
        return [builder.select(is_inside, stepped, totals[0])]

    vectors = builder.udiv(builder.add(count, integer(lanes - 1)), integer(lanes))
    return repeat(builder, integer(0), vectors, [initial], masked_step)[0]


def hidden(builder: Builder, value: Value) -> Value:
    """Pass an integer through an empty instruction that the optimiser cannot see into."""
    return builder.asm(
        ir.FunctionType(ir.IntType(64), [ir.IntType(64)]), "", "=r,0", [value], side_effect=False
    )


def spin_wait(builder: Builder, counter: Value, minimum: Value) -> Value:
    """Read an int64 until another thread has brought it up to `minimum`, or `_MAX_SPINS` times."""
    before, check, done = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(check)
    builder.position_at_end(check)
    spins = builder.phi(ir.IntType(64))
    spins.add_incoming(integer(0), before)
    spins.add_incoming(builder.add(spins, integer(1)), check)
    value = builder.load_atomic(counter, "acquire", 8)
    is_early = builder.icmp_signed("<", spins, integer(_MAX_SPINS))
    builder.cbranch(builder.and_(builder.icmp_signed("<", value, minimum), is_early), check, done)
    builder.position_at_end(done)
    return value

"""Single instructions that Numba has no words for. LLVM lowers each on every processor."""

from __future__ import annotations

from ._jit import intrinsic, ir
from ._jit.emit import Builder, Items, Value, call, hidden, integer

LINE = 64
STREAM_AHEAD = 1024  # Bytes. A processor's own prefetching stops at the end of each page.


@intrinsic
def address(builder: Builder, items: Items, place: Value) -> Value:
    """Return the address of an item."""
    return builder.ptrtoint(items.at(builder, place), ir.IntType(64))


@intrinsic
def copy_bytes(builder: Builder, to: Value, source: Value, size: Value) -> None:
    """Copy between two addresses that do not overlap. A constant size needs no call."""
    _copy(
        builder,
        *(builder.inttoptr(each, ir.IntType(8).as_pointer()) for each in (to, source)),
        size=size,
    )


@intrinsic
def copy_items(
    builder: Builder, to: Items, place: Value, source: Items, start: Value, count: Value
) -> None:
    """Do ``to[place:][:count] = source[start:][:count]`` for separate arrays of one dtype."""
    size = builder.mul(count, integer(to.size))
    _copy(
        builder,
        to.at(builder, place, ir.IntType(8)),
        source.at(builder, start, ir.IntType(8)),
        size=size,
    )


def _copy(builder: Builder, *pointers: Value, size: Value) -> None:
    copy = builder.module.declare_intrinsic(
        "llvm.memcpy", [*(p.type for p in pointers), ir.IntType(64)]
    )
    builder.call(copy, [*pointers, size, ir.IntType(1)(0)])


@intrinsic
def prefetch(builder: Builder, source: Value) -> None:
    """Start to load the cache line at an address, which need not be valid."""
    emit_prefetch(builder, builder.inttoptr(source, ir.IntType(8).as_pointer()))


def emit_prefetch(builder: Builder, pointer: Value) -> None:
    """Do `prefetch` inside another intrinsic."""
    read, keep, data = (ir.Constant(ir.IntType(32), flag) for flag in (0, 3, 1))
    pointer = builder.bitcast(pointer, ir.IntType(8).as_pointer())
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, read, keep, data)


@intrinsic
def choose(builder: Builder, condition: Value, yes: Value, no: Value) -> Value:
    """Pick one of two integers without a branch."""
    chosen = builder.select(builder.icmp_signed("!=", condition, integer(0)), yes, no)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@intrinsic
def opaque(builder: Builder, value: Value) -> Value:
    """Return `value`, hidden from the optimiser. A loop that counts through it stays scalar."""
    return hidden(builder, value)


@intrinsic
def count_bits(builder: Builder, word: Value) -> Value:
    """Count the set bits."""
    return builder.ctpop(word)


@intrinsic
def lowest_bit(builder: Builder, word: Value) -> Value:
    """Return the place of the lowest set bit, or 64."""
    return builder.cttz(word, ir.IntType(1)(0))


@intrinsic
def fetch_add(builder: Builder, counter: Items, amount: Value) -> Value:
    """Add to an int64 that threads share, and return what it was."""
    return builder.atomic_rmw("add", counter.pointer, amount, "monotonic")

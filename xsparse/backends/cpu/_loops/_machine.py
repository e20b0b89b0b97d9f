"""Single instructions that Numba has no words for. LLVM lowers each on every processor."""

from __future__ import annotations

from llvmlite import ir

from .._jit import intrinsic
from .._jit._emit import BYTE, INT, INT32, Builder, Items, Value, call, hidden, integer

LINE = 64
STREAM_AHEAD = 1024  # Bytes. A processor's own prefetching stops at the end of each page.

_FALSE = ir.Constant(ir.IntType(1), 0)


@intrinsic
def address(builder: Builder, items: Items, place: Value) -> Value:
    """Return the address of an item."""
    return builder.ptrtoint(items.at(builder, place), INT)


@intrinsic
def copy_bytes(builder: Builder, to: Value, source: Value, size: Value) -> None:
    """Copy between two addresses that do not overlap. A constant size needs no call."""
    _copy(builder, *(builder.inttoptr(each, BYTE.as_pointer()) for each in (to, source)), size=size)


@intrinsic
def copy_items(
    builder: Builder, to: Items, place: Value, source: Items, start: Value, count: Value
) -> None:
    """Do ``to[place:][:count] = source[start:][:count]`` for separate arrays of one dtype."""
    size = builder.mul(count, integer(to.size))
    _copy(builder, to.at(builder, place, BYTE), source.at(builder, start, BYTE), size=size)


def _copy(builder: Builder, *pointers: Value, size: Value) -> None:
    copy = builder.module.declare_intrinsic("llvm.memcpy", [*(p.type for p in pointers), INT])
    builder.call(copy, [*pointers, size, _FALSE])


@intrinsic
def prefetch(builder: Builder, source: Value) -> None:
    """Start to load the cache line at an address, which need not be valid."""
    emit_prefetch(builder, builder.inttoptr(source, BYTE.as_pointer()))


def emit_prefetch(builder: Builder, pointer: Value) -> None:
    """Do `prefetch` inside another intrinsic."""
    read, keep, data = (ir.Constant(INT32, flag) for flag in (0, 3, 1))
    pointer = builder.bitcast(pointer, BYTE.as_pointer())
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
    return builder.cttz(word, _FALSE)


@intrinsic
def fetch_add(builder: Builder, counter: Items, amount: Value) -> Value:
    """Add to an int64 that threads share, and return what it was."""
    return builder.atomic_rmw("add", counter.pointer, amount, "monotonic")

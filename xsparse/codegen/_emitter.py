"""What a backend's emitter provides, and the typed values that kernels are written with."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import numpy as np

from array_api.extend import DType, DTypeLike

BOOL, INT32, INT64 = np.dtype(np.bool), np.dtype(np.int32), np.dtype(np.int64)
UINT8, UINT16, UINT32, UINT64 = (np.dtype(f"u{size}") for size in (1, 2, 4, 8))
FLOAT16, FLOAT32, FLOAT64 = (np.dtype(f"f{size}") for size in (2, 4, 8))


class Pointer(NamedTuple):
    """An array in the device's memory, in a work-group's, or in one work-item's."""

    id: int
    dtype: DType
    space: str  # "global", "shared" or "private".


class Emitter(ABC):
    """Writes one kernel in some low-level language. Every value and label is a number.

    It sees booleans, integers, float32 and float64, alone or in vectors, and never float16 or
    complex numbers.
    """

    group_size: int
    """The work-items of a work-group. With one, the kernel works on vectors instead."""

    library: frozenset[str]
    """The functions of floats that `apply` has. The others are written out of these."""

    @abstractmethod
    def pointer_parameter(self, dtype: DType) -> Pointer:
        """Declare the next argument as an address."""

    @abstractmethod
    def integer_parameter(self) -> int:
        """Declare the next argument as an int64."""

    @abstractmethod
    def group_id(self) -> int:
        """Give the number of this work-group, as an int64."""

    def local_id(self) -> int:
        """Give the number of this work-item in its group, as an int64."""
        raise NotImplementedError

    def barrier(self) -> None:
        """Wait for the whole work-group, and for what it has written."""
        raise NotImplementedError

    @abstractmethod
    def constant(self, dtype: DType, bits: Sequence[int]) -> int:
        """Give a constant, from the bits of each of its lanes."""

    @abstractmethod
    def apply(self, name: str, dtype: DType, *operands: Value) -> int:
        """Apply an operator of `Value`, or a function of `library`, to operands of equal lanes."""

    @abstractmethod
    def compose(self, scalars: Sequence[Value]) -> int:
        """Make a vector."""

    @abstractmethod
    def shuffle(self, first: Value, second: Value, lanes: Sequence[int]) -> int:
        """Pick from the lanes of two vectors, numbered through. One lane gives a scalar."""

    @abstractmethod
    def any_lane(self, mask: Value) -> int:
        """Tell whether a vector of booleans holds a true."""

    @abstractmethod
    def allocate(self, dtype: DType, count: int, space: str) -> Pointer:
        """Set an array aside for the whole kernel."""

    @abstractmethod
    def read(self, pointer: Pointer, offset: Value, lanes: int) -> int:
        """Load adjacent items, which need no alignment beyond an item's."""

    @abstractmethod
    def write(self, pointer: Pointer, offset: Value, value: Value) -> None:
        """Store adjacent items."""

    @abstractmethod
    def read_partly(self, pointer: Pointer, offset: Value, lanes: int, limit: Value) -> int:
        """Do `read` for the items from zero up to `limit`. The other lanes are zero."""

    @abstractmethod
    def write_partly(self, pointer: Pointer, offset: Value, value: Value, count: Value) -> None:
        """Do `write` for the first `count` lanes, which may be none or more than there are."""

    @abstractmethod
    def prefetch(self, pointer: Pointer, offset: Value) -> None:
        """Ask for an item to be brought into the cache. It may be outside its array."""

    @abstractmethod
    def declare(self, dtype: DType, lanes: int) -> int:
        """Make a variable."""

    @abstractmethod
    def get(self, variable: Variable) -> int:
        """Read a variable."""

    @abstractmethod
    def set(self, variable: Variable, value: Value) -> None:
        """Write a variable."""

    @abstractmethod
    def label(self) -> int:
        """Name a block that is yet to be begun."""

    @abstractmethod
    def begin(self, label: int) -> None:
        """Start a block. The one before has ended in a jump or a branch."""

    @abstractmethod
    def jump(self, label: int) -> None:
        """End a block."""

    @abstractmethod
    def branch(self, condition: Value, if_true: int, if_false: int, is_likely: bool) -> None:
        """End a block with a choice."""

    def all_ones(self, dtype: DType) -> Value:
        """Return the integer that has every bit set."""
        return self.number(-1, dtype)

    def number(self, number: float | Sequence[float], dtype: DTypeLike, lanes: int = 1) -> Value:
        """Make a constant. An integer that the dtype cannot hold wraps."""
        dtype = np.dtype(dtype)
        numbers = number if isinstance(number, Sequence) else [number] * lanes
        if dtype.kind == "f":
            with np.errstate(all="ignore"):
                bits = np.array(numbers, dtype).view(f"u{dtype.itemsize}").tolist()
        else:
            bits = [int(each) % (1 << 8 * dtype.itemsize) for each in numbers]
        return Value(self, self.constant(dtype, bits), dtype, len(bits))

    def load(self, pointer: Pointer, offset: Value, lanes: int = 1) -> Value:
        """Do `read` for a `Value`."""
        return Value(self, self.read(pointer, offset, lanes), pointer.dtype, lanes)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        """Run the block if a scalar is true."""
        inside, after = self.label(), self.label()
        self.branch(condition, inside, after, False)
        self.begin(inside)
        yield
        self.jump(after)
        self.begin(after)

    def either(self, condition: Value, usual: Callable[[], None], rare: Callable[[], None]) -> None:
        """Run `usual` if a scalar is true, and else `rare`."""
        first, second, after = self.label(), self.label(), self.label()
        self.branch(condition, first, second, True)
        for label, body in ((first, usual), (second, rare)):
            self.begin(label)
            body()
            self.jump(after)
        self.begin(after)

    @contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        """Run the block while a scalar is true."""
        head, inside, after = self.label(), self.label(), self.label()
        self.jump(head)
        self.begin(head)
        self.branch(condition(), inside, after, True)
        self.begin(inside)
        yield
        self.jump(head)
        self.begin(after)

    @contextmanager
    def loop(self, start: Value, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        """Run the block for each number in a range."""
        counter = Variable(start)
        with self.repeat(lambda: counter.value < stop):
            index = counter.value
            yield index
            counter.value = index + step


def _binary(name: str, *, swapped: bool = False) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        operands = (self.like(other), self) if swapped else (self, self.like(other))
        return applied(name, BOOL if name in ("lt", "le", "eq", "ne") else self.dtype, *operands)

    return method


class Value:
    """A number or a vector in a kernel. A scalar beside a vector stands in each of its lanes.

    The operators are the machine's: integers wrap, ``/`` of integers truncates and needs a
    divisor that is safe, and a shift needs a count below the width.
    """

    __slots__ = ("dtype", "emitter", "id", "lanes")

    def __init__(self, emitter: Emitter, id: int, dtype: DType, lanes: int = 1) -> None:
        self.emitter, self.id, self.dtype, self.lanes = emitter, id, dtype, lanes

    __add__, __radd__ = _binary("add"), _binary("add", swapped=True)
    __sub__, __rsub__ = _binary("sub"), _binary("sub", swapped=True)
    __mul__, __rmul__ = _binary("mul"), _binary("mul", swapped=True)
    __truediv__, __rtruediv__ = _binary("div"), _binary("div", swapped=True)
    __lshift__, __rshift__ = _binary("shl"), _binary("shr")
    __and__, __or__, __xor__ = _binary("and"), _binary("or"), _binary("xor")
    __lt__, __gt__ = _binary("lt"), _binary("lt", swapped=True)
    __le__, __ge__ = _binary("le"), _binary("le", swapped=True)
    __eq__, __ne__ = _binary("eq"), _binary("ne")  # type: ignore[assignment]

    def __neg__(self) -> Value:
        return applied("neg", self.dtype, self) if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> Value:
        return self ^ (1 if self.dtype == BOOL else self.emitter.all_ones(self.dtype))

    def __abs__(self) -> Value:
        if self.dtype.kind == "f":
            return applied("fabs", self.dtype, self)
        return select(self < 0, -self, self) if self.dtype.kind == "i" else self

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known as the kernel is written; use select")

    def like(self, other: Operand) -> Value:
        """Give a Python number this value's dtype."""
        return other if isinstance(other, Value) else self.emitter.number(other, self.dtype)

    def to(self, dtype: DTypeLike) -> Value:
        """Convert as C does. A float must fit the integer type."""
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return self != 0
        if self.dtype == BOOL:
            return select(self, self.emitter.number(1, dtype), 0)
        if dtype.itemsize == self.dtype.itemsize and "f" not in (dtype.kind, self.dtype.kind):
            return self.view(dtype)
        return applied("convert", dtype, self)

    def view(self, dtype: DTypeLike) -> Value:
        """See the bits as another dtype of the same width."""
        dtype = np.dtype(dtype)
        if (dtype.kind == "f") == (self.dtype.kind == "f"):
            return Value(self.emitter, self.id, dtype, self.lanes)
        return applied("bitcast", dtype, self)

    def spread(self, lanes: int) -> Value:
        """Repeat a scalar in each lane."""
        return self if self.lanes == lanes else vector([self] * lanes)

    def pick(self, lanes: Sequence[int], other: Value | None = None) -> Value:
        """Take some lanes of a vector, or of it and `other`."""
        picked = self.emitter.shuffle(self, self if other is None else other, lanes)
        return Value(self.emitter, picked, self.dtype, len(lanes))

    def lane(self, lane: int) -> Value:
        """Take one lane."""
        return self if self.lanes == 1 else self.pick([lane])

    def any(self) -> Value:
        """Tell whether any lane is true."""
        return self if self.lanes == 1 else Value(self.emitter, self.emitter.any_lane(self), BOOL)


Operand: TypeAlias = Value | float


class Variable:
    """A value that changes in a loop or a branch."""

    def __init__(self, initial: Value) -> None:
        self.emitter, self.dtype, self.lanes = initial.emitter, initial.dtype, initial.lanes
        self.id = self.emitter.declare(self.dtype, self.lanes)
        self.value = initial

    @property
    def value(self) -> Value:
        """What it holds at this point of the kernel."""
        return Value(self.emitter, self.emitter.get(self), self.dtype, self.lanes)

    @value.setter
    def value(self, value: Value) -> None:
        self.emitter.set(self, value.spread(self.lanes))


def applied(name: str, dtype: DType, *operands: Value) -> Value:
    """Apply an operator or a function of the emitter's library."""
    emitter, lanes = operands[0].emitter, max(each.lanes for each in operands)
    result = emitter.apply(name, dtype, *[each.spread(lanes) for each in operands])
    return Value(emitter, result, dtype, lanes)


def vector(scalars: Sequence[Value]) -> Value:
    """Put scalars in the lanes of a vector."""
    first = scalars[0]
    if len(scalars) == 1:
        return first
    return Value(first.emitter, first.emitter.compose(scalars), first.dtype, len(scalars))


def select(condition: Value, if_true: Operand, if_false: Operand) -> Value:
    """Choose in each lane. One side at least is a `Value`."""
    typed = if_true if isinstance(if_true, Value) else if_false
    assert isinstance(typed, Value)
    return applied("select", typed.dtype, condition, typed.like(if_true), typed.like(if_false))


def lesser(x: Value, y: Operand) -> Value:
    """Return `y` where it is below `x`, and else `x`."""
    return select(x > y, y, x)


def greater(x: Value, y: Operand) -> Value:
    """Return `y` where it is above `x`, and else `x`."""
    return select(x < y, y, x)

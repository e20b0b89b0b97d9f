"""Reading a strided or broadcast operand in row-major order, a pack at a time.

An operand is its allocation and an `origin`, which is its first item's place there. `layout` holds
a few bits for the form of each operand:

- NUMBER: the origin is the value's bits, and there is no memory;
- REPEATED: every item is the first;
- FLAT: the items are adjacent;
- STRIDED: `table` has, for each operand and each axis from the last, a divisor for the extent and
  then the stride. The number of axes is in `layout` too, and the first axis needs no extent.

A lane of a work-group finds each item by division. A work-group of one goes a block at a time, and
first gathers into a buffer whatever it cannot read as whole packs.
"""

from __future__ import annotations

from typing import NamedTuple

from ._arithmetic import divide, divisor_at, steps
from ._codes import FORM_BITS, HAS_AXES, IN_MEMORY, RANK_SHIFT, VARIES
from ._declare import Array, inline
from ._packs import Pack, item_at, length, load, spread, store
from ._pointers import from_bits


class View(NamedTuple):
    """An operand."""

    memory: Array
    origin: int
    form: int
    rank: int
    axes: Array
    constant: Pack  # Its value, if it has only one.


class Block(NamedTuple):
    """Some items of a view. The first `direct` are in memory from `start`, the rest in `buffer`."""

    start: int
    direct: int
    buffer: Array


@inline
def view_of(zero: Pack, memory: Array, origin: int, layout: int, table: Array, slot: int) -> View:
    """Describe the operand that is number `slot` in the layout."""
    form, rank = layout >> FORM_BITS * slot, layout >> RANK_SHIFT
    value = (
        memory[origin] if form & (IN_MEMORY | VARIES) == IN_MEMORY else from_bits(memory, origin)
    )
    return View(memory, origin, form, rank, table + 4 * rank * slot, spread(zero, value))


@inline
def locate(view: View, item: int) -> int:
    """Find an item in the memory of a view that is not a number."""
    if not view.form & HAS_AXES:
        return view.origin + (item if view.form & VARIES else 0)
    place, axes = view.origin, view.axes
    for axis in steps(0, 4 * view.rank - 4, 4):
        item, coordinate = divide(item, divisor_at(axes, axis))
        place += coordinate * axes[axis + 3]
    stride: int = axes[4 * view.rank - 1]
    return place + item * stride


@inline
def row_at(view: View, item: int, count: int) -> tuple[int, int]:
    """Return how many of `count` items from `item` are evenly spaced, and their stride."""
    if not view.form & HAS_AXES:
        return count, 1 if view.form & VARIES else 0
    if view.rank > 1:
        count = min(count, view.axes[0] - divide(item, divisor_at(view.axes, 0))[1])
    return count, view.axes[3]


@inline
def copy_row(like: Pack, source: Array, stride: int, count: int, out: Array) -> None:
    """Make evenly spaced items adjacent. A last pack overlaps the one before it."""
    size = length(like)
    if count >= size and stride == 1:
        for place in steps(0, count - size, size):
            store(out, place, load(like, source, place))
        store(out, count - size, load(like, source, count - size))
    elif count >= size and stride == 0:
        copies = spread(like, source[0])
        for place in steps(0, count - size, size):
            store(out, place, copies)
        store(out, count - size, copies)
    else:
        for place in steps(0, count, 1):
            out[place] = source[place * stride]


@inline
def fetch(view: View, first: int, count: int, buffer: Array) -> Block:
    """Get ready to `read` the `count` items from `first`."""
    if length(view.constant) == 1 or not view.form & VARIES:
        return Block(first, 0, buffer)
    start = locate(view, first)
    row, stride = row_at(view, first, count)
    direct = count & -length(view.constant) if row == count and stride == 1 else 0
    done, place, row = direct, start + direct, row - direct
    while row > 0:
        copy_row(view.constant, view.memory + place, stride, row, buffer + done)
        done += row
        if done == count:
            break
        place, row = locate(view, first + done), min(view.axes[0], count - done)
    return Block(start, direct, buffer)


@inline
def read(view: View, block: Block, place: int) -> Pack:
    """Read the pack at a multiple of its length in a block. Items past the end are arbitrary."""
    pack = view.constant
    if length(pack) == 1:
        if view.form & IN_MEMORY:
            pack = load(pack, view.memory, locate(view, block.start + place))
    elif place < block.direct:
        pack = load(pack, view.memory, block.start + place)
    elif view.form & VARIES:
        pack = load(pack, block.buffer, place)
    return pack


@inline
def write(out: Array, place: int, pack: Pack, room: int) -> None:
    """Write a pack of the dtype of `out`, or as much of it as there is room for."""
    if length(pack) == 1 or room >= length(pack):
        store(out, place, pack)
    else:
        for item in steps(0, room, 1):
            out[place + item] = item_at(pack, item)

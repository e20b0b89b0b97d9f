"""Stable radix sorts of the lines of a contiguous array of integers or floats.

An item's key is an unsigned integer in the same order, where both zeros are equal and so are all
NaNs. `infinity` is the bits of that float, or zero for integers, and the bits in `flip` are then
inverted. On "groups", the keys are written out for the sort of keys. On "chunks" the items
themselves move, from the lowest digit up, and with `has_places` their places in the line too: a
work-item sorts whole lines in cache, or a long line takes a count and a move for each digit.
"""

from __future__ import annotations

from typing import NamedTuple

from ._arithmetic import small_quotient, steps
from ._declare import Array, Int64s, NdItem, Plan, Words, inline, kernel
from ._pointers import item_size
from ._team import join

_WIDTHS = ("i4", "i8")
_DIGITS = 2048
_FEW = 32  # Items that are quicker to sort by comparing every pair.
_TOP = -(2**63)


class _Order(NamedTuple):
    infinity: int
    flip: int
    has_places: int


@inline
def _key(order: _Order, items: Array, place: int) -> int:
    every: int = ~(-2 << (8 * item_size(items) - 1))
    word: int = items[place]
    sign = word >> 63
    magnitude: int = word & ~(-1 << (8 * item_size(items) - 1))
    real = (magnitude ^ sign) - sign if magnitude <= order.infinity else order.infinity + 1
    return ((real if order.infinity else word) ^ order.flip) & every


@inline
def _count(
    order: _Order, x: Array, start: int, stop: int, shift: int, mask: int, counts: Array
) -> None:
    for digit in steps(0, mask + 1, 1):
        counts[digit] = 0
    for place in steps(start, stop, 1):
        counts[_key(order, x, place) >> shift & mask] += 1


@inline
def _move(
    order: _Order,
    old: tuple[Array, Array],
    start: int,
    stop: int,
    shift: int,
    mask: int,
    cursors: Array,
    new: tuple[Array, Array],
) -> None:
    """Move items and places. Before the first digit, a place is where the item stands."""
    for place in steps(start, stop, 1):
        digit = _key(order, old[0], place) >> shift & mask
        slot = cursors[digit]
        new[0][slot], cursors[digit] = old[0][place], slot + 1
        if order.has_places:
            new[1][slot] = old[1][place] if shift else place


@inline
def _rank(order: _Order, x: Array, count: int, keys: Array, out: tuple[Array, Array]) -> None:
    """Put each item after those that go before it, which are counted without a branch."""
    for place in steps(0, count, 1):
        keys[place] = _key(order, x, place) ^ _TOP
    for place in steps(0, count, 1):
        slot = 0
        for other in steps(0, count, 1):
            slot += int(keys[other] < keys[place]) | int(keys[other] == keys[place]) & int(
                other < place
            )
        out[0][slot] = x[place]
        if order.has_places:
            out[1][slot] = place


@kernel(Words=_WIDTHS, scratch=(_DIGITS, 0))
def sort_lines_chunks(
    item: NdItem,
    plan: Plan,
    infinity: int,
    flip: int,
    has_places: int,
    x: Words,
    length: int,
    bits: int,
    spare: Words,
    spare_places: Int64s,
    out: Words,
    places: Int64s,
) -> None:
    """Sort each line of the tile, by digits of `bits` bits. It has one spare line."""
    team = join(item, plan)
    order, mask, cursors = _Order(infinity, flip, has_places), (1 << bits) - 1, team.scratch
    passes = small_quotient(8 * item_size(x) + bits - 1, bits)
    for line in steps(team.start, team.stop, 1):
        # Separate variables: tuples of pointers that go round a loop give invalid SPIR-V.
        old, old_places = x + line * length, places
        new, new_places = out + line * length, places + line * length
        if length <= _FEW:
            _rank(order, old, length, cursors, (new, new_places))
            continue
        other, other_places = spare + team.tile * length, spare_places + team.tile * length
        if not passes & 1:
            new, other = other, new
            new_places, other_places = other_places, new_places
        for shift in steps(0, passes * bits, bits):
            _count(order, old, 0, length, shift, mask, cursors)
            total = 0
            for digit in steps(0, mask + 1, 1):
                total, cursors[digit] = total + cursors[digit], total
            _move(order, (old, old_places), 0, length, shift, mask, cursors, (new, new_places))
            old, new, other = new, other, new
            old_places, new_places, other_places = new_places, other_places, new_places


@kernel(Words=_WIDTHS, scratch=(_DIGITS, 0))
def sort_digit_chunks(
    item: NdItem,
    plan: Plan,
    infinity: int,
    flip: int,
    has_places: int,
    x: Words,
    old_places: Int64s,
    shift: int,
    bits: int,
    only_counts: int,
    table: Int64s,
    out: Words,
    places: Int64s,
) -> None:
    """Count each digit in a tile of the layer's line; or move the tile, given the counts' scan."""
    team = join(item, plan)
    order, mask, cursors = _Order(infinity, flip, has_places), (1 << bits) - 1, team.scratch
    old = x + team.layer * team.size, old_places + team.layer * team.size
    column = table + ((team.layer * team.tiles << bits) + team.tile)
    if only_counts:
        _count(order, old[0], team.start, team.stop, shift, mask, cursors)
        for digit in steps(0, mask + 1, 1):
            column[digit * team.tiles] = cursors[digit]
    else:
        for digit in steps(0, mask + 1, 1):
            cursors[digit] = column[digit * team.tiles]
        _move(order, old, team.start, team.stop, shift, mask, cursors, (out, places))


@kernel(Words=_WIDTHS)
def order_keys_groups(
    item: NdItem, plan: Plan, infinity: int, flip: int, x: Words, keys: Int64s
) -> None:
    """Write each item's key."""
    team = join(item, plan)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        keys[place] = _key(_Order(infinity, flip, 0), x, place)

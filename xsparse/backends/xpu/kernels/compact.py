"""Keeping the items that a mask selects.

The size of the result must be known before it is allocated, so one launch counts each tile and,
after a scan of the counts, another fills each tile's slice. Any byte but zero selects. With
`numbered`, the places themselves are kept and `items` is not read. ``mask + skew`` is the first
address that is aligned to eight bytes.
"""

from __future__ import annotations

import numpy as np

from ._arithmetic import narrow, small_steps, steps
from ._declare import (
    BOTH_PLANS,
    EVERY_WIDTH,
    Array,
    Bytes,
    Int64s,
    NdItem,
    Plan,
    Words,
    inline,
    kernel,
)
from ._pointers import from_bits, retype
from ._spirv import count_ones, lowest_bit
from ._team import barrier, join, publish_total, scan

_LOW_BITS = 0x7F7F7F7F7F7F7F7F
_ONES = 0x0101010101010101
_SPARSE = 32  # A tile is sparse if it keeps fewer than one item in so many.
_GRAIN = 32  # Mask bytes per lane per round, on the "groups" plan.


@inline
def _flags(word: int) -> int:
    """Turn each of eight bytes into 1 unless it is zero."""
    return ((((word & _LOW_BITS) + _LOW_BITS) | word) >> 7) & _ONES


@inline
def _byte_sum(flags: int) -> int:
    return ((flags * _ONES) >> 56) & 0xFF


@inline
def _item(items: Array, place: int, numbered: int) -> int:
    value: int = from_bits(items, place) if numbered else items[place]
    return value


@kernel(plans=BOTH_PLANS)
def count_mask(item: NdItem, plan: Plan, mask: Bytes, skew: int, totals: Int64s) -> None:
    """Count each tile, eight bytes at a time."""
    team = join(item, plan)
    first = min(team.start + skew, team.stop)
    count = (team.stop - first) >> 3
    words = retype(mask + first, np.int64)
    total = 0
    for place in steps(team.lane, count, team.lanes):
        total += _byte_sum(_flags(words[place]))
    for place in steps(team.start + team.lane, first, team.lanes):
        total += mask[place] != 0
    for place in steps(first + 8 * count + team.lane, team.stop, team.lanes):
        total += mask[place] != 0
    publish_total(team, total, totals)


@kernel(Words=EVERY_WIDTH)
def compact_chunks(
    item: NdItem,
    plan: Plan,
    items: Words,
    numbered: int,
    mask: Bytes,
    skew: int,
    bases: Int64s,
    out: Words,
) -> None:
    """Store every item and step past the selected ones, so that no branch depends on the mask.

    Only where a tile keeps few items does it pay to test eight bytes and skip them.
    """
    team = join(item, plan)
    place, slot, end = team.start, bases[team.tile], bases[team.tile + 1]
    is_sparse = (end - slot) * _SPARSE < team.stop - team.start
    # While `slot` is below `end`, a stray store is overwritten and is not in the next tile's slice.
    while slot < end and place < team.start + skew:
        out[slot] = _item(items, place, numbered)
        slot += mask[place] != 0
        place += 1
    while slot + 8 <= end:
        while is_sparse and retype(mask + place, np.int64)[0] == 0:
            place += 8
        for each in steps(0, 8, 1):
            out[slot] = _item(items, place + each, numbered)
            slot += mask[place + each] != 0
        place += 8
    while slot < end:
        out[slot] = _item(items, place, numbered)
        slot += mask[place] != 0
        place += 1


@inline
def _selection(mask: Array, start: int, size: int) -> int:
    """Return a bit for each of `_GRAIN` bytes from an aligned `start`, if within ``[0, size)``."""
    bits = narrow(0)
    if (start >= 0) & (start <= narrow(size - _GRAIN)):
        words = retype(mask + start, np.int32)
        for each in steps(0, _GRAIN // 4, 1):
            word = words[each]
            tops = narrow((narrow((word & 0x7F7F7F7F) + 0x7F7F7F7F) | word) & 0x80808080)
            # The product brings the top bits of the four bytes side by side.
            bits = narrow(bits | (narrow(narrow(tops * 0x204081) >> 28) & 15) << 4 * each)
    else:
        for place in small_steps(max(start, 0), min(start + _GRAIN, size), 1):
            bits = narrow(bits | int(mask[place] != 0) << narrow(place - start))
    return narrow(bits)  # type: ignore[no-any-return]


@kernel(Words=EVERY_WIDTH, scratch=(0, _GRAIN // 4))
def compact_groups(
    item: NdItem,
    plan: Plan,
    items: Words,
    numbered: int,
    mask: Bytes,
    skew: int,
    bases: Int64s,
    out: Words,
) -> None:
    """List a round's selected places in local memory, then copy them to adjacent slots."""
    team = join(item, plan)
    selected, size = retype(team.scratch, np.int16), narrow(team.stop - team.start)
    slot, own = bases[team.tile], narrow(_GRAIN * team.lane)
    for first in small_steps(skew - 8 if skew else 0, size, _GRAIN * team.lanes):
        bits = _selection(mask + team.start, narrow(first + own), size)
        rank, total = scan(team, count_ones(bits))
        listed = selected + rank
        while bits:
            listed[0] = own + lowest_bit(bits)
            listed, bits = listed + 1, narrow(bits & (bits - 1))
        barrier(team)
        kept, start = out + slot, team.start + first
        for rank in small_steps(team.lane, total, team.lanes):
            kept[rank] = _item(items, start + selected[rank], numbered)
        slot += total

"""Keeping the items that a mask selects.

The size of the result must be known before it is allocated, so one launch counts each tile and,
after a scan of the counts, another fills each tile's slice. Any byte but zero selects. With
`numbered`, the places themselves are kept and `items` is not read. ``mask + skew`` is the first
address that is aligned to eight bytes.
"""

from __future__ import annotations

import numpy as np

from ._arithmetic import steps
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
from ._team import barrier, join, publish_total, scan

_LOW_BITS = 0x7F7F7F7F7F7F7F7F
_ONES = 0x0101010101010101
_SPARSE = 32  # A tile is sparse if it keeps fewer than one item in so many.
_GRAIN = 8  # Mask bytes per lane per round, on the "groups" plan.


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


@kernel(Words=EVERY_WIDTH, scratch=(0, _GRAIN // 2))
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
    selected = retype(team.scratch, np.int32)
    slot = bases[team.tile]
    for first in steps(team.start, team.stop, _GRAIN * team.lanes):
        start = first + _GRAIN * team.lane
        stop = min(start + _GRAIN, team.stop)
        count = 0
        for place in steps(start, stop, 1):
            count += mask[place] != 0
        rank, total = scan(team, count)
        for place in steps(start, stop, 1):
            if mask[place] != 0:
                selected[rank] = place - first
                rank += 1
        barrier(team)
        for rank in steps(team.lane, total, team.lanes):
            out[slot + rank] = _item(items, first + selected[rank], numbered)
        slot += total

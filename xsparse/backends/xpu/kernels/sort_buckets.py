"""A stable sort for the "chunks" plan that goes through memory once and finishes in cache.

After `count_digits` on the top digit and a scan, one launch deals the keys into buckets by that
digit, each as one word: its `low_bits` other bits, then its place in `place_bits` bits. A second
sorts each bucket from the lowest digit up, and unpacks it.
"""

from __future__ import annotations

from ._arithmetic import small_quotient, steps
from ._declare import Array, Indices, Int64s, NdItem, Plan, inline, kernel
from ._team import join

_DIGIT_BITS = 11
_FEW = 24  # Words that are quicker to sort by insertion.


@kernel(scratch=(1 << _DIGIT_BITS, 0))
def deal_keys_chunks(
    item: NdItem,
    plan: Plan,
    keys: Int64s,
    low_bits: int,
    place_bits: int,
    buckets: int,
    bases: Int64s,
    words: Int64s,
) -> None:
    """Append each key in turn to its bucket."""
    team = join(item, plan)
    cursors, low = team.scratch, (1 << low_bits) - 1
    for bucket in steps(0, buckets, 1):
        cursors[bucket] = bases[bucket * team.tiles + team.tile]
    for place in steps(team.start, team.stop, 1):
        key = keys[place]
        bucket = (key >> low_bits) & (buckets - 1)
        slot = cursors[bucket]
        cursors[bucket] = slot + 1
        words[slot] = (key & low) << place_bits | place


@inline
def _insert(words: Array, count: int) -> None:
    for place in steps(1, count, 1):
        word, slot = words[place], place
        while slot > 0 and words[slot - 1] > word:
            words[slot] = words[slot - 1]
            slot -= 1
        words[slot] = word


@inline
def _move(words: Array, count: int, shift: int, bits: int, cursors: Array, out: Array) -> None:
    mask, total = (1 << bits) - 1, 0
    for digit in steps(0, mask + 1, 1):
        cursors[digit] = 0
    for place in steps(0, count, 1):
        cursors[(words[place] >> shift) & mask] += 1
    for digit in steps(0, mask + 1, 1):
        total, cursors[digit] = total + cursors[digit], total
    for place in steps(0, count, 1):
        word = words[place]
        digit = (word >> shift) & mask
        slot = cursors[digit]
        cursors[digit] = slot + 1
        out[slot] = word


@kernel(scratch=(1 << _DIGIT_BITS, 0))
def sort_buckets_chunks(
    item: NdItem,
    plan: Plan,
    words: Int64s,
    low_bits: int,
    place_bits: int,
    bases: Int64s,
    stride: int,
    keys: Int64s,
    places: Indices,
) -> None:
    """Sort the buckets that start in the tile, each at ``bases[bucket * stride]``."""
    team = join(item, plan)
    bucket = 0
    while bases[bucket * stride] < team.start:
        bucket += 1
    while bases[bucket * stride] < team.stop:
        start = bases[bucket * stride]
        count = bases[(bucket + 1) * stride] - start
        source, spare = words + start, keys + start
        if count <= _FEW:
            _insert(source, count)
        elif low_bits:
            bits = _DIGIT_BITS
            while 1 << bits > 2 * count:
                bits -= 1
            passes = small_quotient(low_bits + bits - 1, bits)
            bits = small_quotient(low_bits + passes - 1, passes)
            for shift in steps(place_bits, place_bits + low_bits, bits):
                _move(source, count, shift, bits, team.scratch, spare)
                source, spare = spare, source
        for place in steps(0, count, 1):
            word = source[place]
            keys[start + place] = bucket << low_bits | word >> place_bits
            places[start + place] = word & ((1 << place_bits) - 1)
        bucket += 1

"""Repeating single items by counts.

Tiles divide the output, so one huge count is shared like any other work. `offsets` holds the
running totals of `length` valid counts, from an earlier scan, and no tile is empty. With
`numbered`, the places are repeated and `items` is not read: longer rows are then gathered by those.
"""

from __future__ import annotations

from ._arithmetic import lower_bound, steps
from ._declare import EVERY_WIDTH, Int64s, NdItem, Plan, Words, kernel
from ._pointers import from_bits
from ._team import join
from ._vectors import splat, store_vector, vector_length


@kernel(Words=EVERY_WIDTH)
def expand_chunks(
    item: NdItem, plan: Plan, items: Words, numbered: int, offsets: Int64s, length: int, out: Words
) -> None:
    """Store whole vectors of each item, which the next overwrites, so short runs do not branch."""
    team = join(item, plan)
    width = vector_length(out)
    source = lower_bound(offsets, 0, length, team.start + 1) - 1
    slot = team.start
    while slot < team.stop:
        value = from_bits(items, source) if numbered else items[source]
        source += 1
        end = min(offsets[source], team.stop)
        if end + width <= team.stop:
            store_vector(out, slot, splat(value))
            for place in steps(slot + width, end, width):
                store_vector(out, place, splat(value))
        else:
            while slot + width <= end:
                store_vector(out, slot, splat(value))
                slot += width
            for place in steps(slot, end, 1):
                out[place] = value
        slot = end


@kernel(Words=EVERY_WIDTH)
def expand_groups(
    item: NdItem, plan: Plan, items: Words, numbered: int, offsets: Int64s, length: int, out: Words
) -> None:
    """Search, for each slot, among the few counts that reach this tile."""
    team = join(item, plan)
    first = lower_bound(offsets, 0, length, team.start + 1)
    last = lower_bound(offsets, first, length, team.stop)
    for slot in steps(team.start + team.lane, team.stop, team.lanes):
        first = lower_bound(offsets, first, last, slot + 1)
        out[slot] = from_bits(items, first - 1) if numbered else items[first - 1]

"""Products of a few long rows. Tiles divide the length, and layers the results."""

from __future__ import annotations

from ._arithmetic import steps
from ._declare import BOTH_PLANS, FLOATS, NdItem, Plan, Values, kernel
from ._pointers import from_bits, retype
from ._team import barrier, join
from ._vectors import VECTOR_BYTES, load_vector, multiply_add, splat, store_vector, vector_length

_PIECE = 128  # Terms that are added up apart, which keeps a long float32 sum accurate.


@kernel(Values=FLOATS, scratch=(VECTOR_BYTES // 8, 0))
def row_dots_chunks(
    item: NdItem, plan: Plan, rows: Values, vector: Values, has_vector: int, out: Values
) -> None:
    """Write each tile's part of a row's product with the vector, or without one its sum."""
    team = join(item, plan)
    parts, length, zero = retype(team.scratch, out), vector_length(out), from_bits(out, 0)
    row, total = rows + team.layer * team.size, zero
    whole = team.start + ((team.stop - team.start) & -length if has_vector else 0)
    for first in steps(team.start, whole, _PIECE * length):
        sums = splat(zero)
        for place in steps(first, min(first + _PIECE * length, whole), length):
            sums = multiply_add(load_vector(row, place), load_vector(vector, place), sums)
        store_vector(parts, 0, sums)
        for part in steps(0, length, 4):
            total += (parts[part] + parts[part + 1]) + (parts[part + 2] + parts[part + 3])
    for place in steps(whole, team.stop, 1):
        total += row[place] * vector[place] if has_vector else row[place]
    out[team.group] = total


@kernel(Values=FLOATS, scratch=(0, 1))
def row_dots_groups(
    item: NdItem, plan: Plan, rows: Values, vector: Values, has_vector: int, out: Values
) -> None:
    """Do the same with adjacent lanes on adjacent items, and add their sums by halving."""
    team = join(item, plan)
    parts, row = retype(team.scratch, out) + team.lane, rows + team.layer * team.size
    total = from_bits(out, 0)
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        total += row[place] * vector[place] if has_vector else row[place]
    parts[0], half = total, team.lanes >> 1
    while half > 0:
        barrier(team)
        if team.lane < half:
            parts[0] += parts[half]
        half >>= 1
    if team.lane == 0:
        out[team.group] = parts[0]


@kernel(Values=FLOATS, plans=BOTH_PLANS)
def add_rows(
    item: NdItem,
    plan: Plan,
    rows: Values,
    count: int,
    weights: Values,
    base: Values,
    has_base: int,
    out: Values,
) -> None:
    """Add each item's weighted column to its base. A lane that is alone takes whole vectors."""
    team = join(item, plan)
    own, first = weights + team.layer * count, team.layer * team.size
    length, zero = vector_length(out), from_bits(out, 0)
    whole = team.start + ((team.stop - team.start) & -length if team.solo else 0)
    for place in steps(team.start, whole, length):
        sums = load_vector(base, first + place) if has_base else splat(zero)
        for row in steps(0, count, 1):
            sums = multiply_add(splat(own[row]), load_vector(rows, row * team.size + place), sums)
        store_vector(out, first + place, sums)
    for place in steps(whole + team.lane, team.stop, team.lanes):
        total = base[first + place] if has_base else zero
        for row in steps(0, count, 1):
            total = multiply_add(own[row], rows[row * team.size + place], total)
        out[first + place] = total

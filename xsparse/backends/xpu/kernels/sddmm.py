"""SDDMM: dot products of chosen rows of two matrices. Tiles divide the pairs' heads."""

from __future__ import annotations

from ._arithmetic import divide, small_quotient, steps
from ._declare import FLOATS, Array, Divisor, Int64s, NdItem, Plan, Values, inline, kernel
from ._pointers import from_bits, retype
from ._team import barrier, join
from ._vectors import VECTOR_BYTES, load_vector, multiply_add, splat, store_vector, vector_length

_PIECE = 256  # Terms that are added up apart, which keeps a long float32 sum accurate.


@inline
def _start(rows: Array, heads: Divisor, width: int, place: int) -> int:
    """Find the first of the items that one side gives to a place of the result."""
    pair, head = divide(place, heads)
    start: int = (rows[pair] * heads.value + head) * width
    return start


@kernel(Values=FLOATS, scratch=(VECTOR_BYTES // 8, 0))
def sddmm_chunks(
    item: NdItem,
    plan: Plan,
    left: Values,
    right: Values,
    heads: Divisor,
    width: int,
    left_rows: Int64s,
    right_rows: Int64s,
    columns: int,
    out: Values,
) -> None:
    """Take a product at a time, a vector of its columns at a time."""
    team = join(item, plan)
    parts, length, zero = retype(team.scratch, out), vector_length(out), from_bits(out, 0)
    whole = width & -length
    for place in steps(team.start, team.stop, 1):
        x = left + _start(left_rows, heads, width, place)
        y, total = right + _start(right_rows, heads, width, place), zero
        for first in steps(0, whole, _PIECE * length):
            sums = splat(zero)
            for column in steps(first, min(first + _PIECE * length, whole), length):
                sums = multiply_add(load_vector(x, column), load_vector(y, column), sums)
            store_vector(parts, 0, sums)
            for part in steps(0, length, 4):
                total += (parts[part] + parts[part + 1]) + (parts[part + 2] + parts[part + 3])
        for column in steps(whole, width, 1):
            total = multiply_add(x[column], y[column], total)
        out[place] = total


@kernel(Values=FLOATS, scratch=(0, 1))
def sddmm_groups(
    item: NdItem,
    plan: Plan,
    left: Values,
    right: Values,
    heads: Divisor,
    width: int,
    left_rows: Int64s,
    right_rows: Int64s,
    columns: int,
    out: Values,
) -> None:
    """Give a product to `columns` adjacent lanes, a power of two, and add their sums by halving."""
    team = join(item, plan)
    parts, own = retype(team.scratch, out) + team.lane, team.lane & (columns - 1)
    slot, slots = small_quotient(team.lane, columns), small_quotient(team.lanes, columns)
    for base in steps(team.start, team.stop, slots):
        place, total = base + slot, from_bits(out, 0)
        if place < team.stop:
            x = left + _start(left_rows, heads, width, place)
            y = right + _start(right_rows, heads, width, place)
            for first in steps(own, width, _PIECE * columns):
                piece = from_bits(out, 0)
                for column in steps(first, min(first + _PIECE * columns, width), columns):
                    piece = multiply_add(x[column], y[column], piece)
                total += piece
        parts[0], half = total, columns >> 1
        while half > 0:
            barrier(team)
            if own < half:
                parts[0] += parts[half]
            half >>= 1
        if own == 0 and place < team.stop:
            out[place] = parts[0]
        barrier(team)

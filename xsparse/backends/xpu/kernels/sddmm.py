"""SDDMM: dot products of chosen rows of two matrices. Tiles divide the pairs."""

from __future__ import annotations

from ._arithmetic import small_quotient, steps
from ._declare import FLOATS, Int64s, NdItem, Plan, Values, kernel
from ._pointers import from_bits, retype
from ._team import barrier, join
from ._vectors import VECTOR_BYTES, load_vector, multiply_add, splat, store_vector, vector_length

_PIECE = 256  # Terms that are added up apart, which keeps a long float32 sum accurate.


@kernel(Values=FLOATS, scratch=(VECTOR_BYTES // 8, 0))
def sddmm_chunks(
    item: NdItem,
    plan: Plan,
    left: Values,
    right: Values,
    width: int,
    left_rows: Int64s,
    right_rows: Int64s,
    columns: int,
    out: Values,
) -> None:
    """Take a pair at a time, a vector of its columns at a time."""
    team = join(item, plan)
    parts, length, zero = retype(team.scratch, out), vector_length(out), from_bits(out, 0)
    whole = width & -length
    for pair in steps(team.start, team.stop, 1):
        x, y, total = left + left_rows[pair] * width, right + right_rows[pair] * width, zero
        for first in steps(0, whole, _PIECE * length):
            sums = splat(zero)
            for column in steps(first, min(first + _PIECE * length, whole), length):
                sums = multiply_add(load_vector(x, column), load_vector(y, column), sums)
            store_vector(parts, 0, sums)
            for part in steps(0, length, 4):
                total += (parts[part] + parts[part + 1]) + (parts[part + 2] + parts[part + 3])
        for column in steps(whole, width, 1):
            total = multiply_add(x[column], y[column], total)
        out[pair] = total


@kernel(Values=FLOATS, scratch=(0, 1))
def sddmm_groups(
    item: NdItem,
    plan: Plan,
    left: Values,
    right: Values,
    width: int,
    left_rows: Int64s,
    right_rows: Int64s,
    columns: int,
    out: Values,
) -> None:
    """Give a pair to `columns` adjacent lanes, a power of two, and add their sums by halving."""
    team = join(item, plan)
    parts, own = retype(team.scratch, out) + team.lane, team.lane & (columns - 1)
    slot, slots = small_quotient(team.lane, columns), small_quotient(team.lanes, columns)
    for base in steps(team.start, team.stop, slots):
        pair, total = base + slot, from_bits(out, 0)
        if pair < team.stop:
            x, y = left + left_rows[pair] * width, right + right_rows[pair] * width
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
        if own == 0 and pair < team.stop:
            out[pair] = parts[0]
        barrier(team)

"""Looking for NaN and infinity, which alone give anything but zero when multiplied by zero."""

from __future__ import annotations

from ._arithmetic import steps
from ._declare import BOTH_PLANS, FLOATS, Int64s, NdItem, Plan, Values, kernel
from ._pointers import from_bits, retype
from ._team import join
from ._vectors import VECTOR_BYTES, load_vector, multiply_add, splat, store_vector, vector_length


@kernel(plans=BOTH_PLANS, Values=FLOATS, scratch=(VECTOR_BYTES // 8, 0))
def find_special(item: NdItem, plan: Plan, values: Values, found: Int64s) -> None:
    """Set a cleared flag if a value is not finite."""
    team = join(item, plan)
    start, zero, length = team.start, from_bits(values, 0), vector_length(values)
    total = zero
    if team.solo:
        even = odd = zeros = splat(zero)
        while start + 2 * length <= team.stop:
            even = multiply_add(load_vector(values, start), zeros, even)
            odd = multiply_add(load_vector(values, start + length), zeros, odd)
            start += 2 * length
        parts = retype(team.scratch, values)
        store_vector(parts, 0, multiply_add(even, zeros, odd))
        for part in steps(0, length, 1):
            total += parts[part]
    for place in steps(start + team.lane, team.stop, team.lanes):
        total = multiply_add(values[place], zero, total)
    if total != total:
        found[0] = 1

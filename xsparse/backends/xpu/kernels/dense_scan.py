"""Running sums and products of a contiguous ``(lines, length, width)`` array, along the middle.

A work-item takes one column of a part of `span` rows. Work-groups cannot wait for each other, so
one launch finds each part's total, those are scanned in the same way, and another launch adds the
total before each part to its own running sums. Those start afresh in every part, so their error
does not grow with the length.
"""

from __future__ import annotations

from ._arithmetic import divide, steps
from ._declare import Divisor, NdItem, Plan, Words, kernel
from ._pointers import from_bits
from ._team import join


@kernel(Words=("i8", "f4", "f8"))
def running(
    item: NdItem,
    plan: Plan,
    is_product: int,
    identity: int,
    x: Words,
    length: int,
    width: Divisor,
    span: int,
    parts: Divisor,
    only_totals: int,
    totals: Words,
    initial: int,
    out: Words,
) -> None:
    """Write the parts' `totals`; or, given their running totals, `out` after `initial` rows."""
    team = join(item, plan)
    nothing, stride = from_bits(x, identity), width.value
    for job in steps(team.start + team.lane, team.stop, team.lanes):
        rest, column = divide(job, width)
        line, part = divide(rest, parts)
        first = (line * length + part * span) * stride + column
        stop, total = first + min(span, length - part * span) * stride, nothing
        if only_totals:
            for place in steps(first, stop, stride):
                total = total * x[place] if is_product else total + x[place]
            totals[job] = total
            continue
        before = totals[job - stride] if part else nothing
        results = out + (line + 1) * initial * stride
        if initial and not part:
            results[first - stride] = nothing if is_product else from_bits(x, 0)
        for place in steps(first, stop, stride):
            total = total * x[place] if is_product else total + x[place]
            results[place] = before * total if is_product else before + total

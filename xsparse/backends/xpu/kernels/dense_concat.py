"""Joining many small arrays in one launch. A work-item copies one word of the result at a time.

The pieces are contiguous matrices of one height, which lie side by side. They are too many to be
arguments, so a table holds their addresses: SYCL lets a kernel read any USM that way.
"""

from __future__ import annotations

from typing import Any

from numba import types

from ._arithmetic import divide, lower_bound, steps
from ._declare import EVERY_WIDTH, Divisor, Int64s, NdItem, Plan, Words, kernel
from ._pointers import builtin
from ._team import join


@builtin
def _at_address(_: Any, like: Any, address: Any) -> Any:
    """See the memory at an int64 address as an array of the type of `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[1], context.get_value_type(like))

    return like(like, types.int64), emit


@kernel(Words=EVERY_WIDTH)
def concat_pieces(
    item: NdItem, plan: Plan, table: Int64s, count: int, width: Divisor, out: Words
) -> None:
    """`table` holds the address of each piece, then the first column of each, then the width."""
    team = join(item, plan)
    starts = table + count
    piece, start, stop = 0, 0, 0
    for place in steps(team.start + team.lane, team.stop, team.lanes):
        row, column = divide(place, width)
        if column < start or column >= stop:
            piece = lower_bound(starts, 1, count, column + 1) - 1
            start, stop = starts[piece], starts[piece + 1]
        out[place] = _at_address(out, table[piece])[row * (stop - start) + column - start]

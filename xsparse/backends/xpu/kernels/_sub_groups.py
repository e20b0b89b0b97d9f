"""What the lanes of a sub-group, which are one hardware thread, do together without memory.

Every lane of the sub-group must make each of these calls. A kernel that makes one is built for
sub-groups of `WIDTH` lanes, unless it declares another width.
"""

from __future__ import annotations

from typing import Any

from numba import types

from ._arithmetic import narrow, steps
from ._declare import SUB_GROUP_WIDTH as WIDTH
from ._declare import inline
from ._pointers import builtin
from ._spirv import INT32, SUB_GROUP, together

_REDUCE, _EXCLUSIVE_SCAN = INT32(0), INT32(2)


@builtin
def broadcast(_: Any, value: Any, lane: Any) -> Any:
    """Give one lane's value to all. With a constant `lane` this costs a GPU no instruction."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return together(builder, "__spirv_GroupBroadcast", args[0].type, SUB_GROUP, *args)

    return value(value, types.int32), emit


@builtin
def shuffle(_: Any, value: Any, lane: Any) -> Any:
    """Give each lane the value of the lane that it names."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return together(builder, "__spirv_SubgroupShuffleINTEL", args[0].type, *args)

    return value(value, types.int32), emit


def _adder(value: Any, operation: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return together(builder, "__spirv_GroupIAdd", args[0].type, SUB_GROUP, operation, *args)

    return value(value), emit


@builtin
def sum_before(_: Any, value: Any) -> Any:
    """Sum the integers of the earlier lanes."""
    return _adder(value, _EXCLUSIVE_SCAN)


@builtin
def sum_all(_: Any, value: Any) -> Any:
    """Sum the integers of all lanes."""
    return _adder(value, _REDUCE)


@inline
def sum_strided(value: Any, lane: int, stride: int) -> Any:
    """Sum, in a fixed order, the floats of the lanes that are a multiple of `stride` apart."""
    for level in steps(0, 4, 1):
        if stride <= 1 << level:
            value += shuffle(value, lane ^ (1 << level))
    return value


@inline
def lanes_where(condition: bool, lane: int) -> int:
    """Return a bit for each lane whose condition holds."""
    mask: int = sum_all(narrow(1 << lane if condition else 0))
    return mask


@inline
def lanes_like(value: int) -> int:
    """Return a bit for each lane that has this lane's value."""
    mask = narrow(0)
    for lane in steps(0, WIDTH, 1):
        mask = narrow(mask | (1 << lane if broadcast(value, lane) == value else 0))
    return int(mask)

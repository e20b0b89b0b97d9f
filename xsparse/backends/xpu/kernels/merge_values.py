"""Arithmetic over the union of two sets of sorted runs, dropping results that equal the fill.

This is the first launch of `merge` with the values computed on the way, so that no places are
written and read back. `fills` holds the left, right and resulting fill values.
"""

from __future__ import annotations

from typing import Any

from ._arithmetic import like
from ._declare import BOTH_PLANS, FLOATS, Int64s, Keys, NdItem, Plan, Values, inline, kernel
from ._merge_path import MergeInputs, tile_merger
from ._pointers import builtin
from ._team import join

# As `Arithmetic` and then `Ordering` list them. The last is for not equal.
_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _MAXIMUM, _MINIMUM, _LESS, _LESS_EQUAL, _EQUAL = range(9)


@builtin
def _quotient(_: Any, left: Any, right: Any) -> Any:
    """Divide floats. Integers are never divided, and their builds must not need float64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fdiv(*args) if left.name.startswith("float") else args[0]

    return left(left, right), generate


@inline
def _combine(
    state: Any, slot: int, i: int, j: int, in_left: bool, in_right: bool, writing: bool, stray: bool
) -> int:
    left_values, right_values, fills, fill, fill_is_nan, operation, out = state
    # Choosing an address takes no branch on a CPU, where choosing a float would.
    left = (left_values + i if in_left else fills)[0]
    right = (right_values + j if in_right else fills + 1)[0]
    if operation == _ADD:
        value = like(left, left + right)
    elif operation == _SUBTRACT:
        value = like(left, left - right)
    elif operation == _MULTIPLY:
        value = like(left, left * right)
    elif operation == _DIVIDE:
        value = _quotient(left, right)
    elif operation <= _MINIMUM:
        wins = ((left > right) == (operation == _MAXIMUM)) & (right == right)
        value = left if wins | (left != left) else right
    else:
        holds = (left < right) & (operation <= _LESS_EQUAL)
        holds |= (left == right) & (operation != _LESS)
        value = like(left, holds != (operation > _EQUAL))
    kept = value == value if fill_is_nan else value != fill
    if writing and (stray or kept):
        out[slot] = value
    return int(kept)


_merge_tile = tile_merger(_combine)


@inline
def _merge_with(
    tile: Any, given: Any, fills: Values, fill_is_nan: bool, operation: int, out: Values
) -> None:
    team, sides, runs, marks, totals, offsets, keys = tile
    state = (given[0], given[1], fills, fills[2], fill_is_nan, operation, out)
    _merge_tile(team, sides, runs, marks, totals, offsets, keys, state)


@kernel(plans=BOTH_PLANS, Keys=("i4", "i8"), Values=(*FLOATS, "i4", "i8"))
def merge_values(
    item: NdItem,
    plan: Plan,
    left_offsets: Int64s,
    left: Keys,
    right_offsets: Int64s,
    right: Keys,
    runs: int,
    marks: Int64s,
    totals: Int64s,
    offsets: Int64s,
    keys: Keys,
    values: Values,
    left_values: Values,
    right_values: Values,
    fills: Values,
    operation: int,
) -> None:
    """Write the keys and values that are kept."""
    team, sides = join(item, plan), MergeInputs(left_offsets, left, right_offsets, right)
    tile, given = (team, sides, runs, marks, totals, offsets, keys), (left_values, right_values)
    fill = fills[2]
    # On a CPU the loop is short enough for a test to count, so common cases get a copy without.
    common = team.solo and fill == fill
    if common and operation == _ADD:
        _merge_with(tile, given, fills, False, _ADD, values)
    elif common and operation == _SUBTRACT:
        _merge_with(tile, given, fills, False, _SUBTRACT, values)
    elif common and operation == _MULTIPLY:
        _merge_with(tile, given, fills, False, _MULTIPLY, values)
    else:
        _merge_with(tile, given, fills, fill != fill, operation, values)

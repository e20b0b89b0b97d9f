"""The union of two sorted patterns, with or without arithmetic on their values."""

from __future__ import annotations

from typing import Literal

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Segments, operation, primitive

from .comparison import places_unlike
from .gathering import take_rows
from .ordering import keep_keys

Arithmetic = Literal["add", "subtract", "multiply", "divide"]


@primitive
def merge(left: Segments[Array], right: Segments[Array]) -> tuple[Segments[Array], Array, Array]:
    """Unite two sets of as many runs, with keys of one dtype, run by run.

    Return the union and, for each of its keys, the int64 place in `left.keys` and in
    `right.keys`, which is -1 where the key is absent.
    """


@operation
def merge_values(
    left: Segments[Array],
    right: Segments[Array],
    left_values: Array,
    right_values: Array,
    operation: Arithmetic,
    fills: tuple[np.generic, np.generic, np.generic],
) -> tuple[Segments[Array], Array]:
    """Apply `operation` over the union of two patterns, and drop results equal to the fill.

    `fills` holds the left, right and resulting fill values. They and the 1-D values have one
    dtype, which is also the result's. An absent entry takes its side's fill value, so even a
    product must visit it: NaN times zero is stored. Equality is that of `rows_differ`.
    """
    union, from_left, from_right = merge(left, right)
    values = getattr(xp, operation)(
        take_rows(left_values, from_left, fills[0]), take_rows(right_values, from_right, fills[1])
    )
    del from_left, from_right
    places = places_unlike(values, fills[2])
    if places.size == values.size:
        return union, values
    return keep_keys(union, places), take_rows(values, places)

"""Arithmetic on two sorted patterns in one merge."""

from __future__ import annotations

from typing import Literal

import numpy as np

import array_api as xp
from array_api import Array
from array_api._kernels import fusable, primitives
from array_api._keys import take_rows
from array_api.backend import Segments

from ._convert import places_unlike
from ._pattern import keep_keys

Arithmetic = Literal["add", "subtract", "multiply", "divide"]


@fusable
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
    union, from_left, from_right = primitives(left_values).merge(left, right)
    values = getattr(xp, operation)(
        take_rows(left_values, from_left, fills[0]), take_rows(right_values, from_right, fills[1])
    )
    del from_left, from_right
    places = places_unlike(values, fills[2])
    if places.size == values.size:
        return union, values
    return keep_keys(union, places), take_rows(values, places)

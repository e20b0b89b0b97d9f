"""The union of two sorted patterns, with or without arithmetic on their values."""

from __future__ import annotations

from typing import Literal

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Segments, operation, primitive
from array_api.extend import reshaped

from .comparison import all_differ, rows_differ
from .gathering import take_rows
from .lookups import keep_marked
from .selection import keep_rows

Arithmetic = Literal["add", "subtract", "multiply", "divide"]
Ordering = Literal["maximum", "minimum", "less", "less_equal", "equal", "not_equal"]


@primitive
def merge(left: Segments[Array], right: Segments[Array]) -> tuple[Segments[Array], Array, Array]:
    """Unite two patterns, run by run.

    Parameters
    ----------
    left, right
        As many runs on each side, perhaps none and any of them empty, with keys of one dtype.

    Returns
    -------
    union
        Segments: As many runs, each with the keys of either side, in their dtype.
    from_left, from_right
        Array: For each key of the union, its int64 place in ``left.keys`` and in ``right.keys``, or
        -1 where it is absent.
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
    """Do arithmetic over the union of two patterns, and drop results equal to the fill.

    An absent entry takes its side's fill value, so even a product must visit it: NaN times zero is
    stored. Equality is that of `rows_differ`.

    Parameters
    ----------
    left, right
        As many runs on each side, perhaps none and any of them empty, with keys of one dtype.
    left_values, right_values
        1-D, a value per key, of one numeric dtype. For a division it is floating or complex.
    operation
        The standard's function to apply. Integers wrap.
    fills
        The left, right and resulting fill values, as scalars of that dtype.

    Returns
    -------
    pattern
        Segments: As many runs, with the keys that are kept, in their dtype.
    values
        Array: A value for each, in the values' dtype.
    """
    return _through_places(left, right, left_values, right_values, operation, fills)


@operation
def merge_compared(
    left: Segments[Array],
    right: Segments[Array],
    left_values: Array,
    right_values: Array,
    operation: Ordering,
    fills: tuple[np.generic, np.generic, np.generic],
) -> tuple[Segments[Array], Array]:
    """Do `merge_values` with a function that compares. A truth is given as one or zero.

    Parameters
    ----------
    left, right, left_values, right_values, fills
        As there, with values of a real dtype.
    operation
        The standard's function to apply.

    Returns
    -------
    pattern, values
        As there.
    """
    return _through_places(left, right, left_values, right_values, operation, fills)


def _through_places(
    left: Segments[Array],
    right: Segments[Array],
    left_values: Array,
    right_values: Array,
    operation: str,
    fills: tuple[np.generic, np.generic, np.generic],
) -> tuple[Segments[Array], Array]:
    union, from_left, from_right = merge(left, right)
    values = getattr(xp, operation)(
        take_rows(left_values, from_left, fills[0]), take_rows(right_values, from_right, fills[1])
    )
    del from_left, from_right
    values = xp.astype(values, left_values.dtype, copy=False)
    if all_differ(column := reshaped(values, values.size, 1), fills[2]):
        return union, values
    kept = rows_differ(column, fills[2])
    return keep_marked(union, kept), keep_rows(values, kept)

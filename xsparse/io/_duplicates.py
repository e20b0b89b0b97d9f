"""Summing a file's duplicate entries without letting integers wrap."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

import numpy as np

import array_api as xp

from ..sparse import SparseArray, coo, to_coo
from ._types import Indices, Values


def summed(
    indices: Indices,
    values: Values,
    shape: tuple[int, ...],
    *,
    base: int,
    fill: complex = 0,
    make: Callable[..., SparseArray] = coo,
) -> SparseArray:
    """Make the array, unless a sum leaves its dtype. The message counts from `base`."""
    x = make(indices, values, shape, fill_value=fill)
    if values.dtype.kind not in "iu" or x.nnz == len(values):
        return x
    # The two halves of the bits have room to be summed exactly.
    half, whole = 4 * values.itemsize, cast("Indices", values)
    high, low = (
        xp.to_numpy(make(indices, part.astype(np.int64), shape).values)
        for part in (whole >> half, whole & ((1 << half) - 1))
    )
    wrapped = np.argwhere(high + (low >> half) != xp.to_numpy(x.values) >> half)
    if len(wrapped):
        first = tuple(wrapped[0])
        place = (*xp.to_numpy(to_coo(x).indices)[:, first[0]], *first[1:])
        raise ValueError(
            f"the entries at {tuple(int(index) + base for index in place)} sum to "
            f"{(int(high[first]) << half) + int(low[first])}, which does not fit {values.dtype}; "
            "remove the duplicates, or store real numbers"
        )
    return x

"""Making a sparse array of a file's entries: cast, mirrored, and summed without wrapping."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

import numpy as np

import array_api as xp

from ..sparse import SparseArray, coo, to_coo
from ._symmetry import mirror
from ._types import DType, EntryError, Indices, Values


def as_requested(values: Values, dtype: DType | None) -> Values:
    """Convert `values` as ``astype`` does, if the caller asked for a dtype."""
    if dtype is None or dtype == values.dtype:
        return values
    return xp.to_numpy(xp.astype(xp.asarray(values), dtype))


def from_entries(
    indices: Indices,
    values: Values,
    shape: tuple[int, ...],
    *,
    dtype: DType | None,
    base: int,
    fill: complex = 0,
    symmetry: str = "general",
    make: Callable[..., SparseArray] = coo,
) -> SparseArray:
    """Make the array in `dtype`, unless a sum leaves it. Messages count from `base`."""
    if dtype is not None:
        # An array with no entries checks the fill value in the file's dtype, and converts it.
        empty = coo(np.empty((1, 0), np.int64), np.empty(0, values.dtype), (0,), fill_value=fill)
        fill = cast("SparseArray", xp.astype(empty, dtype)).fill_value.item()
    given, values = indices, as_requested(values, dtype)
    if symmetry != "general":
        indices, values = mirror(indices, values, symmetry, base)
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
    if not len(wrapped):
        return x
    first = tuple(wrapped[0])
    site = xp.to_numpy(to_coo(x).indices)[:, first[0]]
    raise EntryError(
        f"the entries at {tuple(int(index) + base for index in (*site, *first[1:]))} sum to "
        f"{(int(high[first]) << half) + int(low[first])}, which does not fit {values.dtype}; "
        "remove the duplicates, or give xs.io.read a wider dtype, such as xs.float64",
        _last_entry_at(site, given, symmetry) if make is coo else 0,
    )


def _last_entry_at(site: Indices, indices: Indices, symmetry: str) -> int:
    is_there = (site == indices.T).all(axis=1)
    if symmetry != "general":
        is_there |= (site[::-1] == indices.T).all(axis=1)
    return int(np.flatnonzero(is_there)[-1])

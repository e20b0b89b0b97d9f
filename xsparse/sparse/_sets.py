"""The distinct values of a sparse array."""

from __future__ import annotations

import array_api as xp
from array_api import Array
from array_api.extend import handles

from ._arrays import SparseArray


@handles("unique_values")
def _unique_values(x: SparseArray) -> Array:
    return xp.unique_values(_with_fill(x)[0])


@handles("unique_counts")
def _unique_counts(x: SparseArray) -> tuple[Array, Array]:
    elements, uncounted = _with_fill(x)
    values, counts = xp.unique_counts(elements)
    return values, xp.where(values == x._fill, counts + uncounted, counts)


def _with_fill(x: SparseArray) -> tuple[Array, int]:
    """Return the stored elements and the fill value, and how many absent ones that leaves out."""
    absent = x.size - x._values.size
    # The standard counts every NaN as distinct.
    copies = absent if x._fill != x._fill else min(absent, 1)
    fills = xp.full(copies, x._fill, dtype=x.dtype, device=x.device)
    return xp.concat([xp.reshape(x._values, -1), fills]), absent - copies

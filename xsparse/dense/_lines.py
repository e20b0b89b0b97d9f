"""Sorts and running totals of long lines of integers, where the operations beat a dense library."""

from __future__ import annotations

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import handles, with_dtype

from ..ops.ordering import sort_keys
from ..ops.scans import extrema, prefix_sum

# A radix sort takes a pass for each digit and always carries the places, which `sort` throws away.
_WIDEST_PLAIN_SORT = 2**24


@handles("sort_integers", dense=True)
def _by_radix(x: Array, name: str, descending: bool) -> Array | None:
    """Sort a line of integers as keys, unless the backend's own sort is likely to be faster."""
    if x.dtype.itemsize < 4 or x.dtype == xp.uint64:
        return None
    keys = with_dtype(x, xp.int64, x.device)
    least, greatest = extrema(keys)
    if greatest - least >= (2**63 - 1 if name == "argsort" else _WIDEST_PLAIN_SORT):
        return None
    keys, places = sort_keys(greatest - keys if descending else keys - least, greatest - least + 1)
    if name == "argsort":
        return places
    return with_dtype(greatest - keys if descending else keys + least, x.dtype, x.device)


@handles("sum_integers", dense=True)
def _running_totals(x: Array) -> Array:
    return prefix_sum(with_dtype(x, np.promote_types(x.dtype, np.int32), x.device))

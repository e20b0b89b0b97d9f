"""Sorting and searching keys, which are non-negative int64 unless said otherwise."""

from __future__ import annotations

from typing import NamedTuple

import array_api as xp
from array_api import Array
from array_api.backend import primitive

from .gathering import take_rows
from .scans import run_offsets
from .segments import count_up


class Groups(NamedTuple):
    """Equal keys brought together: group ``i`` is ``order[offsets[i]:offsets[i + 1]]``."""

    keys: Array
    order: Array
    offsets: Array


@primitive
def sort_keys(keys: Array, bound: int) -> tuple[Array, Array]:
    """Sort keys stably.

    Parameters
    ----------
    keys
        1-D int64 in ``[0, bound)``, perhaps empty.
    bound
        It tells a radix sort how many bits matter. It is below 2**63, and may be zero if there are
        no keys.

    Returns
    -------
    ordered
        Array: The keys in increasing order.
    order
        Array: The int64 place in `keys` of each.
    """


@primitive
def search_sorted(keys: Array, queries: Array) -> Array:
    """Count the keys below each query.

    Parameters
    ----------
    keys
        1-D int64 of any sign, sorted, perhaps with repeats or empty.
    queries
        1-D int64 of any sign, in any order, perhaps empty.

    Returns
    -------
    Array
        An int64 count per query.
    """


def group_keys(keys: Array, bound: int) -> Groups:
    """Sort keys that are below `bound` and find the distinct ones."""
    if keys.size == 0:
        return Groups(keys, keys, xp.zeros(1, dtype=xp.int64, device=keys.device))
    ordered, order = sort_keys(keys, bound)
    offsets = run_offsets(ordered)
    if offsets.size <= keys.size:
        ordered = take_rows(ordered, offsets[:-1])
    return Groups(ordered, order, offsets)


def sorted_runs(index: Array, size: int) -> tuple[Array, Array]:
    """Return the order that sorts `index`, and where each number below `size` then starts."""
    ordered, order = sort_keys(xp.astype(index, xp.int64, copy=False), size)
    return order, search_sorted(ordered, count_up(size + 1, index))

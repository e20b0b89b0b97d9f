"""Binary search without branches."""

from __future__ import annotations

import numpy as np

from .._jit import Loop, Pointer, Split, helper
from .._memory import empty
from .._plain import Buffer
from ._machine import choose

_BATCH = 128


def search_sorted(split: Split, keys: Buffer, queries: Buffer) -> Buffer:
    out = empty(queries.shape, np.int64)
    _search(queries.size, split.step(64), keys, len(keys), queries, out)
    return out


@helper
def lower_bound(keys: Pointer, start: int, stop: int, query: int) -> int:
    """Return the first place in ``[start, stop)`` whose key is not below `query`, or `stop`."""
    while start < stop:
        middle = (start + stop) >> 1
        is_below = keys[middle] < query
        start, stop = choose(is_below, middle + 1, start), choose(is_below, stop, middle)
    return start


@Loop
def _search(
    chunk: int, start: int, stop: int, keys: Pointer, length: int, queries: Pointer, out: Pointer
) -> None:
    # A batch descends level by level, so its cache misses overlap. It starts from the range that
    # its queries span, which is short when they are in order.
    for first in range(start, stop, _BATCH):
        last = min(first + _BATCH, stop)
        least = greatest = queries[first]
        for i in range(first, last):
            least, greatest = min(least, queries[i]), max(greatest, queries[i])
        low = lower_bound(keys, 0, length, least)
        candidates = lower_bound(keys, low, length, greatest) - low + 1
        for i in range(first, last):
            out[i] = low
        while candidates > 1:
            half = candidates >> 1
            for i in range(first, last):
                out[i] = choose(keys[out[i] + half - 1] < queries[i], out[i] + half, out[i])
            candidates -= half

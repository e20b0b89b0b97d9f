"""Finding the points that are near each query, within its own item of a batch.

A squared distance is the sum of the squared differences, from the first axis to the last, with each
step rounded in the points' dtype. So every device ranks the points alike. None overflows.

The composed forms compare every pair, a block of queries at a time.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import array_api as xp
from array_api import Array
from array_api.backend import Segments, operation
from array_api.extend import reshaped

from .batches import Offsets, items_of
from .scans import prefix_sum
from .selection import positions

_BLOCK_PAIRS = 2**20


@operation
def nearest(
    points: Array,
    offsets: Offsets,
    queries: Array | None,
    query_offsets: Offsets,
    k: int,
) -> tuple[Array, Array]:
    """Find each query's `k` nearest points (kNN). Of equally near ones the lowest row is first.

    Parameters
    ----------
    points, queries
        ``(n, d)`` and ``(m, d)``, both float32 or both float64. `n` and `m` are below 2**31 and may
        be zero. `d` is positive. Without `queries`, the points ask.
    offsets, query_offsets
        The items of each, equally many.
    k
        Positive.

    Returns
    -------
    squares
        Array: ``(m, k)`` squared distances, increasing. A missing neighbour's is infinite.
    rows
        Array: ``(m, k)`` int64 rows of `points`, or -1.
    """
    queries = points if queries is None else queries
    shape, device = (queries.shape[0], k), points.device
    squares = xp.full(shape, math.inf, dtype=points.dtype, device=device)
    rows = xp.full(shape, -1, dtype=xp.int64, device=device)
    for asking, first, block in _blocks(points, offsets, queries, query_offsets):
        best = xp.argsort(block, axis=1, stable=True)[:, : min(k, block.shape[1])]
        squares[asking, : best.shape[1]] = xp.take_along_axis(block, best, axis=1)
        rows[asking, : best.shape[1]] = best + first
    return squares, rows


@operation
def within(
    points: Array,
    offsets: Offsets,
    queries: Array | None,
    query_offsets: Offsets,
    bound: float,
    limit: int,
) -> tuple[Segments[Array], Array]:
    """Find the points whose squared distance from each query is under `bound` (ball query).

    Parameters
    ----------
    points, offsets, queries, query_offsets
        As for `nearest`.
    bound
        Exact in the points' dtype. It may be zero or infinite.
    limit
        Positive, and below 2**31. A query that has more keeps the lowest rows.

    Returns
    -------
    rows
        Segments: A run of int32 rows of `points` for each query.
    squares
        Array: The squared distance of each.
    """
    queries, device = points if queries is None else queries, points.device
    counts = xp.zeros(queries.shape[0], dtype=xp.int64, device=device)
    rows = [xp.zeros(0, dtype=xp.int32, device=device)]
    squares = [xp.zeros(0, dtype=points.dtype, device=device)]
    for asking, first, block in _blocks(points, offsets, queries, query_offsets):
        is_kept = block < bound
        is_kept &= xp.cumulative_sum(xp.astype(is_kept, xp.int64), axis=1) <= limit
        counts[asking] = xp.count_nonzero(is_kept, axis=1)
        places = positions(reshaped(is_kept, block.size))
        rows.append(xp.astype(places % block.shape[1] + first, xp.int32))
        squares.append(block[is_kept])
    return Segments(prefix_sum(counts), xp.concat(rows)), xp.concat(squares)


def squared_distances(queries: Array, points: Array) -> Array:
    """Return them for every query, down, and every point, across."""
    differences = (
        queries[:, axis, None] - points[None, :, axis] for axis in range(points.shape[1])
    )
    squares = (each * each for each in differences)
    return sum(squares, next(squares))


def _blocks(
    points: Array, offsets: Offsets, queries: Array, query_offsets: Offsets
) -> Iterator[tuple[slice, int, Array]]:
    """Yield some queries, the first point of their item, and the squared distances in it."""
    for (first, stop), (first_query, query_stop) in items_of(offsets, query_offsets):
        if first < stop:
            step = max(_BLOCK_PAIRS // (stop - first), 1)
            for start in range(first_query, query_stop, step):
                asking = slice(start, min(start + step, query_stop))
                yield asking, first, squared_distances(queries[asking, :], points[first:stop, :])

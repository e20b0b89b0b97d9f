"""The nearest points to each query, and those within a radius of it."""

from __future__ import annotations

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, as_integer, check_fits, recorded

from ..ops.batches import Offsets
from ..ops.neighbours import nearest, within
from ..sparse import CsrArray
from ..sparse.internal import CsrPattern, assemble
from ._arguments import MAX_ROWS, checked_offsets, not_negative, paired_offsets
from ._clouds import Clouds, checked_clouds


@recorded
def knn(
    points: ArrayLike,
    queries: ArrayLike | None = None,
    *,
    k: int,
    offsets: ArrayLike | None = None,
    query_offsets: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Find the `k` nearest points to each query, exactly.

    Parameters
    ----------
    points
        ``(n, d)`` float32 or float64, for any `d`. Other real dtypes are converted.
    queries
        ``(m, d)``. Without them each point asks, and finds itself or an equal point before it.
    k
        How many neighbours each query gets.
    offsets, query_offsets
        For a batch, where each item's points and queries start, and then their number. A query
        sees only the points of its own item. Both are read on the host.

    Returns
    -------
    distances
        Array: ``(m, k)`` Euclidean distances, nearest first. A missing neighbour's is infinite.
    indices
        Array: ``(m, k)`` int64 rows of `points`, or -1. Of equally near ones the lowest is first.

    Raises
    ------
    TypeError
        If the points are not dense real numbers, or `k` or the offsets are not integers.
    ValueError
        If a point is not finite, shapes or devices disagree, `k` is not positive, or the offsets
        do not rise from zero to the number of rows.
    MemoryError
        If the result would not fit.

    Notes
    -----
    In two or three dimensions it sorts the points once, and a query then takes about
    ``k + log n`` steps. In many dimensions it compares nearly every pair, in tiles. Memory follows
    the inputs and the result.

    Examples
    --------
    >>> distances, indices = xs.spatial.knn([[0.0, 0.0], [3.0, 4.0], [0.0, 1.0]], [[0.0, 0.0]], k=4)
    >>> xs.to_numpy(distances).tolist(), xs.to_numpy(indices).tolist()
    ([[0.0, 1.0, 5.0, inf]], [[0, 2, 1, -1]])
    """
    k = _positive(k, "k")
    clouds, sides = _checked(points, queries, offsets, query_offsets)
    check_fits((clouds.arrays[-1].shape[0], k), xp.int64, clouds.arrays[0].device)
    squares, indices = nearest(*sides, k)
    return clouds.distances(squares), indices


@recorded
def radius(
    points: ArrayLike,
    queries: ArrayLike | None = None,
    *,
    r: float,
    limit: int | None = None,
    offsets: ArrayLike | None = None,
    query_offsets: ArrayLike | None = None,
) -> CsrArray:
    """Find the points that are nearer than `r` to each query, exactly.

    Parameters
    ----------
    points
        ``(n, d)`` float32 or float64, for any `d`. Other real dtypes are converted.
    queries
        ``(m, d)``. Without them each point asks, and finds itself too.
    r
        The radius, which is rounded to the points' dtype. A point at that distance is outside.
    limit
        The most neighbours of one query. If it has more, it keeps those with the lowest indices.
    offsets, query_offsets
        For a batch, where each item's points and queries start, and then their number. A query
        sees only the points of its own item. Both are read on the host.

    Returns
    -------
    CsrArray
        ``(m, n)``, with the Euclidean distance of each neighbour. A distance of zero is stored.

    Raises
    ------
    TypeError
        If the points are not dense real numbers, or `limit` or the offsets are not integers.
    ValueError
        If a point is not finite, shapes or devices disagree, `r` is negative or NaN, `limit` is not
        positive, or the offsets do not rise from zero to the number of rows.
    MemoryError
        If the result would not fit. The pairs are counted before they are listed.

    Notes
    -----
    In two or three dimensions it sorts the points once, and the rest follows the result. In many
    dimensions it compares nearly every pair, in tiles.

    Examples
    --------
    >>> near = xs.spatial.radius([[0.0, 0.0], [3.0, 4.0], [0.0, 1.0]], r=2)
    >>> xs.to_numpy(near.indptr).tolist(), xs.to_numpy(near.indices).tolist()
    ([0, 2, 3, 5], [0, 2, 1, 0, 2])
    >>> xs.to_numpy(near.values).tolist()
    [0.0, 1.0, 0.0, 1.0, 0.0]
    """
    r = not_negative(r, "r")
    limit = MAX_ROWS if limit is None else min(_positive(limit, "limit"), MAX_ROWS)
    clouds, sides = _checked(points, queries, offsets, query_offsets)
    rows, squares = within(*sides, _squared_bound(r, clouds), limit)
    pattern = CsrPattern(rows, (clouds.arrays[-1].shape[0], clouds.arrays[0].shape[0]))
    result = assemble(pattern, clouds.distances(squares), clouds.dtype.type(0))
    assert isinstance(result, CsrArray)
    return result


def _positive(value: int, name: str) -> int:
    if (number := as_integer(value, name)) < 1:
        raise ValueError(f"{name} must be at least 1, got {number}")
    return number


def _checked(
    points: ArrayLike,
    queries: ArrayLike | None,
    offsets: ArrayLike | None,
    query_offsets: ArrayLike | None,
) -> tuple[Clouds, tuple[Array, Offsets, Array | None, Offsets]]:
    """Check a search's arguments, and return them as the operations take them."""
    if queries is None:
        if query_offsets is not None:
            raise ValueError("query_offsets was given without queries; the points use offsets")
        clouds = checked_clouds(points=points)
        (cloud,) = clouds.arrays
        items = checked_offsets(offsets, "offsets", cloud.shape[0])
        return clouds, (cloud, items, None, items)
    clouds = checked_clouds(points=points, queries=queries)
    cloud, asking = clouds.arrays
    items, query_items = paired_offsets(
        offsets=(offsets, cloud.shape[0]), query_offsets=(query_offsets, asking.shape[0])
    )
    return clouds, (cloud, items, asking, query_items)


def _squared_bound(r: float, clouds: Clouds) -> float:
    """Return the least square whose root, as it is returned, is not under `r`."""
    working = clouds.arrays[0].dtype
    with np.errstate(all="ignore"):
        rounded = clouds.dtype.type(r)
        # Floats from zero up are in the order of their bits.
        bits = np.dtype(f"i{working.itemsize}").type
        low, high = 0, int(working.type(np.inf).view(bits))
        while low < high:
            middle = (low + high) // 2
            root = np.sqrt(bits(middle).view(working)) * working.type(clouds.unit)
            low, high = (middle + 1, high) if clouds.dtype.type(root) < rounded else (low, middle)
    return float(bits(low).view(working))

"""Choosing points that are spread evenly over a cloud."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from array_api import Array
from array_api.extend import ArrayLike, recorded

from ..ops.sampling import farthest
from ._arguments import checked_offsets, host_integers
from ._clouds import checked_clouds


@recorded
def farthest_points(
    points: ArrayLike,
    count: int | ArrayLike,
    *,
    start: int | ArrayLike = 0,
    offsets: ArrayLike | None = None,
) -> Array:
    """Pick, `count` times, the point that is farthest from all those picked so far.

    No index is picked twice, even among equal points. Of equally far ones the lowest is taken.

    Parameters
    ----------
    points
        ``(n, d)`` float32 or float64, for any `d`. Other real dtypes are converted.
    count
        How many to pick from each item: a number, or one for each.
    start
        The first pick, counted within its item: a number, or one for each.
    offsets
        For a batch, where each item starts, and then `n`. It is read on the host.

    Returns
    -------
    Array
        The int64 rows of `points`, item after item, in the order picked.

    Raises
    ------
    TypeError
        If the points are not dense real numbers, or another argument does not hold integers.
    ValueError
        If a point is not finite, an item has fewer than `count` points, `start` is outside an item
        that is sampled, or the offsets do not rise from zero to `n`.

    Notes
    -----
    It is exact. In two or three dimensions it sorts the points once, and a pick then visits only
    the buckets of points that it may be nearest to. The items of a batch run side by side.

    Examples
    --------
    >>> line = [[0.0], [1.0], [4.0], [10.0], [20.0], [21.0], [30.0]]
    >>> xs.to_numpy(xs.spatial.farthest_points(line, [3, 2], offsets=[0, 4, 7])).tolist()
    [0, 3, 2, 4, 6]
    """
    (cloud,) = checked_clouds(points=points).arrays
    items = checked_offsets(offsets, "offsets", cloud.shape[0])
    sizes = np.diff(items)
    counts, starts = _per_item(count, "count", sizes.size), _per_item(start, "start", sizes.size)
    for name, given, is_bad in (
        ("count", counts, (counts < 0) | (counts > sizes)),
        ("start", starts, (counts > 0) & ((starts < 0) | (starts >= sizes))),
    ):
        if is_bad.any():
            item = int(is_bad.argmax())
            owner = "the cloud" if offsets is None else f"item {item}"
            raise ValueError(f"{name} is {given[item]}, but {owner} has {sizes[item]} points")
    pick_offsets = np.cumulative_sum(counts, include_initial=True)
    return farthest(cloud, items, pick_offsets, items[:-1] + starts)


def _per_item(given: int | ArrayLike, name: str, items: int) -> NDArray[np.int64]:
    values = host_integers(given, name)
    if values.shape not in ((), (items,)):
        raise ValueError(
            f"{name} must be a number, or one for each of {items} items, got shape {values.shape}"
        )
    return np.broadcast_to(values, items)

"""Farthest-point sampling. Squared distances are rounded as in `xsparse.ops.neighbours`."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

import array_api as xp
from array_api import Array
from array_api.backend import operation

from .batches import Offsets, items_of
from .gathering import take_rows
from .neighbours import squared_distances
from .segments import count_up


@operation
def farthest(
    points: Array, offsets: Offsets, pick_offsets: Offsets, starts: NDArray[np.int64]
) -> Array:
    """Pick, again and again, the point of an item that is farthest from all those picked (FPS).

    No row is picked twice. Of equally far ones the lowest is taken.

    Parameters
    ----------
    points, offsets
        As for `nearest`.
    pick_offsets
        Where each item's picks go in the result. None has more picks than points.
    starts
        On the host, the row of each item's first pick, if it has any.

    Returns
    -------
    Array
        ``(pick_offsets[-1],)`` int64 rows of `points`, in the order picked.
    """
    device = points.device
    picks = xp.empty(int(pick_offsets[-1]), dtype=xp.int64, device=device)
    for item, ((first, stop), places) in enumerate(items_of(offsets, pick_offsets)):
        own, rows = points[first:stop, :], count_up(stop - first, points)
        clearances = xp.full(stop - first, math.inf, dtype=points.dtype, device=device)
        pick = xp.full(1, int(starts[item]) - first, dtype=xp.int64, device=device)
        for place in range(*places):
            picks[place : place + 1] = pick + first
            squares = squared_distances(take_rows(own, pick), own)[0, :]
            clearances = xp.where(rows == pick, -1, xp.minimum(clearances, squares))
            pick = xp.argmax(clearances, axis=0, keepdims=True)
    return picks

"""The bounds of a point cloud, and the voxel of each point. Points are float32 or float64."""

from __future__ import annotations

import math
from typing import NamedTuple, TypeAlias

import array_api as xp
from array_api import Array
from array_api.backend import operation

from .selection import keep_rows

Triple: TypeAlias = tuple[float, ...]


class VoxelGrid(NamedTuple):
    """A box cut into voxels. Each field is x, y, z, and is exact in the points' dtype."""

    lower: Triple
    upper: Triple
    size: Triple
    extents: tuple[int, ...]


@operation
def finite_bounds(points: Array) -> tuple[int, Triple, Triple]:
    """Find the box around the points whose three coordinates are all finite.

    Parameters
    ----------
    points
        ``(n, 3)`` as x, y, z, float32 or float64. `n` may be zero.

    Returns
    -------
    count
        int: How many such points there are.
    least, greatest
        tuple of float: Their extreme x, y and z. Without any, the least is infinity and the
        greatest is minus infinity.
    """
    finite = keep_rows(points, xp.all(xp.isfinite(points), axis=1))
    if finite.shape[0] == 0:
        return 0, (math.inf,) * 3, (-math.inf,) * 3
    least, greatest = (xp.to_numpy(fold(finite, axis=0)).tolist() for fold in (xp.min, xp.max))
    return finite.shape[0], tuple(least), tuple(greatest)


@operation
def quantize(points: Array, grid: VoxelGrid, base: int) -> Array:
    """Find each point's voxel.

    A coordinate is ``floor((p - lower) / size)``, each step correctly rounded in the points' dtype
    so that every device finds the same voxel, and then at most ``extent - 1``.

    Parameters
    ----------
    points
        ``(n, 3)`` as x, y, z, float32 or float64. `n` may be zero.
    grid
        Its `lower`, `upper`, `size` and `extents`, each as x, y, z. The floats are exact in the
        points' dtype, `size` is positive, and `upper` may be infinite.
    base
        Added to each key. No sum overflows.

    Returns
    -------
    Array
        ``(n,)`` int64: `base` plus the row-major key in the z, y, x grid, or -1 for a point that is
        not finite or is outside ``[lower, upper)``.
    """
    count, device = points.shape[0], points.device
    keys = xp.zeros(count, dtype=xp.int64, device=device)
    inside = xp.ones(count, dtype=xp.bool, device=device)
    for axis in (2, 1, 0):
        along, extent = points[:, axis], grid.extents[axis]
        inside &= (along >= grid.lower[axis]) & (along < grid.upper[axis])
        cells = xp.where(inside, (along - grid.lower[axis]) / grid.size[axis], 0)
        keys = keys * extent + xp.minimum(xp.astype(cells, xp.int64), extent - 1)
    return xp.where(inside, keys + base, -1)

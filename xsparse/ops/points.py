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
    """Count the ``(n, 3)`` points that are finite, and give their least and greatest x, y and z.

    Without any, the least is infinity and the greatest is minus infinity.
    """
    finite = keep_rows(points, xp.all(xp.isfinite(points), axis=1))
    if finite.shape[0] == 0:
        return 0, (math.inf,) * 3, (-math.inf,) * 3
    least, greatest = (xp.to_numpy(fold(finite, axis=0)).tolist() for fold in (xp.min, xp.max))
    return finite.shape[0], tuple(least), tuple(greatest)


@operation
def quantize(points: Array, grid: VoxelGrid, base: int) -> Array:
    """Return `base` plus each point's key in the z, y, x grid, or -1 outside ``[lower, upper)``.

    A coordinate is ``floor((p - lower) / size)``, each step correctly rounded in the points' dtype
    so that every device finds the same voxel, and then at most ``extent - 1``.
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

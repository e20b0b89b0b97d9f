"""Grouping points into a capped number of voxels, in NumPy, since data loaders run on the host."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import numpy as np

from array_api.extend import HostArray

from ..ops.keys import row_major


class VoxelGenerator:
    """Voxels are numbered in the order of their first points, and each keeps its first points."""

    def __init__(
        self,
        vsize_xyz: Sequence[float],
        coors_range_xyz: Sequence[float],
        num_point_features: int,
        max_num_voxels: int,
        max_num_points_per_voxel: int,
    ) -> None:
        size, bounds = np.asarray(vsize_xyz, np.float32), np.asarray(coors_range_xyz, np.float32)
        if size.ndim != 1 or bounds.shape != (2 * size.size,) or not (size > 0).all():
            raise ValueError(
                f"vsize_xyz is {vsize_xyz} and coors_range_xyz is {coors_range_xyz}; expected a "
                "positive size for each axis, and their lower and then their upper bounds"
            )
        size, (lower, upper) = size[::-1], bounds.reshape(2, -1)[:, ::-1]
        extents = np.floor(((upper - lower) / size).astype(np.float64) + 0.5)
        if not ((extents >= 1).all() and extents.max() < 2**31 and math.prod(extents) < 2**63):
            raise ValueError(
                f"voxels of {vsize_xyz} in the range {coors_range_xyz} make a grid of "
                f"{extents[::-1].tolist()}, which is empty or too large"
            )
        self.vsize, self.coors_range = size.tolist(), [*lower.tolist(), *upper.tolist()]
        self.grid_size = [int(extent) for extent in extents]
        self.grid_stride = list(row_major(tuple(self.grid_size)))
        counts = num_point_features, max_num_voxels, max_num_points_per_voxel
        if min(map(operator.index, counts)) < 1 or num_point_features < size.size:
            raise ValueError(
                f"num_point_features, max_num_voxels and max_num_points_per_voxel are {counts}; "
                f"they must be positive, and the first at least {size.size}"
            )
        self.num_point_features, self.max_num_voxels, self.max_num_points_per_voxel = counts

    def _generate(self, points: HostArray, empty_mean: bool) -> tuple[HostArray, ...]:
        """Return the voxels' points, coordinates and counts, and each point's voxel or -1."""
        if points.dtype not in (np.float32, np.float64):
            raise TypeError(f"points must be float32 or float64, got {points.dtype}")
        if points.ndim != 2 or points.shape[1] != self.num_point_features:
            raise ValueError(
                f"points has shape {points.shape}; expected (n, {self.num_point_features})"
            )
        inside, cells = self._cells(points)
        keys = np.array(self.grid_stride) @ cells
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        lengths = np.diff(starts, append=len(order))
        chosen = np.argsort(order[starts])[: self.max_num_voxels]
        numbers = np.full(len(starts), -1, np.int64)
        numbers[chosen] = np.arange(len(chosen))

        most, rows = self.max_num_points_per_voxel, inside[order]
        voxel, slot = np.repeat(numbers, lengths), np.arange(len(rows)) - np.repeat(starts, lengths)
        kept = np.flatnonzero((voxel >= 0) & (slot < most))
        voxels = np.zeros((len(chosen), most, points.shape[1]), np.float32)
        voxels[voxel[kept], slot[kept]] = points[rows[kept]]
        counts = np.minimum(lengths[chosen], most).astype(np.int32)
        if empty_mean:
            means = voxels.sum(axis=1, keepdims=True) / counts[:, None, None].astype(np.float32)
            voxels = np.where((np.arange(most) < counts[:, None])[..., None], voxels, means)
        by_point = np.full(len(points), -1, np.int64)
        by_point[rows] = voxel
        return voxels, cells.T[order[starts[chosen]]].astype(np.int32, order="C"), counts, by_point

    def _cells(self, points: HostArray) -> tuple[HostArray, HostArray]:
        """Return the numbers of the points in the grid, and their ``(rank, n)`` coordinates."""
        rank = len(self.vsize)
        lower, size = np.array([self.coors_range[:rank], self.vsize], points.dtype)[..., None]
        with np.errstate(all="ignore"):
            cells = np.floor((np.ascontiguousarray(points.T[rank - 1 :: -1]) - lower) / size)
        is_inside = (cells >= 0) & (cells < np.array(self.grid_size)[:, None])
        inside = np.flatnonzero(is_inside.all(axis=0))
        return inside, cells[:, inside].astype(np.int64)

"""spconv's voxel generators. Data loaders run them on the host, so they are written in NumPy.

Voxels are numbered in the order of their first points, and each keeps its first points.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from array_api.extend import HostArray

from ...ops.keys import row_major
from .._bridge import is_traced, untraced
from . import tensorview
from .core import refuse

_Views = tuple[tensorview.Tensor, tensorview.Tensor, tensorview.Tensor]


class _Generator:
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


class PointToVoxel(_Generator):
    """Group a tensor of points, whose first columns are x, y, z, into voxels indexed z, y, x."""

    def __init__(
        self,
        vsize_xyz: Sequence[float],
        coors_range_xyz: Sequence[float],
        num_point_features: int,
        max_num_voxels: int,
        max_num_points_per_voxel: int,
        device: torch.device | str = "cpu",
    ) -> None:
        counts = num_point_features, max_num_voxels, max_num_points_per_voxel
        super().__init__(vsize_xyz, coors_range_xyz, *counts)
        self.ndim, self.device = len(self.vsize), torch.device(device)

    def __call__(
        self, pc: Tensor, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Tensor, ...]:
        return self.generate_voxel_with_id(pc, clear_voxels, empty_mean)[:3]

    @untraced
    def generate_voxel_with_id(
        self, pc: Tensor, clear_voxels: bool = True, empty_mean: bool = False
    ) -> tuple[Tensor, ...]:
        """Return the voxels' points, coordinates and counts, and each point's voxel or -1."""
        if is_traced():
            refuse("voxel generator that can be traced", "; call it before the traced model")
        if not pc.is_cpu:
            refuse(f"voxel generator on {pc.device}", "; give it points on the CPU")
        arrays = self._generate(pc.detach().numpy(), empty_mean)
        return tuple(torch.from_numpy(array).to(self.device) for array in arrays)


class _Point2Voxel(_Generator):
    _rank: ClassVar[int]

    def point_to_voxel(self, points: tensorview.Tensor, clear_voxels: bool = True) -> _Views:
        """Return the voxels' points, coordinates and counts."""
        return self._views(points, False)

    def point_to_voxel_empty_mean(
        self, points: tensorview.Tensor, clear_voxels: bool = True
    ) -> _Views:
        """Do `point_to_voxel`, with a voxel's mean in the places that it has no points for."""
        return self._views(points, True)

    def _views(self, points: tensorview.Tensor, empty_mean: bool) -> _Views:
        if len(self.vsize) != self._rank:
            raise ValueError(f"a {type(self).__name__} was given {len(self.vsize)} voxel sizes")
        if not hasattr(points, "numpy_view"):
            raise TypeError(f"points must come from cumm.tensorview.from_numpy, got {type(points)}")
        voxels, indices, counts, _ = self._generate(points.numpy_view(), empty_mean)
        return tensorview.Tensor(voxels), tensorview.Tensor(indices), tensorview.Tensor(counts)


class Point2VoxelCPU1d(_Point2Voxel):
    _rank = 1


class Point2VoxelCPU2d(_Point2Voxel):
    _rank = 2


class Point2VoxelCPU3d(_Point2Voxel):
    _rank = 3


class Point2VoxelCPU4d(_Point2Voxel):
    _rank = 4


def gather_features_by_pc_voxel_id(
    seg_res_features: Tensor, pc_voxel_id: Tensor, invalid_value: float = 0
) -> Tensor:
    """Give each point the row of its voxel, or `invalid_value` if it has none."""
    absent = seg_res_features.new_full((1, *seg_res_features.shape[1:]), invalid_value)
    return torch.cat([seg_res_features, absent])[pc_voxel_id.to(seg_res_features.device)]

"""spconv's voxel generators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from array_api.extend import HostArray

from ... import _voxel_generator
from ..._dispatch import is_traced, untraced
from .. import cumm
from .core import refuse

_Views = tuple[cumm.Tensor, cumm.Tensor, cumm.Tensor]


class PointToVoxel(_voxel_generator.VoxelGenerator):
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


class _Point2Voxel(_voxel_generator.VoxelGenerator):
    _rank: ClassVar[int]

    def point_to_voxel(self, points: cumm.Tensor, clear_voxels: bool = True) -> _Views:
        """Return the voxels' points, coordinates and counts."""
        return self._views(points, False)

    def point_to_voxel_empty_mean(self, points: cumm.Tensor, clear_voxels: bool = True) -> _Views:
        """Do `point_to_voxel`, with a voxel's mean in the places that it has no points for."""
        return self._views(points, True)

    def _views(self, points: cumm.Tensor, empty_mean: bool) -> _Views:
        if len(self.vsize) != self._rank:
            raise ValueError(f"a {type(self).__name__} was given {len(self.vsize)} voxel sizes")
        if not hasattr(points, "numpy_view"):
            raise TypeError(f"points must come from cumm.tensorview.from_numpy, got {type(points)}")
        voxels, indices, counts, _ = self._generate(points.numpy_view(), empty_mean)
        return cumm.Tensor(voxels), cumm.Tensor(indices), cumm.Tensor(counts)


class Point2VoxelCPU1d(_Point2Voxel):
    _rank = 1


class Point2VoxelCPU2d(_Point2Voxel):
    _rank = 2


class Point2VoxelCPU3d(_Point2Voxel):
    _rank = 3


class Point2VoxelCPU4d(_Point2Voxel):
    _rank = 4


class _Generator1:
    """What both of spconv 1's generators do. They take and give NumPy arrays."""

    def __init__(
        self,
        voxel_size: Sequence[float],
        point_cloud_range: Sequence[float],
        max_num_points: int,
        max_voxels: int = 20000,
        full_mean: bool = False,
        block_filtering: bool = False,
        *_filter: float,
        **_filter_by_name: float,
    ) -> None:
        if full_mean or block_filtering:
            refuse("voxel generator with full_mean or block_filtering")
        self.voxel_size = np.array(voxel_size, np.float32)
        self.point_cloud_range = np.array(point_cloud_range, np.float32)
        self.max_num_points_per_voxel, self._max_voxels = max_num_points, max_voxels
        self.grid_size = np.array(self._generator(len(voxel_size), None).grid_size[::-1])

    def _generator(self, channels: int, most: int | None) -> _voxel_generator.VoxelGenerator:
        grid = self.voxel_size.tolist(), self.point_cloud_range.tolist()
        caps = most or self._max_voxels, self.max_num_points_per_voxel
        return _voxel_generator.VoxelGenerator(*grid, channels, *caps)

    def _voxels(self, points: HostArray, most: int | None, is_padded: bool) -> list[HostArray]:
        """Return the voxels' points, coordinates and counts, perhaps with zeros up to the cap."""
        generator = self._generator(points.shape[-1], most)
        voxels, indices, counts, _ = generator._generate(points, empty_mean=False)
        spare = (generator.max_num_voxels - len(counts)) * is_padded
        found = voxels.astype(points.dtype, copy=False), indices, counts
        return [np.pad(each, [(0, spare)] + [(0, 0)] * (each.ndim - 1)) for each in found]


class VoxelGenerator(_Generator1):
    def generate(self, points: HostArray, max_voxels: int | None = None) -> tuple[HostArray, ...]:
        return tuple(self._voxels(points, max_voxels, is_padded=False))

    def generate_multi_gpu(
        self, points: HostArray, max_voxels: int | None = None
    ) -> tuple[HostArray, ...]:
        return tuple(self._voxels(points, max_voxels, is_padded=True))


class VoxelGeneratorV2(_Generator1):
    def generate(self, points: HostArray, max_voxels: int | None = None) -> dict[str, object]:
        return _by_name(*self._voxels(points, max_voxels, is_padded=False))

    def generate_multi_gpu(
        self, points: HostArray, max_voxels: int | None = None
    ) -> dict[str, object]:
        return _by_name(*self._voxels(points, max_voxels, is_padded=True))


def _by_name(voxels: HostArray, indices: HostArray, counts: HostArray) -> dict[str, object]:
    is_point = np.arange(voxels.shape[1]) < counts[:, None]
    return {
        "voxels": voxels,
        "coordinates": indices,
        "num_points_per_voxel": counts,
        "voxel_point_mask": is_point[..., None].astype(voxels.dtype),
        "voxel_num": int(np.count_nonzero(counts)),
    }


def gather_features_by_pc_voxel_id(
    seg_res_features: Tensor, pc_voxel_id: Tensor, invalid_value: float = 0
) -> Tensor:
    """Give each point the row of its voxel, or `invalid_value` if it has none."""
    absent = seg_res_features.new_full((1, *seg_res_features.shape[1:]), invalid_value)
    return torch.cat([seg_res_features, absent])[pc_voxel_id.to(seg_res_features.device)]

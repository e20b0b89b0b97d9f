"""spconv's tensor, and what its layers leave under their keys."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from typing import NoReturn, SupportsInt

import torch
from torch import Tensor

from array_api.extend import DeviceLike

from ...nn.internal import PerAxis, per_axis
from .. import _tensor
from .._bridge import as_tensor, error_context, untraced
from .._duplicates import row_pairs
from .._module import ConvAlgo
from .._routes import Snapshot, find_step
from .._sites import check_form
from .._tensor import Partner


def refuse(what: str, reason: str = "") -> NoReturn:
    """Raise for a part of spconv that stays out."""
    raise NotImplementedError(f"xsparse stands in for spconv here, and has no {what}{reason}")


class IndiceData(Partner):
    """A layer's sites, geometry and pairs, under spconv's names."""

    algo = ConvAlgo.Native
    voxel_num = None

    @property
    def is_subm(self) -> bool:
        return self.route.geometry.kind == "submanifold"

    @property
    def spatial_shape(self) -> list[int]:
        return list(self.route.inputs.grid[1:])

    @property
    def out_spatial_shape(self) -> list[int]:
        return list(self.route.outputs.grid[1:])

    @property
    def ksize(self) -> list[int]:
        return list(self.route.geometry.window.size)

    @property
    def stride(self) -> list[int]:
        return list(self.route.geometry.window.stride)

    @property
    def padding(self) -> list[int]:
        return list(self.route.geometry.window.padding)

    @property
    def dilation(self) -> list[int]:
        return list(self.route.geometry.window.dilation)

    @property
    def indice_pairs(self) -> Tensor:
        """``(2, taps, rows)``: each tap's input rows and its output rows, and then -1."""
        taps = self._pairs()
        table = self.indices.new_full((2, len(taps), len(self.indices)), -1, dtype=torch.int32)
        for tap, pairs in enumerate(taps):
            table[:, tap, : pairs.shape[1]] = pairs
        return table

    @property
    def indice_pair_num(self) -> Tensor:
        """Each tap's pairs. For a submanifold layer, spconv counts only those before the centre."""
        counts = [pairs.shape[1] for pairs in self._pairs()]
        counted = len(counts) // 2 if self.is_subm else len(counts)
        counts[counted:] = itertools.repeat(0, len(counts) - counted)
        return self.indices.new_tensor(counts, dtype=torch.int32)

    @untraced
    def _pairs(self) -> list[Tensor]:
        step = find_step(*self.route.arguments())
        return [as_tensor(pairs, self.indices.device) for pairs in row_pairs(step)]


class SparseConvTensor(_tensor.SparseConvTensor):
    """Holds whatever it is given: its sites may repeat, and only a layer checks them."""

    _ranks = 1, 2, 3, 4
    _allows_duplicates = True

    def __init__(
        self,
        features: Tensor,
        indices: Tensor,
        spatial_shape: Sequence[SupportsInt],
        batch_size: int,
        grid: Tensor | None = None,
        voxel_num: Tensor | None = None,
        indice_dict: dict[Hashable, Partner] | None = None,
        benchmark: bool = False,
        permanent_thrust_allocator: bool = False,
        enable_timer: bool = False,
        force_algo: object = None,
        *,
        device: DeviceLike | None = None,
    ) -> None:
        self._features, self._indices, self.batch_size = features, indices, batch_size
        self.spatial_shape = [int(extent) for extent in spatial_shape]
        with error_context("SparseConvTensor"):
            if not isinstance(features, Tensor) or features.ndim != 2:
                given = tuple(features.shape) if isinstance(features, Tensor) else type(features)
                raise TypeError(f"features must be a tensor of (rows, channels), got {given}")
            check_form(indices, self._extents(), self._ranks)
            self._choose_device(device)
        self.indice_dict = {} if indice_dict is None else indice_dict
        self.grid, self.voxel_num = torch.empty(0) if grid is None else grid, voxel_num
        self.benchmark, self.force_algo = benchmark, force_algo
        self.benchmark_record: dict[str, object] = {}
        self.thrust_allocator = self._timer = self.int8_scale = None

    @property
    def features(self) -> Tensor:
        return self._features

    @features.setter
    def features(self, features: Tensor) -> None:
        raise ValueError("features cannot be assigned; use x = x.replace_feature(features)")

    @property
    def is_quantized(self) -> bool:
        return self._features.is_quantized

    def q_scale(self) -> float:
        if not self.is_quantized:
            raise ValueError("the features are not quantised, so they have no scale")
        return self._features.q_scale()

    def dequantize(self) -> SparseConvTensor:
        return self.replace_feature(self._features.dequantize())

    def find_indice_pair(self, key: Hashable) -> Partner | None:
        """Return what a layer left under `key`, or None."""
        return self.indice_dict.get(key)

    def _check(self) -> None:
        """Trust the user, as spconv does outside its layers."""

    def _snapshot(self) -> Snapshot:
        if self.is_quantized:
            refuse("quantised layers", "; call dequantize() on the tensor")
        return super()._snapshot()

    def _aligned_features(self, other: _tensor.SparseConvTensor) -> Tensor:
        return other.features


def expand_nd(ndim: int, val: PerAxis) -> list[int]:
    """Return a setting with a value for each axis."""
    return list(per_axis("a setting", val, ndim, least=-1))


def scatter_nd(indices: Tensor, updates: Tensor, shape: Sequence[int]) -> Tensor:
    """Return zeros of `shape`, with `updates` at the places that the rows of `indices` give."""
    dense = updates.new_zeros(tuple(shape))
    dense[indices.unbind(-1)] = updates.reshape(*indices.shape[:-1], *shape[indices.shape[-1] :])
    return dense

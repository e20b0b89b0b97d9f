"""What the sparse modules have in common."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, ClassVar

import torch
from torch import Tensor

from array_api.backend import Window

from ..nn.internal import RANKS, Geometry, PerAxis, per_axis, reached_grid
from . import _operators
from ._conventions import ConvAlgo, Conventions
from ._dispatch import are_plain, is_eager
from ._indice_data import IndiceData
from ._indices import Seal, Snapshot
from ._kernel_maps import geometry_numbers, parse_geometry
from ._tensor import SparseConvTensor, take_snapshot

VOXEL_COUNT = "max_num_voxels_during_training"
# The settings that have a value for each axis, and the least that each may be.
_PER_AXIS = {"kernel_size": 1, "stride": 1, "padding": 0, "dilation": 1, "output_padding": 0}


class SparseModule(torch.nn.Module):
    """A module that `SparseSequential` hands the whole `SparseConvTensor`, not its features.

    Parameters
    ----------
    name
        What errors call the layer.

    Examples
    --------
    >>> class Doubled(SparseModule):
    ...     def forward(self, x):
    ...         return x + x
    """

    _conventions: ClassVar[Conventions] = Conventions()

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name


class WindowModule(SparseModule):
    """A convolution or pool. It reads its settings at each call, so they may be changed."""

    ndim: int
    subm: bool = False
    algo: object = ConvAlgo.Native
    kernel_size: list[int]
    stride: list[int]
    padding: list[int]
    dilation: list[int]

    def __init__(
        self,
        ndim: int,
        window: tuple[PerAxis, PerAxis, PerAxis, PerAxis],
        subm: bool,
        indice_key: Hashable,
        algo: object,
        record_voxel_count: bool,
        name: str | None,
    ) -> None:
        super().__init__(name)
        if ndim not in RANKS:
            raise ValueError(f"ndim is {ndim!r}; expected 1 to 4")
        self.ndim, self.subm, self.indice_key = ndim, subm, indice_key
        self.algo, self.record_voxel_count = algo or ConvAlgo.Native, record_voxel_count
        for setting, value in zip(_PER_AXIS, window, strict=False):
            setattr(self, setting, value)
        count = torch.zeros(1, dtype=torch.int32) if record_voxel_count and not subm else None
        self.register_buffer(VOXEL_COUNT, count)
        geometry = WindowModule._geometry(self)
        parse_geometry(tuple(geometry_numbers(geometry)), geometry.kind, ndim)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _PER_AXIS:
            value = list(per_axis(name, value, self.ndim, _PER_AXIS[name]))
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("_geometry", None):  # Version 0.1 kept it, and left out what follows.
            state.setdefault("record_voxel_count", True)
        super().__setstate__(state)  # type: ignore[no-untyped-call]

    def get_max_num_voxels(self) -> Tensor | None:
        """Tell the most output sites that a call has had so far.

        Returns
        -------
        Tensor or None
            One int32, or None unless the layer has ``record_voxel_count``.
        """
        count: Tensor | None = getattr(self, VOXEL_COUNT)
        return count

    def _describe_key(self) -> str:
        return "" if self.indice_key is None else f", indice_key={self.indice_key!r}"

    def _geometry(self) -> Geometry:
        """Return the settings as they are now. The operators check them."""
        settings = self.kernel_size, self.stride, self.padding, self.dilation
        return Geometry(Window(*map(tuple, settings)), "submanifold" if self.subm else "ordinary")

    def _output(
        self, x: SparseConvTensor, features: Tensor, sites: IndiceData, key: Hashable
    ) -> SparseConvTensor:
        result = x.replace_feature(features)
        result._indices, result._latest = sites.output_original, sites.outputs
        result.spatial_shape = list(sites.outputs.grid[1:])
        if key is not None:
            result.indice_dict[key] = sites
        if self.record_voxel_count and (most := self.get_max_num_voxels()) is not None:
            most.clamp_(min=features.shape[0])
        return result


def snapshot_of(x: SparseConvTensor, ndim: int | None = None) -> Snapshot:
    """Return the sites of a layer's input, or raise unless it is a tensor of `ndim` axes."""
    if not isinstance(x, SparseConvTensor):
        raise TypeError(f"the input must be a SparseConvTensor, got {type(x).__name__}")
    snapshot = x._snapshot()
    if ndim not in (None, len(x.spatial_shape)):
        raise ValueError(f"the layer is {ndim}-D, but the input's grid is {x.spatial_shape}")
    return snapshot


def layer_sites(x: SparseConvTensor, geometry: Geometry) -> IndiceData:
    """Find the input and output sites of a layer that is not an inverse one."""
    inputs = snapshot_of(x, len(geometry.window.size))
    if geometry.kind == "submanifold":
        return IndiceData(inputs, inputs, geometry, x._indices, x._indices)
    numbers, device = geometry_numbers(geometry), inputs.device
    indices = _operators.reach(inputs.indices, inputs.grid, numbers, geometry.kind, device)
    grid = reached_grid(inputs.grid, geometry, is_eager() and not len(inputs.indices))
    seal = Seal() if are_plain([indices]) else None  # A graph or a mode has seen them already.
    outputs = take_snapshot(indices, grid, device, seal=seal)
    return IndiceData(inputs, outputs, geometry, x._indices, indices)


def has_forward_of(module: torch.nn.Module, kind: type[torch.nn.Module]) -> bool:
    """Tell whether a module is a `kind` whose ``forward`` has not been replaced."""
    is_inherited = isinstance(module, kind) and type(module).forward is kind.forward
    return is_inherited and "forward" not in module.__dict__

"""What the sparse modules have in common."""

from __future__ import annotations

import enum
from collections.abc import Hashable

import torch
from torch import Tensor

from ..nn.internal import Geometry, reached_grid
from . import _operators
from ._bridge import is_eager
from ._routes import Route, Snapshot, window_numbers
from ._tensor import Partner, SparseConvTensor

VOXEL_COUNT = "max_num_voxels_during_training"


class ConvAlgo(enum.Enum):
    """spconv's choice of algorithm. Layers accept it, and it has no effect."""

    Native = 0
    MaskImplicitGemm = 1
    MaskSplitImplicitGemm = 2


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

    def __init__(self, name: str | None = None) -> None:
        super().__init__()
        self.name = name


class WindowModule(SparseModule):
    """A convolution or pool."""

    ndim: int

    def __init__(
        self, indice_key: Hashable, record_voxel_count: bool, name: str | None = None
    ) -> None:
        super().__init__(name)
        self.indice_key = indice_key
        count = torch.zeros(1, dtype=torch.int32) if record_voxel_count else None
        self.register_buffer(VOXEL_COUNT, count)

    def get_max_num_voxels(self) -> Tensor | None:
        """Tell the most output sites that a call has had so far.

        Returns
        -------
        Tensor or None
            One int32, or None unless the layer has ``record_voxel_count``.
        """
        return self._buffers[VOXEL_COUNT]

    def _describe_key(self) -> str:
        return "" if self.indice_key is None else f", indice_key={self.indice_key!r}"

    def _route(self, x: SparseConvTensor, geometry: Geometry) -> Partner:
        """Find where a layer that is not an inverse one leads."""
        inputs = snapshot_of(x, self.ndim)
        if geometry.kind == "submanifold":
            return Partner(Route(inputs, inputs, geometry), x.indices, x.indices)
        grid = reached_grid(inputs.grid, geometry, is_eager() and not len(inputs.indices))
        window, device = window_numbers(geometry), inputs.device
        indices = _operators.reach(inputs.indices, inputs.grid, window, geometry.kind, device)
        outputs = Snapshot(_operators.snapshot(indices, grid, device, False), grid, device)
        return Partner(Route(inputs, outputs, geometry), x.indices, indices)

    def _output(self, x: SparseConvTensor, features: Tensor, way: Partner) -> SparseConvTensor:
        result = x._moved(features, way.out_indices, way.route.outputs)
        if self.indice_key is not None and (entry := self._entry(x, way)) is not None:
            result.indice_dict = {**x.indice_dict, self.indice_key: entry}
        if (most := self.get_max_num_voxels()) is not None:
            most.clamp_(min=features.shape[0])
        return result

    def _entry(self, x: SparseConvTensor, way: Partner) -> Partner | None:
        """Return what to leave under the layer's key, if anything."""
        return way


def snapshot_of(x: SparseConvTensor, ndim: int | None = None) -> Snapshot:
    """Return the sites of a layer's input, or raise unless it is a tensor of `ndim` axes."""
    if not isinstance(x, SparseConvTensor):
        raise TypeError(f"the input must be a SparseConvTensor, got {type(x).__name__}")
    snapshot = x._snapshot()
    if ndim not in (None, len(x.spatial_shape)):
        raise ValueError(f"the layer is {ndim}-D, but the input's grid is {x.spatial_shape}")
    return snapshot


def has_forward_of(module: torch.nn.Module, kind: type[torch.nn.Module]) -> bool:
    """Tell whether a module is a `kind` whose ``forward`` has not been replaced."""
    is_inherited = isinstance(module, kind) and type(module).forward is kind.forward
    return is_inherited and "forward" not in module.__dict__

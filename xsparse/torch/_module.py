"""What the sparse modules have in common."""

from __future__ import annotations

import enum
from collections.abc import Hashable
from typing import ClassVar

import torch
from torch import Tensor

from ..nn.internal import Geometry, find_link
from ._autograd import Step
from ._sites import Sites
from ._tensor import SparseConvTensor

_VOXEL_COUNT = "max_num_voxels_during_training"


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

    ndim: ClassVar[int]

    def __init__(
        self, indice_key: Hashable, record_voxel_count: bool, name: str | None = None
    ) -> None:
        super().__init__(name)
        self.indice_key = indice_key
        count = torch.zeros(1, dtype=torch.int32) if record_voxel_count else None
        self.register_buffer(_VOXEL_COUNT, count)

    def get_max_num_voxels(self) -> Tensor | None:
        """Tell the most output sites that a call has had so far.

        Returns
        -------
        Tensor or None
            One int32, or None unless the layer has ``record_voxel_count``.
        """
        return self._buffers[_VOXEL_COUNT]

    def _describe_key(self) -> str:
        return "" if self.indice_key is None else f", indice_key={self.indice_key!r}"

    def _step(self, x: SparseConvTensor, geometry: Geometry) -> Step:
        inputs = sites_of(x, self.ndim)
        pairs, reached = find_link(inputs.pattern, geometry)
        return Step(inputs, pairs, inputs if reached is inputs.pattern else Sites(reached))

    def _output(
        self, x: SparseConvTensor, features: Tensor, step: Step, can_be_undone: Geometry | None
    ) -> SparseConvTensor:
        result = x._moved(features, step.outputs)
        if self.indice_key is not None and can_be_undone:
            result.indice_dict = {**x.indice_dict, self.indice_key: (can_be_undone, step)}
        if (most := self.get_max_num_voxels()) is not None:
            most.clamp_(min=features.shape[0])
        return result


def sites_of(x: SparseConvTensor, ndim: int | None = None) -> Sites:
    """Return the sites of a layer's input, or raise unless it is a tensor of `ndim` axes."""
    if not isinstance(x, SparseConvTensor):
        raise TypeError(f"the input must be a SparseConvTensor, got {type(x).__name__}")
    sites = x._current_sites()
    if ndim not in (None, len(x.spatial_shape)):
        raise ValueError(f"the layer is {ndim}-D, but the input's grid is {x.spatial_shape}")
    return sites

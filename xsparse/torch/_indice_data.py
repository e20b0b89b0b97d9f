"""What a convolution or pool did with a tensor's sites, which it leaves under its key."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from ..nn.internal import Geometry
from ._bridge import as_tensor
from ._conventions import ConvAlgo
from ._dispatch import untraced
from ._duplicates import row_pairs
from ._indices import Snapshot
from ._kernel_maps import INVERSE, find_kernel_map, geometry_numbers


class IndiceData(NamedTuple):
    """A layer's sites and geometry, and the tensors of indices that its snapshots were taken of.

    The properties are spconv's. An inverse layer has the geometry of its partner.
    """

    inputs: Snapshot
    outputs: Snapshot
    geometry: Geometry
    input_original: Tensor
    output_original: Tensor
    is_inverse: bool = False
    algo: ConvAlgo = ConvAlgo.Native
    voxel_num: None = None

    def arguments(self) -> tuple[Tensor, Tensor, list[int], str, str]:
        """Return the last arguments of the layer's operator."""
        numbers = [*self.inputs.grid, *self.outputs.grid, *geometry_numbers(self.geometry)]
        kind = INVERSE + self.geometry.kind if self.is_inverse else self.geometry.kind
        return self.inputs.indices, self.outputs.indices, numbers, kind, self.inputs.device

    @property
    def indices(self) -> Tensor:
        self.inputs.break_seal()
        return self.input_original

    @property
    def out_indices(self) -> Tensor:
        self.outputs.break_seal()
        return self.output_original

    @property
    def is_subm(self) -> bool:
        return self.geometry.kind == "submanifold"

    @property
    def spatial_shape(self) -> list[int]:
        return list(self.inputs.grid[1:])

    @property
    def out_spatial_shape(self) -> list[int]:
        return list(self.outputs.grid[1:])

    @property
    def ksize(self) -> list[int]:
        return list(self.geometry.window.size)

    @property
    def stride(self) -> list[int]:
        return list(self.geometry.window.stride)

    @property
    def padding(self) -> list[int]:
        return list(self.geometry.window.padding)

    @property
    def dilation(self) -> list[int]:
        return list(self.geometry.window.dilation)

    @property
    def indice_pairs(self) -> Tensor:
        """``(2, taps, rows)``: each tap's input rows and its output rows, and then -1."""
        taps, indices = self._pairs(), self.inputs.indices
        table = indices.new_full((2, len(taps), len(indices)), -1, dtype=torch.int32)
        for tap, pairs in enumerate(taps):
            table[:, tap, : pairs.shape[1]] = pairs
        return table

    @property
    def indice_pair_num(self) -> Tensor:
        """Each tap's pairs. For a submanifold layer, spconv counts only those before the centre."""
        counts = [pairs.shape[1] for pairs in self._pairs()]
        counted = len(counts) // 2 if self.is_subm else len(counts)
        counts[counted:] = [0] * (len(counts) - counted)
        return self.inputs.indices.new_tensor(counts, dtype=torch.int32)

    @untraced
    def _pairs(self) -> list[Tensor]:
        kernel_map = find_kernel_map(*self.arguments())
        return [as_tensor(pairs, self.inputs.indices.device) for pairs in row_pairs(kernel_map)]

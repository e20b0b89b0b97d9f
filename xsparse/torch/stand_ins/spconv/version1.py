"""spconv 1.2's tensor, container and convolutions, which programs find at the top of the package.

Its tensors share one dictionary of rulebooks, and a layer takes whatever it finds under its key,
even that of another kernel. Published weights, such as Cylinder3D's, were trained that way.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any, Self

import torch
from torch import Tensor

from ....nn.internal import Geometry, make_window
from ... import _tensor
from ..._indice_data import IndiceData
from ..._indices import same
from ..._module import layer_sites
from ..._sequential import takes_sparse
from . import core, layers, modules


class SparseConvTensor(core.SparseConvTensor):
    """Its features can be assigned."""

    @property
    def features(self) -> Tensor:
        return self._features

    @features.setter
    def features(self, features: Tensor) -> None:
        self._features = features

    @property
    def sparity(self) -> float:
        """The share of voxels that are sites, as spconv spells it."""
        return float(len(self.indices) / self.spatial_size / self.batch_size)

    def replace_feature(self, feature: Tensor) -> Self:
        tensor = super().replace_feature(feature)
        tensor.indice_dict = self.indice_dict
        return tensor


class SparseSequential(modules.SparseSequential):
    """A module that is not sparse changes the tensor that it is given, even the caller's."""

    def fused(self) -> None:
        core.refuse("SparseSequential.fused", ": in evaluation, it folds normalisations by itself")

    def _run_some(self, x: object, modules: list[Any]) -> tuple[object, int]:
        y, count = super()._run_some(x, modules)
        if not isinstance(x, SparseConvTensor) or takes_sparse(modules[0]):
            return y, count
        assert isinstance(y, SparseConvTensor)
        x.features = y.features
        return x, count


class SparseConvolution(layers.SparseConvolution):
    """`weight` is ``(k, k, k, in, out)``. A kernel of 1 ignores its stride and padding."""

    _layout = "spconv1"

    def reset_parameters(self) -> None:
        # spconv 1 lets PyTorch take the fan-in, as if the first axis were the outputs.
        torch.nn.init.kaiming_uniform_(self.weight, a=math.sqrt(5))
        if self.bias is not None:
            bound = 1 / math.sqrt(self.weight[..., 0].numel())
            torch.nn.init.uniform_(self.bias, -bound, bound)

    def _weight_shape(self) -> tuple[int, ...]:
        return *self.kernel_size, self.in_channels // self.groups, self.out_channels

    def _from_spconv2(self, weight: Tensor) -> Tensor:
        return weight.reshape(self._weight_shape()) if self._holds_matrix else weight.movedim(0, -1)

    def _by_tap(self, weight: Tensor, sites: IndiceData) -> tuple[Tensor, bool]:
        """Under a smaller kernel's rulebook, the later taps are never read."""
        return weight.flatten(0, -3)[: math.prod(sites.geometry.window.size)], False

    def _sites(self, x: _tensor.SparseConvTensor) -> tuple[IndiceData, Hashable]:
        if max(self.kernel_size) == 1:
            return layer_sites(x, Geometry(make_window(self.ndim, 1), "submanifold")), None
        if self.subm and max(self.dilation) > 1:
            core.refuse(
                "dilated submanifold layer of spconv 1",
                ": its window was off centre, and its releases disagree on the result. Use "
                "spconv.pytorch for a centred one",
            )
        (sites, key), earlier = super()._sites(x), x.find_indice_pair(self.indice_key)
        if self.inverse or earlier is None:
            return sites, key
        own, found = sites.geometry, earlier.geometry
        is_same_input = sites.inputs.grid == earlier.inputs.grid and (
            sites.inputs is earlier.inputs or same(earlier.inputs.indices, sites.inputs.indices)
        )
        has_enough_taps = math.prod(own.window.size) >= math.prod(found.window.size)
        if is_same_input and (own == found or (self.subm and earlier.is_subm and has_enough_taps)):
            return sites._replace(geometry=found), None
        raise ValueError(
            f"its indice_key {self.indice_key!r} already holds the rulebook of a {found}"
            + ("" if is_same_input else " on other sites")
            + ". spconv 1 would reuse that, and read rows or weights that are not this layer's; "
            "give the layer a key of its own"
        )

    def _load_from_state_dict(self, state_dict: dict[str, object], prefix: str, *rest: Any) -> None:
        """Take spconv 2's layout too, for programs that try both spellings and find this first."""
        weight, (*size, inputs, outputs) = state_dict.get(f"{prefix}weight"), self._weight_shape()
        newer = outputs, *size, inputs
        if isinstance(weight, Tensor) and weight.shape == newer != self.weight.shape:
            state_dict[f"{prefix}weight"] = self._from_spconv2(weight)
        super()._load_from_state_dict(state_dict, prefix, *rest)


class _Hashing(torch.nn.Module):
    """Accepts spconv 1's choice of how to search, which has no effect."""

    def __init__(self, *arguments: Any, use_hash: bool = False, **options: Any) -> None:
        super().__init__(*arguments, **options)


for _stem, _constructor in layers.CONSTRUCTORS.items():
    layers.define(globals(), _stem, _Hashing, _constructor, SparseConvolution)

"""spconv's conventions and its tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from ....nn.internal import PerAxis, per_axis
from ... import _tensor
from ..._conventions import Conventions
from ..._indices import Snapshot

CONVENTIONS = Conventions(
    trusts_sites=True,
    clamps_maximum=True,
    transposed_grid_ignores_dilation=True,
    pointwise_is_bare_product=True,
    skips_dense_layers_without_rows=True,
    branches_take_whole_tensor=True,
)


def refuse(what: str, reason: str = "") -> NoReturn:
    """Raise for a part of spconv that stays out."""
    raise NotImplementedError(f"xsparse stands in for spconv here, and has no {what}{reason}")


class SparseConvTensor(_tensor.SparseConvTensor):
    """With the attributes that programs copy from one tensor to another."""

    _conventions = CONVENTIONS
    thrust_allocator = _timer = int8_scale = None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.grid = torch.empty(0) if self.grid is None else self.grid
        self.benchmark_record: dict[str, object] = {}

    @property
    def is_quantized(self) -> bool:
        return self._features.is_quantized

    def q_scale(self) -> float:
        if not self.is_quantized:
            raise ValueError("the features are not quantised, so they have no scale")
        return self._features.q_scale()

    def dequantize(self) -> SparseConvTensor:
        return self.replace_feature(self._features.dequantize())

    def _snapshot(self) -> Snapshot:
        if self.is_quantized:
            refuse("quantised layers", "; call dequantize() on the tensor")
        return super()._snapshot()


def expand_nd(ndim: int, val: PerAxis) -> list[int]:
    """Return a setting with a value for each axis."""
    return list(per_axis("a setting", val, ndim, least=-1))


def scatter_nd(indices: Tensor, updates: Tensor, shape: Sequence[int]) -> Tensor:
    """Return zeros of `shape`, with `updates` at the places that the rows of `indices` give."""
    dense = updates.new_zeros(tuple(shape))
    dense[indices.unbind(-1)] = updates.reshape(*indices.shape[:-1], *shape[indices.shape[-1] :])
    return dense

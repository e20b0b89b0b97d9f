"""The Chamfer extensions: squared distances to the nearest point, both ways, and its index."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from . import _batched
from ._compiled import filling, without_sizes
from ._publishing import Modules


def _forward(xyz1: Tensor, xyz2: Tensor) -> list[Tensor]:
    sides = (xyz1.detach(), xyz2.detach()), (xyz2.detach(), xyz1.detach())
    indices = [_batched.nearest(others, points, 1)[1].squeeze(2) for points, others in sides]
    gaps = (_gaps(*side, index) for side, index in zip(sides, indices, strict=True))
    return [*(gap.square().sum(2) for gap in gaps), *indices]


def _gaps(points: Tensor, others: Tensor, indices: Tensor) -> Tensor:
    return points - _batched.group(others.mT, indices).mT


@torch.no_grad()
def _backward(
    xyz1: Tensor, xyz2: Tensor, idx1: Tensor, idx2: Tensor, upstream1: Tensor, upstream2: Tensor
) -> Sequence[Tensor]:
    pull1 = 2 * upstream1[..., None] * _gaps(xyz1, xyz2, idx1)
    pull2 = 2 * upstream2[..., None] * _gaps(xyz2, xyz1, idx2)
    return [
        pull1 - _batched.group_gradient(pull2.mT, idx2, xyz1.shape[1]).mT,
        pull2 - _batched.group_gradient(pull1.mT, idx1, xyz2.shape[1]).mT,
    ]


@without_sizes
def _add_backward(xyz1: Tensor, xyz2: Tensor, *tensors: Tensor) -> int:
    totals, upstream, indices = tensors[:2], tensors[2:4], tensors[4:]
    for total, gradient in zip(totals, _backward(xyz1, xyz2, *indices, *upstream), strict=True):
        total.add_(gradient)
    return 1


def _either_forward(*tensors: Tensor) -> object:
    """GRNet's ``chamfer`` returns its results, and AtlasNet's fills them."""
    return _forward(*tensors) if len(tensors) == 2 else _FILLING["forward"](*tensors)


def _either_backward(*tensors: Tensor) -> object:
    return _backward(*tensors) if len(tensors) == 6 else _add_backward(*tensors)


_FILLING = {"forward": filling(_forward, 4), "backward": _add_backward}
MODULES: Modules = {
    "chamfer": {"forward": _either_forward, "backward": _either_backward},
    **{f"chamfer_{rank}D": _FILLING for rank in (2, 3, 5, 6)},
    "cd": _FILLING | {f"{name}_cuda": function for name, function in _FILLING.items()},
}

"""Joining tensors, pruning them, and converting them to and from dense ones."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import Sequential

from .convolutions import MinkowskiModuleBase
from .features import Features
from .keys import CoordinateMapKey
from .rows import reduce_rows, spmm
from .tensors import SparseTensor, TensorField

_Operand: TypeAlias = Features | Sequence[Features]


def _joined(operands: Sequence[_Operand], join: Callable[[list[Tensor]], Tensor]) -> Features:
    """Join the features of tensors on one set, given one by one or as a list."""
    tensors = [x for each in operands for x in (each if isinstance(each, Sequence) else [each])]
    if not tensors or not isinstance(tensors[0], Features):
        raise TypeError(f"expected SparseTensors or TensorFields, got {list(map(type, tensors))}")
    for other in tensors[1:]:
        tensors[0].check_same_set(other)
    return tensors[0].with_features(join([x.F for x in tensors]))


def cat(*sparse_tensors: _Operand) -> Features:
    """Join the channels."""
    return _joined(sparse_tensors, lambda features: torch.cat(features, dim=1))


def total(*sparse_tensors: _Operand) -> Features:
    """Add the features."""
    return _joined(sparse_tensors, lambda features: functools.reduce(torch.add, features))


def mean(*sparse_tensors: _Operand) -> Features:
    """Average the features."""
    return _joined(sparse_tensors, lambda features: torch.stack(features).mean(0))


def var(*sparse_tensors: _Operand) -> Features:
    """Return the features' variance, without Bessel's correction."""
    return _joined(sparse_tensors, lambda features: torch.stack(features).var(0, correction=0))


class MinkowskiStackCat(Sequential):
    def forward(self, x: Features) -> Features:
        return cat([module(x) for module in self])


class MinkowskiStackSum(Sequential):
    def forward(self, x: Features) -> Features:
        return total([module(x) for module in self])


class MinkowskiStackMean(Sequential):
    def forward(self, x: Features) -> Features:
        return mean([module(x) for module in self])


class MinkowskiStackVar(Sequential):
    def forward(self, x: Features) -> Features:
        return var([module(x) for module in self])


class MinkowskiUnion(MinkowskiModuleBase):
    """Add tensors on the union of their sites."""

    def forward(self, *inputs: SparseTensor) -> SparseTensor:
        first, manager = inputs[0], inputs[0].coordinate_manager
        for other in inputs[1:]:
            first.check_same_manager(other)
        key = CoordinateMapKey(1 + first.D)
        rows = torch.cat(manager.union_map([x.coordinate_key for x in inputs], key), dim=1)[1]
        summed = reduce_rows(torch.cat([x.F for x in inputs]), rows, manager.size(key), "sum")
        return first.with_features(summed, key)


class MinkowskiPruning(MinkowskiModuleBase):
    """Keep the rows that a mask picks, in their order."""

    def forward(self, input: SparseTensor, mask: Tensor) -> SparseTensor:
        if mask.dtype not in (torch.bool, torch.uint8) or mask.shape != (len(input),):
            raise ValueError(
                f"mask is {mask.dtype} of shape {tuple(mask.shape)}; expected a boolean for each "
                f"of the {len(input)} rows"
            )
        rows = mask.nonzero()[:, 0].to(input.device)
        key = input.coordinate_manager.subset(input.coordinate_key, rows)
        return input.with_features(input.F.index_select(0, rows), key)


class MinkowskiInterpolation(MinkowskiModuleBase):
    """`SparseTensor.features_at_coordinates`, with its pairs and weights if they are asked for."""

    def __init__(self, return_kernel_map: bool = False, return_weights: bool = False) -> None:
        super().__init__()
        self.return_kernel_map, self.return_weights = return_kernel_map, return_weights

    def forward(self, input: SparseTensor, tfield: Tensor) -> Tensor | tuple[object, ...]:
        manager, key = input.coordinate_manager, input.coordinate_key
        rows, samples, weights = manager.interpolation_map_weight(key, tfield)
        features = spmm(samples, rows, weights, (len(tfield), len(input)), input.F)
        extras = [(rows, samples)] * self.return_kernel_map, [weights] * self.return_weights
        return (features, *extras[0], *extras[1]) if any(extras) else features


def dense_coordinates(shape: Sequence[int]) -> Tensor:
    """Return the coordinates of every site of an ``(N, C, ...)`` tensor."""
    return torch.ones(shape[0], *shape[2:], dtype=torch.bool).nonzero().int()


def to_sparse(
    x: Tensor,
    format: str | None = None,
    coordinates: object = None,
    device: torch.device | str | None = None,
) -> SparseTensor:
    """Keep the sites at which any channel is not zero. `format` is like ``"BCXX"``."""
    format = format or "BC".ljust(x.ndim, "X")
    if len(format) != x.ndim or format.rfind("B") != 0 or format.count("C") != 1:
        raise ValueError(f"format is {format!r}; expected {x.ndim} letters, B first, with one C")
    x = x.movedim(format.index("C"), -1)
    is_stored = x.ne(0).any(-1)
    return SparseTensor(x[is_stored], is_stored.nonzero().int(), device=device)


def to_sparse_all(dense_tensor: Tensor, coordinates: Tensor | None = None) -> SparseTensor:
    """Keep every site of an ``(N, C, ...)`` tensor."""
    sites = dense_coordinates(dense_tensor.shape) if coordinates is None else coordinates
    return SparseTensor(dense_tensor.movedim(1, -1).flatten(0, -2), sites)


class MinkowskiToSparseTensor(MinkowskiModuleBase):
    def __init__(self, remove_zeros: bool = True, coordinates: Tensor | None = None) -> None:
        super().__init__()
        self.remove_zeros, self.coordinates = remove_zeros, coordinates

    def forward(self, input: TensorField | Tensor) -> SparseTensor:
        if isinstance(input, TensorField):
            return input.sparse()
        # MinkowskiEngine removes zeros only if it has coordinates, which it then ignores.
        if self.remove_zeros and self.coordinates is not None:
            return to_sparse(input)
        return to_sparse_all(input, self.coordinates)


class MinkowskiToDenseTensor(MinkowskiModuleBase):
    def __init__(self, shape: torch.Size | None = None) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, input: SparseTensor) -> Tensor:
        return input.dense(self.shape)[0]


class MinkowskiToFeature(MinkowskiModuleBase):
    def forward(self, x: Features) -> Tensor:
        return x.F

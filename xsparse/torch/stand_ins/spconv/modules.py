"""spconv's base class, containers and the modules that work row by row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor

from ... import _module, _pointwise, _sequential, _tensor
from ..._convolution import SparseConvolution
from ..._sequential import takes_sparse
from ..._union import sparse_add
from .core import CONVENTIONS

_Size = TypeVar("_Size")
_Input = TypeVar("_Input", Tensor, _tensor.SparseConvTensor)


class SparseModule(_module.SparseModule):
    """A class of its own, so that a repository that patches it leaves `xsparse.torch` alone."""

    _conventions = CONVENTIONS
    _sparse_unique_name = ""


class SparseSequential(_sequential.SparseSequential, SparseModule):
    pass


class _KeepsSize:
    def input_spatial_size(self, out_size: _Size) -> _Size:
        return out_size


class Identity(torch.nn.Identity, _KeepsSize):
    pass


class AddTable(_pointwise.AddTable, SparseModule, _KeepsSize):
    pass


class JoinTable(_pointwise.JoinTable, SparseModule, _KeepsSize):
    pass


class AddTableMisaligned(SparseModule, _KeepsSize):
    """Add tensors on the union of their sites."""

    def forward(self, input: Sequence[_tensor.SparseConvTensor]) -> _tensor.SparseConvTensor:
        return sparse_add(*input)


class ConcatTable(_sequential.ConcatTable, SparseModule):
    def input_spatial_size(self, out_size: object) -> object:
        return self[0].input_spatial_size(out_size)


class ToDense(_pointwise.ToDense, SparseModule):
    pass


class RemoveGrid(_pointwise.RemoveGrid, SparseModule):
    pass


class SparseSyncBatchNorm(torch.nn.SyncBatchNorm):
    """A ``SyncBatchNorm`` that also takes a sparse tensor."""

    def forward(self, input: _Input) -> _Input:
        if isinstance(input, Tensor):
            return super().forward(input)
        return input.replace_feature(super().forward(input.features))


def is_sparse_conv(module: object) -> bool:
    """Tell whether a module is a sparse convolution."""
    return isinstance(module, SparseConvolution)


def is_spconv_module(module: object) -> bool:
    """Tell whether a container should hand a module the whole sparse tensor."""
    return takes_sparse(module)


def assign_name_for_sparse_modules(module: torch.nn.Module) -> None:
    """Give each sparse module its path within `module`."""
    for name, each in module.named_modules():
        if isinstance(each, SparseModule):
            each._sparse_unique_name = name

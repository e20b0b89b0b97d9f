"""A residual U-Net of 32 to 256 channels, of the kind that segments indoor scans."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType

import torch
from torch.nn import BatchNorm1d, Module, ReLU, Sequential

from .workload import PeerObject

_STEM = 32
_DOWN = 32, 64, 128, 256
_UP = 96, 96, 128, 256


class _Residual(Module):
    """As in model repositories, it normalises and activates by PyTorch, so nothing is fused."""

    def __init__(self, spconv: ModuleType, inputs: int, outputs: int, key: str) -> None:
        super().__init__()
        self.first = spconv.SubMConv3d(inputs, outputs, 3, bias=False, indice_key=key)
        self.second = spconv.SubMConv3d(outputs, outputs, 3, bias=False, indice_key=key)
        self.first_norm, self.second_norm = BatchNorm1d(outputs), BatchNorm1d(outputs)
        self.shortcut = spconv.SparseSequential()
        if inputs != outputs:
            projection = spconv.SubMConv3d(inputs, outputs, 1, bias=False)
            self.shortcut = spconv.SparseSequential(projection, BatchNorm1d(outputs))

    def forward(self, x: PeerObject) -> PeerObject:
        y = self.first(x)
        y = self.second(y.replace_feature(self.first_norm(y.features).relu()))
        return y.replace_feature((self.second_norm(y.features) + self.shortcut(x).features).relu())


class _Stage(Module):
    """Halve the grid, run the deeper stages, and come back to join the input."""

    def __init__(self, spconv: ModuleType, inputs: int, level: int) -> None:
        super().__init__()
        width, outputs, key = _DOWN[level], _UP[level], f"down{level}"
        is_last = level + 1 == len(_DOWN)
        down = spconv.SparseConv3d(inputs, width, 2, 2, bias=False, indice_key=key)
        deepest = width if is_last else _UP[level + 1]
        up = spconv.SparseInverseConv3d(deepest, outputs, 2, key, bias=False)
        self.detour = Sequential(
            _activated(spconv, down),
            *_residuals(spconv, width, width, level + 1),
            *([] if is_last else [_Stage(spconv, width, level + 1)]),
            _activated(spconv, up),
        )
        self.joined = Sequential(*_residuals(spconv, outputs + inputs, outputs, level))

    def forward(self, x: PeerObject) -> PeerObject:
        y = self.detour(x)
        return self.joined(y.replace_feature(torch.cat([y.features, x.features], 1)))


def _activated(spconv: ModuleType, layer: PeerObject) -> PeerObject:
    return spconv.SparseSequential(layer, BatchNorm1d(layer.out_channels), ReLU())


def _residuals(spconv: ModuleType, inputs: int, outputs: int, level: int) -> Sequence[Module]:
    return [_Residual(spconv, each, outputs, f"same{level}") for each in (inputs, outputs)]


def build_unet(spconv: ModuleType) -> Module:
    """Build it from `xsparse.torch` or ``spconv.pytorch``, for 4 channels and 20 classes."""
    return Sequential(
        _activated(spconv, spconv.SubMConv3d(4, _STEM, 5, bias=False)),
        _Stage(spconv, _STEM, 0),
        spconv.SubMConv3d(_UP[0], 20, 1),
    )

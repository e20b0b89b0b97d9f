"""The residual blocks of ``MinkowskiEngine.modules``, under the names that checkpoints use."""

from __future__ import annotations

import functools
import math
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import Module, Sequential

from . import pointwise
from .convolutions import MinkowskiConvolution
from .pointwise import MinkowskiBatchNorm, MinkowskiLinear
from .pooling import MinkowskiBroadcastMultiplication, MinkowskiGlobalPooling
from .tensors import SparseTensor

_ReLU, _Sigmoid = (vars(pointwise)[f"Minkowski{name}"] for name in ("ReLU", "Sigmoid"))


class _Residual(Module):
    """Convolutions ``conv1``, ``conv2``..., each with its ``norm``, beside a shortcut."""

    expansion: ClassVar[int]
    _sizes: ClassVar[tuple[int, ...]]

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        dilation: int = 1,
        downsample: Module | None = None,
        bn_momentum: float = 0.1,
        dimension: int = -1,
    ) -> None:
        super().__init__()
        layer, inputs = functools.partial(MinkowskiConvolution, dimension=dimension), inplanes
        for number, size in enumerate(self._sizes, 1):
            outputs = planes * self.expansion if number == len(self._sizes) else planes
            step = stride if number == self._sizes.index(3) + 1 else 1
            self.add_module(f"conv{number}", layer(inputs, outputs, size, step, dilation))
            self.add_module(f"norm{number}", MinkowskiBatchNorm(outputs, momentum=bn_momentum))
            inputs = outputs
        self.relu, self.downsample = _ReLU(inplace=True), downsample

    def forward(self, x: SparseTensor) -> SparseTensor:
        y = x
        for number in range(1, len(self._sizes) + 1):
            y = y if number == 1 else self.relu(y)
            y = getattr(self, f"norm{number}")(getattr(self, f"conv{number}")(y))
        y += x if self.downsample is None else self.downsample(x)
        activated: SparseTensor = self.relu(y)
        return activated


class BasicBlock(_Residual):
    expansion, _sizes = 1, (3, 3)


class Bottleneck(_Residual):
    expansion, _sizes = 4, (1, 3, 1)


class SELayer(Module):
    """Squeeze and excitation (Hu et al., 2018): scale channels by a function of their means."""

    def __init__(self, channel: int, reduction: int = 16, D: int = -1) -> None:
        super().__init__()
        narrow = channel // reduction
        squeeze, excite = MinkowskiLinear(channel, narrow), MinkowskiLinear(narrow, channel)
        self.fc = Sequential(squeeze, _ReLU(inplace=True), excite, _Sigmoid())
        self.pooling = MinkowskiGlobalPooling()
        self.broadcast_mul = MinkowskiBroadcastMultiplication()

    def forward(self, x: SparseTensor) -> SparseTensor:
        scaled: SparseTensor = self.broadcast_mul(x, self.fc(self.pooling(x)))
        return scaled


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    """Draw a kernel as He et al. do. A matrix counts as ``(out, in)``, as in MinkowskiEngine."""
    if tensor.ndim < 2 or mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"no {mode} for shape {tuple(tensor.shape)}; expected fan_in or fan_out")
    first, second, *third = tensor.shape
    fans = (first * second, first * third[0]) if third else (second, first)
    gain = torch.nn.init.calculate_gain(nonlinearity, a)  # type: ignore[arg-type]
    return torch.nn.init.normal_(tensor, 0, gain / math.sqrt(fans[mode.lower() == "fan_out"]))

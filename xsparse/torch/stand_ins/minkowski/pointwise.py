"""PyTorch's modules and functions, applied to the features of a sparse tensor or a field."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor
from torch.nn import Module, Parameter

from .convolutions import MinkowskiModuleBase
from .features import Features

_Features = TypeVar("_Features", bound=Features)

ACTIVATIONS = """
    AdaptiveLogSoftmaxWithLoss AlphaDropout CELU Dropout ELU GELU Hardshrink Hardsigmoid Hardswish
    Hardtanh LeakyReLU LogSigmoid LogSoftmax PReLU ReLU ReLU6 RReLU SELU Sigmoid SiLU Softmax
    Softmin Softplus Softshrink Softsign Tanh Tanhshrink Threshold
"""
_FUNCTIONS = """
    alpha_dropout batch_norm celu dropout elu gelu glu gumbel_softmax hardshrink hardsigmoid
    hardswish hardtanh leaky_relu linear log_softmax logsigmoid normalize prelu relu relu6 rrelu
    selu sigmoid silu softmax softmin softplus softshrink softsign tanh tanhshrink threshold
"""
_LOSSES = """
    binary_cross_entropy binary_cross_entropy_with_logits cross_entropy hinge_embedding_loss kl_div
    l1_loss mse_loss multi_margin_loss multilabel_margin_loss multilabel_soft_margin_loss nll_loss
    poisson_nll_loss smooth_l1_loss soft_margin_loss
"""


class MinkowskiNonlinearityBase(MinkowskiModuleBase):
    """A subclass names PyTorch's module in `MODULE`."""

    MODULE: ClassVar[Callable[..., Module]]

    def __init__(self, *arguments: object, **options: object) -> None:
        super().__init__()
        self.module = type(self).MODULE(*arguments, **options)

    def forward(self, input: _Features) -> _Features:
        return input.with_features(self.module(input.F))


for _name in ACTIVATIONS.split():  # They are globals, because pickle looks for them here.
    _members = {"MODULE": getattr(torch.nn, _name), "__module__": __name__}
    globals()[f"Minkowski{_name}"] = type(
        f"Minkowski{_name}", (MinkowskiNonlinearityBase,), _members
    )


class MinkowskiLinear(Module):
    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(in_features, out_features, bias)

    def forward(self, input: _Features) -> _Features:
        return input.with_features(self.linear(input.F))


class MinkowskiSinusoidal(MinkowskiModuleBase):
    def __init__(self, in_channel: int, out_channel: int) -> None:
        super().__init__()
        self.in_channel, self.out_channel = in_channel, out_channel
        self.kernel = Parameter(torch.rand(in_channel, out_channel))
        self.bias = Parameter(torch.rand(1, out_channel))
        self.coef = Parameter(torch.rand(1, out_channel))

    def forward(self, input: _Features) -> _Features:
        return input.with_features((input.F @ self.kernel + self.bias).sin() * self.coef)


class MinkowskiBatchNorm(Module):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
    ) -> None:
        super().__init__()
        settings = num_features, eps, momentum, affine, track_running_stats
        self.bn: Module = torch.nn.BatchNorm1d(*settings)

    def forward(self, input: _Features) -> _Features:
        return input.with_features(self.bn(input.F))


class MinkowskiSyncBatchNorm(MinkowskiBatchNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: object = None,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats)
        self.bn = _synchronised(self.bn, process_group)

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: object = None) -> Module:
        """Replace each `MinkowskiBatchNorm` by one of these, with the same parameters."""
        if isinstance(module, MinkowskiBatchNorm):
            converted = cls(1).train(module.training)
            converted.bn = _synchronised(module.bn, process_group)
            return converted
        for name, child in module.named_children():
            module.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return module


def _synchronised(norm: Module, process_group: object) -> Module:
    convert: Callable[..., Module] = torch.nn.SyncBatchNorm.convert_sync_batchnorm
    return convert(norm, process_group)


def _on_features(name: str, is_loss: bool) -> Callable[..., Features | Tensor]:
    def call(input: Features, *arguments: Any, **options: Any) -> Features | Tensor:
        result: Tensor = getattr(torch.nn.functional, name)(input.F, *arguments, **options)
        return result if is_loss else input.with_features(result)

    call.__name__ = call.__qualname__ = name
    return call


FUNCTIONAL = {name: _on_features(name, False) for name in _FUNCTIONS.split()}
FUNCTIONAL |= {name: _on_features(name, True) for name in _LOSSES.split()}
globals().update(FUNCTIONAL)  # For pickle, since a model may hold one.

"""spconv's convolutions and pools, in one to four dimensions."""

from __future__ import annotations

from typing import Any

from ... import _convolution, _convolution_layers, _pooling
from .modules import SparseModule


class SparseConvolution(_convolution.SparseConvolution, SparseModule):
    pass


class SparseMaxPool(_pooling.WindowPool, SparseModule):
    _is_mean = False


class SparseAvgPool(_pooling.WindowPool, SparseModule):
    _is_mean = True


class SparseGlobalMaxOrAvgPool(_pooling.GlobalPool, SparseModule):
    def __init__(self, is_mean: bool, name: str | None = None) -> None:
        super().__init__(name)
        self.is_mean = is_mean


class SparseGlobalMaxPool(SparseGlobalMaxOrAvgPool):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(False, name)


class SparseGlobalAvgPool(SparseGlobalMaxOrAvgPool):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(True, name)


def define(module: dict[str, Any], stem: str, *bases: type, ranks: int = 4) -> None:
    """Make a class for each rank among a module's globals, where pickle looks for it."""
    for rank in range(1, ranks + 1):
        name = f"{stem}{rank}d"
        module[name] = type(name, bases, {"ndim": rank, "__module__": module["__name__"]})


CONSTRUCTORS = {
    "SparseConv": _convolution_layers.Ordinary,
    "SparseConvTranspose": _convolution_layers.Transposed,
    "SparseInverseConv": _convolution_layers.Inverse,
    "SubMConv": _convolution_layers.Submanifold,
}
for _stem, _constructor in CONSTRUCTORS.items():
    define(globals(), _stem, _constructor, SparseConvolution)
define(globals(), "SparseMaxPool", _pooling.RankedPool, SparseMaxPool)
define(globals(), "SparseAvgPool", _pooling.RankedPool, SparseAvgPool, ranks=3)

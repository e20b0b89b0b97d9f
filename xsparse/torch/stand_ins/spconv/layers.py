"""spconv's convolutions and pools, in one to four dimensions."""

from __future__ import annotations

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


def _define(stem: str, constructor: type, base: type, ranks: int = 4) -> None:
    """Make a class for each rank. It is a global, because pickle looks for it here."""
    for rank in range(1, ranks + 1):
        name = f"{stem}{rank}d"
        globals()[name] = type(name, (constructor, base), {"ndim": rank, "__module__": __name__})


_define("SparseConv", _convolution_layers.Ordinary, SparseConvolution)
_define("SparseConvTranspose", _convolution_layers.Transposed, SparseConvolution)
_define("SparseInverseConv", _convolution_layers.Inverse, SparseConvolution)
_define("SubMConv", _convolution_layers.Submanifold, SparseConvolution)
_define("SparseMaxPool", _pooling.RankedPool, SparseMaxPool)
_define("SparseAvgPool", _pooling.RankedPool, SparseAvgPool, ranks=3)

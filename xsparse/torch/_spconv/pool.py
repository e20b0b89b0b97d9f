"""spconv's pools."""

from __future__ import annotations

from collections.abc import Hashable

from ...nn.internal import PerAxis, centred, make_window
from .._module import ConvAlgo
from .._pooling import GlobalPool, WindowPool
from .._tensor import Partner, SparseConvTensor
from .core import IndiceData
from .modules import SparseModule


class _Pool(WindowPool, SparseModule):
    def __init__(
        self,
        ndim: int,
        kernel_size: PerAxis = 3,
        stride: PerAxis | None = 1,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        indice_key: Hashable = None,
        subm: bool = False,
        algo: ConvAlgo | None = None,
        record_voxel_count: bool = False,
        name: str | None = None,
    ) -> None:
        self.ndim, self.subm, self.record_voxel_count = ndim, subm, record_voxel_count
        counts = record_voxel_count and not subm
        super().__init__(kernel_size, stride, padding, dilation, indice_key, algo, counts, name)
        self.algo = algo or ConvAlgo.Native
        if subm:
            self._geometry = centred(make_window(ndim, kernel_size, dilation=dilation))

    def _entry(self, x: SparseConvTensor, way: Partner) -> Partner:
        return IndiceData(*way)


class SparseMaxPool(_Pool):
    """The maximum over windows. The native algorithm, which is the default, starts from zero."""

    _how = "every max"

    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        y = super().forward(input)
        return y.replace_feature(y.features.clamp(min=0)) if self.algo is ConvAlgo.Native else y


class SparseAvgPool(_Pool):
    """The mean of the rows in each window."""

    _how = "mean"


class _OfFixedRank(_Pool):
    def __init__(
        self,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        indice_key: Hashable = None,
        algo: ConvAlgo | None = None,
        record_voxel_count: bool = False,
        name: str | None = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation
        super().__init__(self.ndim, *window, indice_key, False, algo, record_voxel_count, name)


class SparseGlobalMaxOrAvgPool(GlobalPool, SparseModule):
    def __init__(self, is_mean: bool, name: str | None = None) -> None:
        super().__init__(name)
        self.is_mean, self._how = is_mean, "mean" if is_mean else "max"


class SparseGlobalMaxPool(SparseGlobalMaxOrAvgPool):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(False, name)


class SparseGlobalAvgPool(SparseGlobalMaxOrAvgPool):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(True, name)


class SparseMaxPool1d(_OfFixedRank, SparseMaxPool):
    ndim = 1


class SparseMaxPool2d(_OfFixedRank, SparseMaxPool):
    ndim = 2


class SparseMaxPool3d(_OfFixedRank, SparseMaxPool):
    ndim = 3


class SparseMaxPool4d(_OfFixedRank, SparseMaxPool):
    ndim = 4


class SparseAvgPool1d(_OfFixedRank, SparseAvgPool):
    ndim = 1


class SparseAvgPool2d(_OfFixedRank, SparseAvgPool):
    ndim = 2


class SparseAvgPool3d(_OfFixedRank, SparseAvgPool):
    ndim = 3

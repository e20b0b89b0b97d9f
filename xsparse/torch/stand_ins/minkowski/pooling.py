"""Pools over windows and over batch items, and the layers that hand an item's row back."""

from __future__ import annotations

from typing import ClassVar, TypeVar

import torch
from torch import Tensor
from torch.nn import Parameter

from ....nn.internal import PerAxis
from ... import _operators
from ..._errors import error_context
from .._publishing import refuse
from .convolutions import Coordinates, KernelLayer, MinkowskiModuleBase, convolve
from .features import Features
from .keys import CoordinateMapKey
from .rows import reduce_rows, take_rows
from .settings import KernelGenerator, PoolingMode, Reduction
from .tensors import SparseTensor

_Features = TypeVar("_Features", bound=Features)


class MinkowskiPoolingBase(KernelLayer):
    """A pool whose size is its stride covers whole cells, from their corners, even if it is odd."""

    def __init__(
        self,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        kernel_generator: KernelGenerator | None = None,
        is_transpose: bool = False,
        pooling_mode: PoolingMode = PoolingMode.LOCAL_AVG_POOLING,
        dimension: int | None = -1,
    ) -> None:
        with error_context(type(self).__name__):
            window = kernel_size, stride, dilation
            shape = kernel_generator or KernelGenerator(*window, dimension=dimension)
        super().__init__(shape, is_transpose)
        self.pooling_mode = PoolingMode(pooling_mode)

    def forward(self, input: SparseTensor, coordinates: Coordinates = None) -> SparseTensor:
        with error_context(self):
            self._check(input)
            shape, manager = self.kernel_generator, input.coordinate_manager
            if coordinates is None and not self.is_transpose:
                coordinates = manager.stride(input.coordinate_key, shape.kernel_stride)
            key = self._output_key(input, coordinates, stride=1)
            how: Reduction = "sum" if self.is_transpose else self.pooling_mode.reduction
            if shape.kernel_size != shape.kernel_stride:
                features = self._over_windows(input, key, how)
            elif self.is_transpose:
                features = take_rows(input.F, manager.containing(key, input.coordinate_key))
            else:
                features = reduce_rows(input.F, input.containing(key), manager.size(key), how)
            return input.with_features(features, key)

    def _over_windows(self, x: SparseTensor, key: CoordinateMapKey, how: str) -> Tensor:
        sites, features = self._sites(x, key), x.F
        ones = features.new_ones(self.kernel_generator.kernel_volume, 1, features.shape[1])
        if how == "sum":
            return convolve(features, ones, None, sites)
        counts = convolve(features.new_ones(len(x), 1), ones[..., :1], None, sites)
        if how == "mean":
            return convolve(features, ones, None, sites) / counts.clamp(min=1)
        if counts.all():
            return _operators.pool(features, how, *sites.arguments())
        # The operator needs a site in every window. The maximum of none is the lowest float.
        rows = counts[:, 0].nonzero()[:, 0]
        pooled = self._over_windows(x, x.coordinate_manager.subset(key, rows), how)
        lowest = features.new_full((len(counts), features.shape[1]), torch.finfo(x.dtype).min)
        return lowest.index_copy(0, rows, pooled)


class _Pool(MinkowskiPoolingBase):
    _mode: ClassVar[PoolingMode]

    def __init__(
        self,
        kernel_size: PerAxis = -1,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        kernel_generator: KernelGenerator | None = None,
        dimension: int | None = None,
    ) -> None:
        window = kernel_size, stride, dilation
        super().__init__(*window, kernel_generator, False, self._mode, dimension)


class MinkowskiSumPooling(_Pool):
    _mode = PoolingMode.LOCAL_SUM_POOLING


class MinkowskiAvgPooling(_Pool):
    _mode = PoolingMode.LOCAL_AVG_POOLING


class MinkowskiMaxPooling(_Pool):
    _mode = PoolingMode.LOCAL_MAX_POOLING


class MinkowskiPoolingTranspose(MinkowskiPoolingBase):
    """Give each fine site the sum of the coarse ones whose windows hold it."""

    def __init__(
        self,
        kernel_size: PerAxis,
        stride: PerAxis,
        dilation: PerAxis = 1,
        kernel_generator: KernelGenerator | None = None,
        expand_coordinates: bool = False,
        dimension: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, dilation, kernel_generator, True, dimension=dimension)
        if kernel_generator is None:
            self.kernel_generator.expand_coordinates = expand_coordinates


class MinkowskiGlobalPooling(MinkowskiModuleBase):
    """Reduce each batch item to one row, in the order of the items."""

    _mode: ClassVar[PoolingMode] = PoolingMode.GLOBAL_AVG_POOLING_PYTORCH_INDEX

    def __init__(self, mode: PoolingMode | None = None) -> None:
        super().__init__()
        self.pooling_mode = self._mode if mode is None else PoolingMode(mode)

    def forward(self, input: Features, coordinates: Coordinates = None) -> SparseTensor:
        if coordinates is not None:
            refuse("MinkowskiEngine's global pools onto given coordinates")
        manager, items = input.coordinate_manager, _items(input)
        key = manager.origin()
        pooled = reduce_rows(input.F, items, manager.size(key), self.pooling_mode.reduction)
        return SparseTensor(pooled, coordinate_map_key=key, coordinate_manager=manager)


class MinkowskiGlobalAvgPooling(MinkowskiGlobalPooling):
    pass


class MinkowskiGlobalSumPooling(MinkowskiGlobalPooling):
    _mode = PoolingMode.GLOBAL_SUM_POOLING_PYTORCH_INDEX


class MinkowskiGlobalMaxPooling(MinkowskiGlobalPooling):
    _mode = PoolingMode.GLOBAL_MAX_POOLING_PYTORCH_INDEX


class MinkowskiBroadcast(MinkowskiModuleBase):
    """Give each site its batch item's row of `input_glob`. Subclasses combine it with its own."""

    def forward(self, input: _Features, input_glob: SparseTensor) -> _Features:
        rows, manager = _items(input), input.coordinate_manager
        if len(input_glob) != (items := manager.number_of_unique_batch_indices()):
            raise ValueError(f"input_glob has {len(input_glob)} rows for {items} batch items")
        return input.with_features(self._combine(input.F, take_rows(input_glob.F, rows)))

    def _combine(self, own: Tensor, shared: Tensor) -> Tensor:
        return shared


class MinkowskiBroadcastAddition(MinkowskiBroadcast):
    def _combine(self, own: Tensor, shared: Tensor) -> Tensor:
        return own + shared


class MinkowskiBroadcastMultiplication(MinkowskiBroadcast):
    def _combine(self, own: Tensor, shared: Tensor) -> Tensor:
        return own * shared


class MinkowskiBroadcastConcatenation(MinkowskiBroadcast):
    def _combine(self, own: Tensor, shared: Tensor) -> Tensor:
        return torch.cat([own, shared], dim=1)


class MinkowskiInstanceNorm(MinkowskiModuleBase):
    """Normalise each channel of each batch item."""

    eps = 1e-8

    def __init__(self, num_features: int) -> None:
        super().__init__()
        self.num_features = num_features
        self.weight = Parameter(torch.ones(1, num_features))
        self.bias = Parameter(torch.zeros(1, num_features))

    def reset_parameters(self) -> None:
        torch.nn.init.ones_(self.weight)
        torch.nn.init.zeros_(self.bias)

    def forward(self, input: _Features) -> _Features:
        items, count = _items(input), input.coordinate_manager.number_of_unique_batch_indices()
        # In float16, `eps` is zero and the square of 256 is infinite.
        rows = input.F.to(torch.promote_types(input.dtype, torch.float32))
        centred = rows - take_rows(reduce_rows(rows, items, count, "mean"), items)
        gain = (reduce_rows(centred.square(), items, count, "mean") + self.eps).rsqrt()
        normalised = centred * take_rows(gain * self.weight, items) + self.bias
        return input.with_features(normalised.to(torch.result_type(input.F, self.weight)))


class MinkowskiStableInstanceNorm(MinkowskiInstanceNorm):
    eps = 1e-6


def _items(x: Features) -> Tensor:
    """Return each row's place among the manager's batch items."""
    if not isinstance(x, Features):
        raise TypeError(f"the input must be a SparseTensor or TensorField, got {type(x).__name__}")
    items = x.containing(x.coordinate_manager.origin())
    if (items < 0).any():
        raise ValueError(
            "the tensor has batch items that its coordinate manager did not have when it first "
            "pooled or split a batch; use a new manager for each batch"
        )
    return items

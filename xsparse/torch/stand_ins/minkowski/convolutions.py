"""MinkowskiEngine's convolutions, and what they share with its pools."""

from __future__ import annotations

import math
from typing import ClassVar, TypeAlias

import torch
from torch import Tensor
from torch.nn import Module, Parameter

from ....nn.internal import LINEAR, PerAxis
from ... import _operators
from ..._errors import error_context
from ..._indice_data import IndiceData
from .keys import CoordinateMapKey
from .settings import ConvolutionMode, KernelGenerator
from .tensors import SparseTensor

Coordinates: TypeAlias = Tensor | CoordinateMapKey | SparseTensor | None


class MinkowskiModuleBase(Module):
    """A class that programs derive from and test for."""


class MinkowskiNetwork(Module):
    """A network that knows its number of axes."""

    def __init__(self, D: int) -> None:
        super().__init__()
        self.D = D


class KernelLayer(MinkowskiModuleBase):
    """A convolution or pool: a kernel that leads from one set of sites to another."""

    def __init__(self, shape: KernelGenerator, is_transpose: bool) -> None:
        super().__init__()
        self.kernel_generator, self.dimension = shape, shape.dimension
        self.is_transpose = is_transpose

    def extra_repr(self) -> str:
        return repr(self.kernel_generator)

    def _check(self, x: SparseTensor) -> None:
        if not isinstance(x, SparseTensor):
            raise TypeError(f"the input must be a SparseTensor, got {type(x).__name__}")
        if x.dimension != self.dimension:
            raise ValueError(f"the layer has dimension {self.dimension}, but the input {x.D}")
        if not x.F.is_floating_point():
            raise TypeError(f"the features must be floats, got {x.dtype}")

    def _output_key(self, x: SparseTensor, given: Coordinates, stride: int) -> CoordinateMapKey:
        """Return the set to land on. Bare coordinates become a new one, of that tensor `stride`."""
        manager = x.coordinate_manager
        if given is None:
            return manager.output_key(x.coordinate_key, self.kernel_generator, self.is_transpose)
        if isinstance(given, SparseTensor):
            x.check_same_manager(given)
            return given.coordinate_key
        if isinstance(given, CoordinateMapKey):
            return given
        return manager.insert_and_map(given, stride)[0]

    def _sites(self, x: SparseTensor, key: CoordinateMapKey) -> IndiceData:
        kernel = self.kernel_generator, self.is_transpose
        return x.coordinate_manager.layer_sites(x.coordinate_key, key, *kernel)


def convolve(features: Tensor, weight: Tensor, bias: Tensor | None, sites: IndiceData) -> Tensor:
    """Apply a ``(taps, in / groups, out)`` weight."""
    return _operators.convolve(features, weight, bias, None, False, LINEAR, *sites.arguments())


class MinkowskiConvolutionBase(KernelLayer):
    """`kernel` is ``(taps, in, out)``, or ``(in, out)`` for size and stride 1."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis = -1,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        bias: bool = False,
        kernel_generator: KernelGenerator | None = None,
        is_transpose: bool = False,
        expand_coordinates: bool = False,
        convolution_mode: ConvolutionMode = ConvolutionMode.DEFAULT,
        dimension: int | None = -1,
    ) -> None:
        with error_context(type(self).__name__):
            window = kernel_size, stride, dilation
            shape = kernel_generator or KernelGenerator(*window, dimension=dimension)
        shape.expand_coordinates = expand_coordinates
        super().__init__(shape, is_transpose)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.convolution_mode = convolution_mode
        self.use_mm = shape.kernel_volume == 1 and shape.requires_strided_coordinates
        taps = () if self.use_mm else (shape.kernel_volume,)
        self.kernel = Parameter(torch.empty(*taps, in_channels, out_channels))
        self.bias = Parameter(torch.empty(1, out_channels)) if bias else None
        self.reset_parameters(is_transpose)

    def reset_parameters(self, is_transpose: bool = False) -> None:
        _draw_parameters(self, self.out_channels if is_transpose else self.in_channels)

    def forward(self, input: SparseTensor, coordinates: Coordinates = None) -> SparseTensor:
        with error_context(self):
            self._check(input)
            features, kernel, bias = _operands(self, input.F, self.in_channels)
            if self.use_mm:
                sites = input.coordinate_manager.row_by_row(input.coordinate_key)
                return input.with_features(convolve(features, kernel[None], bias, sites))
            # MinkowskiEngine hands this flag on as the tensor stride of bare coordinates.
            key = self._output_key(input, coordinates, self.kernel_generator.expand_coordinates)
            sites = self._sites(input, key)
            return input.with_features(convolve(features, kernel, bias, sites), key)

    def extra_repr(self) -> str:
        return f"in={self.in_channels}, out={self.out_channels}, {super().extra_repr()}"


class _Directed(MinkowskiConvolutionBase):
    _is_transposed: ClassVar[bool]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis = -1,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        bias: bool = False,
        kernel_generator: KernelGenerator | None = None,
        expand_coordinates: bool = False,
        convolution_mode: ConvolutionMode = ConvolutionMode.DEFAULT,
        dimension: int | None = None,
    ) -> None:
        super().__init__(
            *(in_channels, out_channels, kernel_size, stride, dilation, bias, kernel_generator),
            *(self._is_transposed, expand_coordinates, convolution_mode, dimension),
        )


class MinkowskiConvolution(_Directed):
    """It lands on the input's sites, rounded down by its stride."""

    _is_transposed = False


class MinkowskiConvolutionTranspose(_Directed):
    """It lands on the manager's finer sites, or makes them if there are none."""

    _is_transposed = True


class MinkowskiGenerativeConvolutionTranspose(MinkowskiConvolutionBase):
    """It makes every site that it reaches."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis = -1,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        bias: bool = False,
        kernel_generator: KernelGenerator | None = None,
        convolution_mode: ConvolutionMode = ConvolutionMode.DEFAULT,
        dimension: int | None = None,
    ) -> None:
        given = in_channels, out_channels, kernel_size, stride, dilation, bias, kernel_generator
        super().__init__(*given, True, True, convolution_mode, dimension)


class MinkowskiChannelwiseConvolution(KernelLayer):
    """A depthwise convolution. `kernel` is ``(taps, channels)``."""

    def __init__(
        self,
        in_channels: int,
        kernel_size: PerAxis = -1,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        bias: bool = False,
        kernel_generator: KernelGenerator | None = None,
        dimension: int = -1,
    ) -> None:
        window = kernel_size, stride, dilation
        super().__init__(kernel_generator or KernelGenerator(*window, dimension=dimension), False)
        self.in_channels = in_channels
        self.kernel_shape = self.kernel_generator.kernel_volume, in_channels
        self.kernel = Parameter(torch.empty(self.kernel_shape))
        self.bias = Parameter(torch.empty(1, in_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self, is_transpose: bool = False) -> None:
        _draw_parameters(self, self.in_channels)

    def forward(self, input: SparseTensor, coords: Coordinates = None) -> SparseTensor:
        """Convolve. As in MinkowskiEngine, `coords` has no effect."""
        with error_context(self):
            self._check(input)
            features, kernel, bias = _operands(self, input.F, self.in_channels)
            stride = self.kernel_generator.kernel_stride
            key = input.coordinate_manager.stride(input.coordinate_key, stride)
            sites = self._sites(input, key)
            return input.with_features(convolve(features, kernel[:, None], bias, sites), key)


_Convolution: TypeAlias = MinkowskiConvolutionBase | MinkowskiChannelwiseConvolution


def _draw_parameters(layer: _Convolution, channels: int) -> None:
    bound = 1 / math.sqrt(channels * layer.kernel_generator.kernel_volume)
    for parameter in (layer.kernel, layer.bias):
        if parameter is not None:
            torch.nn.init.uniform_(parameter, -bound, bound)


def _operands(
    layer: _Convolution, features: Tensor, channels: int
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Check the features, and return them with the kernel and a flat bias."""
    kernel, bias = layer.kernel, layer.bias
    if features.shape[1] != channels:
        raise ValueError(f"the input has {features.shape[1]} channels; the layer takes {channels}")
    if features.dtype != kernel.dtype and not torch.is_autocast_enabled(features.device.type):
        raise TypeError(
            f"the features are {features.dtype} but the kernel is {kernel.dtype}; convert one"
        )
    return features, kernel, None if bias is None else bias.reshape(-1)

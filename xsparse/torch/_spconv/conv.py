"""spconv's convolutions, in one to four dimensions."""

from __future__ import annotations

import enum
from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor

from ...nn.internal import LINEAR, Geometry, PerAxis, per_axis
from .. import _convolution
from .._module import VOXEL_COUNT, ConvAlgo, has_forward_of
from .._tensor import Partner, SparseConvTensor
from .core import IndiceData
from .modules import SparseModule
from .tensorview import Activation


class SparseConvolution(_convolution.SparseConvolution, SparseModule):
    """Any kind of convolution, chosen by its flags."""

    def __init__(
        self,
        ndim: int,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis = 3,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        bias: bool = True,
        subm: bool = False,
        output_padding: PerAxis = 0,
        transposed: bool = False,
        inverse: bool = False,
        indice_key: Hashable = None,
        algo: ConvAlgo | None = None,
        fp32_accum: bool | None = None,
        record_voxel_count: bool = False,
        act_type: enum.Enum = Activation.None_,
        act_alpha: float = 0,
        act_beta: float = 0,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        if ndim not in range(1, 5):
            raise ValueError(f"SparseConvolution: ndim is {ndim!r}; expected 1 to 4")
        self.ndim, self.subm, self.transposed, self.inverse = ndim, subm, transposed, inverse
        channels = in_channels, out_channels, groups
        window = kernel_size, stride, padding, dilation
        counts = record_voxel_count and not subm and not inverse
        super().__init__(channels, window, bias, indice_key, name, counts)
        self.output_padding = list(per_axis("output_padding", output_padding, ndim, least=0))
        self.algo, self.fp32_accum = algo or ConvAlgo.Native, fp32_accum
        self.act_type, self.act_alpha, self.act_beta = act_type, act_alpha, act_beta
        self.record_voxel_count, self.weight_shape = record_voxel_count, list(self.weight.shape)
        self.conv1x1 = self._is_pointwise
        if self._geometry.kind == "transposed" and not self.conv1x1:
            # spconv sizes the output as if the kernel were not dilated.
            axes = zip(self.output_padding, self.kernel_size, self.dilation, strict=True)
            extra = tuple(pad - (size - 1) * (gap - 1) for pad, size, gap in axes)
            self._geometry = self._geometry._replace(output_padding=extra)
        self.to(device=device, dtype=dtype)

    def forward(
        self, input: SparseConvTensor, add_input: SparseConvTensor | None = None
    ) -> SparseConvTensor:
        """Convolve, add the features of `add_input` unless the layer is pointwise, and activate."""
        y = self._fused(input, None, LINEAR)
        features = y.features
        if add_input is not None and not self.conv1x1:
            features = features + add_input.features
        return y.replace_feature(self._activated(features))

    def is_inverseable(self) -> bool:
        """Tell whether an inverse layer can undo this one."""
        return self.indice_key is not None and not self.subm

    def _activated(self, features: Tensor) -> Tensor:
        match self.act_type.name:
            case "None_":
                return features
            case "ReLU":
                return features.relu()
            case "Sigmoid":
                return features.sigmoid()
            case "LeakyReLU":
                return torch.nn.functional.leaky_relu(features, self.act_alpha)
        raise ValueError(f"act_type is {self.act_type}; expected one of {list(Activation)}")

    def _can_fuse(self) -> bool:
        return has_forward_of(self, SparseConvolution) and self.act_type.name == "None_"

    def _way(self, x: SparseConvTensor) -> Partner:
        if self.conv1x1:  # Even an inverse one stays on its input's sites.
            return self._route(x, Geometry(self._geometry.window, "submanifold"))
        return super()._way(x)

    def _entry(self, x: SparseConvTensor, way: Partner) -> Partner | None:
        is_known = self.subm and self.indice_key in x.indice_dict
        return None if self.conv1x1 or self.inverse or is_known else IndiceData(*way)

    def _load_from_state_dict(self, state_dict: dict[str, object], prefix: str, *rest: Any) -> None:
        if (count := self.get_max_num_voxels()) is not None:
            state_dict.setdefault(prefix + VOXEL_COUNT, torch.zeros_like(count))
        super()._load_from_state_dict(state_dict, prefix, *rest)


class _Strided(SparseConvolution):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        bias: bool = True,
        indice_key: Hashable = None,
        algo: ConvAlgo | None = None,
        fp32_accum: bool | None = None,
        record_voxel_count: bool = False,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            *(self.ndim, in_channels, out_channels, kernel_size, stride, padding, dilation),
            groups=groups,
            bias=bias,
            transposed=self.transposed,
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            record_voxel_count=record_voxel_count,
            name=name,
        )


class _Submanifold(SparseConvolution):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = 1,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        bias: bool = True,
        indice_key: Hashable = None,
        algo: ConvAlgo | None = None,
        fp32_accum: bool | None = None,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            *(self.ndim, in_channels, out_channels, kernel_size, stride, padding, dilation),
            groups=groups,
            bias=bias,
            subm=True,
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            name=name,
        )


class _Inverse(SparseConvolution):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        indice_key: Hashable,
        bias: bool = True,
        algo: ConvAlgo | None = None,
        fp32_accum: bool | None = None,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            *(self.ndim, in_channels, out_channels, kernel_size),
            bias=bias,
            inverse=True,
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            name=name,
        )


class SparseConv1d(_Strided):
    ndim = 1


class SparseConv2d(_Strided):
    ndim = 2


class SparseConv3d(_Strided):
    ndim = 3


class SparseConv4d(_Strided):
    ndim = 4


class SparseConvTranspose1d(_Strided):
    ndim, transposed = 1, True


class SparseConvTranspose2d(_Strided):
    ndim, transposed = 2, True


class SparseConvTranspose3d(_Strided):
    ndim, transposed = 3, True


class SparseConvTranspose4d(_Strided):
    ndim, transposed = 4, True


class SubMConv1d(_Submanifold):
    ndim = 1


class SubMConv2d(_Submanifold):
    ndim = 2


class SubMConv3d(_Submanifold):
    ndim = 3


class SubMConv4d(_Submanifold):
    ndim = 4


class SparseInverseConv1d(_Inverse):
    ndim = 1


class SparseInverseConv2d(_Inverse):
    ndim = 2


class SparseInverseConv3d(_Inverse):
    ndim = 3


class SparseInverseConv4d(_Inverse):
    ndim = 4

"""The convolution modules, with the constructors of spconv 2.

`algo`, `fp32_accum` and `large_kernel_fast_algo` have no effect: there is one algorithm, and it
always sums float16 in float32.
"""

from __future__ import annotations

from collections.abc import Hashable

from ..nn.internal import PerAxis
from ._convolution import SparseConvolution


class _Ordinary(SparseConvolution):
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
        algo: object = None,
        fp32_accum: bool | None = None,
        record_voxel_count: bool = False,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
    ) -> None:
        channels = in_channels, out_channels, groups
        window = kernel_size, stride, padding, dilation
        super().__init__(channels, window, bias, indice_key, name, record_voxel_count)


class _Submanifold(SparseConvolution):
    subm = True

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
        algo: object = None,
        fp32_accum: bool | None = None,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
    ) -> None:
        channels = in_channels, out_channels, groups
        window = kernel_size, stride, padding, dilation
        super().__init__(channels, window, bias, indice_key, name)


class _Transposed(SparseConvolution):
    transposed = True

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
        algo: object = None,
        fp32_accum: bool | None = None,
        record_voxel_count: bool = False,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
        *,
        output_padding: PerAxis = 0,
    ) -> None:
        channels = in_channels, out_channels, groups
        window = kernel_size, stride, padding, dilation
        super().__init__(
            channels, window, bias, indice_key, name, record_voxel_count, output_padding
        )


class _Inverse(SparseConvolution):
    inverse = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        indice_key: Hashable,
        bias: bool = True,
        algo: object = None,
        fp32_accum: bool | None = None,
        large_kernel_fast_algo: bool = False,
        name: str | None = None,
        *,
        groups: int = 1,
    ) -> None:
        channels = in_channels, out_channels, groups
        super().__init__(channels, (kernel_size, 1, 0, 1), bias, indice_key, name)


class SparseConv3d(_Ordinary):
    """`xs.nn.conv3d` as a module. Its rows come out sorted.

    An `indice_key` lets a `SparseInverseConv3d` with the same key undo it.

    Examples
    --------
    >>> tuple(SparseConv3d(4, 16, 3, stride=2).weight.shape)
    (16, 3, 3, 3, 4)
    """

    ndim = 3


class SparseConv2d(_Ordinary):
    """The 2-D form of `SparseConv3d`.

    Examples
    --------
    >>> tuple(SparseConv2d(4, 16, 3, stride=2).weight.shape)
    (16, 3, 3, 4)
    """

    ndim = 2


class SubMConv3d(_Submanifold):
    """`xs.nn.subm_conv3d` as a module. Its rows come out in the order that they came in.

    `stride` and `padding` are ignored, as in spconv. So is `indice_key`: layers on the same sites
    share their rulebook anyway.

    Examples
    --------
    >>> tuple(SubMConv3d(4, 16, 3).weight.shape)
    (16, 3, 3, 3, 4)
    """

    ndim = 3


class SubMConv2d(_Submanifold):
    """The 2-D form of `SubMConv3d`.

    Examples
    --------
    >>> tuple(SubMConv2d(4, 16, 3).weight.shape)
    (16, 3, 3, 4)
    """

    ndim = 2


class SparseConvTranspose3d(_Transposed):
    """`xs.nn.conv_transpose3d` as a module. Its rows come out sorted.

    An `indice_key` lets a `SparseInverseConv3d` with the same key undo it.

    Examples
    --------
    >>> tuple(SparseConvTranspose3d(4, 16, 3, stride=2).weight.shape)
    (16, 3, 3, 3, 4)
    """

    ndim = 3


class SparseConvTranspose2d(_Transposed):
    """The 2-D form of `SparseConvTranspose3d`.

    Examples
    --------
    >>> tuple(SparseConvTranspose2d(4, 16, 3, stride=2).weight.shape)
    (16, 3, 3, 4)
    """

    ndim = 2


class SparseInverseConv3d(_Inverse):
    """`xs.nn.inverse_conv3d` as a module.

    It returns to the sites, in their order, that went into the layer with the same `indice_key`.

    Examples
    --------
    >>> tuple(SparseInverseConv3d(4, 16, 3, indice_key="down").weight.shape)
    (16, 3, 3, 3, 4)
    """

    ndim = 3


class SparseInverseConv2d(_Inverse):
    """The 2-D form of `SparseInverseConv3d`.

    Examples
    --------
    >>> tuple(SparseInverseConv2d(4, 16, 3, indice_key="down").weight.shape)
    (16, 3, 3, 4)
    """

    ndim = 2

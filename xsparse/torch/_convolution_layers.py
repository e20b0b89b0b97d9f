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

    Parameters
    ----------
    in_channels, out_channels
        How many channels the input and the output have.
    kernel_size, stride, padding, dilation
        One integer, or one for each spatial axis.
    groups
        Into how many independent parts the channels are split.
    bias
        Whether it has one.
    indice_key
        An inverse convolution with the same key undoes this layer.
    algo, fp32_accum, large_kernel_fast_algo
        Accepted for code written for spconv. They have no effect.
    record_voxel_count
        Whether to keep the count that `get_max_num_voxels` returns.
    name
        What errors call the layer.

    Raises
    ------
    ValueError
        If a setting is out of range, or `groups` does not divide both numbers of channels.

    Notes
    -----
    A call costs what `xs.nn.conv3d` does, and a gather of the rows if they are not sorted.

    Examples
    --------
    >>> tuple(SparseConv3d(4, 16, 3, stride=2).weight.shape)
    (16, 3, 3, 3, 4)
    """

    ndim = 3


class SparseConv2d(_Ordinary):
    """The 2-D form of `SparseConv3d`.

    Parameters
    ----------
    in_channels, out_channels
        How many channels the input and the output have.
    kernel_size, stride, padding, dilation
        One integer, or one for each spatial axis.
    groups
        Into how many independent parts the channels are split.
    bias
        Whether it has one.
    indice_key
        An inverse convolution with the same key undoes this layer.
    algo, fp32_accum, large_kernel_fast_algo
        Accepted for code written for spconv. They have no effect.
    record_voxel_count
        Whether to keep the count that `get_max_num_voxels` returns.
    name
        What errors call the layer.

    Raises
    ------
    ValueError
        If a setting is out of range, or `groups` does not divide both numbers of channels.

    Notes
    -----
    A call costs what `xs.nn.conv2d` does, and a gather of the rows if they are not sorted.

    Examples
    --------
    >>> tuple(SparseConv2d(4, 16, 3, stride=2).weight.shape)
    (16, 3, 3, 4)
    """

    ndim = 2


class SubMConv3d(_Submanifold):
    """`xs.nn.subm_conv3d` as a module. Its rows come out in the order that they came in.

    Parameters
    ----------
    in_channels, out_channels
        How many channels the input and the output have.
    kernel_size, dilation
        One integer, or one for each spatial axis. The kernel is odd.
    stride, padding
        Ignored, as in spconv.
    groups
        Into how many independent parts the channels are split.
    bias
        Whether it has one.
    indice_key
        Ignored: layers on the same sites share their rulebook anyway.
    algo, fp32_accum, large_kernel_fast_algo
        Accepted for code written for spconv. They have no effect.
    name
        What errors call the layer.

    Raises
    ------
    ValueError
        If a setting is out of range, the kernel is even, or `groups` does not divide both numbers
        of channels.

    Notes
    -----
    A call costs what `xs.nn.subm_conv3d` does, and a gather of the rows if they are not sorted.

    Examples
    --------
    >>> tuple(SubMConv3d(4, 16, 3).weight.shape)
    (16, 3, 3, 3, 4)
    """

    ndim = 3


class SubMConv2d(_Submanifold):
    """The 2-D form of `SubMConv3d`.

    Parameters
    ----------
    in_channels, out_channels
        How many channels the input and the output have.
    kernel_size, dilation
        One integer, or one for each spatial axis. The kernel is odd.
    stride, padding
        Ignored, as in spconv.
    groups
        Into how many independent parts the channels are split.
    bias
        Whether it has one.
    indice_key
        Ignored: layers on the same sites share their rulebook anyway.
    algo, fp32_accum, large_kernel_fast_algo
        Accepted for code written for spconv. They have no effect.
    name
        What errors call the layer.

    Raises
    ------
    ValueError
        If a setting is out of range, the kernel is even, or `groups` does not divide both numbers
        of channels.

    Notes
    -----
    A call costs what `xs.nn.subm_conv2d` does, and a gather of the rows if they are not sorted.

    Examples
    --------
    >>> tuple(SubMConv2d(4, 16, 3).weight.shape)
    (16, 3, 3, 4)
    """

    ndim = 2


class SparseConvTranspose3d(_Transposed):
    """`xs.nn.conv_transpose3d` as a module. Its rows come out sorted.

    Parameters
    ----------
    in_channels, out_channels
        How many channels the input and the output have.
    kernel_size, stride, padding, dilation
        One integer, or one for each spatial axis.
    groups
        Into how many independent parts the channels are split.
    bias
        Whether it has one.
    indice_key
        An inverse convolution with the same key undoes this layer.
    algo, fp32_accum, large_kernel_fast_algo
        Accepted for code written for spconv. They have no effect.
    record_voxel_count
        Whether to keep the count that `get_max_num_voxels` returns.
    name
        What errors call the layer.
    output_padding
        Added to each extent of the output. It is below the stride or the dilation.

    Raises
    ------
    ValueError
        If a setting is out of range, or `groups` does not divide both numbers of channels.

    Notes
    -----
    A call costs what `xs.nn.conv_transpose3d` does, and a gather of the rows if they are not
    sorted.

    Examples
    --------
    >>> tuple(SparseConvTranspose3d(4, 16, 3, stride=2).weight.shape)
    (16, 3, 3, 3, 4)
    """

    ndim = 3


class SparseConvTranspose2d(_Transposed):
    """The 2-D form of `SparseConvTranspose3d`.

    Parameters
    ----------
    in_channels, out_channels
        How many channels the input and the output have.
    kernel_size, stride, padding, dilation
        One integer, or one for each spatial axis.
    groups
        Into how many independent parts the channels are split.
    bias
        Whether it has one.
    indice_key
        An inverse convolution with the same key undoes this layer.
    algo, fp32_accum, large_kernel_fast_algo
        Accepted for code written for spconv. They have no effect.
    record_voxel_count
        Whether to keep the count that `get_max_num_voxels` returns.
    name
        What errors call the layer.
    output_padding
        Added to each extent of the output. It is below the stride or the dilation.

    Raises
    ------
    ValueError
        If a setting is out of range, or `groups` does not divide both numbers of channels.

    Notes
    -----
    A call costs what `xs.nn.conv_transpose2d` does, and a gather of the rows if they are not
    sorted.

    Examples
    --------
    >>> tuple(SparseConvTranspose2d(4, 16, 3, stride=2).weight.shape)
    (16, 3, 3, 4)
    """

    ndim = 2


class SparseInverseConv3d(_Inverse):
    """`xs.nn.inverse_conv3d` as a module.

    It returns to the sites, in their order, that went into the layer with the same `indice_key`.

    Parameters
    ----------
    in_channels, out_channels
        How many channels the input and the output have.
    kernel_size
        That of the layer to undo.
    indice_key
        The key of that layer.
    bias
        Whether it has one.
    algo, fp32_accum, large_kernel_fast_algo
        Accepted for code written for spconv. They have no effect.
    name
        What errors call the layer.
    groups
        Into how many independent parts the channels are split.

    Raises
    ------
    ValueError
        If a setting is out of range, or `groups` does not divide both numbers of channels.

    Notes
    -----
    A call costs what `xs.nn.inverse_conv3d` does, and a gather of the rows if they are not sorted.

    Examples
    --------
    >>> tuple(SparseInverseConv3d(4, 16, 3, indice_key="down").weight.shape)
    (16, 3, 3, 3, 4)
    """

    ndim = 3


class SparseInverseConv2d(_Inverse):
    """The 2-D form of `SparseInverseConv3d`.

    Parameters
    ----------
    in_channels, out_channels
        How many channels the input and the output have.
    kernel_size
        That of the layer to undo.
    indice_key
        The key of that layer.
    bias
        Whether it has one.
    algo, fp32_accum, large_kernel_fast_algo
        Accepted for code written for spconv. They have no effect.
    name
        What errors call the layer.
    groups
        Into how many independent parts the channels are split.

    Raises
    ------
    ValueError
        If a setting is out of range, or `groups` does not divide both numbers of channels.

    Notes
    -----
    A call costs what `xs.nn.inverse_conv2d` does, and a gather of the rows if they are not sorted.

    Examples
    --------
    >>> tuple(SparseInverseConv2d(4, 16, 3, indice_key="down").weight.shape)
    (16, 3, 3, 4)
    """

    ndim = 2

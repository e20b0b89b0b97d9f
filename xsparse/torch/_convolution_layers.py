"""The convolution modules, with the constructors of spconv 2.

`algo`, `fp32_accum` and `large_kernel_fast_algo` have no effect: there is one algorithm, and it
always sums float16 in float32.
"""

from __future__ import annotations

from collections.abc import Hashable

from ..nn.internal import PerAxis, documented_like
from ._convolution import SparseConvolution


class Ordinary(SparseConvolution):
    """The constructor of an ordinary layer whose class gives its `ndim`."""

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
        super().__init__(
            *(self.ndim, in_channels, out_channels, kernel_size, stride, padding, dilation),
            groups=groups,
            bias=bias,
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            name=name,
            record_voxel_count=record_voxel_count,
        )


class Submanifold(SparseConvolution):
    """The constructor of a submanifold layer whose class gives its `ndim`."""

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
        super().__init__(
            *(self.ndim, in_channels, out_channels, kernel_size, stride, padding, dilation),
            groups=groups,
            bias=bias,
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            name=name,
            subm=True,
        )


class Transposed(SparseConvolution):
    """The constructor of a transposed layer whose class gives its `ndim`."""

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
        super().__init__(
            *(self.ndim, in_channels, out_channels, kernel_size, stride, padding, dilation),
            groups=groups,
            bias=bias,
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            name=name,
            record_voxel_count=record_voxel_count,
            transposed=True,
            output_padding=output_padding,
        )


class Inverse(SparseConvolution):
    """The constructor of an inverse layer whose class gives its `ndim`."""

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
        super().__init__(
            *(self.ndim, in_channels, out_channels, kernel_size),
            groups=groups,
            bias=bias,
            indice_key=indice_key,
            algo=algo,
            fp32_accum=fp32_accum,
            name=name,
            inverse=True,
        )


class SparseConv3d(Ordinary):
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
    A call costs what its `xs.nn` function does, and a gather of the rows if they are not sorted.

    Examples
    --------
    >>> tuple(SparseConv3d(4, 16, 3, stride=2).weight.shape)
    (16, 3, 3, 3, 4)
    """

    ndim = 3


@documented_like(SparseConv3d)
class SparseConv2d(Ordinary):
    """The 2-D form of `SparseConv3d`.

    Examples
    --------
    >>> tuple(SparseConv2d(4, 16, 3, stride=2).weight.shape)
    (16, 3, 3, 4)
    """

    ndim = 2


@documented_like(SparseConv3d)
class SubMConv3d(Submanifold):
    """`xs.nn.subm_conv3d` as a module. Its rows come out in the order that they came in.

    Its parameters are otherwise as for `SparseConv3d`.

    Parameters
    ----------
    kernel_size, dilation
        One integer, or one for each spatial axis. The kernel is odd.
    stride, padding
        Ignored, as in spconv.
    indice_key
        Ignored: layers on the same sites share their rulebook anyway.

    Raises
    ------
    ValueError
        If a setting is out of range, the kernel is even, or `groups` does not divide both numbers
        of channels.

    Examples
    --------
    >>> tuple(SubMConv3d(4, 16, 3).weight.shape)
    (16, 3, 3, 3, 4)
    """

    ndim = 3


@documented_like(SubMConv3d)
class SubMConv2d(Submanifold):
    """The 2-D form of `SubMConv3d`.

    Examples
    --------
    >>> tuple(SubMConv2d(4, 16, 3).weight.shape)
    (16, 3, 3, 4)
    """

    ndim = 2


@documented_like(SparseConv3d)
class SparseConvTranspose3d(Transposed):
    """`xs.nn.conv_transpose3d` as a module. Its rows come out sorted.

    Its parameters are otherwise as for `SparseConv3d`.

    Parameters
    ----------
    output_padding
        Added to each extent of the output. It is below the stride or the dilation.

    Examples
    --------
    >>> tuple(SparseConvTranspose3d(4, 16, 3, stride=2).weight.shape)
    (16, 3, 3, 3, 4)
    """

    ndim = 3


@documented_like(SparseConvTranspose3d)
class SparseConvTranspose2d(Transposed):
    """The 2-D form of `SparseConvTranspose3d`.

    Examples
    --------
    >>> tuple(SparseConvTranspose2d(4, 16, 3, stride=2).weight.shape)
    (16, 3, 3, 4)
    """

    ndim = 2


@documented_like(SparseConv3d)
class SparseInverseConv3d(Inverse):
    """`xs.nn.inverse_conv3d` as a module.

    It returns to the sites, in their order, that went into the layer with the same `indice_key`.

    Its parameters are otherwise as for `SparseConv3d`.

    Parameters
    ----------
    kernel_size
        That of the layer to undo.
    indice_key
        The key of that layer.

    Examples
    --------
    >>> tuple(SparseInverseConv3d(4, 16, 3, indice_key="down").weight.shape)
    (16, 3, 3, 3, 4)
    """

    ndim = 3


@documented_like(SparseInverseConv3d)
class SparseInverseConv2d(Inverse):
    """The 2-D form of `SparseInverseConv3d`.

    Examples
    --------
    >>> tuple(SparseInverseConv2d(4, 16, 3, indice_key="down").weight.shape)
    (16, 3, 3, 4)
    """

    ndim = 2

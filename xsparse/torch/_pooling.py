"""The pooling modules, with the constructors of spconv 2."""

from __future__ import annotations

from collections.abc import Hashable

from torch import Tensor

from ..nn.internal import PerAxis, documented_like
from . import _operators
from ._conventions import ConvAlgo
from ._errors import error_context
from ._module import SparseModule, WindowModule, layer_sites, snapshot_of
from ._tensor import SparseConvTensor


class WindowPool(WindowModule):
    """The maximum or mean of the stored sites in each window, in one to four dimensions."""

    _is_mean: bool

    def __init__(
        self,
        ndim: int,
        kernel_size: PerAxis = 3,
        stride: PerAxis | None = 1,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        indice_key: Hashable = None,
        subm: bool = False,
        algo: object = None,
        record_voxel_count: bool = False,
        name: str | None = None,
    ) -> None:
        window = kernel_size, kernel_size if stride is None else stride, padding, dilation
        with error_context(type(self).__name__):
            super().__init__(ndim, window, subm, indice_key, algo, record_voxel_count, name)

    def forward(self, input: SparseConvTensor) -> SparseConvTensor:
        """Pool the stored sites in each window.

        Parameters
        ----------
        input
            With as many spatial axes as the layer.

        Returns
        -------
        SparseConvTensor
            With the same channels and dtype.

        Raises
        ------
        TypeError
            If `input` is not a `SparseConvTensor`.
        ValueError
            If its grid has other axes, or the kernel does not fit it.
        """
        clamps = self._conventions.clamps_maximum and not self._is_mean
        how = "mean" if self._is_mean else "every max" if clamps else "max"
        with error_context(self):
            sites = layer_sites(input, self._geometry())
            features = _operators.pool(input.features, how, *sites.arguments())
        features = features.clamp(min=0) if clamps and self.algo is ConvAlgo.Native else features
        return self._output(input, features, sites, self.indice_key)

    def extra_repr(self) -> str:
        return f"{self._geometry()}{self._describe_key()}"


class RankedPool(WindowPool):
    """The constructor of a pool whose class gives its `ndim`."""

    def __init__(
        self,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        indice_key: Hashable = None,
        algo: object = None,
        record_voxel_count: bool = False,
        name: str | None = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation
        super().__init__(self.ndim, *window, indice_key, False, algo, record_voxel_count, name)


class GlobalPool(SparseModule):
    """The maximum or mean of the stored sites of each batch item."""

    is_mean: bool

    def forward(self, input: SparseConvTensor) -> Tensor:
        """Pool the stored sites of each batch item.

        Parameters
        ----------
        input
            With any number of spatial axes.

        Returns
        -------
        Tensor
            ``(batch_size, channels)``, with zeros for an item that has no sites.

        Raises
        ------
        TypeError
            If `input` is not a `SparseConvTensor`.

        Notes
        -----
        Time and memory follow the features.
        """
        with error_context(self):
            sites, how = snapshot_of(input), "mean" if self.is_mean else "max"
            return _operators.pool_items(
                input.features, how, sites.indices, sites.grid, sites.device
            )


class SparseMaxPool3d(RankedPool):
    """`xs.nn.max_pool3d` as a module. Its rows come out sorted.

    Parameters
    ----------
    kernel_size, stride, padding, dilation
        One integer, or one for each spatial axis. The stride is the kernel's size by default.
    indice_key
        An inverse convolution with the same key undoes this layer.
    algo
        Accepted for code written for spconv. It has no effect.
    record_voxel_count
        Whether to keep the count that `get_max_num_voxels` returns.
    name
        What errors call the layer.

    Raises
    ------
    ValueError
        If a setting is out of range.

    Notes
    -----
    A call costs what its `xs.nn` function does, and a gather of the rows if they are not sorted.

    Examples
    --------
    >>> SparseMaxPool3d(2).stride
    [2, 2, 2]
    """

    ndim, _is_mean = 3, False


@documented_like(SparseMaxPool3d)
class SparseMaxPool2d(RankedPool):
    """`xs.nn.max_pool2d` as a module. Its rows come out sorted.

    Examples
    --------
    >>> SparseMaxPool2d(2).stride
    [2, 2]
    """

    ndim, _is_mean = 2, False


@documented_like(SparseMaxPool3d)
class SparseAvgPool3d(RankedPool):
    """`xs.nn.avg_pool3d` as a module. Its rows come out sorted.

    Examples
    --------
    >>> SparseAvgPool3d(2).stride
    [2, 2, 2]
    """

    ndim, _is_mean = 3, True


@documented_like(SparseMaxPool3d)
class SparseAvgPool2d(RankedPool):
    """`xs.nn.avg_pool2d` as a module. Its rows come out sorted.

    Examples
    --------
    >>> SparseAvgPool2d(2).stride
    [2, 2]
    """

    ndim, _is_mean = 2, True


class SparseGlobalMaxPool(GlobalPool):
    """`xs.nn.global_max_pool` as a module.

    Parameters
    ----------
    name
        What errors call the layer.

    Examples
    --------
    >>> x = SparseConvTensor.from_coo(xs.nn.voxelize([[0, 0, 0], [3, 0, 0]], voxel_size=1))
    >>> SparseGlobalMaxPool()(x).tolist()
    [[1.0]]
    """

    is_mean = False


class SparseGlobalAvgPool(GlobalPool):
    """`xs.nn.global_avg_pool` as a module.

    Parameters
    ----------
    name
        What errors call the layer.

    Examples
    --------
    >>> x = SparseConvTensor.from_coo(xs.nn.voxelize([[0, 0, 0], [3, 0, 0]], voxel_size=1))
    >>> SparseGlobalAvgPool()(x).tolist()
    [[1.0]]
    """

    is_mean = True

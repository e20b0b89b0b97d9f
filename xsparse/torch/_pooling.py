"""The pooling modules, with the constructors of spconv 2."""

from __future__ import annotations

from collections.abc import Hashable

from torch import Tensor

from ..nn.internal import PerAxis, pool_geometry
from . import _operators
from ._bridge import error_context
from ._module import SparseModule, WindowModule, snapshot_of
from ._tensor import SparseConvTensor


class WindowPool(WindowModule):
    """The maximum or mean of the stored sites in each window."""

    _how: str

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
        super().__init__(indice_key, record_voxel_count, name)
        with error_context(type(self).__name__):
            self._geometry = pool_geometry(self.ndim, kernel_size, stride, padding, dilation)
        window = self._geometry.window
        self.kernel_size, self.stride, self.padding, self.dilation = map(list, window)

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
        with error_context(self):
            way = self._route(input, self._geometry)
            features = _operators.pool(input.features, self._how, *way.route.arguments())
        return self._output(input, features, way)

    def extra_repr(self) -> str:
        return f"{self._geometry}{self._describe_key()}"


class GlobalPool(SparseModule):
    """The maximum or mean of the stored sites of each batch item."""

    _how: str

    def forward(self, input: SparseConvTensor) -> Tensor:
        """Pool the stored sites of each batch item.

        Parameters
        ----------
        input
            2-D or 3-D.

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
            sites = snapshot_of(input)
            return _operators.pool_items(input.features, self._how, *sites)


class SparseMaxPool3d(WindowPool):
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
    A call costs what `xs.nn.max_pool3d` does, and a gather of the rows if they are not sorted.

    Examples
    --------
    >>> SparseMaxPool3d(2).stride
    [2, 2, 2]
    """

    ndim, _how = 3, "max"


class SparseMaxPool2d(WindowPool):
    """`xs.nn.max_pool2d` as a module. Its rows come out sorted.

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
    A call costs what `xs.nn.max_pool2d` does, and a gather of the rows if they are not sorted.

    Examples
    --------
    >>> SparseMaxPool2d(2).stride
    [2, 2]
    """

    ndim, _how = 2, "max"


class SparseAvgPool3d(WindowPool):
    """`xs.nn.avg_pool3d` as a module. Its rows come out sorted.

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
    A call costs what `xs.nn.avg_pool3d` does, and a gather of the rows if they are not sorted.

    Examples
    --------
    >>> SparseAvgPool3d(2).stride
    [2, 2, 2]
    """

    ndim, _how = 3, "mean"


class SparseAvgPool2d(WindowPool):
    """`xs.nn.avg_pool2d` as a module. Its rows come out sorted.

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
    A call costs what `xs.nn.avg_pool2d` does, and a gather of the rows if they are not sorted.

    Examples
    --------
    >>> SparseAvgPool2d(2).stride
    [2, 2]
    """

    ndim, _how = 2, "mean"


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

    _how = "max"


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

    _how = "mean"

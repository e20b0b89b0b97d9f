"""Sparse 2-D convolution, which is the 3-D code on a grid that is one voxel deep."""

from __future__ import annotations

from array_api import Array
from array_api.extend import recorded

from ..sparse import CooArray
from ._floats import Activation
from ._geometry import PerAxis
from ._layer import convolution, prepare
from ._rulebook import Rulebook


@convolution("ordinary", 2)
@recorded
def conv2d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    rulebook: Rulebook | None = None,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Do `conv3d` on COO of shape ``(N, H, W, C)``, with a weight of four axes.

    Examples
    --------
    >>> x, weight = xs.coo([[0], [2], [2]], [[1.0]], (1, 5, 5, 1)), xs.ones((3, 3, 1, 1))
    >>> xs.nn.conv2d(x, weight).nnz
    9
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return prepare("ordinary", 2, *shared, rulebook, stride, padding, dilation).forward()


@convolution("submanifold", 2)
@recorded
def subm_conv2d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    dilation: PerAxis = 1,
    groups: int = 1,
    rulebook: Rulebook | None = None,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Do `subm_conv3d` on COO of shape ``(N, H, W, C)``, with a weight of four axes.

    Examples
    --------
    >>> x, weight = xs.coo([[0], [2], [2]], [[1.0]], (1, 5, 5, 1)), xs.ones((3, 3, 1, 1))
    >>> xs.nn.subm_conv2d(x, weight).nnz
    1
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return prepare("submanifold", 2, *shared, rulebook, dilation=dilation).forward()


@convolution("transposed", 2)
@recorded
def conv_transpose2d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Do `conv_transpose3d` on COO of shape ``(N, H, W, C)``, with a weight of four axes.

    Examples
    --------
    >>> x, weight = xs.coo([[0], [2], [2]], [[1.0]], (1, 5, 5, 1)), xs.ones((3, 3, 1, 1))
    >>> xs.nn.conv_transpose2d(x, weight, stride=2).nnz
    9
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return prepare(
        "transposed", 2, *shared, None, stride, padding, dilation, output_padding
    ).forward()


@convolution("inverse", 2)
@recorded
def inverse_conv2d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    groups: int = 1,
    rulebook: Rulebook | None = None,
    activation: Activation = None,
    negative_slope: float = 0.01,
) -> CooArray:
    """Do `inverse_conv3d` on COO of shape ``(N, H, W, C)``, with a weight of four axes.

    Examples
    --------
    >>> x, weight = xs.coo([[0], [2], [2]], [[1.0]], (1, 5, 5, 1)), xs.ones((3, 3, 1, 1))
    >>> xs.nn.inverse_conv2d(xs.nn.conv2d(x, weight), weight).nnz
    1
    """
    shared = x, weight, bias, groups, activation, negative_slope
    return prepare("inverse", 2, *shared, rulebook).forward()

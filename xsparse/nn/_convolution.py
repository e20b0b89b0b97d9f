"""Sparse 3-D convolution."""

from __future__ import annotations

import math
import operator
from typing import Any, cast

import array_api as xp
from array_api import Array
from array_api._kernels import primitives, reshaped
from array_api._profile import recorded
from array_api._router import check_same_device
from array_api._selection import operand

from ..sparse import CooArray
from ..sparse._arrays import assemble
from ._geometry import PerAxis, check_sites, make_window
from ._rulebook import Rulebook, find_rulebook


@recorded
def conv3d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    rulebook: Rulebook | None = None,
) -> CooArray:
    """Cross-correlate a sparse grid, storing each output site whose window holds an input site.

    Parameters
    ----------
    x
        COO of shape ``(N, D, H, W, C_in)`` with ``sparse_dim`` 4, float32 or float64.
    weight
        ``(kD, kH, kW, C_in / groups, C_out)``.
    bias
        ``(C_out,)``, added to stored sites only.
    stride, padding, dilation
        One integer, or one for each of D, H and W.
    groups
        Into how many independent parts the channels are split.
    rulebook
        From `build_rulebook`, for the same sites and geometry.

    Examples
    --------
    >>> x = xs.coo([[0], [1], [2], [3]], [[2.0]], (1, 8, 8, 8, 1))
    >>> y = xs.nn.conv3d(x, xs.ones((2, 2, 2, 1, 3)), stride=2)
    >>> y.shape, xs.to_numpy(y.indices).T, xs.to_numpy(y.values)
    ((1, 4, 4, 4, 3), array([[0, 0, 1, 1]]), array([[2., 2., 2.]]))
    """
    return _convolve(x, weight, bias, (stride, padding, dilation), groups, rulebook, False)


@recorded
def subm_conv3d(
    x: CooArray,
    weight: Array,
    bias: Array | None = None,
    *,
    dilation: PerAxis = 1,
    groups: int = 1,
    rulebook: Rulebook | None = None,
) -> CooArray:
    """Cross-correlate a sparse grid with an odd, centred kernel, at the input's sites only.

    The arguments are those of `conv3d`. The result shares `x`'s coordinates.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [1, 2]], [[1.0], [2.0]], (1, 1, 1, 4, 1))
    >>> xs.to_numpy(xs.nn.subm_conv3d(x, xs.ones((3, 3, 3, 1, 1))).values)
    array([[3.],
           [3.]])
    """
    return _convolve(x, weight, bias, (1, 0, dilation), groups, rulebook, True)


def _convolve(
    x: CooArray,
    weight: Any,
    bias: Any,
    geometry: tuple[PerAxis, PerAxis, PerAxis],
    groups: int,
    rulebook: Rulebook | None,
    submanifold: bool,
) -> CooArray:
    x = check_sites(x)
    _check_float("x", x)
    weight = _parameter("weight", weight, x)
    bias = None if bias is None else _parameter("bias", bias, x)
    _check_channels(x.shape[-1], weight.shape, bias, operator.index(groups))
    book = find_rulebook(x, make_window(weight.shape[:3], *geometry), submanifold, rulebook)
    sites = x._pattern if submanifold else book._outputs

    dtype = xp.result_type(x.dtype, *(part.dtype for part in (weight, bias) if part is not None))
    filters = reshaped(weight, math.prod(weight.shape[:3]), *weight.shape[3:])
    values = primitives(x).gather_multiply_add(
        xp.astype(x.values, dtype, copy=False),
        xp.astype(filters, dtype, copy=False),
        None if bias is None else xp.astype(bias, dtype, copy=False),
        book._pairs,
        sites.nnz,
    )
    return cast("CooArray", assemble(sites, values, dtype.type(0)))


def _parameter(name: str, obj: Any, x: CooArray) -> Array:
    if isinstance(obj, list | tuple):
        obj = xp.asarray(obj, dtype=x.dtype, device=x.device)
    array = operand(obj, x.device)
    check_same_device(x.device, array.device)
    if array.format != "dense":
        raise TypeError(f"{name} must be dense, got {array.format}; call xs.to_dense on it")
    _check_float(name, array)
    return array


def _check_float(name: str, array: Array) -> None:
    if array.dtype not in (xp.float32, xp.float64):
        raise TypeError(f"{name} must be float32 or float64, got {array.dtype}; use xs.astype")


def _check_channels(inputs: int, shape: tuple[int, ...], bias: Array | None, groups: int) -> None:
    layout = "(kD, kH, kW, C_in / groups, C_out)"
    if len(shape) != 5 or 0 in shape:
        raise ValueError(f"weight has shape {shape}; expected {layout}, with no axis empty")
    if groups < 1 or inputs % groups or shape[4] % groups:
        raise ValueError(
            f"groups is {groups}; it must be positive and divide both the {inputs} input and the "
            f"{shape[4]} output channels"
        )
    if shape[3] * groups != inputs:
        raise ValueError(
            f"weight has shape {shape}, which as {layout} takes {shape[3] * groups} channels, "
            f"but x has {inputs}"
        )
    if bias is not None and bias.shape != shape[4:]:
        raise ValueError(
            f"bias has shape {bias.shape}; expected {shape[4:]}, one per output channel"
        )

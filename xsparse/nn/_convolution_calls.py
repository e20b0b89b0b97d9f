"""A call of a public convolution: its arguments checked, its pairs found, and run on the driver."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import array_api as xp
from array_api import Array
from array_api.extend import check_same_device, reshaped

from ..sparse import CooArray
from . import _geometry
from ._driver import convolution_gradients, convolve
from ._floats import Activation, as_float, check_input, on_sites, parameter, per_channel, slope_of
from ._geometry import Geometry, PerAxis
from ._rulebook import find_pairs, inverse_kernel_map, kernel_map
from ._sites import KernelMap, Sites
from ._vjp import gradient_of, gradients_for, stored_like
from ._weights import axis_names, matching_layouts

_Function = TypeVar("_Function", bound=Callable[..., CooArray])


class Call(NamedTuple):
    """A convolution that is ready to run."""

    x: CooArray
    weight: Array
    bias: Array | None
    slope: float
    kernel_map: KernelMap

    def forward(self) -> CooArray:
        """Return the result."""
        x, weight, bias, slope, mapping = self
        dtype = xp.result_type(*(part.dtype for part in (x, weight, bias) if part is not None))
        rows = convolve(as_float(x._values, dtype), self._by_tap(), False, bias, slope, mapping)
        return on_sites(mapping.outputs.pattern, rows, dtype)

    def backward(self, upstream: Array, result: CooArray) -> list[Array | None]:
        """Return the gradients of the input, the weight and the bias."""
        x, weight, bias, slope, mapping = self
        operands = stored_like(upstream, result), x._values, self._by_tap(), False, result._values
        wanted = True, True, bias is not None
        for_x, by_tap, for_bias = convolution_gradients(*operands, slope, mapping, wanted)
        assert by_tap is not None
        return gradients_for((x, weight, bias), (for_x, reshaped(by_tap, *weight.shape), for_bias))

    def _by_tap(self) -> Array:
        *size, depth, outputs = self.weight.shape
        return reshaped(self.weight, math.prod(size), depth, outputs)


def box_call(
    kind: str,
    rank: int,
    x: CooArray,
    weight: Array,
    bias: Array | None,
    groups: int,
    activation: Activation,
    negative_slope: float,
    rulebook: object = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    output_padding: PerAxis = 0,
) -> Call:
    """Prepare a convolution whose kernel is a box."""
    sites, slope = check_input(x, rank)._pattern, slope_of(activation, negative_slope)
    weight, bias = _parameters(x, weight, bias, groups, axis_names("xsparse", rank)[:-2])
    window = _geometry.make_window(rank, weight.shape[:rank], stride, padding, dilation)
    if kind == "inverse":
        return Call(x, weight, bias, slope, inverse_kernel_map(sites, window.size, rulebook))
    if kind == "transposed":
        geometry = _geometry.transposed(window, output_padding)
    else:
        geometry = _geometry.centred(window) if kind == "submanifold" else Geometry(window)
    return Call(x, weight, bias, slope, kernel_map(sites, geometry, rulebook))


def offsets_call(
    x: CooArray,
    weight: Array,
    bias: Array | None,
    groups: int,
    activation: Activation,
    negative_slope: float,
    offsets: Iterable[PerAxis],
    onto: CooArray | None,
    stride: PerAxis,
    transposed: bool,
) -> Call:
    """Prepare a convolution whose kernel is a list of offsets."""
    sites, slope = check_input(x)._pattern, slope_of(activation, negative_slope)
    weight, bias = _parameters(x, weight, bias, groups, ["taps"])
    rank = x.ndim - 2
    geometry = _geometry.listed(rank, offsets, stride, transposed)
    if len(geometry.offsets) != weight.shape[0]:
        raise ValueError(f"weight has {weight.shape[0]} taps, but there is a {geometry}")
    if onto is None:
        return Call(x, weight, bias, slope, kernel_map(sites, geometry))
    outputs = _geometry.check_sites(onto, rank, "onto")._pattern
    check_same_device(x.device, onto.device)
    if onto.shape[0] != x.shape[0]:
        raise ValueError(f"x has {x.shape[0]} batch items, but onto has {onto.shape[0]}")
    mapping = KernelMap(Sites(sites), find_pairs(sites, geometry, outputs), Sites(outputs))
    return Call(x, weight, bias, slope, mapping)


def differentiable(
    prepare: Callable[..., Call], *leading: object
) -> Callable[[_Function], _Function]:
    """Give a public convolution its gradient. Its arguments are named as those of `prepare`."""

    def register(function: _Function) -> _Function:
        @gradient_of(function)
        def rule(upstream: Array, result: CooArray, **arguments: Any) -> list[Array | None]:
            return prepare(*leading, **arguments).backward(upstream, result)

        return function

    return register


def _parameters(
    x: Array, weight: Array, bias: object, groups: int, kernel_axes: list[str]
) -> tuple[Array, Array | None]:
    """Check a layer's weight and bias against its input."""
    weight = parameter("weight", weight, x)
    shape, inputs, groups = weight.shape, x.shape[-1], operator.index(groups)
    layout = f"({', '.join(kernel_axes)}, C_in / groups, C_out)"
    if len(shape) != len(kernel_axes) + 2 or 0 in shape:
        raise ValueError(f"weight has shape {shape}; expected {layout}, with no axis empty")
    if groups < 1 or inputs % groups or shape[-1] % groups:
        raise ValueError(
            f"groups is {groups}; it must be positive and divide both the {inputs} input and the "
            f"{shape[-1]} output channels"
        )
    if shape[-2] * groups != inputs:
        other = matching_layouts(shape, **{"in": inputs // groups})
        raise ValueError(
            f"weight has shape {shape}, which as {layout} takes {shape[-2] * groups} channels, "
            f"but x has {inputs}" + (other and f". It looks like {other}; see xs.nn.convert_weight")
        )
    if isinstance(bias, list | tuple):
        bias = parameter("bias", bias, x)
    return weight, per_channel("bias", bias, weight)

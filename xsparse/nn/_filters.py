"""A convolution's weights: their layouts, their checks, and applying them forward and backward."""

from __future__ import annotations

import math
import operator
from typing import Literal, NamedTuple, TypeAlias

import array_api as xp
from array_api import Array
from array_api.backend import Pairs
from array_api.extend import as_array, recorded, reshaped

from ..ops.channels import activate
from ..ops.convolution import convolve_activated, convolve_halves, gather_multiply_add
from ..ops.gradients import weight_gradient, weight_gradient_halves
from ..ops.rulebooks import swapped
from ._floats import LINEAR, as_float, parameter, per_channel, widened
from ._geometry import Geometry, PerAxis, make_window
from ._pointwise import total_per_channel

Layout: TypeAlias = Literal["xsparse", "paddle", "spconv1", "spconv2", "torch"]

# "k" stands for all of the kernel's axes.
ORDERS: dict[Layout, tuple[str, ...]] = {
    "xsparse": ("k", "in", "out"),
    "paddle": ("k", "in", "out"),
    "spconv1": ("k", "in", "out"),
    "spconv2": ("out", "k", "in"),
    "torch": ("out", "in", "k"),
}


class Filters(NamedTuple):
    """Weights as ``(taps, C_in / groups, C_out)``, a bias, and the activation's slope."""

    weights: Array
    bias: Array | None
    slope: float

    def apply(self, features: Array, pairs: Pairs[Array], sites: int) -> Array:
        """Return the output's rows, in the precision that the features are computed in."""
        if features.dtype == self.weights.dtype == xp.float16:
            offset = None if self.bias is None else as_float(self.bias, xp.float32)
            return convolve_halves(features, self.weights, offset, pairs, sites, self.slope)
        features = widened(features)
        bias = None if self.bias is None else as_float(self.bias, features.dtype)
        arguments = features, as_float(self.weights, features.dtype), bias, pairs, sites
        if self.slope == LINEAR:
            return gather_multiply_add(*arguments)
        return convolve_activated(*arguments, self.slope)

    def gradients(
        self,
        upstream: Array,
        features: Array,
        output: Array | None,
        pairs: Pairs[Array],
        wanted: tuple[bool, ...] = (True, True, True),
    ) -> tuple[Array | None, Array | None, Array | None]:
        """Return the `wanted` gradients of features, weights and bias. A slope needs `output`."""
        if output is not None and self.slope != LINEAR:
            upstream = widened(upstream)
            upstream = activate(upstream, as_float(output, upstream.dtype), self.slope)
        are_halves = upstream.dtype == features.dtype == self.weights.dtype == xp.float16
        if not are_halves:
            upstream = widened(upstream)
            features = as_float(features, upstream.dtype)
        (sites, inputs), (taps, depth, outputs) = features.shape, self.weights.shape
        groups = inputs // depth
        for_features = None
        if wanted[0]:
            grouped = xp.reshape(as_float(self.weights, features.dtype), (taps, depth, groups, -1))
            turned = xp.permute_dims(grouped, (0, 3, 2, 1))
            turned = reshaped(turned, taps, outputs // groups, inputs)
            for_features = Filters(turned, None, LINEAR).apply(upstream, swapped(pairs), sites)
        sum_products = weight_gradient_halves if are_halves else weight_gradient
        for_weights = sum_products(features, upstream, pairs, groups) if wanted[1] else None
        has_bias = wanted[2] and self.bias is not None
        return for_features, for_weights, total_per_channel(widened(upstream)) if has_bias else None


def check_filters(x: Array, weight: Array, bias: object, groups: int, slope: float) -> Filters:
    """Check a layer's parameters against its input, and lay the weight out by tap."""
    shape, inputs, groups = weight.shape, x.shape[-1], operator.index(groups)
    layout = f"({', '.join(axis_names('xsparse', x.ndim - 2)[:-2])}, C_in / groups, C_out)"
    if len(shape) != x.ndim or 0 in shape:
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
    by_tap = reshaped(weight, math.prod(shape[:-2]), *shape[-2:])
    return Filters(by_tap, per_channel("bias", bias, weight), slope)


@recorded
def convert_weight(
    weight: Array,
    source: Layout,
    target: Layout = "xsparse",
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    groups: int = 1,
) -> Array:
    """Give a 2-D or 3-D convolution's weight the layout of another library.

    Parameters
    ----------
    weight
        In the `source` layout.
    source, target
        ``"xsparse"``, ``"paddle"`` and ``"spconv1"`` are (k, k, k, in, out). ``"spconv2"`` is
        (out, k, k, k, in). ``"torch"``, that of ``torch.nn.Conv3d``, is (out, in, k, k, k).
    stride, padding, groups
        The layer's. They matter only for a kernel of 1 in ``"spconv2"``: with these defaults, such
        a weight holds an (in, out) matrix under that shape, and otherwise it is as its shape says.

    Returns
    -------
    Array
        The weight of the same layer. It is a view of `weight`, unless that matrix has to be copied.

    Raises
    ------
    ValueError
        If `weight` does not have 4 or 5 axes, a layout is unknown, or a setting is out of range.

    Examples
    --------
    >>> xs.nn.convert_weight(xs.ones((16, 3, 3, 3, 4)), "spconv2").shape
    (3, 3, 3, 4, 16)
    """
    weight = as_array(weight)
    if weight.ndim not in (4, 5):
        raise ValueError(f"weight has shape {weight.shape}; expected 4 or 5 axes")
    rank = weight.ndim - 2
    own = xp.permute_dims(weight, permutation(check_layout(source), "xsparse", rank))
    *size, inputs, outputs = own.shape
    window = make_window(rank, [max(extent, 1) for extent in size], stride, padding)
    is_matrix = Geometry(window).is_pointwise and groups == 1
    if is_matrix and source == "spconv2":
        own = xp.reshape(weight, own.shape)
    if is_matrix and target == "spconv2":
        return xp.reshape(own, (outputs, *size, inputs))
    return xp.permute_dims(own, permutation("xsparse", check_layout(target), rank))


def check_layout(layout: Layout) -> Layout:
    """Return the name of a layout, or raise."""
    if layout not in ORDERS:
        raise ValueError(f"layout is {layout!r}; expected one of {', '.join(map(repr, ORDERS))}")
    return layout


def axis_names(layout: Layout, rank: int, spreads: bool = False) -> list[str]:
    """Name each axis of a weight whose kernel has `rank` axes.

    `spreads` is for a transposed or inverse layer, whose channels PyTorch alone swaps.
    """
    kernel = [f"k{axis}" for axis in "TDHW"[-rank:]]
    parts = ("in", "out", "k") if spreads and layout == "torch" else ORDERS[layout]
    return [name for part in parts for name in (kernel if part == "k" else [part])]


def permutation(source: Layout, target: Layout, rank: int) -> tuple[int, ...]:
    """Return the axes of a `source` weight in the order that `target` has them."""
    return tuple(map(axis_names(source, rank).index, axis_names(target, rank)))


def matching_layouts(shape: tuple[int, ...], spreads: bool = False, /, **extents: int) -> str:
    """Say in which layouts a weight has these extents on its named axes, or return nothing."""
    if len(shape) not in (4, 5):
        return ""
    fitting: dict[str, list[str]] = {}
    for layout in ORDERS:
        names = axis_names(layout, len(shape) - 2, spreads)
        if extents.items() <= dict(zip(names, shape, strict=True)).items():
            fitting.setdefault(", ".join(names), []).append(repr(layout))
    return " or ".join(f"({axes}), the layout {' and '.join(of)}" for axes, of in fitting.items())

"""A convolution's weights: checking them, and applying them to rows forward and backward."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

import array_api as xp
from array_api import Array
from array_api._kernels import primitives, reshaped
from array_api._profile import recorded
from array_api._selection import operand
from array_api.backend import Pairs

from ._channel_loops import activate
from ._floats import LINEAR, as_float, parameter, per_channel
from ._layouts import Layout, axis_names, check_layout, permutation, resemblance
from ._normalization import total_per_channel
from ._pair_loops import convolve_activated, weight_gradient
from ._search import swapped


class Filters(NamedTuple):
    """Weights in our layout, a bias, and the activation's slope. Rows set the precision."""

    weight: Array
    bias: Array | None
    slope: float

    def apply(self, features: Array, pairs: Pairs[Array], sites: int) -> Array:
        """Return the output's rows."""
        bias = None if self.bias is None else as_float(self.bias, features.dtype)
        arguments = features, self._by_tap(features), bias, pairs, sites
        if self.slope == LINEAR:
            return primitives(features).gather_multiply_add(*arguments)
        return convolve_activated(*arguments, self.slope)

    def gradients(
        self,
        upstream: Array,
        features: Array,
        output: Array | None,
        pairs: Pairs[Array],
        wanted: tuple[bool, ...] = (True, True, True),
    ) -> tuple[Array | None, Array | None, Array | None]:
        """Return the `wanted` gradients of features, weight and bias. Activation needs `output`."""
        if output is not None and self.slope != LINEAR:
            upstream = activate(upstream, as_float(output, upstream.dtype), self.slope)
        (sites, inputs), (depth, outputs) = features.shape, self.weight.shape[-2:]
        groups = inputs // depth
        for_features = for_weight = for_bias = None
        if wanted[0]:
            weights = self._by_tap(features)
            taps, width = weights.shape[0], outputs // groups
            turned = xp.permute_dims(reshaped(weights, taps, depth, groups, width), (0, 3, 2, 1))
            for_features = primitives(upstream).gather_multiply_add(
                upstream, reshaped(turned, taps, width, inputs), None, swapped(pairs), sites
            )
        if wanted[1]:
            sums = weight_gradient(features, upstream, pairs, groups)
            for_weight = reshaped(sums, *self.weight.shape)
        if wanted[2] and self.bias is not None:
            for_bias = total_per_channel(upstream)
        return for_features, for_weight, for_bias

    def _by_tap(self, like: Array) -> Array:
        *size, depth, outputs = self.weight.shape
        return as_float(reshaped(self.weight, math.prod(size), depth, outputs), like.dtype)


def check_filters(x: Array, weight: Any, bias: Any, groups: int, slope: float) -> Filters:
    """Check a layer's parameters against its input."""
    weight, groups = parameter("weight", weight, x), operator.index(groups)
    shape, inputs = weight.shape, x.shape[-1]
    layout = f"({', '.join(axis_names('xsparse', x.ndim - 2)[:-2])}, C_in / groups, C_out)"
    if len(shape) != x.ndim or 0 in shape:
        raise ValueError(f"weight has shape {shape}; expected {layout}, with no axis empty")
    if groups < 1 or inputs % groups or shape[-1] % groups:
        raise ValueError(
            f"groups is {groups}; it must be positive and divide both the {inputs} input and the "
            f"{shape[-1]} output channels"
        )
    if shape[-2] * groups != inputs:
        other = resemblance(shape, **{"in": inputs // groups})
        raise ValueError(
            f"weight has shape {shape}, which as {layout} takes {shape[-2] * groups} channels, "
            f"but x has {inputs}" + (other and f". It looks like {other}; see xs.nn.convert_weight")
        )
    if isinstance(bias, list | tuple):
        bias = parameter("bias", bias, x)
    return Filters(weight, per_channel("bias", bias, weight), slope)


@recorded
def convert_weight(weight: Array, source: Layout, target: Layout = "xsparse") -> Array:
    """View a 2-D or 3-D convolution's weight in another library's order of axes.

    Parameters
    ----------
    weight
        In the `source` layout.
    source, target
        ``"xsparse"``, ``"paddle"`` and ``"spconv1"`` are (k, k, k, in, out). ``"spconv2"`` is
        (out, k, k, k, in). ``"torch"``, that of ``torch.nn.Conv3d``, is (out, in, k, k, k).

    Examples
    --------
    >>> xs.nn.convert_weight(xs.ones((16, 3, 3, 3, 4)), "spconv2").shape
    (3, 3, 3, 4, 16)
    """
    weight = operand(weight, None)
    if weight.ndim not in (4, 5):
        raise ValueError(f"weight has shape {weight.shape}; expected 4 or 5 axes")
    order = permutation(check_layout(source), check_layout(target), weight.ndim - 2)
    return xp.permute_dims(weight, order)

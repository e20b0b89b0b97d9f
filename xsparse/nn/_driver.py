"""The driver of every convolution: from a caller's rows to the three operations and back.

Rows and weights are floats, or uint16 that holds the bits of bfloat16. Halves of one kind reach
the operations as they are, so that a GPU can use its XMX units. Results are float32 or float64.
"""

from __future__ import annotations

from collections.abc import Sequence

import array_api as xp
from array_api import Array
from array_api.extend import fused_off_host, recorded

from ..ops import convolution
from ..ops.channels import scale_channels
from ..ops.gradients import input_gradient, weight_gradient
from ._activations import gated
from ._floats import LINEAR, as_float, widened
from ._normalization import total_per_channel
from ._sites import KernelMap

_scaled = fused_off_host(scale_channels)


@recorded
def convolve(
    rows: Array,
    weights: Array,
    outputs_first: bool,
    bias: Array | None,
    slope: float,
    kernel_map: KernelMap,
    gain: Array | None = None,
) -> Array:
    """Return ``activate(convolution * gain + bias)``. The weights are as the operation has them."""
    inputs, pairs, outputs = kernel_map
    dtype = rows.dtype
    if dtype != weights.dtype or inputs.offsets is not None or gain is not None:
        rows = widened(rows)
        weights = as_float(weights, rows.dtype)
    dtype = dtype if dtype.itemsize > 2 else xp.float32
    bias = None if bias is None else as_float(bias, dtype)
    gain = None if gain is None else as_float(gain, dtype)
    if gain is not None and weights.size <= outputs.size * gain.size:  # Scale the smaller.
        weights, gain = weights * (gain[:, None, None] if outputs_first else gain), None
    operands = inputs.collect(rows), weights, outputs_first
    if gain is None and outputs.spreads_copies:
        return outputs.spread(convolution.convolve(*operands, bias, pairs, outputs.size, slope))
    sums = outputs.spread(convolution.convolve(*operands, None, pairs, outputs.size, LINEAR))
    return _scaled(sums, None, gain, bias, slope)


@recorded
def convolution_gradients(
    upstream: Array,
    rows: Array,
    weights: Array,
    outputs_first: bool,
    output: Array | None,
    slope: float,
    kernel_map: KernelMap,
    wanted: Sequence[bool],
) -> tuple[Array | None, Array | None, Array | None]:
    """Return the `wanted` gradients of the rows, weights and bias. A slope needs `output`."""
    inputs, pairs, outputs = kernel_map
    are_unique = inputs.offsets is None and outputs.offsets is None
    if not (are_unique and slope == LINEAR and upstream.dtype == rows.dtype == weights.dtype):
        upstream = widened(upstream)
        rows, weights = as_float(rows, upstream.dtype), as_float(weights, upstream.dtype)
    if output is not None and slope != LINEAR:
        upstream = gated(upstream, as_float(output, upstream.dtype), slope)
    groups = rows.shape[1] // weights.shape[2 if outputs_first else 1]
    passed, for_rows, for_weights = outputs.collect(upstream), None, None
    if wanted[0]:
        by_site = input_gradient(passed, weights, outputs_first, pairs, inputs.size, groups)
        for_rows = inputs.spread(by_site)
    if wanted[1]:
        for_weights = weight_gradient(inputs.collect(rows), passed, outputs_first, pairs, groups)
    return for_rows, for_weights, total_per_channel(widened(upstream)) if wanted[2] else None

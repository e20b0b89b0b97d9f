"""Convolutions on a GPU that read float16 and bfloat16 as they are, and so can use XMX units."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

import array_api as xp
from array_api import Array, Device

from ..nn.internal import LINEAR, total_per_channel
from ..ops.channels import widen_halves
from ..ops.convolution import convolve_halves
from ..ops.gradients import turned, weight_gradient_halves
from ..ops.rulebooks import swapped
from ._bridge import as_array
from ._routes import Step

HALVES = torch.float16, torch.bfloat16


def suit(step: Step, features: Tensor, weight: Tensor) -> bool:
    """Tell whether a layer is for these functions. Duplicate sites are summed in float32 first."""
    are_unique = step.inputs.offsets is None and step.outputs.offsets is None
    return step.inputs.device.is_gpu and are_unique and features.dtype == weight.dtype in HALVES


def read(tensor: Tensor, device: Device) -> Array:
    """View float16, or the bits of bfloat16."""
    tensor = tensor.detach().resolve_neg()
    return as_array(tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor, device)


def convolve(step: Step, rows: Array, filters: Array, bias: Array | None, slope: float) -> Array:
    """Return ``activate(convolution + bias)`` in float32."""
    inputs, pairs, outputs = step
    weights = xp.permute_dims(filters, (1, 2, 0))
    sums = convolve_halves(inputs.collect(rows), weights, bias, pairs, outputs.size, slope)
    return outputs.spread(sums)


def gradients(
    step: Step, upstream: Array, rows: Array, filters: Array, wanted: Sequence[bool]
) -> tuple[Array | None, Array | None, Array | None]:
    """Return the `wanted` gradients of rows, filters and bias in float32, for no activation."""
    (inputs, pairs, outputs), groups = step, rows.shape[1] // filters.shape[2]
    passed, for_rows, for_filters = outputs.collect(upstream), None, None
    if wanted[0]:
        back = turned(filters, groups), None, swapped(pairs), inputs.size, LINEAR
        for_rows = inputs.spread(convolve_halves(passed, *back))
    if wanted[1]:
        by_tap = weight_gradient_halves(inputs.collect(rows), passed, pairs, groups)
        for_filters = xp.permute_dims(by_tap, (2, 0, 1))
    return for_rows, for_filters, total_per_channel(widen_halves(upstream)) if wanted[2] else None

"""The layers as ``torch.ops.xsparse``, which autograd, the compiler and the tracer can record.

Each is a pure function of tensors: it takes the sites as their indices, and looks up the rulebook.
So a recorded graph is right for other scans. `indices`, `out_indices`, `numbers`, `kind` and
`device` are the `arguments` of a `Route`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

import array_api as xp
from array_api import Array
from array_api.extend import reshaped

from ..nn.internal import LINEAR, Norm, as_float, reached_grid
from ..ops.channels import activate
from . import _halves, _layers
from ._bridge import as_array, as_tensor, maybe_array, read_rows, write_rows
from ._dispatch import Arguments, Context, Gradients, operator, register_gradients, shapes_of
from ._duplicates import in_blocks
from ._routes import Step, find_step, parse_geometry, step_from
from ._sites import check_rows, find, index_dtype, kernel_device


@operator
def snapshot(indices: Tensor, grid: Sequence[int], device: str, allows_duplicates: bool) -> Tensor:
    """Check indices, and return a copy that the user cannot change before the backward pass."""
    sites = find(indices, grid, device)
    if not allows_duplicates:
        sites.check_unique()
    return sites.snapshot()


@shapes_of("snapshot")
def _(indices: Tensor, *_: object) -> Tensor:
    return indices.new_empty(indices.shape)


@operator
def reach(
    indices: Tensor, grid: Sequence[int], window: Sequence[int], kind: str, device: str
) -> Tensor:
    """Return the sorted indices of an ordinary or a transposed layer's output."""
    geometry = parse_geometry(window, kind, len(grid) - 1)
    return step_from(find(indices, grid, device), geometry).outputs.publish()


@shapes_of("reach")
def _(indices: Tensor, grid: Sequence[int], window: Sequence[int], kind: str, _: str) -> Tensor:
    geometry = parse_geometry([int(number) for number in window], kind, len(grid) - 1)
    dtype = index_dtype(reached_grid(tuple(grid), geometry, True))
    return indices.new_empty((torch.library.get_ctx().new_dynamic_size(), len(grid)), dtype=dtype)


@operator
def convolve(
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    gain: Tensor | None,
    slope: float,
    indices: Tensor,
    out_indices: Tensor,
    numbers: Sequence[int],
    kind: str,
    device: str,
) -> Tensor:
    """Convolve by ``(out, ..., in / groups)`` weights, scale, add the bias and activate."""
    step = find_step(indices, out_indices, numbers, kind, device)
    as_halves = gain is None and _halves.suit(step, features, weight)
    rows = _read(features, indices, step, as_halves)
    filters = _filters(weight, rows, step)
    offset, scale = (_per_channel(each, rows, len(weight)) for each in (bias, gain))
    if as_halves:
        return write_rows(_halves.convolve(step, rows, filters, offset, slope), features)
    output = _layers.convolve(_sides(step, numbers, kind), rows, filters, offset, scale, slope)
    return write_rows(output, features)


@shapes_of("convolve")
def _(features: Tensor, weight: Tensor, *rest: Any) -> Tensor:
    return features.new_empty(rest[4].shape[0], weight.shape[0])


@operator
def convolve_backward(
    upstream: Tensor,
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor | None,
    wanted: Sequence[bool],
    slope: float,
    indices: Tensor,
    out_indices: Tensor,
    numbers: Sequence[int],
    kind: str,
    device: str,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of features, weight and bias. Those not `wanted` are empty."""
    step = find_step(indices, out_indices, numbers, kind, device)
    as_halves = output is None and _halves.suit(step, features, weight)
    rows = _read(features, indices, step, as_halves)
    passed = _read(upstream.to(features.dtype), out_indices, step, as_halves)
    gate = None if output is None else _read(output, out_indices, step)
    sides, filters = _sides(step, numbers, kind), _filters(weight, rows, step)
    if as_halves:
        found = _halves.gradients(step, passed, rows, filters, wanted)
    else:
        found = _layers.convolution_gradients(sides, passed, rows, filters, gate, slope, wanted)
    first, second, third = (
        features.new_empty(0)
        if array is None or like is None
        else write_rows(reshaped(array, *like.shape), like)
        for array, like in zip(found, (features, weight, bias), strict=True)
    )
    return first, second, third


@shapes_of("convolve_backward")
def _(_: Tensor, features: Tensor, weight: Tensor, bias: Tensor, *rest: Any) -> Gradients:
    return tuple(
        like.new_empty(like.shape) if is_wanted else features.new_empty(0)
        for like, is_wanted in zip((features, weight, bias), rest[1], strict=True)
    )


def _save_convolution(ctx: Context, inputs: Arguments, output: Tensor) -> None:
    features, weight, bias, gain, slope, indices, out_indices, *route = inputs
    gate = None if slope == LINEAR else output
    ctx.save_for_backward(features, weight, bias, gate, indices, out_indices)
    ctx.settings = gain is not None, slope, route


def _convolution_gradients(ctx: Context, upstream: Tensor) -> Gradients:
    features, weight, bias, gate, indices, out_indices = ctx.saved_tensors
    (is_folded, slope, route), wanted = ctx.settings, ctx.needs_input_grad[:3]
    if is_folded:
        raise RuntimeError(
            "this graph was recorded without gradients, so its normalisations are folded into its "
            "convolutions; record it again with gradients enabled"
        )
    found = convolve_backward(
        upstream, features, weight, bias, gate, wanted, slope, indices, out_indices, *route
    )
    kept = (each if is_wanted else None for each, is_wanted in zip(found, wanted, strict=True))
    return *kept, *[None] * 7


register_gradients(convolve, _save_convolution, _convolution_gradients)


@operator
def pool(
    features: Tensor,
    how: str,
    indices: Tensor,
    out_indices: Tensor,
    numbers: Sequence[int],
    kind: str,
    device: str,
) -> Tensor:
    """Take the maximum or the mean over windows."""
    step = find_step(indices, out_indices, numbers, kind, device)
    return write_rows(_layers.pool(step, _read(features, indices, step), how), features)


@shapes_of("pool")
def _(features: Tensor, how: str, indices: Tensor, out_indices: Tensor, *_: object) -> Tensor:
    return features.new_empty(out_indices.shape[0], features.shape[1])


@operator
def pool_backward(
    upstream: Tensor,
    features: Tensor,
    how: str,
    indices: Tensor,
    out_indices: Tensor,
    numbers: Sequence[int],
    kind: str,
    device: str,
) -> Tensor:
    """Return the gradient of `pool`."""
    step = find_step(indices, out_indices, numbers, kind, device)
    rows, passed = _read(features, indices, step), _read(upstream, out_indices, step)
    return write_rows(_layers.pool_gradient(step, passed, rows, how), features)


@operator
def pool_items(
    features: Tensor, how: str, indices: Tensor, grid: Sequence[int], device: str
) -> Tensor:
    """Take the maximum or the mean over each batch item."""
    check_rows(features, indices)
    sites = find(indices, grid, device)
    return write_rows(_layers.pool_items(sites, read_rows(features, sites.device), how), features)


@shapes_of("pool_items")
def _(features: Tensor, how: str, indices: Tensor, grid: Sequence[int], _: str) -> Tensor:
    return features.new_empty(grid[0], features.shape[1])


@operator
def pool_items_backward(
    upstream: Tensor, features: Tensor, how: str, indices: Tensor, grid: Sequence[int], device: str
) -> Tensor:
    """Return the gradient of `pool_items`."""
    check_rows(features, indices)
    sites = find(indices, grid, device)
    passed, rows = read_rows(upstream, sites.device), read_rows(features, sites.device)
    return write_rows(_layers.item_gradient(sites, passed, rows, how), features)


def _register_pool(
    forward: Callable[..., Tensor], backward: Callable[..., Tensor], tensors: int
) -> None:
    """Give a gradient to a pool whose features and `how` are followed by so many `tensors`."""

    def save(ctx: Context, inputs: Arguments, output: Tensor) -> None:
        ctx.save_for_backward(inputs[0], *inputs[2 : 2 + tensors])
        ctx.settings = inputs[1], *inputs[2 + tensors :]

    def gradients(ctx: Context, upstream: Tensor) -> Gradients:
        (features, *indices), (how, *rest) = ctx.saved_tensors, ctx.settings
        nothing = [None] * (len(ctx.needs_input_grad) - 1)
        return backward(upstream, features, how, *indices, *rest), *nothing

    register_gradients(forward, save, gradients)
    shapes_of(backward.__name__)(lambda _, features, *__: features.new_empty(features.shape))


_register_pool(pool, pool_backward, tensors=2)
_register_pool(pool_items, pool_items_backward, tensors=1)


@operator
def normalize(
    features: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor | None,
    variance: Tensor | None,
    eps: float,
    slope: float,
    device: str,
) -> tuple[Tensor, Tensor]:
    """Normalise and activate. Also return the five numbers that a `Norm` has for each channel."""
    rows = read_rows(features, kernel_device(device or None, features))
    scale, shift, centre, spread = (
        maybe_array(t, rows.device) for t in (weight, bias, mean, variance)
    )
    norm = Norm.of(rows, scale, shift, centre, spread, eps)
    statistics = as_tensor(xp.stack(norm[:5]), features.device)
    return write_rows(norm.apply(rows, slope), features), statistics


@shapes_of("normalize")
def _(features: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return features.new_empty(features.shape), _channel_table(features, 5)


@operator
def normalize_backward(
    upstream: Tensor,
    features: Tensor,
    statistics: Tensor,
    output: Tensor | None,
    follows_batch: bool,
    slope: float,
    device: str,
) -> tuple[Tensor, Tensor]:
    """Return the gradient of the features, and those of weight and bias as two rows."""
    place = kernel_device(device or None, features)
    passed = read_rows(upstream, place)
    passed = passed if output is None else activate(passed, read_rows(output, place), slope)
    mean, variance, reciprocal, gain, shift = xp.unstack(as_array(statistics, place))
    norm = Norm(mean, variance, reciprocal, gain, shift, follows_batch)
    for_rows, *for_parameters = norm.gradients(passed, read_rows(features, place))
    return write_rows(for_rows, features), as_tensor(xp.stack(for_parameters), features.device)


@shapes_of("normalize_backward")
def _(upstream: Tensor, features: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return features.new_empty(features.shape), _channel_table(features, 2)


def _save_norm(ctx: Context, inputs: Arguments, output: tuple[Tensor, Tensor]) -> None:
    features, _, _, mean, _, _, slope, device = inputs
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(features, output[1], None if slope == LINEAR else output[0])
    ctx.settings = mean is None, slope, device


def _norm_gradients(ctx: Context, upstream: Tensor, _: Tensor) -> Gradients:
    for_features, table = normalize_backward(upstream, *ctx.saved_tensors, *ctx.settings)
    parameters = (table[row] if ctx.needs_input_grad[1 + row] else None for row in range(2))
    return for_features, *parameters, *[None] * 5


register_gradients(normalize, _save_norm, _norm_gradients)


def _channel_table(features: Tensor, rows: int) -> Tensor:
    dtype = torch.promote_types(features.dtype, torch.float32)
    return features.new_empty(rows, features.shape[1], dtype=dtype)


def _read(features: Tensor, indices: Tensor, step: Step, as_halves: bool = False) -> Array:
    check_rows(features, indices)
    return (_halves.read if as_halves else read_rows)(features, step.inputs.device)


def _sides(step: Step, numbers: Sequence[int], kind: str) -> _layers.Sides:
    if kind == "submanifold" and step.inputs.offsets is not None:
        return in_blocks(step.inputs, step.pairs, tuple(numbers))
    return step


def _filters(weight: Tensor, rows: Array, step: Step) -> Array:
    """Return the weight as ``(out, taps, in / groups)``, having checked what kernels assume."""
    (outputs, *size, depth), inputs = weight.shape, rows.shape[1]
    taps, groups = len(step.pairs.starts) - 1, inputs // max(depth, 1)
    if (
        math.prod(size) != taps
        or not groups * depth == inputs > 0
        or outputs % groups
        or not outputs
    ):
        raise ValueError(
            f"a weight of shape {tuple(weight.shape)} does not fit {taps} taps on {inputs} channels"
        )
    if rows.dtype.itemsize == 2:
        return reshaped(_halves.read(weight, rows.device), outputs, taps, depth)
    return reshaped(as_float(as_array(weight, rows.device), rows.dtype), outputs, taps, depth)


def _per_channel(tensor: Tensor | None, rows: Array, channels: int) -> Array | None:
    if tensor is not None and tensor.shape != (channels,):
        raise ValueError(f"bias has shape {tuple(tensor.shape)}; expected ({channels},)")
    dtype = np.promote_types(rows.dtype, np.float32)
    return None if tensor is None else as_float(as_array(tensor, rows.device), dtype)

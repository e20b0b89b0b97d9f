"""The layers as ``torch.ops.xsparse``, which autograd, the compiler and the tracer can record.

Each is a pure function of tensors: it takes the sites as their indices, and looks up the rulebook.
So a recorded graph is right for other scans. `indices`, `out_indices`, `numbers`, `kind` and
`device` are the `arguments` of an `IndiceData`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

import array_api as xp
from array_api.extend import reshaped

from ..nn import internal
from ..nn.internal import LINEAR, KernelMap, Norm, reached_grid
from ._bridge import as_array, as_tensor, kernel_device, read_rows, write_rows
from ._dispatch import Arguments, Context, Gradients, operator, register_gradients, save, shapes_of
from ._duplicates import in_blocks
from ._indices import check_rows, find, index_dtype, same
from ._kernel_maps import find_kernel_map, parse_geometry


@operator
def snapshot(
    indices: Tensor,
    grid: Sequence[int],
    device: str,
    allows_duplicates: bool,
    is_private: bool,
    earlier: Tensor | None,
    is_sealed: bool = False,
) -> Tensor:
    """Check indices, and return a copy that the user cannot change. No graph's is private.

    For an inverse layer, `earlier` is the snapshot that its partner took of the same indices.
    """
    if earlier is not None and not same(earlier, indices):
        raise ValueError(
            "the indices that went into an inverse layer's partner have been changed in place, "
            "which a recorded graph cannot undo; change a copy"
        )
    sites = find(indices if earlier is None else earlier, grid, device, is_sealed)
    if not allows_duplicates:
        sites.check_unique()
    return sites.snapshot(is_private)


@shapes_of("snapshot")
def _(indices: Tensor, *_: object) -> Tensor:
    return indices.new_empty(indices.shape)


@operator
def reach(
    indices: Tensor, grid: Sequence[int], window: Sequence[int], kind: str, device: str
) -> Tensor:
    """Return the sorted indices of an ordinary or a transposed layer's output."""
    geometry = parse_geometry(tuple(window), kind, len(grid) - 1)
    return find(indices, grid, device).reached(geometry).publish()


@shapes_of("reach")
def _(indices: Tensor, grid: Sequence[int], window: Sequence[int], kind: str, _: str) -> Tensor:
    geometry = parse_geometry(tuple(map(int, window)), kind, len(grid) - 1)
    dtype = index_dtype(reached_grid(tuple(grid), geometry, True))
    return indices.new_empty((torch.library.get_ctx().new_dynamic_size(), len(grid)), dtype=dtype)


@operator
def convolve(
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    gain: Tensor | None,
    outputs_first: bool,
    slope: float,
    indices: Tensor,
    out_indices: Tensor,
    numbers: Sequence[int],
    kind: str,
    device: str,
) -> Tensor:
    """Convolve, scale, add the bias and activate.

    `weight` is ``(taps, in / groups, out)``, or with `outputs_first` ``(out, ..., in / groups)``.
    """
    weight, sites = weight.flatten(1, -2), (indices, out_indices, numbers, kind, device)
    kernel_map = _checked_map(features, weight, outputs_first, (bias, gain), *sites)
    place = kernel_map.inputs.device
    rows, weights = as_array(features, place), as_array(weight, place)
    offset = None if bias is None else as_array(bias, place)
    scale = None if gain is None else as_array(gain, place)
    output = internal.convolve(rows, weights, outputs_first, offset, slope, kernel_map, scale)
    return write_rows(output, features)


@shapes_of("convolve")
def _(features: Tensor, weight: Tensor, *rest: Any) -> Tensor:
    _bias, _gain, outputs_first, _slope, _indices, out_indices, *_ = rest
    return features.new_empty(out_indices.shape[0], weight.shape[0 if outputs_first else -1])


@operator
def convolve_backward(
    upstream: Tensor,
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor | None,
    wanted: Sequence[bool],
    outputs_first: bool,
    slope: float,
    indices: Tensor,
    out_indices: Tensor,
    numbers: Sequence[int],
    kind: str,
    device: str,
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of features, weight and bias. Those not `wanted` are empty."""
    flat, sites = weight.flatten(1, -2), (indices, out_indices, numbers, kind, device)
    kernel_map = _checked_map(features, flat, outputs_first, (bias,), *sites)
    check_rows(upstream, out_indices)
    place = kernel_map.inputs.device
    passed, rows, weights = (
        as_array(t, place) for t in (upstream.to(features.dtype), features, flat)
    )
    gate = None if output is None else as_array(output, place)
    found = internal.convolution_gradients(
        passed, rows, weights, outputs_first, gate, slope, kernel_map, wanted
    )
    first, second, third = (
        features.new_empty(0)
        if array is None or like is None
        else write_rows(reshaped(array, *like.shape), like)
        for array, like in zip(found, (features, weight, bias), strict=True)
    )
    return first, second, third


def _checked_map(
    features: Tensor,
    weight: Tensor,
    outputs_first: bool,
    per_channel: tuple[Tensor | None, ...],
    indices: Tensor,
    out_indices: Tensor,
    numbers: Sequence[int],
    kind: str,
    device: str,
) -> KernelMap:
    """Return a convolution's kernel map, having checked the shapes that the kernels assume."""
    kernel_map = find_kernel_map(indices, out_indices, numbers, kind, device)
    check_rows(features, indices)
    outputs, taps, depth = weight.shape if outputs_first else weight.permute(2, 0, 1).shape
    inputs, needed = features.shape[1], len(kernel_map.pairs.starts) - 1
    groups = inputs // max(depth, 1)
    if taps != needed or not groups * depth == inputs > 0 or outputs % groups or not outputs:
        raise ValueError(
            f"a weight of shape {tuple(weight.shape)} does not fit {needed} taps on {inputs} "
            "channels"
        )
    for tensor in per_channel:
        if tensor is not None and tensor.shape != (outputs,):
            raise ValueError(f"bias has shape {tuple(tensor.shape)}; expected ({outputs},)")
    has_duplicates = kind == "submanifold" and kernel_map.inputs.offsets is not None
    return in_blocks(kernel_map, tuple(numbers)) if has_duplicates else kernel_map


@shapes_of("convolve_backward")
def _(_: Tensor, features: Tensor, weight: Tensor, bias: Tensor, *rest: Any) -> Gradients:
    return tuple(
        like.new_empty(like.shape) if is_wanted else features.new_empty(0)
        for like, is_wanted in zip((features, weight, bias), rest[1], strict=True)
    )


def _save_convolution(ctx: Context, inputs: Arguments, output: Tensor) -> None:
    features, weight, bias, gain, outputs_first, slope, indices, out_indices, *rest = inputs
    save(ctx, features, weight, bias, None if slope == LINEAR else output, indices, out_indices)
    ctx.settings = gain is not None, outputs_first, slope, rest


def _convolution_gradients(ctx: Context, upstream: Tensor) -> Gradients:
    features, weight, bias, output, *indices = ctx.saved_tensors
    (is_folded, outputs_first, slope, rest), wanted = ctx.settings, ctx.needs_input_grad[:3]
    if is_folded:
        raise RuntimeError(
            "this graph was recorded without gradients, so its normalisations are folded into its "
            "convolutions; record it again with gradients enabled"
        )
    found = convolve_backward(
        upstream, features, weight, bias, output, wanted, outputs_first, slope, *indices, *rest
    )
    kept = (each if is_wanted else None for each, is_wanted in zip(found, wanted, strict=True))
    return *kept, *[None] * 8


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
    check_rows(features, indices)
    kernel_map = find_kernel_map(indices, out_indices, numbers, kind, device)
    rows = read_rows(features, kernel_map.inputs.device)
    return write_rows(internal.pool(rows, how, kernel_map), features)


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
    check_rows(features, indices)
    check_rows(upstream, out_indices)
    kernel_map = find_kernel_map(indices, out_indices, numbers, kind, device)
    passed, rows = (read_rows(each, kernel_map.inputs.device) for each in (upstream, features))
    return write_rows(internal.pool_gradient(passed, rows, how, kernel_map), features)


@operator
def pool_items(
    features: Tensor, how: str, indices: Tensor, grid: Sequence[int], device: str
) -> Tensor:
    """Take the maximum or the mean over each batch item."""
    check_rows(features, indices)
    sites = find(indices, grid, device)
    return write_rows(internal.pool_items(read_rows(features, sites.device), how, sites), features)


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
    return write_rows(internal.item_gradient(passed, rows, how, sites), features)


def _register_pool(
    forward: Callable[..., Tensor], backward: Callable[..., Tensor], tensors: int
) -> None:
    """Give a gradient to a pool whose features and `how` are followed by so many `tensors`."""

    def setup(ctx: Context, inputs: Arguments, output: Tensor) -> None:
        save(ctx, inputs[0], *inputs[2 : 2 + tensors])
        ctx.settings = inputs[1], *inputs[2 + tensors :]

    def gradients(ctx: Context, upstream: Tensor) -> Gradients:
        (features, *indices), (how, *rest) = ctx.saved_tensors, ctx.settings
        nothing = [None] * (len(ctx.needs_input_grad) - 1)
        return backward(upstream, features, how, *indices, *rest), *nothing

    register_gradients(forward, setup, gradients)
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
        None if t is None else read_rows(t, rows.device) for t in (weight, bias, mean, variance)
    )
    output, norm = internal.normalize(rows, scale, shift, centre, spread, eps, slope)
    return write_rows(output, features), as_tensor(xp.stack(norm[:5]), features.device)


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
    passed, rows = read_rows(upstream, place), read_rows(features, place)
    gate = None if output is None else read_rows(output, place)
    mean, variance, reciprocal, gain, shift = xp.unstack(as_array(statistics, place))
    norm = Norm(mean, variance, reciprocal, gain, shift, follows_batch)
    for_rows, *for_parameters = internal.norm_gradients(passed, rows, gate, norm, slope)
    return write_rows(for_rows, features), as_tensor(xp.stack(for_parameters), features.device)


@shapes_of("normalize_backward")
def _(upstream: Tensor, features: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return features.new_empty(features.shape), _channel_table(features, 2)


def _save_norm(ctx: Context, inputs: Arguments, output: tuple[Tensor, Tensor]) -> None:
    features, _, _, mean, _, _, slope, device = inputs
    ctx.mark_non_differentiable(output[1])
    save(ctx, features, output[1], None if slope == LINEAR else output[0])
    ctx.settings = mean is None, slope, device


def _norm_gradients(ctx: Context, upstream: Tensor, _: Tensor) -> Gradients:
    for_features, table = normalize_backward(upstream, *ctx.saved_tensors, *ctx.settings)
    parameters = (table[row] if ctx.needs_input_grad[1 + row] else None for row in range(2))
    return for_features, *parameters, *[None] * 5


register_gradients(normalize, _save_norm, _norm_gradients)


def _channel_table(features: Tensor, rows: int) -> Tensor:
    dtype = torch.promote_types(features.dtype, torch.float32)
    return features.new_empty(rows, features.shape[1], dtype=dtype)

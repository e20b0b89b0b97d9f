"""The layers as autograd functions. Each saves only tensors, which autograd frees and guards."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias

import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from array_api import Array, Device
from array_api.backend import Pairs

from ..nn.internal import LINEAR, Filters, Norm, item_offsets, pool_segments, unpool_segments
from ..ops.channels import activate
from ..ops.pooling import pool_pairs, unpool_pairs
from ..ops.rulebooks import swapped
from ._bridge import as_array, as_tensor, as_tensor_like, maybe_array, read_rows, write_rows
from ._sites import Sites

_Pooling: TypeAlias = Literal["mean", "max"]
_Gradients: TypeAlias = tuple[Tensor | None, ...]


class _Context(Protocol):
    """What autograd carries from a forward pass to its backward one. Each layer sets its own."""

    saved_tensors: tuple[Any, ...]  # Tensors, and None where None was saved.
    needs_input_grad: tuple[bool, ...]
    save_for_backward: Callable[..., None]
    step: Step
    sites: Sites
    norm: Norm
    device: Device
    slope: float
    is_max: bool
    how: _Pooling


class _Function(Function):
    if TYPE_CHECKING:  # PyTorch leaves this without types.

        @classmethod
        def apply(cls, *arguments: object) -> Tensor: ...


class Step(NamedTuple):
    """A layer's way from one set of sites to another."""

    inputs: Sites
    pairs: Pairs[Array]
    outputs: Sites

    def convolve(self, features: Tensor, filters: Filters) -> Tensor:
        """Run a convolution, outside autograd."""
        rows = filters.apply(self.inputs.read(features), self.pairs, self.outputs.pattern.nnz)
        return self.outputs.write(rows, features)


class Convolve(_Function):
    """A convolution with its bias and activation. The weight is ``(taps, in / groups, out)``."""

    @staticmethod
    def forward(
        ctx: _Context,
        features: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        step: Step,
        slope: float,
    ) -> Tensor:
        output = step.convolve(features, _filters(weight, bias, slope, step.inputs.device))
        ctx.save_for_backward(features, weight, bias, None if slope == LINEAR else output)
        ctx.step, ctx.slope = step, slope
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: _Context, upstream: Tensor) -> _Gradients:
        (features, weight, bias, output), (inputs, pairs, outputs) = ctx.saved_tensors, ctx.step
        rows, kernel, offset = _filters(weight, bias, ctx.slope, inputs.device).gradients(
            outputs.read(upstream),
            inputs.read(features),
            None if output is None else outputs.read(output),
            pairs,
            ctx.needs_input_grad,
        )
        for_features = None if rows is None else inputs.write(rows, features)
        parameters = as_tensor_like(kernel, weight), as_tensor_like(offset, bias)
        return for_features, *parameters, None, None


class Pool(_Function):
    """The maximum or mean over windows."""

    @staticmethod
    def forward(ctx: _Context, features: Tensor, step: Step, is_max: bool) -> Tensor:
        inputs, pairs, outputs = step
        rows, tally = pool_pairs(inputs.read(features), pairs, outputs.pattern.nnz, is_max)
        if ctx.needs_input_grad[0]:
            ctx.save_for_backward(as_tensor(tally, features.device))
        ctx.step, ctx.is_max = step, is_max
        return outputs.write(rows, features)

    @staticmethod
    @once_differentiable
    def backward(ctx: _Context, upstream: Tensor) -> _Gradients:
        inputs, pairs, outputs = ctx.step
        tally, sites = as_array(ctx.saved_tensors[0], inputs.device), inputs.pattern.nnz
        rows = unpool_pairs(outputs.read(upstream), tally, swapped(pairs), sites, ctx.is_max)
        return inputs.write(rows, upstream), None, None


class PoolItems(_Function):
    """The maximum or mean over each batch item."""

    @staticmethod
    def forward(ctx: _Context, features: Tensor, sites: Sites, how: _Pooling) -> Tensor:
        ctx.save_for_backward(features)
        ctx.sites, ctx.how = sites, how
        pooled = pool_segments(sites.read(features), item_offsets(sites.pattern), how)
        return write_rows(pooled, features)

    @staticmethod
    @once_differentiable
    def backward(ctx: _Context, upstream: Tensor) -> _Gradients:
        (features,), sites = ctx.saved_tensors, ctx.sites
        passed, offsets = read_rows(upstream, sites.device), item_offsets(sites.pattern)
        rows = unpool_segments(passed, sites.read(features), offsets, ctx.how)
        return sites.write(rows, features), None, None


class Normalize(_Function):
    """A ``BatchNorm1d`` and an activation. It updates the module's running statistics."""

    @staticmethod
    def forward(
        ctx: _Context,
        features: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        module: torch.nn.BatchNorm1d,
        device: Device,
        slope: float,
    ) -> Tensor:
        rows = read_rows(features, device)
        running = (None, None) if module.training else (module.running_mean, module.running_var)
        weights, biases, mean, variance = (maybe_array(t, device) for t in (weight, bias, *running))
        norm = Norm.of(rows, weights, biases, mean, variance, module.eps)
        if module.training and module.track_running_stats:
            _track(module, norm, rows.shape[0])
        output = write_rows(norm.apply(rows, slope), features)
        ctx.save_for_backward(features, weight, bias, None if slope == LINEAR else output)
        ctx.norm, ctx.device, ctx.slope = norm, device, slope
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: _Context, upstream: Tensor) -> _Gradients:
        features, weight, bias, output = ctx.saved_tensors
        passed = read_rows(upstream, ctx.device)
        if output is not None:
            passed = activate(passed, read_rows(output, ctx.device), ctx.slope)
        rows, gain, shift = ctx.norm.gradients(passed, read_rows(features, ctx.device))
        parameters = as_tensor_like(gain, weight), as_tensor_like(shift, bias)
        return write_rows(rows, features), *parameters, None, None, None


def _track(module: Any, norm: Norm, count: int) -> None:
    """Update running statistics as PyTorch does. Fewer than two sites have no variance to add."""
    if count < 2:
        return
    module.num_batches_tracked += 1
    share = 1 / int(module.num_batches_tracked) if module.momentum is None else module.momentum
    unbiased = norm.variance * (count / (count - 1))
    for running, batch in ((module.running_mean, norm.mean), (module.running_var, unbiased)):
        running.lerp_(as_tensor_like(batch, running), share)


def _filters(weight: Tensor, bias: Tensor | None, slope: float, device: Device) -> Filters:
    return Filters(as_array(weight, device), maybe_array(bias, device), slope)

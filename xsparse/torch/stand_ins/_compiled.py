"""How compiled CUDA modules are called: sizes first, then inputs, then the tensors to fill."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import torch
from torch import Tensor

Compiled: TypeAlias = Callable[..., object]

_SIZES = frozenset(("b", "c", "m", "n", "npoints", "nsample"))  # mmcv passes them by name.


def _is_number(argument: object) -> bool:
    return not (isinstance(argument, Tensor) and argument.ndim)


def without_sizes(function: Compiled) -> Compiled:
    """Drop the sizes, which the tensors' shapes say again, and record no gradients."""

    @torch.no_grad()
    def call(*arguments: object, **named: object) -> object:
        others = {name: value for name, value in named.items() if name not in _SIZES}
        return function(*itertools.dropwhile(_is_number, arguments), **others)

    return call


def filling(function: Callable[..., Tensor | Sequence[Tensor]], outputs: int = 1) -> Compiled:
    """Make a function write its results into its last arguments."""

    def call(*tensors: Tensor) -> int:
        results = function(*tensors[:-outputs])
        fill(tensors[-outputs:], [results] if isinstance(results, Tensor) else results)
        return 1

    return without_sizes(call)


def fill(outputs: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    """Write as a kernel does: in order, whatever the shape, and unseen by autograd."""
    for output, result in zip(outputs, results, strict=True):
        output.data.copy_(result.detach().reshape(output.shape))


def add_gradients(
    function: Callable[..., Tensor | Sequence[Tensor]],
    inputs: Sequence[Tensor],
    upstream: Tensor | Sequence[Tensor],
    totals: Sequence[Tensor],
) -> None:
    """Do a function's backward kernel by autograd. Such kernels add to what they are given."""
    with torch.enable_grad():
        leaves = [each.detach().requires_grad_() for each in inputs]
        gradients = torch.autograd.grad(function(*leaves), leaves, upstream)
    for total, gradient in zip(totals, gradients, strict=True):
        total.data.add_(gradient)


def by_number_of_sizes(name: str, forms: dict[int, Compiled]) -> Compiled:
    """Join functions that different copies of a module have under one name."""

    def call(*arguments: object) -> object:
        count = len(list(itertools.takewhile(_is_number, arguments)))
        if count not in forms:
            raise TypeError(f"{name} takes {' or '.join(map(str, forms))} sizes, got {count}")
        return forms[count](*arguments)

    return call

"""Registering a function as an operator, and calling it directly while nothing is recording.

The way through PyTorch's dispatcher and back takes longer than a small layer, and its first use
imports the compiler. Both ways run the same function and the same gradient.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypeVar, cast

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._bridge import are_plain, untraced

_Function = TypeVar("_Function", bound=Callable[..., object])
Arguments: TypeAlias = tuple[Any, ...]  # An operator's, in the order of its schema.
Gradients: TypeAlias = tuple[Tensor | None, ...]

_differentiable: dict[str, Callable[..., object]] = {}


class Context(Protocol):
    """What autograd carries from a forward pass to its backward one."""

    saved_tensors: Arguments
    needs_input_grad: tuple[bool, ...]
    save_for_backward: Callable[..., None]
    mark_non_differentiable: Callable[..., None]
    settings: Arguments


def operator(function: _Function) -> _Function:
    """Register a pure function of tensors as ``torch.ops.xsparse.NAME``."""
    name, direct = function.__name__, untraced(function)
    registered = torch.library.custom_op(f"xsparse::{name}", function, mutates_args=())

    @functools.wraps(function)
    def call(*arguments: object) -> object:
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        if not are_plain(tensors):
            return registered(*arguments)
        if _needs_derivative(tensors):
            return _differentiable.get(name, registered)(*arguments)
        return direct(*arguments)

    return cast("_Function", call)


def shapes_of(name: str) -> Callable[[_Function], _Function]:
    """Register what tells the compiler the shapes and dtypes of an operator's results."""
    return cast("Callable[[_Function], _Function]", torch.library.register_fake(f"xsparse::{name}"))


def register_gradients(
    call: Callable[..., object],
    save: Callable[[Context, Arguments, Any], None],
    gradients: Callable[..., Gradients],
) -> None:
    """Make an `operator` differentiable."""
    direct = untraced(inspect.unwrap(call))

    def forward(ctx: Context, *arguments: object) -> object:
        save(ctx, arguments, output := direct(*arguments))
        return output

    name, methods = call.__name__, {"forward": forward, "backward": gradients}
    namespace = {key: staticmethod(method) for key, method in methods.items()}
    function: Any = type(f"Xsparse_{name}", (torch.autograd.Function,), namespace)
    _differentiable[name] = function.apply
    torch.library.register_autograd(f"xsparse::{name}", gradients, setup_context=save)


def _needs_derivative(tensors: list[Tensor]) -> bool:
    """Forward mode counts, so that autograd refuses a tangent that would otherwise be dropped."""
    is_recorded = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
    return is_recorded or forward_ad._current_level >= 0

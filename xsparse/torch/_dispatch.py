"""Registering a function as an operator, and calling it directly while nothing is recording.

The way through PyTorch's dispatcher and back takes longer than a small layer, and its first use
imports the compiler. Both ways run the same function and the same gradient.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from operator import attrgetter
from typing import Any, Protocol, TypeAlias, TypeVar, cast

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, has_torch_function

from array_api.extend import open_profiles, record_work, resolve_device

from ._gpu import allocating_on, current_stream
from ._private import (
    backward_context,
    function_modes,
    has_compiler,
    is_forward_mode,
    is_intercepted,
)

_Function = TypeVar("_Function", bound=Callable[..., object])
Arguments: TypeAlias = tuple[Any, ...]  # An operator's, in the order of its schema.
Gradients: TypeAlias = tuple[Tensor | None, ...]

_PLAIN = {Tensor, torch.nn.Parameter}
_requires_grad = attrgetter("requires_grad")
_direct: dict[str, Callable[..., object]] = {}
_differentiable: dict[str, Callable[..., object]] = {}

# While ``torch.jit.trace`` runs, it warns of every look at a shape.
is_traced: Callable[[], bool] = torch.jit.is_tracing  # type: ignore[attr-defined]


class Context(Protocol):
    """What autograd carries from a forward pass to its backward one."""

    saved_tensors: Arguments
    needs_input_grad: tuple[bool, ...]
    save_for_backward: Callable[..., None]
    mark_non_differentiable: Callable[..., None]
    settings: Arguments


class TransparentMode(TorchFunctionMode):
    """A mode that would do nothing to our operators, so they need not go through the dispatcher."""


def is_eager() -> bool:
    """Tell whether tensors hold values that Python may look at: nothing is recording a graph."""
    return not (torch.compiler.is_compiling() or is_traced())


def are_plain(tensors: list[Tensor]) -> bool:
    """Tell whether no graph, subclass, mode or transform wants to see what is done to tensors."""
    return (
        is_eager()
        and _PLAIN.issuperset(map(type, tensors))
        and not (has_torch_function(tensors) and _has_opaque_mode())
        and not is_intercepted()
    )


def _has_opaque_mode() -> bool:
    return not all(isinstance(mode, TransparentMode) for mode in function_modes())


def untraced(function: _Function) -> _Function:
    """Keep ``torch.compile`` out of a function that works on our arrays."""
    guarded: list[Callable[..., object]] = []

    @functools.wraps(function)
    def call(*arguments: object, **options: object) -> object:
        if not guarded and has_compiler():
            guarded.append(torch.compiler.disable(function))  # type: ignore[no-untyped-call]
        return (guarded[0] if guarded else function)(*arguments, **options)

    return cast("_Function", call)


def operator(function: _Function) -> _Function:
    """Register a pure function of tensors as ``torch.ops.xsparse.NAME``."""
    name, run = function.__name__, _runner(function)
    direct, schema = untraced(run), torch.library.infer_schema(function, mutates_args=())
    registered = torch.library.custom_op(f"xsparse::{name}", run, mutates_args=(), schema=schema)

    @functools.wraps(function)
    def call(*arguments: object) -> object:
        tensors = [each for each in arguments if isinstance(each, Tensor)]
        if not are_plain(tensors):
            # The dispatcher would give ``torch.func.jvp`` a tangent of zero.
            if is_eager() and is_forward_mode() and name in _differentiable:
                raise NotImplementedError(f"xsparse::{name} has no jvp; use torch.autograd.grad")
            return registered(*arguments)
        # Forward mode counts, so that autograd refuses a tangent that would otherwise be dropped.
        if (torch.is_grad_enabled() and any(map(_requires_grad, tensors))) or is_forward_mode():
            return _differentiable.get(name, registered)(*arguments)
        return direct(*arguments)

    _direct[name] = direct
    return cast("_Function", call)


def _runner(function: Callable[..., object]) -> Callable[..., object]:
    """Run an operator where its first tensor is, as one call of any profile."""
    hints = inspect.get_annotations(function, eval_str=True)
    first = list(hints.values()).index(Tensor)

    def profiled(arguments: Arguments) -> object:
        tensor, name = arguments[first], dict(zip(hints, arguments, strict=False)).get("device")
        if tensor.is_xpu and not name:
            device = current_stream(tensor.get_device()).device
        else:
            device = resolve_device(name or None)
        return record_work(device, function.__name__, functools.partial(function, *arguments))

    def run(*arguments: Any) -> object:
        if not arguments[first].is_xpu:
            return profiled(arguments) if open_profiles() else function(*arguments)
        with allocating_on(arguments[first].get_device()):
            if open_profiles():
                return profiled(arguments)
            if (caller := backward_context()) and caller.copy().run(open_profiles):
                return caller.copy().run(profiled, arguments)
            return function(*arguments)

    return run


def shapes_of(name: str) -> Callable[[_Function], _Function]:
    """Register what tells the compiler the shapes and dtypes of an operator's results."""
    return cast("Callable[[_Function], _Function]", torch.library.register_fake(f"xsparse::{name}"))


def register_gradients(
    call: Callable[..., object],
    setup: Callable[[Context, Arguments, Any], None],
    gradients: Callable[..., Gradients],
) -> None:
    """Make an `operator` differentiable."""
    direct = _direct[call.__name__]

    def forward(ctx: Context, *arguments: object) -> object:
        setup(ctx, arguments, output := direct(*arguments))
        return output

    name, methods = call.__name__, {"forward": forward, "backward": gradients}
    namespace = {key: staticmethod(method) for key, method in methods.items()}
    function: Any = type(f"Xsparse_{name}", (torch.autograd.Function,), namespace)
    _differentiable[name] = function.apply
    torch.library.register_autograd(f"xsparse::{name}", gradients, setup_context=setup)


def save(ctx: Context, *tensors: Tensor | None) -> None:
    """Keep tensors for the backward pass. Autograd takes only a copy of one from inference mode."""
    ctx.save_for_backward(
        *(t.clone() if t is not None and t.is_inference() else t for t in tensors)
    )

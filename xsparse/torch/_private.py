"""All that we read of PyTorch's private parts, for which it has no public interface.

The extra "torch" has a ceiling for their sake, and ``test_private_parts.py`` names each of them.
Convolutions also override ``_load_from_state_dict``, which PyTorch documents for subclasses.
"""

from __future__ import annotations

import sys
from contextvars import Context

import torch
from torch.autograd import forward_ad
from torch.nn import Module

_HOOKS = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"

# How ``Module.to`` reads its arguments, and all that a ``TorchFunctionMode`` sees of that.
parse_to = torch._C._nn._parse_to


def function_modes() -> list[object]:
    """Return the active instances of ``TorchFunctionMode``."""
    return list(map(torch._C._get_function_stack_at, range(torch._C._len_torch_function_stack())))


def set_autocast_dtype(context: torch.autocast, dtype: torch.dtype) -> None:
    """Give a context a dtype that its constructor would refuse."""
    context.fast_dtype = dtype


def is_intercepted() -> bool:
    """Tell whether a dispatch mode or a transform of ``torch.func`` is active."""
    return bool(torch._C._len_torch_dispatch_stack() or torch._C._are_functorch_transforms_active())


def is_forward_mode() -> bool:
    """Tell whether tensors may carry tangents."""
    return forward_ad._current_level >= 0


def backward_context() -> Context | None:
    """In a backward pass, which on a GPU has a thread of its own, return the caller's context."""
    return torch._C._get_obj_in_tls("context") if torch._C._is_key_in_tls("context") else None


def has_compiler() -> bool:
    """Tell whether anything can be compiled yet, without the second that importing it takes."""
    return "torch._dynamo" in sys.modules


def has_hooks(module: Module) -> bool:
    """Tell whether a hook, its own or a global one, would see a module's passes."""
    shared = torch.nn.modules.module
    return any(getattr(module, hooks) or getattr(shared, f"_global{hooks}") for hooks in _HOOKS)


def children(module: Module) -> dict[str, Module | None]:
    """Return a module's children by name. ``named_children`` would leave out a repeated one."""
    return module._modules

"""Holds an override to the declaration of its operation, as it is imported."""

from __future__ import annotations

import functools
import inspect
import types
import typing
from collections.abc import Callable

from .._array import Array


def check_signature(
    declaration: Callable[..., object], family: str, override: Callable[..., object]
) -> None:
    """Raise unless `override` is `declaration` on buffers, after one parameter of its own."""
    name, where = declaration.__name__, f"{override.__module__}.{override.__name__}"
    *_, package, module = "", *override.__module__.split(".")
    if not f"_{override.__name__}".endswith(f"_{name}"):
        raise TypeError(f"{where} implements {name}, so its name must end in that")
    if package == "ops" and module != family:
        raise TypeError(f"{where} implements {name}, which belongs in ops/{family}.py")
    wanted, given = _parameters(declaration), _parameters(override)[1:]
    if given != wanted:
        raise TypeError(f"{where} must take its context, then ({', '.join(wanted)}); got {given}")
    declared, found, buffers = annotations_of(declaration), annotations_of(override), list[object]()
    for part, hint in declared.items():
        if part in found and not _agree(hint, found[part], buffers):
            raise TypeError(
                f"{where} has {found[part]} for {part}, but {name} declares {hint}, where one "
                "buffer type stands for every Array"
            )


def _parameters(function: Callable[..., object]) -> list[str]:
    every = inspect.signature(function).parameters.values()
    return [str(each.replace(annotation=each.empty)) for each in every]


@functools.cache
def annotations_of(function: Callable[..., object]) -> dict[str, object]:
    """Return a function's annotations as objects."""
    return inspect.get_annotations(function, eval_str=True)


def _agree(declared: object, found: object, buffers: list[object]) -> bool:
    """Compare two annotations. `buffers` collects what stands for `Array`."""
    if declared is Array:
        buffers.append(found)
        return found == buffers[0] and found not in (Array, bool, int, float, str, None)
    if not (parts := typing.get_args(declared)):
        return declared == found
    others = typing.get_args(found)
    if _origin(declared) != _origin(found) or len(parts) != len(others):
        return False
    return all(_agree(part, other, buffers) for part, other in zip(parts, others, strict=True))


def _origin(hint: object) -> object:
    origin = typing.get_origin(hint)
    return typing.Union if origin is types.UnionType else origin

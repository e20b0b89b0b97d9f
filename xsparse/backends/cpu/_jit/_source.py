"""Describes a loop to the compiler, without importing Numba: its arguments and its callees."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from array_api.extend import DType

RUN_CHUNK = "xsparse_run_chunk"  # What a loop's object file exports.

Pointer: TypeAlias = Any
"""An array inside a loop: its first item's address, indexed flat, with no check or wrap-around."""

_F = TypeVar("_F", bound=Callable[..., object])


class PerThread(NamedTuple):
    """The kind of a `Scratch`."""

    dtype: DType


Kind: TypeAlias = DType | PerThread | None
"""What a loop's argument is compiled as: an array of a dtype, a `Scratch`, or else an integer."""


class Intrinsic(NamedTuple):
    """A function that writes LLVM instructions where a loop calls it."""

    emit: FunctionType


def helper(function: _F) -> _F:
    """Mark a function that is compiled into the loops that call it."""
    function.__dict__["is_helper"] = True
    return function


def intrinsic(emit: Callable[..., object]) -> Callable[..., Any]:
    """Turn ``emit(builder, *values)`` into a function of the values that loops can call.

    Integers arrive as 64-bit values, constants as `ir.Constant` and pointers as `Items`. It returns
    a 64-bit integer, or is annotated to return None, or `Items` of such integers.
    """
    return cast("Callable[..., Any]", Intrinsic(cast("FunctionType", emit)))


def callees(function: FunctionType) -> Iterator[tuple[str, FunctionType | Intrinsic]]:
    """Yield the helpers and intrinsics that `function` names, with those names."""
    for name in function.__code__.co_names:
        value = function.__globals__.get(name)
        if isinstance(value, Intrinsic) or hasattr(value, "is_helper"):
            yield name, cast("FunctionType | Intrinsic", value)


def source_files(function: FunctionType) -> set[str]:
    """Return the files that define `function` and all that it calls."""
    files = {function.__globals__["__file__"]}
    for _, callee in callees(function):
        files |= source_files(getattr(callee, "emit", cast("FunctionType", callee)))
    return files

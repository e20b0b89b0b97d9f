"""Runs a function that is composed of others under `xs.fuse`, where that pays."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeAlias, TypeVar

from ._array import Array
from ._router import handler
from ._transfer import is_host

_P = ParamSpec("_P")
_R = TypeVar("_R")
_Composite: TypeAlias = Callable[Concatenate[Array, _P], _R]

_MIN_HOST_SIZE = 2**17  # A short script on less would not earn back the compiler's start.


def fused(
    function: _Composite[_P, _R], min_host_size: float = _MIN_HOST_SIZE
) -> _Composite[_P, _R]:
    """Join a function's calls if its first argument is a dense array."""
    joined = functools.cache(lambda: handler("fuse", dense=True)(function))

    @functools.wraps(function)
    def call(x: Array, /, *arguments: _P.args, **options: _P.kwargs) -> _R:
        is_dense = isinstance(x, Array) and x.format == "dense"
        gains = is_dense and (x.size >= min_host_size or not is_host(x._device))
        chosen: _Composite[_P, _R] = joined() if gains else function
        return chosen(x, *arguments, **options)

    return call


def fused_off_host(function: _Composite[_P, _R]) -> _Composite[_P, _R]:
    """Do `fused` for a function whose calls on the host are quicker as they are."""
    return fused(function, float("inf"))

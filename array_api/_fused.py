"""Runs a function that is composed of others under `xs.fuse`, where that pays."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeAlias

from ._array import Array
from ._router import handler
from ._transfer import is_host

_P = ParamSpec("_P")
_Composite: TypeAlias = Callable[Concatenate[Array, _P], Array]

_MIN_HOST_SIZE = 2**17  # A short script on less would not earn back the compiler's start.


def fused(function: _Composite[_P], min_host_size: float = _MIN_HOST_SIZE) -> _Composite[_P]:
    """Join a function's calls if its first argument is a dense array."""
    joined = functools.cache(lambda: handler("fuse", dense=True)(function))

    @functools.wraps(function)
    def call(x: Array, /, *arguments: _P.args, **options: _P.kwargs) -> Array:
        is_dense = isinstance(x, Array) and x.format == "dense"
        gains = is_dense and (x.size >= min_host_size or not is_host(x._device))
        chosen: _Composite[_P] = joined() if gains else function
        return chosen(x, *arguments, **options)

    return call


def fused_off_host(function: _Composite[_P]) -> _Composite[_P]:
    """Do `fused` for one of the standard's functions, which on the host are NumPy's."""
    return fused(function, float("inf"))

"""The standard's dense functions from dpnp, with fixes where dpnp departs from it or from NumPy."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import dpnp
import numpy as np
from dpctl.memory import USMAllocationError

from array_api.backend import note_step

from .._runtime.launch import Launcher
from .._runtime.stream import Stream
from . import _elementwise, _linalg, _reductions, _slabs
from ._slabs import check_size
from ._sums import SUMS

__all__ = ["assign", "check_size", "function"]

_CREATION = frozenset({"arange", "eye", "full", "linspace", "ones", "zeros"})
_REPLACEMENTS = _elementwise.REPLACEMENTS | _linalg.REPLACEMENTS | _reductions.REPLACEMENTS


def function(name: str, launcher: Callable[[], Launcher]) -> Callable[..., Any]:
    """Return the function `name`, on the device that `launcher` gives the current launcher of."""
    from_dpnp = functools.cache(functools.partial(_from_dpnp, launcher().stream))
    if name not in SUMS:
        return from_dpnp(name)
    return lambda *args, **options: SUMS[name](launcher(), from_dpnp, *args, **options)


def _from_dpnp(stream: Stream, name: str) -> Callable[..., Any]:
    native = _slabs.of_any_size(name, _REPLACEMENTS.get(name) or operator.attrgetter(name)(dpnp))
    creates = name in _CREATION

    @np.errstate(all="ignore")  # dpnp converts scalars with NumPy.
    def call(*args: Any, **kwargs: Any) -> Any:
        queue = stream.queue
        if creates:
            kwargs["sycl_queue"] = queue
        note_step("dpnp", name)
        stream.announce_launches()
        return _run(name, stream, native, *args, **kwargs)

    return call


def assign(stream: Stream, buffer: dpnp.ndarray, key: Any, value: Any) -> None:
    """Do `Backend.assign`."""
    stream.queue  # noqa: B018 (refuses a forked child)
    _run("assignment", stream, _slabs.assign, buffer, key, value)


def _run(
    name: str, stream: Stream, native: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    with stream.dpnp_turn:
        try:
            return native(*args, **kwargs)
        except USMAllocationError:
            stream.wait()
            stream.pool.clear()  # dpnp allocates for itself, and cannot use what the pool holds.
        try:
            return native(*args, **kwargs)
        except USMAllocationError as error:
            size = sum(getattr(arg, "nbytes", 0) for arg in args)
            raise MemoryError(
                f"{stream.device.name} is out of memory for {name} of {size:,} bytes of operands"
            ) from error

"""The standard's dense functions: our own kernels, and dpnp for the calls that those decline.

The modules here, apart from `_own`, fix what dpnp answers differently from the standard or NumPy.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import dpnp
import numpy as np
from dpctl.memory import USMAllocationError

from array_api.backend import note_step

from .._runtime.buffers import Buffer
from .._runtime.launch import Launcher
from .._runtime.stream import Stream
from .._runtime.words import copied
from . import _elementwise, _linalg, _own, _reductions, _slabs, _transcendental
from ._slabs import check_size

__all__ = ["KERNEL_FUNCTIONS", "assign", "check_size", "function"]

KERNEL_FUNCTIONS = frozenset(_own.FUNCTIONS)
_CREATION = frozenset({"arange", "eye", "linspace"})
_SHARING = frozenset({"broadcast_to", "from_dlpack", "permute_dims", "reshape"})
_REPLACEMENTS = _elementwise.REPLACEMENTS | _linalg.REPLACEMENTS | _reductions.REPLACEMENTS


def function(name: str, launcher: Callable[[], Launcher]) -> Callable[..., Any]:
    """Return the function `name`, on the device that `launcher` gives the current launcher of."""
    own, from_dpnp = _own.FUNCTIONS.get(name), _from_dpnp(launcher, name)
    if own is None:
        return from_dpnp

    def call(*args: object, **options: object) -> Buffer:
        result = own(launcher(), *args, **options)
        return from_dpnp(*args, **options) if result is None else result

    if name != "vecdot":
        return call
    conj, multiply, total = (function(each, launcher) for each in ("conj", "multiply", "sum"))

    def vecdot(x1: Buffer, x2: Buffer, *, axis: int) -> Buffer:
        """Add complex products with our `sum`, since dpnp's long sums drift."""
        shape = x1.shape if x1.shape == x2.shape else np.broadcast_shapes(x1.shape, x2.shape)
        if x1.dtype != np.complex64 or shape not in (x1.shape, x2.shape):
            return call(x1, x2, axis=axis)
        terms, last = multiply(conj(x1), x2), (len(shape) - 1,)
        result: Buffer = total(terms, axis=last, keepdims=False, dtype=x1.dtype)
        return result

    return vecdot


def _from_dpnp(launcher: Callable[[], Launcher], name: str) -> Callable[..., Any]:
    stream = launcher().stream
    native = _slabs.of_any_size(name, _REPLACEMENTS.get(name) or operator.attrgetter(name)(dpnp))
    creates, is_view = name in _CREATION, name in ("broadcast_to", "permute_dims")
    needs_compact = _linalg.is_onemkl(name)
    if name in _transcendental.NAMES:
        native = functools.partial(_pooled_if_possible, stream, name, native)

    @np.errstate(all="ignore")  # dpnp converts scalars with NumPy.
    def call(*args: Any, **kwargs: Any) -> Any:
        queue = stream.queue
        if creates:
            kwargs["sycl_queue"] = queue
        if name not in _SHARING:
            args = tuple(_for_dpnp(launcher(), each, needs_compact) for each in args)
        note_step("dpnp", name)
        if not is_view:
            stream.announce_launches()
        return _run(name, stream, native, *args, **kwargs)

    return call


def _for_dpnp(run: Launcher, operand: Any, needs_compact: bool = False) -> Any:
    """Copy an operand that dpnp would misread.

    It reads booleans as C++ does, to which any byte but 0 and 1 is undefined. And it hands oneMKL
    strides that repeat or overlap, for which a transform gives NaN.
    """
    if not isinstance(operand, dpnp.ndarray):
        return operand
    if operand.dtype.kind == "b":
        return _own.zeros_and_ones(run, operand)
    return copied(run, operand) if needs_compact and not operand.flags.forc else operand


def _pooled_if_possible(
    stream: Stream, name: str, general: Callable[..., Buffer], *operands: Buffer | complex
) -> Buffer:
    result = _transcendental.into_pool(stream, name, *operands)
    return general(*operands) if result is None else result


def assign(run: Launcher, buffer: dpnp.ndarray, key: Any, value: Any) -> None:
    """Do `Backend.assign`."""
    run.stream.queue  # noqa: B018 (refuses a forked child)
    if key is not Ellipsis or not _own.assign(run, buffer, value):
        _run("assignment", run.stream, _slabs.assign, buffer, key, _for_dpnp(run, value))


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

"""Calls of dpnp, on our queue and after our kernels."""

from __future__ import annotations

import operator
from collections.abc import Callable

import dpnp
import numpy as np
from dpctl.memory import USMAllocationError

from array_api.backend import note_step
from array_api.extend import DenseFunction

from .._runtime.launch import Launcher
from .._runtime.stream import Stream
from .._runtime.words import converted, copied
from . import linalg

# dpnp numbers its work-items in 32 bits, and a longer launch can abort the process.
MAX_SIZE = 2**31 - 2**20
_GENERATED = ("arange", "eye", "full", "linspace", "ones", "tile", "zeros")


def function(name: str, launcher: Callable[[], Launcher]) -> DenseFunction:
    """Return dpnp's function `name`, or our correction of it."""

    @np.errstate(all="ignore")  # dpnp converts scalars with NumPy.
    def call(*arguments: object, **options: object) -> object:
        run, native = launcher(), linalg.REPLACEMENTS.get(name) or operator.attrgetter(name)(dpnp)
        run.stream.queue  # noqa: B018 (refuses a forked child)
        if name != "from_dlpack":
            arguments = tuple(_checked(run, name, place, x) for place, x in enumerate(arguments))
        note_step("dpnp", name)
        return _with_memory(name, run.stream, lambda: native(*arguments, **options))

    return call


def check_size(name: str, size: int) -> None:
    """Refuse an operand or a result that is too large for the function `name`."""
    if size >= MAX_SIZE and name not in _GENERATED:
        raise ValueError(
            f"{name} on xpu takes and gives fewer than {MAX_SIZE:,} elements, not {size:,}; "
            "apply it to slices, or use the cpu device"
        )


def _checked(run: Launcher, name: str, place: int, x: object) -> object:
    if not isinstance(x, dpnp.ndarray):
        return x
    if (name, place) != ("searchsorted", 0):  # No launch covers the keys.
        check_size(name, x.size)
    if name == "isin" and x.dtype.kind in "biu" and x.itemsize < 4:
        # dpnp would sort these by radix, which hangs or crashes at some lengths, such as 2,049.
        return converted(run, x, np.dtype(np.int32))
    if x.dtype.kind != "b":
        # dpnp hands oneMKL strides that repeat or overlap, for which a transform gives NaN.
        return copied(run, x) if linalg.is_onemkl(name) and not x.flags.forc else x
    # To C++ any byte but 0 and 1 is undefined, and dpnp's search of booleans goes wrong.
    return converted(run, x, np.dtype(np.uint8)) if name == "searchsorted" else copied(run, x)


def _with_memory(name: str, stream: Stream, call: Callable[[], object]) -> object:
    with stream.dpnp_turn:
        stream.announce_launches()
        try:
            return call()
        except USMAllocationError:
            stream.wait()
            stream.pool.clear()  # dpnp allocates for itself, and cannot use what the pool holds.
        try:
            return call()
        except USMAllocationError as error:
            raise MemoryError(f"{stream.device.name} is out of memory for {name}") from error

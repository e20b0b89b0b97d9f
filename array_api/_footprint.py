"""How much memory an array holds."""

from __future__ import annotations

import gc
import math

from ._array import Array


def bytes_held(x: Array) -> int:
    """Add up the buffers that `x` keeps alive: its own, and what is cached on its coordinates."""
    total, seen, waiting = 0, set(), list[object]([x])
    while waiting:
        part = waiting.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        if type(part) is Array:
            # A broadcast axis repeats one slice.
            axes = zip(part.shape, part._device._backend.strides(part._data), strict=True)
            total += math.prod(n if step else min(n, 1) for n, step in axes) * part.dtype.itemsize
        elif isinstance(part, tuple | list | dict) or _is_structure(part, x):
            waiting += gc.get_referents(part)
    return total


def _is_structure(part: object, x: Array) -> bool:
    """Tell whether `part` comes from the package that defines the format of `x`."""
    first, second = (type(each).__module__.partition(".")[0] for each in (part, x))
    return first == second

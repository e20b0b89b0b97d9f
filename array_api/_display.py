"""What an array reports of itself: its ``repr``, and how much memory it holds."""

from __future__ import annotations

import gc
import math

import numpy as np

from . import _manipulation, _transfer
from ._array import Array
from ._device import host_kind


def describe(x: Array) -> str:
    """Return the ``repr`` of `x`. Of a large array, only the corners that it shows are read."""
    details = f"dtype={x.dtype}" + f", device='{x.device}'" * (x.device != host_kind())
    if x.format != "dense":
        return f"Array(format={x.format!r}, shape={x.shape}, {details})"
    options = np.get_printoptions()
    abridged = x.size > options["threshold"]
    if abridged or (x.size == 0 and x.ndim > 1):
        details = f"shape={x.shape}, {details}"
    shown = _transfer.to_numpy(_corners(x, options["edgeitems"]) if abridged else x)
    threshold = 0 if abridged else options["threshold"]
    text = np.array2string(shown, separator=", ", prefix="Array(", threshold=threshold)
    return f"Array({text}, {details})"


def _corners(x: Array, edge: int) -> Array:
    """Keep `edge` items at each end of each axis, and one between for NumPy to leave out."""
    long = [(axis, n) for axis, n in enumerate(x.shape) if n > 2 * edge + 1]
    parts = {axis: (slice(edge + 1), slice(n - edge, None)) for axis, n in long}
    return _joined(x, parts)


def _joined(x: Array, parts: dict[int, tuple[slice, slice]]) -> Array:
    # Slicing every axis before any copy keeps the cost independent of the array's size.
    if not parts:
        return x
    (axis, ends), *others = parts.items()
    pieces = [_joined(x[(*[slice(None)] * axis, end)], dict(others)) for end in ends]
    return _manipulation.concat(pieces, axis=axis)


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

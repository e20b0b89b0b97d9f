"""How an array is shown."""

from __future__ import annotations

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
    parts = {}
    for axis, extent in enumerate(x.shape):
        if extent > 2 * edge + 1:
            parts[axis] = (slice(edge + 1), slice(extent - edge, None))
    return _joined(x, parts)


def _joined(x: Array, parts: dict[int, tuple[slice, slice]]) -> Array:
    # Slicing every axis before any copy keeps the cost independent of the array's size.
    if not parts:
        return x
    (axis, ends), *others = parts.items()
    pieces = [_joined(x[(*[slice(None)] * axis, end)], dict(others)) for end in ends]
    return _manipulation.concat(pieces, axis=axis)

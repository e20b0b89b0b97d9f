"""Sorting along an axis."""

from __future__ import annotations

from . import _operands
from ._array import Array, reshaped
from ._dtypes import int64
from ._profile import recorded
from ._router import handler, route_alike
from ._shapes import as_axis

_MIN_RADIX_SIZE = 2**16


@recorded
def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """Sort along `axis`. NaN counts as the greatest, and with `stable` equals keep their order.

    Examples
    --------
    >>> xs.sort(xs.asarray([3, 1, 2]), descending=True)
    Array([3, 2, 1], dtype=int64)
    """
    return _sorted("sort", x, axis, descending, stable)


@recorded
def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """Return the int64 indices that would `sort` along `axis`.

    Examples
    --------
    >>> xs.argsort(xs.asarray([3, 1, 2]))
    Array([1, 2, 0], dtype=int64)
    """
    return _sorted("argsort", x, axis, descending, stable)


def _sorted(name: str, x: Array, axis: int, descending: bool, stable: bool) -> Array:
    x = _operands.as_array(x)
    axis = as_axis(axis, x.ndim)
    if x.format == "dense" and x.dtype.kind in "iu" and x.shape[axis] == x.size >= _MIN_RADIX_SIZE:
        result = handler("sort_integers", dense=True)(reshaped(x, x.size), name, bool(descending))
        if result is not None:
            return reshaped(result, *x.shape)
    dtype = x.dtype if name == "sort" else int64
    return route_alike(name, x, dtype, axis=axis, descending=bool(descending), stable=bool(stable))

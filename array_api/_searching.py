"""Functions that find, count, or fetch by place."""

from __future__ import annotations

from typing import Literal, TypeAlias

from . import _manipulation, _operands, _selection
from ._array import Array
from ._dtypes import Scalar
from ._profile import recorded
from ._result_kind import reduced_as
from ._router import route
from ._shapes import Axes, as_axis, broadcast, check_choice, check_fits
from ._statistics import check_has_extreme, reduce, reduced_axes

Side: TypeAlias = Literal["left", "right"]


@recorded
def argmax(
    x: Array, /, *, axis: int | None = None, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Return the first place of the greatest element, or of a NaN, along `axis` or flattened.

    Examples
    --------
    >>> xs.argmax(xs.asarray([3, 9, 9, 1]))
    Array(1, dtype=int64)
    """
    if sparse is not None:
        return reduced_as(sparse, argmax, x, axis=axis, keepdims=keepdims)
    return _arg_extreme("argmax", x, axis, keepdims)


@recorded
def argmin(
    x: Array, /, *, axis: int | None = None, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Return the first place of the least element, or of a NaN, along `axis` or flattened.

    Examples
    --------
    >>> xs.argmin(xs.asarray([3, 9, 9, 1]))
    Array(3, dtype=int64)
    """
    if sparse is not None:
        return reduced_as(sparse, argmin, x, axis=axis, keepdims=keepdims)
    return _arg_extreme("argmin", x, axis, keepdims)


def _arg_extreme(name: str, x: Array, axis: int | None, keepdims: bool) -> Array:
    x = _operands.as_array(x)
    axis = None if axis is None else as_axis(axis, x.ndim)
    check_has_extreme(name, x, reduced_axes(x, axis))
    return reduce(name, x, axis, keepdims)


@recorded
def count_nonzero(
    x: Array, /, *, axis: Axes | None = None, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Count the elements along `axis` that are not zero.

    Examples
    --------
    >>> xs.count_nonzero(xs.asarray([[0, 7], [8, 9]]), axis=1)
    Array([1, 2], dtype=int64)
    """
    if sparse is not None:
        return reduced_as(sparse, count_nonzero, x, axis=axis, keepdims=keepdims)
    x = _operands.as_array(x)
    return reduce("count_nonzero", x, reduced_axes(x, axis), keepdims)


@recorded
def searchsorted(
    x1: Array, x2: Array | Scalar, /, *, side: Side = "left", sorter: Array | None = None
) -> Array:
    """Find where each of `x2` would go in the sorted 1-D `x1`, on that `side` of its equals.

    If `x1` is not sorted, `sorter` must be the indices that sort it.

    Examples
    --------
    >>> xs.searchsorted(xs.asarray([10, 20, 30]), xs.asarray([20, 25]))
    Array([1, 2], dtype=int64)
    """
    check_choice(side, "side", "left", "right")
    keys, queries = _operands.promoted(x1, x2)
    if keys.ndim != 1:
        raise ValueError(f"searchsorted looks in a 1-D array, got shape {keys.shape}")
    _operands.check_kind("searchsorted", keys.dtype, "biuf", "real numbers")
    if sorter is not None:
        sorter = _selection.integers(sorter, keys._device, "sorter", IndexError)
        if sorter.shape != keys.shape:
            raise ValueError(f"sorter has shape {sorter.shape}; expected that of x1, {keys.shape}")
        keys = _selection.take(keys, sorter)
    return route("searchsorted", keys, queries, side=side)


@recorded
def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    """Pick from each line of `x` along `axis` by the matching line of `indices`.

    The two have as many axes, and the others broadcast. Negative indices count from the end.

    Examples
    --------
    >>> xs.take_along_axis(xs.asarray([[1, 2], [3, 4]]), xs.asarray([[1], [0]]))
    Array([[2],
           [3]], dtype=int64)
    """
    x = _operands.as_array(x, indices._device if isinstance(indices, Array) else None)
    indices = _selection.integers(indices, x._device, "indices", IndexError)
    axis = as_axis(axis, x.ndim)
    if indices.ndim != x.ndim:
        raise ValueError(f"indices of shape {indices.shape} must have as many axes as {x.shape}")
    others = broadcast(*((*each.shape[:axis], 1, *each.shape[axis + 1 :]) for each in (x, indices)))
    if x.format != "dense":  # Before the work that follows the broadcast shape.
        return route("take_along_axis", x, indices, axis=axis)
    _selection.check_index(indices, x.shape[axis], axis)
    x, indices = (
        _manipulation.stretched(each, (*others[:axis], each.shape[axis], *others[axis + 1 :]))
        for each in (x, indices)
    )
    check_fits(indices.shape, x.dtype, x._device)
    return route("take_along_axis", x, indices, axis=axis)

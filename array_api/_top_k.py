"""The greatest elements of each line: narrow them down to a few candidates, and order those."""

from __future__ import annotations

import math
from typing import NamedTuple

from . import _creation, _elementwise, _manipulation, _operands, _searching, _statistics
from ._array import Array
from ._dtypes import int64
from ._profile import recorded
from ._router import handler
from ._searching import searchsorted, take_along_axis
from ._selection import nonzero
from ._shapes import as_axis, as_integer
from ._sorting import argsort, sort

_MIN_BLOCK_SIZE = 64  # The maxima of shorter blocks cost about as much as a sort.


class TopK(NamedTuple):
    """What `top_k` returns."""

    values: Array
    indices: Array


@recorded
def top_k(x: Array, k: int, axis: int = -1) -> TopK:
    """Find the `k` greatest elements along `axis`, greatest first.

    NaN counts as the greatest, and of equal elements the first comes first.

    Parameters
    ----------
    x
        A dense or sparse array of real numbers. Absent elements take part.
    k
        How many, from zero to the extent of `axis`.
    axis
        The axis to look along.

    Returns
    -------
    values, indices
        Dense arrays of the shape of `x`, but with `k` along `axis`. The indices are int64.

    Raises
    ------
    ValueError
        If `k` or `axis` is out of range.
    TypeError
        If `x` is complex.

    Notes
    -----
    It reads a long line once if `k` is small, and otherwise sorts it. For a sparse array it sorts
    the entries and the result. Equal elements cost no more than others.

    Examples
    --------
    >>> xs.top_k(xs.asarray([3, 9, 1, 9, 5]), 3)
    TopK(values=Array([9, 9, 5], dtype=int64), indices=Array([1, 3, 4], dtype=int64))
    """
    x, k = _operands.as_array(x), as_integer(k, "k")
    _operands.check_kind("top_k", x.dtype, "biuf", "real numbers")
    axis, device = as_axis(axis, x.ndim), x._device
    *others, length = (moved := _manipulation.moveaxis(x, axis, -1)).shape
    if not 0 <= k <= length:
        raise ValueError(f"k must be from 0 to {length}, the extent of axis {axis}, got {k}")
    count = math.prod(others)
    indices = _creation.empty((count, k), dtype=int64, device=device)  # Too large fails first.
    values = _creation.empty((count, k), dtype=x.dtype, device=device)
    if indices.size:
        lines = _manipulation.reshape(moved, (count, length))
        values, indices = (_of_dense if x.format == "dense" else _of_sparse)(lines, k)
    parts = (_manipulation.reshape(each, (*others, k)) for each in (values, indices))
    return TopK(*(_manipulation.moveaxis(each, -1, axis) for each in parts))


def _of_sparse(lines: Array, k: int) -> TopK:
    (count, length), device = lines.shape, lines._device
    keys, found = handler("top_candidates")(lines, k)
    order = argsort(found, descending=True)
    order = order[argsort((keys // length)[order])]
    starts = searchsorted(keys, _creation.arange(count, device=device) * length)
    picks = order[starts[:, None] + _creation.arange(k, device=device)]
    return TopK(found[picks], keys[picks] % length)


def _of_dense(lines: Array, k: int) -> TopK:
    places = _greatest(lines, k)
    values = take_along_axis(lines, places)
    order = argsort(values, descending=True)
    return TopK(take_along_axis(values, order), take_along_axis(places, order))


def _greatest(lines: Array, k: int) -> Array:
    """Return the places of each line's `k` greatest elements, in increasing order."""
    (count, length), device = lines.shape, lines._device
    if (size := math.isqrt(length // k)) < _MIN_BLOCK_SIZE:
        return _greatest_by_sorting(lines, k)
    # They are in the `k` blocks whose maxima are greatest, or after the last whole block.
    whole = length - length % size
    blocks = _manipulation.reshape(lines[:, :whole], (count, -1, size))
    chosen = _greatest(_statistics.max(blocks, axis=2), k)
    inside = chosen[:, :, None] * size + _creation.arange(size, device=device)
    rest = _creation.arange(whole, length, device=device)
    parts = inside.reshape(count, -1), _manipulation.broadcast_to(rest, (count, rest.size))
    places = _manipulation.concat(parts, axis=1)
    return take_along_axis(places, _greatest(take_along_axis(lines, places), k))


def _greatest_by_sorting(lines: Array, k: int) -> Array:
    count, length = lines.shape
    top = sort(lines, stable=False)[:, -k:]
    least = top[:, :1]
    taken = ~(lines < least)
    if int(_searching.count_nonzero(taken)) > count * k:
        # Of the elements that equal the least, keep the first few.
        ties, needed = _equal(lines, least), _statistics.sum(_equal(top, least), axis=1)
        is_late = _statistics.cumulative_sum(ties, axis=1) > needed[:, None]
        taken = _elementwise.where(ties, ~is_late, taken & (least == least))
    return _manipulation.reshape(nonzero(taken.ravel())[0], (count, k)) % length


def _equal(x: Array, y: Array) -> Array:
    return (x == y) | ((x != x) & (y != y)) if x.dtype.kind == "f" else x == y

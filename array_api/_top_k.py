"""The greatest elements of each line: narrow them down to a few candidates, and order those."""

from __future__ import annotations

import math
from typing import NamedTuple

from . import _creation, _manipulation, _operands
from ._array import Array
from ._dtypes import int64
from ._profile import recorded
from ._router import handler
from ._searching import searchsorted
from ._selection import nonzero
from ._shapes import as_axis, as_integer
from ._sorting import argsort, sort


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
    It takes a sort of each line, or for a sparse array one of its entries and of the result.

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
        keys, found = (_candidates if x.format == "dense" else handler("top_candidates"))(lines, k)
        order = argsort(found, descending=True)
        order = order[argsort((keys // length)[order])]
        starts = searchsorted(keys, _creation.arange(count, device=device) * length)
        picks = order[starts[:, None] + _creation.arange(k, device=device)]
        values, indices = found[picks], keys[picks] % length
    parts = (_manipulation.reshape(each, (*others, k)) for each in (values, indices))
    return TopK(*(_manipulation.moveaxis(each, -1, axis) for each in parts))


def _candidates(lines: Array, k: int) -> tuple[Array, Array]:
    """Return the row-major places and the values of elements that include each line's greatest."""
    least = sort(lines, stable=False)[:, -k, None]
    (keys,) = nonzero((~(lines < least)).ravel())
    return keys, lines.ravel()[keys]

"""Set functions. Distinct values come out sorted on every device, and each NaN is distinct."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from . import _creation, _dtypes, _operands, _sorting, _statistics
from ._array import Array
from ._dtypes import Scalar
from ._kernels import primitives, reshaped
from ._keys import keep_rows, take_rows
from ._profile import recorded
from ._router import delegate, route


class UniqueAll(NamedTuple):
    """The distinct values, the first place of each, each element's value, and their counts."""

    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    """The distinct values and how often each occurs."""

    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    """The distinct values and which of them each element is."""

    values: Array
    inverse_indices: Array


@recorded
def unique_values(x: Array, /) -> Array:
    """Return the distinct values of `x`.

    Examples
    --------
    >>> xs.unique_values(xs.asarray([7, 5, 7]))
    Array([5, 7], dtype=int64)
    """
    x = _operands.as_array(x)
    if x.format != "dense":
        return delegate("unique_values", x)  # type: ignore[no-any-return]
    ordered = _sorting.sort(reshaped(x, x.size), stable=False)
    return keep_rows(ordered, _edges(ordered)[:-1])


@recorded
def unique_counts(x: Array, /) -> UniqueCounts:
    """Return the distinct `values` of `x` and their `counts`.

    Examples
    --------
    >>> xs.unique_counts(xs.asarray([7, 5, 7])).counts
    Array([1, 2], dtype=int64)
    """
    x = _operands.as_array(x)
    if x.format != "dense":
        return UniqueCounts(*delegate("unique_counts", x))
    ordered = _sorting.sort(reshaped(x, x.size), stable=False)
    offsets = primitives(x).positions(_edges(ordered))
    return UniqueCounts(take_rows(ordered, offsets[:-1]), offsets[1:] - offsets[:-1])


@recorded
def unique_inverse(x: Array, /) -> UniqueInverse:
    """Return the distinct `values` of `x` and the `inverse_indices` that rebuild it from them.

    Examples
    --------
    >>> xs.unique_inverse(xs.asarray([7, 5, 7])).inverse_indices
    Array([1, 0, 1], dtype=int64)
    """
    x = _operands.as_array(x)
    if x.format != "dense":
        return UniqueInverse(*delegate("unique_inverse", x))
    ordered, places = _sorted_with_places(x, stable=x.dtype.kind in "fc")  # To order the NaNs.
    edges = _edges(ordered)[:-1]
    return UniqueInverse(keep_rows(ordered, edges), _inverse(edges, places, x))


@recorded
def unique_all(x: Array, /) -> UniqueAll:
    """Do `unique_inverse` and `unique_counts`, and give the flat `indices` of first occurrences.

    Examples
    --------
    >>> xs.unique_all(xs.asarray([7, 5, 7])).indices
    Array([1, 0], dtype=int64)
    """
    x = _operands.as_array(x)
    if x.format != "dense":
        return UniqueAll(*delegate("unique_all", x))
    ordered, places = _sorted_with_places(x, stable=True)
    edges = _edges(ordered)
    offsets = primitives(x).positions(edges)
    starts = offsets[:-1]
    inverse = _inverse(edges[:-1], places, x)
    return UniqueAll(
        take_rows(ordered, starts), take_rows(places, starts), inverse, offsets[1:] - starts
    )


def _sorted_with_places(x: Array, stable: bool) -> tuple[Array, Array]:
    flat = reshaped(x, x.size)
    places = _sorting.argsort(flat, stable=stable)
    return take_rows(flat, places), places


def _edges(ordered: Array) -> Array:
    """Mark where each run of equal values starts, and the place after the last."""
    edges = _creation.ones(ordered.size + 1, dtype=_dtypes.bool_, device=ordered._device)
    edges[1:-1] = ordered[1:] != ordered[:-1]
    return edges


def _inverse(starts: Array, places: Array, x: Array) -> Array:
    runs = _statistics.cumulative_sum(starts) - 1
    zero = _dtypes.int64.type(0)
    return reshaped(
        primitives(x).scatter(reshaped(runs, x.size, 1), places, x.size, zero), *x.shape
    )


@recorded
def isin(x1: Array | Scalar, x2: Array | Scalar, /, *, invert: bool = False) -> Array:
    """Mark the elements of `x1` that occur anywhere in `x2`, or with `invert` those that do not.

    Examples
    --------
    >>> xs.isin(xs.asarray([1, 2, 3]), xs.asarray([3, 1]))
    Array([ True, False,  True], dtype=bool)
    """
    given, device = _operands.gathered((x1, x2))
    if all(map(_is_dense_integer, given)):
        elements, members = (_operands.as_array(each, device) for each in given)
        given = [elements, _those_that_fit(members, elements.dtype)]
    return route("isin", *_operands.promoted(*given), invert=bool(invert))


def _is_dense_integer(x: Array | Scalar) -> bool:
    if isinstance(x, Array):
        return x.format == "dense" and x.dtype.kind in "iu"
    return type(x) is int or isinstance(x, np.integer)


def _those_that_fit(x: Array, dtype: _dtypes.DType) -> Array:
    """Keep the integers that `dtype` holds. Promotion would round int64 and uint64 to floats."""
    if np.can_cast(x.dtype, dtype):
        return x
    flat, limits = reshaped(x, x.size), np.iinfo(dtype)
    kept = keep_rows(flat, (flat >= limits.min) & (flat <= limits.max))
    return _operands.with_dtype(kept, dtype, x._device)

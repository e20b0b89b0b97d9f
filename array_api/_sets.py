"""Set functions. Distinct values come out sorted on every device, and each NaN is distinct."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from . import _dtypes, _operands
from ._array import Array
from ._dtypes import Scalar
from ._profile import recorded
from ._router import all_dense, compose, handler, route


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
    return compose("unique_values", _operands.as_array(x))


@recorded
def unique_counts(x: Array, /) -> UniqueCounts:
    """Return the distinct `values` of `x` and their `counts`.

    Examples
    --------
    >>> xs.unique_counts(xs.asarray([7, 5, 7])).counts
    Array([1, 2], dtype=int64)
    """
    x = _operands.as_array(x)
    return UniqueCounts(*handler("unique_counts", all_dense(x))(x))


@recorded
def unique_inverse(x: Array, /) -> UniqueInverse:
    """Return the distinct `values` of `x` and the `inverse_indices` that rebuild it from them.

    Examples
    --------
    >>> xs.unique_inverse(xs.asarray([7, 5, 7])).inverse_indices
    Array([1, 0, 1], dtype=int64)
    """
    x = _operands.as_array(x)
    return UniqueInverse(*handler("unique_inverse", all_dense(x))(x))


@recorded
def unique_all(x: Array, /) -> UniqueAll:
    """Do `unique_inverse` and `unique_counts`, and give the flat `indices` of first occurrences.

    Examples
    --------
    >>> xs.unique_all(xs.asarray([7, 5, 7])).indices
    Array([1, 0], dtype=int64)
    """
    x = _operands.as_array(x)
    return UniqueAll(*handler("unique_all", all_dense(x))(x))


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
    least, greatest = _dtypes.INTEGER_RANGE[dtype]
    return _operands.with_dtype(x[(x >= least) & (x <= greatest)], dtype, x._device)

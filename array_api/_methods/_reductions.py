"""Methods that reduce or accumulate along axes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._dtypes import DTypeLike
from .._late import namespace
from .._shapes import Axes

if TYPE_CHECKING:
    from .._array import Array


def sum(
    self: Array,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Do `sum`.

    Parameters
    ----------
    axis, dtype, keepdims, sparse
        As in the function.

    Returns
    -------
    Array
        The totals.
    """
    return namespace.sum(self, axis=axis, dtype=dtype, keepdims=keepdims, sparse=sparse)


def prod(
    self: Array,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Do `prod`.

    Parameters
    ----------
    axis, dtype, keepdims, sparse
        As in the function.

    Returns
    -------
    Array
        The products.
    """
    return namespace.prod(self, axis=axis, dtype=dtype, keepdims=keepdims, sparse=sparse)


def mean(
    self: Array,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Do `mean`.

    Parameters
    ----------
    axis, keepdims, sparse
        As in the function.
    dtype
        What to convert the array to first.

    Returns
    -------
    Array
        The averages.
    """
    return namespace.mean(_cast(self, dtype), axis=axis, keepdims=keepdims, sparse=sparse)


def var(
    self: Array,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Do `var`.

    Parameters
    ----------
    axis, keepdims, sparse
        As in the function.
    dtype
        What to convert the array to first.
    ddof
        The function's `correction`.

    Returns
    -------
    Array
        The variances.
    """
    x = _cast(self, dtype)
    return namespace.var(x, axis=axis, correction=ddof, keepdims=keepdims, sparse=sparse)


def std(
    self: Array,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    sparse: bool | None = None,
) -> Array:
    """Do `std`.

    Parameters
    ----------
    axis, keepdims, sparse
        As in the function.
    dtype
        What to convert the array to first.
    ddof
        The function's `correction`.

    Returns
    -------
    Array
        The standard deviations.
    """
    x = _cast(self, dtype)
    return namespace.std(x, axis=axis, correction=ddof, keepdims=keepdims, sparse=sparse)


def max(
    self: Array, axis: Axes | None = None, *, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Do `max`.

    Parameters
    ----------
    axis, keepdims, sparse
        As in the function.

    Returns
    -------
    Array
        The greatest elements.
    """
    return namespace.max(self, axis=axis, keepdims=keepdims, sparse=sparse)


def min(
    self: Array, axis: Axes | None = None, *, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Do `min`.

    Parameters
    ----------
    axis, keepdims, sparse
        As in the function.

    Returns
    -------
    Array
        The least elements.
    """
    return namespace.min(self, axis=axis, keepdims=keepdims, sparse=sparse)


def all(
    self: Array, axis: Axes | None = None, *, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Do `all`.

    Parameters
    ----------
    axis, keepdims, sparse
        As in the function.

    Returns
    -------
    Array
        Whether no element is zero.
    """
    return namespace.all(self, axis=axis, keepdims=keepdims, sparse=sparse)


def any(
    self: Array, axis: Axes | None = None, *, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Do `any`.

    Parameters
    ----------
    axis, keepdims, sparse
        As in the function.

    Returns
    -------
    Array
        Whether some element is not zero.
    """
    return namespace.any(self, axis=axis, keepdims=keepdims, sparse=sparse)


def count_nonzero(
    self: Array, axis: Axes | None = None, *, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Do `count_nonzero`.

    Parameters
    ----------
    axis, keepdims, sparse
        As in the function.

    Returns
    -------
    Array
        How many elements are not zero.
    """
    return namespace.count_nonzero(self, axis=axis, keepdims=keepdims, sparse=sparse)


def argmax(
    self: Array, axis: int | None = None, *, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Do `argmax`.

    Parameters
    ----------
    axis, keepdims, sparse
        As in the function.

    Returns
    -------
    Array
        The first places of the greatest elements.
    """
    return namespace.argmax(self, axis=axis, keepdims=keepdims, sparse=sparse)


def argmin(
    self: Array, axis: int | None = None, *, keepdims: bool = False, sparse: bool | None = None
) -> Array:
    """Do `argmin`.

    Parameters
    ----------
    axis, keepdims, sparse
        As in the function.

    Returns
    -------
    Array
        The first places of the least elements.
    """
    return namespace.argmin(self, axis=axis, keepdims=keepdims, sparse=sparse)


def trace(self: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Do `linalg.trace`.

    Parameters
    ----------
    offset, axis1, axis2
        As in `diagonal`.

    Returns
    -------
    Array
        The diagonal's total.
    """
    return namespace.linalg.trace(namespace.moveaxis(self, (axis1, axis2), (-2, -1)), offset=offset)


def cumsum(self: Array, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """Do `cumulative_sum`, by default of the flattened array.

    Parameters
    ----------
    axis, dtype
        As in the function.

    Returns
    -------
    Array
        The running totals.
    """
    return namespace.cumulative_sum(self.ravel() if axis is None else self, axis=axis, dtype=dtype)


def cumprod(self: Array, axis: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """Do `cumulative_prod`, by default of the flattened array.

    Parameters
    ----------
    axis, dtype
        As in the function.

    Returns
    -------
    Array
        The running products.
    """
    return namespace.cumulative_prod(self.ravel() if axis is None else self, axis=axis, dtype=dtype)


def _cast(x: Array, dtype: DTypeLike | None) -> Array:
    return x if dtype is None else namespace.astype(x, dtype, copy=False)

"""Methods that copy an array, or change its dtype or storage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._dtypes import DTypeLike, Number
from .._late import namespace
from .._typing import HostArray

if TYPE_CHECKING:
    from .._array import Array


def astype(self: Array, dtype: DTypeLike, *, copy: bool = True) -> Array:
    """Do `astype`.

    Parameters
    ----------
    dtype
        The result's.
    copy
        If False, this very array is returned when it has `dtype`.

    Returns
    -------
    Array
        Of the same shape and format. Its values are a copy, unless it is this array.

    Raises
    ------
    TypeError
        If `dtype` is not supported, or is real while the array is complex.
    ValueError
        If the device has no float64 and `dtype` needs it.

    Examples
    --------
    >>> xs.arange(3).astype(xs.int8).dtype
    dtype('int8')
    """
    return namespace.astype(self, dtype, copy=copy)


def copy(self: Array) -> Array:
    """Return a copy on the same device.

    Returns
    -------
    Array
        Of the same format, with values of its own. A sparse one shares the coordinates, which
        never change.

    Examples
    --------
    >>> xs.eye(3, format="csr").copy().nnz
    3
    """
    return namespace.asarray(self, copy=True)


def toarray(self: Array) -> Array:
    """Do `to_dense`. Dense arrays have it too, since a result may be of either kind.

    Returns
    -------
    Array
        Dense, and on the same device. This very array if it is dense.
    """
    return self if self.format == "dense" else namespace._router.delegate("to_dense", self)


def to_numpy(self: Array) -> HostArray:
    """Do `to_numpy`. xarray's ``as_numpy`` calls it.

    Returns
    -------
    numpy.ndarray
        Dense, and on the host.
    """
    return namespace.to_numpy(self)


def tolist(self: Array) -> Number:
    """Return the elements as Python's numbers.

    Returns
    -------
    list or number
        A list for each axis, nested.
    """
    return namespace.to_numpy(self).tolist()

"""The methods of `SparseArray` that have SciPy's names. Their results stay on the device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import (
    ArrayLike,
    DTypeLike,
    as_array,
    as_integer,
    as_shape,
    check_choice,
    check_same_device,
    delegate,
    recorded,
    recorded_as,
)

if TYPE_CHECKING:
    from ._arrays import CooArray, CsrArray, SparseArray


def tocoo(self: SparseArray, copy: bool = True) -> CooArray:
    """Do `to_coo`.

    Parameters
    ----------
    copy
        If False, the result shares the values, and is this very array if that is COO.

    Returns
    -------
    CooArray
        With the same stored entries.
    """
    return cast("CooArray", asformat(self, "coo", copy))


def tocsr(self: SparseArray, copy: bool = True) -> CsrArray:
    """Do `to_csr`.

    Parameters
    ----------
    copy
        If False, the result shares the values, and is this very array if that is CSR.

    Returns
    -------
    CsrArray
        With the same stored entries.
    """
    return cast("CsrArray", asformat(self, "csr", copy))


def asformat(self: SparseArray, format: str | None, copy: bool = True) -> Array:
    """Convert to the format of this name.

    Parameters
    ----------
    format
        ``"csr"``, ``"coo"`` or ``"dense"``, or None for the array's own.
    copy
        If False, a sparse result shares the values, and is this very array if that has the format.

    Returns
    -------
    Array
        With the same elements.

    Raises
    ------
    ValueError
        If `format` is another.
    """
    check_choice(format, "format", "csr", "coo", "dense", None)
    if not copy and format in (None, self.format):
        return self
    result = delegate(f"to_{format or self.format}", self)
    if copy or format == "dense":
        return result
    return cast("SparseArray", result).with_values(xp.reshape(self.values, -1))


def getnnz(self: SparseArray, axis: int | None = None) -> Array | int:
    """Count the stored entries, zeros among them.

    Parameters
    ----------
    axis
        The axis to count along. By default all.

    Returns
    -------
    Array or int
        Dense int64 counts, or without `axis`, `nnz`.
    """
    if axis is None:
        return self.nnz
    return delegate("stored_places", self).count_nonzero(axis, sparse=False)


def nanmax(self: SparseArray, axis: int | None = None) -> Array:
    """Do `nanmax`.

    Parameters
    ----------
    axis
        As in the function.

    Returns
    -------
    Array
        The greatest elements that are not NaN.
    """
    return xp.nanmax(self, axis=axis)


def nanmin(self: SparseArray, axis: int | None = None) -> Array:
    """Do `nanmin`.

    Parameters
    ----------
    axis
        As in the function.

    Returns
    -------
    Array
        The least elements that are not NaN.
    """
    return xp.nanmin(self, axis=axis)


def elementwise(name: str) -> Callable[[SparseArray], Array]:
    """Make the method that applies an elementwise function to the stored entries."""

    @recorded_as(name)
    def method(self: SparseArray) -> Array:
        return delegate("map_stored", self, getattr(xp, name))

    method.__doc__ = f"Do `{name}`.\n\nReturns\n-------\nArray\n    With the same stored entries.\n"
    return method


@recorded
def round(self: SparseArray, decimals: int = 0) -> Array:
    """Do `round`, to any decimal place.

    Parameters
    ----------
    decimals
        How many places to keep. Negative ones lie before the point.

    Returns
    -------
    Array
        With the same stored entries and dtype.
    """
    return delegate("map_stored", self, lambda values: values.round(decimals))


@recorded
def multiply(self: SparseArray, other: ArrayLike) -> Array:
    """Multiply the stored entries, element by element.

    Unlike in ``self * other``, an absent zero stays absent beside a NaN or an infinity, unless
    `other` is sparse and of the same shape.

    Parameters
    ----------
    other
        A number, or an array that broadcasts against this one.

    Returns
    -------
    Array
        Sparse, and with the same stored entries unless `other` is sparse too. If a fill value is
        not zero, it is ``self * other``.

    Examples
    --------
    >>> xs.to_numpy(xs.coo([[0]], [2.0], (2,)).multiply([3.0, np.inf]))
    array([6., 0.])
    """
    if self.fill_value != 0:
        return xp.multiply(self, cast("Array", other))
    if isinstance(other, int | float | complex | np.generic):
        return delegate("map_stored", self, lambda values: values * other)
    factor = as_array(other, self.device)
    check_same_device(self.device, factor.device)
    return delegate("multiply_stored", self, factor)


def maximum(self: SparseArray, other: Array | float) -> Array:
    """Do `maximum`, element by element.

    Parameters
    ----------
    other
        A number, or an array that broadcasts against this one.

    Returns
    -------
    Array
        Sparse, unless `other` is dense.
    """
    return xp.maximum(self, other)


def minimum(self: SparseArray, other: Array | float) -> Array:
    """Do `minimum`, element by element.

    Parameters
    ----------
    other
        A number, or an array that broadcasts against this one.

    Returns
    -------
    Array
        Sparse, unless `other` is dense.
    """
    return xp.minimum(self, other)


@recorded
def power(self: SparseArray, n: complex, dtype: DTypeLike | None = None) -> Array:
    """Raise the stored entries to a power. Unlike in ``self ** n``, absent zeros stay absent.

    Parameters
    ----------
    n
        The exponent: a number other than zero.
    dtype
        What to convert the array to first.

    Returns
    -------
    Array
        With the same stored entries. A fill value other than zero is raised too.

    Raises
    ------
    NotImplementedError
        If `n` is zero or has axes, as in SciPy.

    Examples
    --------
    >>> xs.to_numpy(xs.coo([[0]], [4.0], (2,)).power(-1))
    array([0.25, 0.  ])
    """
    if np.ndim(n) or n == 0:
        raise NotImplementedError(
            "power needs a number other than zero. Write a ** n for every element, or "
            "a.with_values(a.values ** n) for the stored ones"
        )
    x = self if dtype is None else xp.astype(self, dtype, copy=False)
    return delegate("map_stored", x, lambda values: values**n)


@recorded
def setdiag(self: SparseArray, values: ArrayLike, k: int = 0) -> None:
    """Set a diagonal of this matrix.

    Parameters
    ----------
    values
        A number, or a vector. One that is too short sets only the start of the diagonal, and one
        that is too long is cut.
    k
        How far above the main diagonal, or below it if negative.

    Raises
    ------
    ValueError
        If the array is not a matrix, `k` is outside it, or `values` has several axes.

    Notes
    -----
    Each element takes a search. Adding or removing entries also takes a pass over all of them.

    Examples
    --------
    >>> a = xs.eye(2, format="csr")
    >>> a.setdiag(5, k=1)
    >>> xs.to_numpy(a)
    array([[1., 5.],
           [0., 1.]])
    """
    k = as_integer(k, "k")
    if self.ndim != 2:
        raise ValueError(f"setdiag needs a matrix, got shape {self.shape}")
    length = min(self.shape[0] + min(k, 0), self.shape[1] - max(k, 0))
    if length <= 0 and k:
        raise ValueError(f"the diagonal k={k} is outside shape {self.shape}")
    if not isinstance(values, Array):
        values = xp.asarray(values, dtype=self.dtype, device=self.device)
    if values.ndim > 1:
        raise ValueError(f"values must be a number or a vector, got shape {values.shape}")
    check_same_device(self.device, values.device)
    if values.ndim:
        length = min(length, values.size)
        values = values[:length]
    delegate("set_diagonal", self, k, length, xp.astype(values, self.dtype, copy=False))


@recorded
def eliminate_zeros(self: SparseArray) -> None:
    """Drop the stored entries that equal the fill value. No element changes.

    Notes
    -----
    Time and memory follow the entries.

    Examples
    --------
    >>> a = xs.coo([[0, 1]], [0, 7], (3,))
    >>> a.eliminate_zeros()
    >>> a.nnz
    1
    """
    delegate("eliminate_zeros", self)


@recorded
def resize(self: SparseArray, *shape: int | Sequence[int]) -> None:
    """Change the shape in place. Entries outside it are dropped, and new places are absent.

    Parameters
    ----------
    *shape
        An extent for each axis, as one argument or several.

    Raises
    ------
    ValueError
        If an extent is negative, or their number is not that of the axes.

    Notes
    -----
    Time and memory follow the entries.

    Examples
    --------
    >>> a = xs.eye(2, format="csr")
    >>> a.resize(1, 3)
    >>> xs.to_numpy(a)
    array([[1., 0., 0.]])
    """
    extents = as_shape(cast("Sequence[int]", shape[0] if len(shape) == 1 else shape))
    if len(extents) != self.ndim:
        raise ValueError(f"resize needs an extent for each axis of {self.shape}, got {extents}")
    kept = self[tuple(map(slice, extents))]
    margins = [(0, new - old) for new, old in zip(extents, kept.shape, strict=True)]
    padded = xp.pad(kept, margins, constant_values=self.fill_value)
    self._become(cast("SparseArray", delegate(f"to_{self.format}", padded)))


def sum_duplicates(self: SparseArray) -> None:
    """Do nothing: the coordinates are always sorted and unique."""


def _get_data(self: SparseArray) -> Array:
    """The stored `values`. Assigning others of the same shape does `with_values` in place."""
    return self.values


def _set_data(self: SparseArray, values: ArrayLike) -> None:
    given = as_array(values, self.device)
    if given.shape != self.values.shape:
        raise ValueError(f"data has shape {self.values.shape}, got {given.shape}")
    self._become(self.with_values(given))


def _coords(self: SparseArray) -> tuple[Array, ...]:
    """The read-only int64 coordinates of the stored entries, a vector for each sparse axis."""
    return xp.unstack(delegate("stored_coordinates", self))


def _row(self: SparseArray) -> Array:
    """The coordinates along the last sparse axis but one. Those of a vector are zero."""
    coordinates = _coords(self)
    return coordinates[-2] if len(coordinates) > 1 else xp.zeros_like(_col(self))


def _col(self: SparseArray) -> Array:
    """The coordinates along the last sparse axis."""
    if not (coordinates := _coords(self)):
        raise AttributeError("an array with no sparse axis has no rows or columns")
    return coordinates[-1]


data = property(_get_data, _set_data)
real = property(elementwise("real"), doc="The real parts, with the same stored entries.")
imag = property(elementwise("imag"), doc="The imaginary parts, with the same stored entries.")
row, col = property(_row), property(_col)

_AS_IT_IS = "CSR and COO take subscripts, assignment and products as they are"
# What to say of the names of SciPy's that a sparse array lacks.
ADVICE = {
    "tocsc": f"{_AS_IT_IS}. The arrays of CSC are those of a.T.tocsr()",
    **dict.fromkeys(["tolil", "todok", "todia", "tobsr"], _AS_IT_IS),
    "indptr": "call tocsr() first",
    "coords": "write a.tocoo().indices",  # xarray takes whatever has them for its own.
    "getrow": "write a[[i]]",
    "getcol": "write a[:, [j]]",
    "A": "call toarray()",
    "H": "write a.conj().T",
}

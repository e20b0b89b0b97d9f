"""The methods of `SparseArray` that have SciPy's names. Their results stay on the device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, cast

import array_api as xp
from array_api import Array
from array_api.extend import (
    ArrayLike,
    DTypeLike,
    as_array,
    as_integer,
    as_shape,
    check_choice,
    delegate,
    recorded,
)

if TYPE_CHECKING:
    from ._arrays import CooArray, CsrArray, SparseArray


def tocoo(self: SparseArray, copy: bool = False) -> CooArray:
    """Do `to_coo`.

    Parameters
    ----------
    copy
        Whether the result gets values of its own.

    Returns
    -------
    CooArray
        This very array if it is COO, unless `copy` is True.
    """
    return cast("CooArray", delegate("to_coo", self.copy() if copy else self))


def tocsr(self: SparseArray, copy: bool = False) -> CsrArray:
    """Do `to_csr`.

    Parameters
    ----------
    copy
        Whether the result gets values of its own.

    Returns
    -------
    CsrArray
        This very array if it is CSR, unless `copy` is True.
    """
    return cast("CsrArray", delegate("to_csr", self.copy() if copy else self))


def asformat(self: SparseArray, format: str | None, copy: bool = False) -> Array:
    """Convert to the format of this name.

    Parameters
    ----------
    format
        ``"csr"``, ``"coo"`` or ``"dense"``, or None for the array's own.
    copy
        Whether the result gets values of its own.

    Returns
    -------
    Array
        This very array if it has that format, unless `copy` is True.

    Raises
    ------
    ValueError
        If `format` is another.
    """
    check_choice(format, "format", "csr", "coo", "dense", None)
    return delegate(f"to_{format or self.format}", self.copy() if copy else self)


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
    """Make the method that stands for an elementwise function of one array."""

    def method(self: SparseArray) -> Array:
        result: Array = getattr(xp, name)(self)
        return result

    method.__doc__ = f"Do `{name}`.\n\nReturns\n-------\nArray\n    Sparse, in the same format.\n"
    return method


def multiply(self: SparseArray, other: Array | complex) -> Array:
    """Do `multiply`, element by element.

    Parameters
    ----------
    other
        A number, or an array that broadcasts against this one.

    Returns
    -------
    Array
        Sparse, unless `other` is dense and the fill value is not zero.
    """
    return xp.multiply(self, other)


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


def power(self: SparseArray, n: complex, dtype: DTypeLike | None = None) -> Array:
    """Do `pow`, element by element.

    Parameters
    ----------
    n
        The exponent. Unlike SciPy's, it applies to the absent zeros too: that shows if it is not
        positive.
    dtype
        What to convert the array to first.

    Returns
    -------
    Array
        Sparse, with the fill value to that power.
    """
    return xp.pow(self if dtype is None else xp.astype(self, dtype, copy=False), n)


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
    It costs one assignment: time and memory follow the entries and the diagonal's length.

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
    if values.ndim:
        length = min(length, values.size)
        values = values[:length]
    along = xp.arange(length, dtype=xp.int64, device=self.device)
    self[along - min(k, 0), along + max(k, 0)] = values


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
    kept = self[tuple(map(slice, extents))].copy()
    margins = [(0, new - old) for new, old in zip(extents, kept.shape, strict=True)]
    padded = xp.pad(kept, margins, constant_values=self.fill_value)
    self._become(cast("SparseArray", delegate(f"to_{self.format}", padded)))


def sum_duplicates(self: SparseArray) -> None:
    """Do nothing: the coordinates are always sorted and unique."""


def _get_data(self: SparseArray) -> Array:
    """The stored `values`. Unlike those, they may be replaced by others of the same shape."""
    return self.values


def _set_data(self: SparseArray, values: ArrayLike) -> None:
    given = as_array(values, self.device)
    if given.shape != self.values.shape:
        raise ValueError(f"data has shape {self.values.shape}, got {given.shape}")
    self._become(self.with_values(given))


def _coords(self: SparseArray) -> tuple[Array, ...]:
    """The read-only int64 coordinates of the stored entries, a vector for each sparse axis."""
    return xp.unstack(tocoo(self).indices)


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

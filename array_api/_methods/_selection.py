"""Methods that pick, order or overwrite elements."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._late import namespace
from .._shapes import as_axis
from .._typing import ArrayLike

if TYPE_CHECKING:
    from .._array import Array


def diagonal(
    self: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, *, k: int | None = None
) -> Array:
    """Return a copy of a diagonal. `linalg.diagonal` would keep a sparse one sparse.

    Parameters
    ----------
    offset, k
        How far above the main diagonal, by NumPy's name or SciPy's.
    axis1, axis2
        The axes of the rows and of the columns.

    Returns
    -------
    Array
        Dense, with the diagonal as its last axis.
    """
    matrices = namespace.moveaxis(self, (axis1, axis2), (-2, -1))
    return namespace.linalg.diagonal(matrices, offset=offset if k is None else k).toarray()


def nonzero(self: Array) -> tuple[Array, ...]:
    """Do `nonzero`.

    Returns
    -------
    tuple of Array
        The coordinates of the elements that are not zero, a vector for each axis.
    """
    return namespace.nonzero(self)


def take(self: Array, indices: ArrayLike, axis: int | None = None) -> Array:
    """Index one axis, as `numpy.take` does.

    Parameters
    ----------
    indices
        Integers, of any shape. Booleans are zeros and ones, and not a mask.
    axis
        By default the array is flattened first.

    Returns
    -------
    Array
        A copy, with the shape of `indices` in place of `axis`.
    """
    x = self.ravel() if axis is None else self
    before = [slice(None)] * as_axis(axis or 0, x.ndim)
    if isinstance(indices, int | np.integer):
        return x[*before, int(indices), ...].copy()
    index = namespace._operands.as_array(indices, x.device, empty_dtype=np.int64)
    return x[*before, index.astype(np.int64) if index.dtype.kind == "b" else index]


def argsort(self: Array, axis: int | None = -1, kind: str | None = None) -> Array:
    """Do `argsort`.

    Parameters
    ----------
    axis
        As in the function, or None to flatten the array first.
    kind
        Has no effect: the sort is always stable.

    Returns
    -------
    Array
        The places of the elements, in increasing order of value.
    """
    return namespace.argsort(self.ravel()) if axis is None else namespace.argsort(self, axis=axis)


def sort(self: Array, axis: int = -1, kind: str | None = None) -> None:
    """Do `sort` in place.

    Parameters
    ----------
    axis, kind
        As in `argsort`.
    """
    self[...] = namespace.sort(self, axis=axis)


def fill(self: Array, value: Array | complex) -> None:
    """Assign to every element.

    Parameters
    ----------
    value
        A number.
    """
    self[...] = value

"""The few methods of NumPy's arrays, beyond the standard, that Dask calls on a chunk."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ._late import namespace

if TYPE_CHECKING:
    from ._array import Array
    from ._dtypes import DTypeLike


class NumpyMethods:
    """A base of `Array`. Each method stands for a function, which portable code calls instead."""

    __slots__ = ()
    __array_priority__ = 1.0

    base = None
    """Always None: a view does not tell which array owns its memory."""

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Array:
        """Do `astype`.

        Examples
        --------
        >>> xs.arange(3).astype(xs.int8).dtype
        dtype('int8')
        """
        return namespace.astype(cast("Array", self), dtype, copy=copy)

    def copy(self) -> Array:
        """Return a copy on the same device.

        Examples
        --------
        >>> xs.eye(3, format="csr").copy().nnz
        3
        """
        return namespace.asarray(self, copy=True)

    def ravel(self) -> Array:
        """Do `reshape` to one axis.

        Examples
        --------
        >>> xs.eye(3).ravel().shape
        (9,)
        """
        return self.reshape(-1)

    def reshape(self, *shape: Any) -> Array:
        """Do `reshape`, with the extents as one argument or several.

        Examples
        --------
        >>> xs.arange(6).reshape(2, 3).shape
        (2, 3)
        """
        return namespace.reshape(cast("Array", self), shape[0] if len(shape) == 1 else shape)

    def squeeze(self, axis: int | tuple[int, ...] | None = None) -> Array:
        """Do `squeeze`, by default along every axis of length one.

        Examples
        --------
        >>> xs.zeros((1, 3)).squeeze().shape
        (3,)
        """
        return cast("Array", np.squeeze(cast("Any", self), axis))

    def sum(
        self,
        axis: int | tuple[int, ...] | None = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
    ) -> Array:
        """Do `sum`.

        Examples
        --------
        >>> int(xs.arange(4).sum())
        6
        """
        return namespace.sum(cast("Array", self), axis=axis, dtype=dtype, keepdims=keepdims)

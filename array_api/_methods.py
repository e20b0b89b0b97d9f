"""The methods of `Array` that have NumPy's names. Each stands for a function of the namespace."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, SupportsIndex, cast

from ._dtypes import DTypeLike, Number
from ._late import namespace
from ._shapes import Axes, as_axis, as_integers, check_choice
from ._typing import ArrayLike, HostArray

if TYPE_CHECKING:
    from ._array import Array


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


def ravel(self: Array, order: str = "C") -> Array:
    """Do `reshape` to one axis.

    Parameters
    ----------
    order
        As in `reshape`.

    Returns
    -------
    Array
        1-D. It is a view wherever `reshape` would give one.

    Examples
    --------
    >>> xs.eye(3).ravel().shape
    (9,)
    """
    return self.reshape(-1, order=order)


def reshape(
    self: Array, *shape: SupportsIndex | Sequence[int], order: str = "C", copy: bool | None = None
) -> Array:
    """Do `reshape`, with the extents as one argument or several.

    Parameters
    ----------
    *shape
        The extents, of which one may be -1.
    order
        ``"C"`` to read and place the elements with the last axis fastest, or ``"F"`` the first.
    copy
        As in the function.

    Returns
    -------
    Array
        A view wherever `reshape` would give one.

    Raises
    ------
    ValueError
        If the number of elements would change, or `order` is another.

    Examples
    --------
    >>> xs.arange(6).reshape(2, 3).shape
    (2, 3)
    """
    extents = cast("Axes", shape[0] if len(shape) == 1 else shape)
    if order == "C":
        return namespace.reshape(self, extents, copy=copy)
    check_choice(order, "order", "C", "F")
    return namespace.reshape(self.T, as_integers(extents, "shape")[::-1], copy=copy).T


def squeeze(self: Array, axis: Axes | None = None) -> Array:
    """Do `squeeze`, by default along every axis of length one.

    Parameters
    ----------
    axis
        The axes to drop.

    Returns
    -------
    Array
        A view wherever `reshape` would give one.

    Raises
    ------
    ValueError
        If an axis is out of range, or its extent is not one.

    Examples
    --------
    >>> xs.zeros((1, 3)).squeeze().shape
    (3,)
    """
    ones = [place for place, extent in enumerate(self.shape) if extent == 1]
    return namespace.squeeze(self, ones if axis is None else axis)


def flatten(self: Array, order: str = "C") -> Array:
    """Do `ravel`, and always copy.

    Parameters
    ----------
    order
        As in `reshape`.

    Returns
    -------
    Array
        1-D.
    """
    return self.reshape(-1, order=order, copy=True)


def transpose(
    self: Array,
    *order: int | Sequence[int] | None,
    axes: Sequence[int] | None = None,
    copy: bool = False,
) -> Array:
    """Do `permute_dims`.

    Parameters
    ----------
    *order, axes
        The axes in their new order, as one argument or several. By default they are reversed.
    copy
        Whether the result must have values of its own.

    Returns
    -------
    Array
        A view, if this array is dense and `copy` is False.
    """
    given = cast("Sequence[int] | None", order[0] if len(order) == 1 else order or axes)
    turned = self.T if given is None else namespace.permute_dims(self, given)
    return turned.copy() if copy else turned


def swapaxes(self: Array, axis1: int, axis2: int) -> Array:
    """Do `permute_dims` with two axes exchanged.

    Parameters
    ----------
    axis1, axis2
        The two.

    Returns
    -------
    Array
        A view, if this array is dense.
    """
    first, second = as_axis(axis1, self.ndim), as_axis(axis2, self.ndim)
    order = list(range(self.ndim))
    order[first], order[second] = second, first
    return namespace.permute_dims(self, order)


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


def dot(self: Array, other: ArrayLike) -> Array:
    """Multiply as `numpy.dot` does: ``self @ other`` for vectors and matrices.

    Parameters
    ----------
    other
        A number, or an array whose only axis, or last but one, matches this one's last.

    Returns
    -------
    Array
        Of the format that `matmul` gives.
    """
    x1, x2 = namespace._operands.promoted(self, other)
    if not x1.ndim or not x2.ndim:
        x1, x2 = (x1, x2) if x1.ndim else (x2, x1)
        # A sparse array's own method skips its absent zeros, as a product must.
        return getattr(x1, "multiply", x1.__mul__)(x2)
    if x2.ndim <= 2:
        return x1 @ x2
    return namespace.tensordot(x1, x2, axes=([-1], [-2]))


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
        Integers, of any shape.
    axis
        By default the array is flattened first.

    Returns
    -------
    Array
        With the shape of `indices` in place of `axis`.
    """
    x = self.ravel() if axis is None else self
    return x[(*[slice(None)] * as_axis(axis or 0, x.ndim), indices)]


def repeat(self: Array, repeats: Array | int, axis: int | None = None) -> Array:
    """Do `repeat`.

    Parameters
    ----------
    repeats, axis
        As in the function.

    Returns
    -------
    Array
        A new array.
    """
    return namespace.repeat(self, repeats, axis=axis)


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


def conj(self: Array) -> Array:
    """Do `conj`.

    Returns
    -------
    Array
        The complex conjugates, as a new array.
    """
    return namespace.conj(self)


def clip(self: Array, min: Array | float | None = None, max: Array | float | None = None) -> Array:
    """Do `clip`.

    Parameters
    ----------
    min, max
        The limits. Either may be left out.

    Returns
    -------
    Array
        A new array.
    """
    return namespace.clip(self, min, max)


def round(self: Array, decimals: int = 0) -> Array:
    """Do `round`, to any decimal place.

    Parameters
    ----------
    decimals
        How many places to keep. Negative ones lie before the point.

    Returns
    -------
    Array
        A new array of the same dtype.
    """
    if decimals == 0 or (decimals > 0 and self.dtype.kind not in "fc"):
        return namespace.round(self)
    scale, whole = 10.0 ** abs(decimals), namespace.round
    rounded = whole(self * scale) / scale if decimals > 0 else whole(self / scale) * scale
    return namespace.astype(rounded, self.dtype, copy=False)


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

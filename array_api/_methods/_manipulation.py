"""Methods that rearrange an array's axes or elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, SupportsIndex, cast

from .._late import namespace
from .._shapes import Axes, as_axis, as_integers, check_choice

if TYPE_CHECKING:
    from .._array import Array


def ravel(self: Array, order: str = "C") -> Array:
    """Do `reshape` to one axis.

    Parameters
    ----------
    order
        As in `reshape`.

    Returns
    -------
    Array
        1-D. As in NumPy, it is a view only of a dense array that has that order and no gaps.

    Examples
    --------
    >>> xs.eye(3).ravel().shape
    (9,)
    """
    flat = self.reshape(-1, order=order)
    return namespace._array.reshaped(flat, flat.size) if flat.format == "dense" else flat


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

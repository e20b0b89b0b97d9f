"""Methods that compute element by element, or multiply arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._late import namespace
from .._typing import ArrayLike

if TYPE_CHECKING:
    from .._array import Array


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

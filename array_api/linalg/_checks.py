"""Checks of the operands of linear algebra."""

from __future__ import annotations

from numpy.linalg import LinAlgError

from .. import _dtypes, _elementwise, _statistics, _utility
from .._array import Array
from .._shapes import check_matrices


def matrices(name: str, x: Array) -> Array:
    """Return a stack of matrices in a dtype that can be factorised. Integers become floats."""
    x = _statistics.as_floating(x)
    check_matrices(name, x.shape)
    if x.dtype == _dtypes.float16:
        raise TypeError(f"{name} is not defined for float16; convert to float32 with astype")
    return x


def square(name: str, x: Array) -> Array:
    """Do `matrices`, and check that they are square."""
    x = matrices(name, x)
    check_square(name, x)
    return x


def check_square(name: str, x: Array) -> None:
    """Raise unless `x` is a stack of square matrices."""
    rows, columns = check_matrices(name, x.shape)
    if rows != columns:
        raise LinAlgError(f"{name} needs square matrices, got shape {x.shape}")


def finite(name: str, x: Array) -> Array:
    """Return `x` unless it holds NaN or infinity, on which an iteration may never converge."""
    if x.format == "dense" and not _utility.all(_elementwise.isfinite(x)):
        raise LinAlgError(f"{name} needs finite numbers, but the matrix holds NaN or infinity")
    return x

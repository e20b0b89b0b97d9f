"""Norms, traces, diagonals, and the outer and cross products."""

from __future__ import annotations

import math
from typing import Literal

from .. import _elementwise, _manipulation, _operands, _products, _statistics
from .._array import Array
from .._dtypes import DTypeLike
from .._late import namespace
from .._profile import recorded
from .._router import all_dense, route
from .._shapes import Axes, as_integer, check_choice, check_matrices
from ._factors import svdvals


@recorded
def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    """Return the cross products of the vectors of length three along `axis`.

    Examples
    --------
    >>> xs.linalg.cross(xs.asarray([1, 0, 0]), xs.asarray([0, 1, 0]))
    Array([0, 0, 1], dtype=int64)
    """
    a, b = _products.vectors_last("cross", x1, x2, axis)
    if a.shape[-1] != 3:
        raise ValueError(f"cross needs vectors of length 3, got {a.shape[-1]}")
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return _manipulation.stack(parts, axis=axis)


@recorded
def outer(x1: Array, x2: Array, /) -> Array:
    """Return the matrix of the products of each element of one vector with each of another.

    As in `matmul`, an absent zero contributes nothing, even beside NaN or infinity.

    Examples
    --------
    >>> xs.linalg.outer(xs.asarray([1, 2]), xs.asarray([1, 10]))
    Array([[ 1, 10],
           [ 2, 20]], dtype=int64)
    """
    x1, x2 = _operands.promoted(x1, x2)
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"outer needs two 1-D arrays, got shapes {x1.shape} and {x2.shape}")
    if all_dense(x1, x2):
        return x1[:, None] * x2[None, :]
    return namespace.einsum("i,j->ij", x1, x2)


@recorded
def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    """Return a copy of each matrix's diagonal that is `offset` places above the main one.

    Examples
    --------
    >>> xs.linalg.diagonal(xs.asarray([[1, 2], [3, 4]]))
    Array([1, 4], dtype=int64)
    """
    x = _operands.as_array(x)
    rows, columns = check_matrices("diagonal", x.shape)
    offset = max(-rows, min(as_integer(offset, "offset"), columns))
    return route("linalg.diagonal", x, offset=offset)


@recorded
def trace(x: Array, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """Return the `sum`, in `dtype`, of each matrix's `diagonal`.

    Examples
    --------
    >>> xs.linalg.trace(xs.asarray([[1, 2], [3, 4]]))
    Array(5, dtype=int64)
    """
    x = _operands.cast_first(x, dtype)
    return _statistics.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


@recorded
def vector_norm(
    x: Array, /, *, axis: Axes | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """Return ``sum(abs(x) ** ord) ** (1 / ord)`` along `axis`.

    An `ord` of zero counts what is not zero, and ``inf`` and ``-inf`` give the extreme magnitudes.

    Examples
    --------
    >>> xs.linalg.vector_norm(xs.asarray([3.0, -4.0]))
    Array(5., dtype=float64)
    """
    if not isinstance(ord, _operands.SCALARS):
        raise ValueError(f"ord must be a number, got {ord!r}")
    x, ord = _statistics.as_floating(x), float(ord)
    if (wide := _statistics.widened(x)) is not x:
        norm = vector_norm(wide, axis=axis, keepdims=keepdims, ord=ord)
        return _operands.with_dtype(norm, x.dtype, x._device)
    if ord == 2 and x.format != "dense":
        axes = _statistics.reduced_axes(x, axis)
        return _elementwise.sqrt(_statistics.reduce("sum_of_squares", x, axes, keepdims))
    if ord == 2:
        total = _statistics.sum(_statistics.squared(x), axis=axis, keepdims=keepdims)
        return _elementwise.sqrt(total)
    magnitudes = _elementwise.abs(x)
    if math.isinf(ord):
        return _extreme(magnitudes, ord, axis, keepdims)
    if ord == 0:
        count = _statistics.sum(x != 0, axis=axis, keepdims=keepdims)
        return _operands.with_dtype(count, magnitudes.dtype, x._device)
    if ord == 1:
        return _statistics.sum(magnitudes, axis=axis, keepdims=keepdims)
    return _statistics.sum(magnitudes**ord, axis=axis, keepdims=keepdims) ** (1 / ord)


@recorded
def matrix_norm(
    x: Array, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> Array:
    """Return a norm of each matrix.

    `ord` is ``"fro"`` for the root of the sum of squares, or ``"nuc"`` for the sum of singular
    values. 1, 2 and ``inf`` give the greatest column sum, singular value and row sum of
    magnitudes, and their negatives give the least.

    Examples
    --------
    >>> xs.linalg.matrix_norm(xs.asarray([[1.0, -2.0], [3.0, 4.0]]), ord=1)
    Array(6., dtype=float64)
    """
    x = _statistics.as_floating(x)
    check_matrices("matrix_norm", x.shape)
    check_choice(ord, "ord", "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf, None)
    if ord is None or ord == "fro":
        norm = vector_norm(x, axis=(-2, -1))
    elif ord == "nuc":
        norm = _statistics.sum(svdvals(x), axis=-1)
    elif abs(ord) == 2:
        norm = _extreme(svdvals(x), ord, axis=-1)
    else:
        norm = _extreme(vector_norm(x, axis=-2 if abs(ord) == 1 else -1, ord=1), ord, axis=-1)
    return norm[..., None, None] if keepdims else norm


def _extreme(magnitudes: Array, sign: float, axis: Axes | None, keepdims: bool = False) -> Array:
    if sign < 0:
        return _statistics.min(magnitudes, axis=axis, keepdims=keepdims)
    greatest = _statistics.max if magnitudes.size else _statistics.sum  # That of none is zero.
    return greatest(magnitudes, axis=axis, keepdims=keepdims)

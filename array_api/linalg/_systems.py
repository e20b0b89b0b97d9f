"""Linear systems, inverses, determinants and ranks."""

from __future__ import annotations

from typing import NamedTuple

from .. import _creation, _elementwise, _manipulation, _operands, _statistics, _transfer
from .._array import Array
from .._profile import recorded
from .._router import route, route_many
from .._shapes import as_integer, broadcast, check_fits
from .._type_functions import finfo
from ._factors import check_square, matrices, square, svd, svdvals


class SignAndLogDeterminant(NamedTuple):
    """A determinant as ``sign * exp(logabsdet)``."""

    sign: Array
    logabsdet: Array


@recorded
def det(x: Array, /) -> Array:
    """Return the determinant of each square matrix.

    Examples
    --------
    >>> xs.linalg.det(xs.asarray([[2.0, 1.0], [0.0, 3.0]]))
    Array(6., dtype=float64)
    """
    return route("linalg.det", square("det", x))


@recorded
def slogdet(x: Array, /) -> SignAndLogDeterminant:
    """Return the `sign` of each determinant and `logabsdet`, the logarithm of its magnitude.

    Examples
    --------
    >>> xs.linalg.slogdet(xs.asarray([[0.0, 1.0], [1.0, 0.0]])).sign
    Array(-1., dtype=float64)
    """
    return SignAndLogDeterminant(*route_many("linalg.slogdet", square("slogdet", x)))


@recorded
def inv(x: Array, /) -> Array:
    """Return the inverse of each square matrix. A singular one is a `LinAlgError`.

    Examples
    --------
    >>> xs.linalg.inv(xs.asarray([[2.0, 0.0], [0.0, 4.0]]))
    Array([[0.5 , 0.  ],
           [0.  , 0.25]], dtype=float64)
    """
    return route("linalg.inv", square("inv", x))


@recorded
def solve(x1: Array, x2: Array, /) -> Array:
    """Return `y` with ``x1 @ y == x2``, for a vector or matrices `x2`.

    A singular `x1` is a `LinAlgError`.

    Examples
    --------
    >>> xs.linalg.solve(xs.asarray([[2.0, 0.0], [0.0, 4.0]]), xs.asarray([2.0, 2.0]))
    Array([1. , 0.5], dtype=float64)
    """
    x1, x2 = map(_statistics.as_floating, _operands.promoted(x1, x2))
    x1 = square("solve", x1)
    if x2.ndim == 0 or x2.shape[-2:][0] != x1.shape[-1]:
        raise ValueError(
            f"solve needs as many rows on each side, got shapes {x1.shape} and {x2.shape}"
        )
    if x1.format != "dense" or x2.format != "dense":
        return route("linalg.solve", x1, x2)
    if x2.ndim == 1:
        return solve(x1, x2[:, None])[..., 0]
    stacks = broadcast(x1.shape[:-2], x2.shape[:-2])
    check_fits((*stacks, *x2.shape[-2:]), x2.dtype, x2._device, "linalg.solve")
    x1, x2 = (_manipulation.stretched(x, (*stacks, *x.shape[-2:])) for x in (x1, x2))
    return route("linalg.solve", x1, x2)


@recorded
def matrix_power(x: Array, n: int, /) -> Array:
    """Multiply each square matrix by itself `n` times. A negative `n` inverts it first.

    Examples
    --------
    >>> xs.linalg.matrix_power(xs.asarray([[1, 1], [1, 0]]), 10)
    Array([[89, 55],
           [55, 34]], dtype=int64)
    """
    x, n = _operands.as_array(x), as_integer(n, "n")
    check_square("matrix_power", x)
    if n == 0:
        identity = _creation.eye(x.shape[-1], dtype=x.dtype, device=x._device, format=x.format)
        return _transfer.copied(_manipulation.stretched(identity, x.shape))
    base = result = inv(x) if n < 0 else x
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return _transfer.copied(x) if result is x else result


@recorded
def matrix_rank(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """Count each matrix's singular values that exceed `rtol` times its greatest.

    `rtol` defaults to the dtype's epsilon times the longer side.

    Examples
    --------
    >>> xs.linalg.matrix_rank(xs.asarray([[1.0, 2.0], [2.0, 4.0]]))
    Array(1, dtype=int64)
    """
    x = matrices("matrix_rank", x)
    return _statistics.sum(_significant(svdvals(x), x, rtol), axis=-1)


@recorded
def pinv(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    """Return the pseudo-inverse of each matrix, keeping what `matrix_rank` would count.

    Examples
    --------
    >>> xs.linalg.pinv(xs.asarray([[2.0, 0.0, 0.0], [0.0, 4.0, 0.0]])).shape
    (3, 2)
    """
    x = matrices("pinv", x)
    left, values, right = svd(x, full_matrices=False)
    inverted = _elementwise.where(_significant(values, x, rtol), 1 / values, 0)
    return _elementwise.conj((left * inverted[..., None, :]) @ right).mT


def _significant(values: Array, x: Array, rtol: float | Array | None) -> Array:
    if rtol is None:
        rtol = max(x.shape[-2:]) * finfo(x).eps
    return values > values[..., :1] * (rtol[..., None] if isinstance(rtol, Array) else rtol)

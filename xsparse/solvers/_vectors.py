"""Arithmetic on one vector, of shape ``(n,)``, or on each column of a block, of shape ``(n, k)``.

What a vector has one of, such as a coefficient, is 0-d for a vector and ``(k,)`` for a block. So
one text serves both.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

import array_api as xp
from array_api import Array

from ..fusion.internal import traced
from ._scalars import coefficient, power_of_two


def conjugate(x: Array) -> Array:
    """Do `xp.conj`, but make no copy of what is real."""
    return xp.conj(x) if x.dtype.kind == "c" else x


def dot(x: Array, y: Array) -> Array:
    """Return the inner product, with `x` conjugated. Call it where calls are joined."""
    return conjugate(x) @ y if len(x.shape) == 1 else xp.sum(conjugate(x) * y, axis=0)


def real_dot(x: Array, y: Array) -> Array:
    """Do `dot` where the result is real but for rounding. It is no view, so it can be `traced`."""
    return +xp.real(dot(x, y)) if x.dtype.kind == "c" else dot(x, y)


def quotient(top: Array | float, bottom: Array) -> Array:
    """Divide coefficients. A zero divides to zero, so a recurrence that has ended stays finite."""
    return xp.where(bottom == 0, bottom, top / bottom)


def normalized(x: Array, square: Array) -> tuple[Array, Array]:
    """Divide by the root of the magnitude of `square`. Return the result, and that length."""
    length = xp.sqrt(xp.abs(square))
    return x * quotient(1.0, length), length


@traced
def unit_pair(x: Array, dual: Array) -> tuple[Array, ...]:
    """Return both over the root of their inner product, and then that root and the product."""
    unit, length = normalized(x, square := dot(x, dual))
    return unit, unit if dual is x else normalized(dual, square)[0], length, square


@traced
def lanczos_residual(
    w: Array, dual: Array, u: Array, old_u: Array, beta: Array
) -> tuple[Array, ...]:
    """Take from `w` its parts along the last two vectors. Return the rest, and the first part."""
    w = w - beta * old_u
    alpha = real_dot(dual, w)
    return w - alpha * u, alpha


@traced
def _dot(x: Array, y: Array) -> tuple[Array]:
    return (dot(x, y),)


def inner(x: Array, y: Array) -> Array:
    """Do `dot` on its own."""
    return _dot(x, y)[0]


def on_host(figures: Array) -> list[float]:
    """Wait for a few numbers, in one flat list."""
    numbers: list[float] = xp.to_numpy(figures).ravel().tolist()
    return numbers


def _squares(x: Array) -> list[float]:
    return [each.real for each in on_host(inner(x, x))]


def norms(x: Array) -> list[float]:
    """Wait for the 2-norm of each column, whose square may be out of its dtype's range."""
    squares, limits = _squares(x), np.finfo(x.dtype)
    least, scales = float(limits.tiny / limits.eps**2), [1.0] * len(squares)
    if x.size and not all(least < square < math.inf for square in squares):
        largest = on_host(xp.max(xp.abs(x), axis=0))
        scales = [power_of_two(each, x.dtype) for each in largest]
        squares = _squares(scaled(x, [1 / each for each in scales]))
    return [scale * math.sqrt(square) for scale, square in zip(scales, squares, strict=True)]


def norm(x: Array) -> float:
    """Do `norms` for one vector."""
    (length,) = norms(x)
    return length


def scaled(x: Array, factors: float | Sequence[float]) -> Array:
    """Multiply by a number, or each column by its own. One out of range counts as infinite."""
    each = factors if isinstance(factors, Sequence) else [factors]
    in_range = [coefficient(factor, x.dtype) for factor in each]
    if len(set(in_range)) == 1:
        return x * in_range[0]
    return x * xp.asarray(np.array(in_range, np.finfo(x.dtype).dtype), device=x.device)


def width(x: Array) -> int:
    """Count the columns."""
    return math.prod(x.shape[1:])


def column(x: Array, place: int) -> Array:
    """View one column as a vector."""
    return x if x.ndim == 1 else x[:, place]


def columns(x: Array, places: Sequence[int]) -> Array:
    """Return some columns, of which there is at least one."""
    is_all = list(places) == list(range(width(x)))
    return x if is_all else xp.take(x, xp.asarray(places, device=x.device), axis=1)


def with_columns(x: Array, places: Sequence[int], new: Array) -> Array:
    """Return `x` with the `new` columns at `places`, which increase."""
    if len(places) == width(x):
        return new
    sources = np.arange(width(x))
    sources[list(places)] = width(x) + np.arange(len(places))
    return columns(xp.concat([x, new], axis=1), sources.tolist())

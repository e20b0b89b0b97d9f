"""A multigrid cycle, for a hierarchy whose smoothers are steps of a scaled Richardson iteration."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from array_api import Array
from array_api.extend import DType

from ..fusion import fuse
from ._jacobi import scaling
from ._linear_operator import Product
from ._operators import matrix_product

Builder: TypeAlias = Callable[[DType], Product]
Steps: TypeAlias = list[tuple[Builder, float]]  # Each is ``x += weight * scaling(b - A @ x)``.

COARSER_CYCLES = {"V": ["V"], "W": ["W", "W"], "F": ["F", "V"]}


class Level(NamedTuple):
    """A matrix, the transfers to and from the next level, and the smoothing around those."""

    matrix: Builder
    restrict: Builder
    prolong: Builder
    before: Steps
    after: Steps


def builder_of(array: Array) -> Builder:
    """Prepare the product with a matrix, or with a diagonal one, once for each dtype."""
    return functools.cache(functools.partial(scaling if array.ndim == 1 else matrix_product, array))


def cycle_of(levels: list[Level], coarsest: Builder, kind: str) -> Product:
    """Return what applies one cycle. `coarsest` solves below the last of the `levels`."""
    return fuse(lambda b: _cycle(levels, coarsest, kind, None, b))


def _cycle(levels: list[Level], coarsest: Builder, kind: str, x: Array | None, b: Array) -> Array:
    """Improve `x`, where None stands for zero, as a solution on the first of `levels`."""
    if not levels:
        return coarsest(b.dtype)(b)
    level, *coarser = levels
    matvec = level.matrix(b.dtype)

    def residual(x: Array | None) -> Array:
        return b if x is None else b - matvec(x)

    def plus(x: Array | None, change: Array, weight: float) -> Array:
        return weight * change if x is None else x + weight * change

    for scale, weight in level.before:
        x = plus(x, scale(b.dtype)(residual(x)), weight)
    coarse_b, (first, *others) = level.restrict(b.dtype)(residual(x)), COARSER_CYCLES[kind]
    correction = _cycle(coarser, coarsest, first, None, coarse_b)
    for other in others if coarser else ():
        correction = _cycle(coarser, coarsest, other, correction, coarse_b)
    x = plus(x, level.prolong(b.dtype)(correction), 1.0)
    for scale, weight in level.after:
        x = plus(x, scale(b.dtype)(residual(x)), weight)
    return x

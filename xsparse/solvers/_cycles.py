"""A multigrid cycle, for a hierarchy whose smoothers are steps of a scaled Richardson iteration."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from array_api import Array

from ..fusion import fuse
from ._jacobi import diagonal_operator
from ._linear_operator import Product
from ._operators import Operator, adjoint_product, as_operator, product

Steps: TypeAlias = list[tuple[Operator, float]]  # Each is ``x += weight * scaling(b - A @ x)``.

COARSER_CYCLES = {"V": ["V"], "W": ["W", "W"], "F": ["F", "V"]}


class Level(NamedTuple):
    """A matrix, the transfers to and from the next level, and the smoothing around those."""

    matrix: Operator
    restrict: Operator
    prolong: Operator
    before: Steps
    after: Steps

    def backwards(self) -> Level:
        """Return the level with its parts in the opposite order."""
        return Level(self.matrix, self.prolong, self.restrict, self.after[::-1], self.before[::-1])


def part_of_cycle(array: Array) -> Operator:
    """Take a matrix, or the diagonal of one."""
    return diagonal_operator(array) if array.ndim == 1 else as_operator(array, "A", array.device)


def cycle_of(levels: list[Level], coarsest: Operator, kind: str, is_adjoint: bool) -> Product:
    """Return what applies one cycle. `coarsest` solves below the last of the `levels`.

    The adjoint takes the adjoint of each step, in the opposite order.
    """
    levels = [each.backwards() for each in levels] if is_adjoint else levels
    return fuse(lambda b: _cycle(levels, coarsest, kind, is_adjoint, None, b))


def _cycle(
    levels: list[Level], coarsest: Operator, kind: str, is_adjoint: bool, x: Array | None, b: Array
) -> Array:
    """Improve `x`, where None stands for zero, as a solution on the first of `levels`."""

    def times(operator: Operator, x: Array) -> Array:
        return (adjoint_product if is_adjoint else product)(operator, b.dtype)(x)

    if not levels:
        return times(coarsest, b)
    level, *coarser = levels

    def residual(x: Array | None) -> Array:
        return b if x is None else b - times(level.matrix, x)

    def plus(x: Array | None, change: Array, weight: float) -> Array:
        return weight * change if x is None else x + weight * change

    for scaling, weight in level.before:
        x = plus(x, times(scaling, residual(x)), weight)
    coarse_b = times(level.restrict, residual(x))
    first, *others = COARSER_CYCLES[kind][:: -1 if is_adjoint else 1]
    correction = _cycle(coarser, coarsest, first, is_adjoint, None, coarse_b)
    for other in others if coarser else ():
        correction = _cycle(coarser, coarsest, other, is_adjoint, correction, coarse_b)
    x = plus(x, times(level.prolong, correction), 1.0)
    for scaling, weight in level.after:
        x = plus(x, times(scaling, residual(x)), weight)
    return x

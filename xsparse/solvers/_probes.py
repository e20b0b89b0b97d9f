"""What a few products with random vectors tell of an operator: its size and its symmetry.

They work alike for an array and for an operator that offers nothing but products.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array

from ..ops.vectors import row_dots
from ..random import Generator
from ._linear_operator import Product
from ._operators import Operator, divided, product
from ._scalars import balancing_scale, power_of_two
from ._vectors import norm, scaled

_SAMPLED_ROWS = 127
_MAX_ROW_SPREAD = 100  # A row over this many times the median is an outlier, such as a penalty.


class RowNorms(NamedTuple):
    """Estimates of the largest 2-norm of a row, and of the largest that is not an outlier."""

    largest: float
    typical: float

    def over(self, scale: float) -> RowNorms:
        """Return those of the operator divided by `scale`."""
        return RowNorms(self.largest / scale, self.typical / scale)


class Hermitian(NamedTuple):
    """A matrix of an eigenproblem, divided by `scale`. The identity has no `operator`."""

    operator: Operator | None
    matvec: Product
    scale: float
    norms: RowNorms
    is_nonzero_row: Array | None


class NotFiniteError(ValueError):
    """An operator's product with a finite vector is not finite."""

    @classmethod
    def of(cls, name: str) -> NotFiniteError:
        """Make it for the argument `name`."""
        return cls(f"a product with {name} holds NaN or infinity")


def random_vector(rng: Generator, like: Array) -> Array:
    """Draw a vector of the size and dtype of `like`, uniform between -1 and 1."""
    return xp.astype(rng.uniform(-1.0, 1.0, like.size), like.dtype, copy=False)


def row_norms(image: Array) -> RowNorms:
    """Estimate them from an operator's product with a `random_vector`."""
    if not image.size:
        return RowNorms(0.0, 0.0)
    sizes = xp.abs(image)
    largest = 2 * float(xp.max(sizes))
    sample = xp.to_numpy(sizes[:: 1 + image.size // _SAMPLED_ROWS].copy())
    if not math.isfinite(largest) or not sample.any():
        return RowNorms(largest, largest)
    median = float(np.quantile(sample[sample > 0], 0.5, method="lower"))
    return RowNorms(largest, min(largest, _MAX_ROW_SPREAD * 2 * median))


def asymmetry(x: Array, A_x: Array, y: Array, adjoint_y: Array) -> float:
    """Return how far ``y^H (A x)`` is from ``(A^H y)^H x``, over the norms of the two products."""
    if not (size := norm(A_x) + norm(adjoint_y)):
        return 0.0
    scale = power_of_two(size, x.dtype)
    forward, back = row_dots(y, scaled(A_x, 1 / scale)), row_dots(scaled(adjoint_y, 1 / scale), x)
    return abs(complex(forward.item() - back.item())) * scale / size


def check_hermitian(
    matvec: Product, x: Array, y: Array, name: str, tol: float = 0.0
) -> tuple[Array, Array]:
    """Refuse an operator that is not Hermitian, and return its products with `x` and `y`.

    The vectors' elements should be at most about one.
    """
    images = matvec(x), matvec(y)
    if asymmetry(x, images[0], y, images[1]) > max(tol, np.finfo(x.dtype).eps ** (1 / 3)):
        raise ValueError(
            f"non-symmetric matrix: {name} must equal its conjugate transpose. If only one "
            "triangle is stored, add the other"
        )
    return images


def examined(
    operator: Operator | None, name: str, probes: tuple[Array, Array], tol: float = 0.0
) -> Hermitian:
    """Check a matrix, or take None for the identity, and scale it so that squares stay in range."""
    if operator is None:
        return Hermitian(None, lambda x: x, 1.0, RowNorms(1.0, 1.0), None)
    matvec = product(operator, dtype := probes[0].dtype)
    first, second = check_hermitian(matvec, *probes, name, tol)
    sizes = xp.maximum(xp.abs(first), xp.abs(second))
    if not math.isfinite((norms := row_norms(sizes)).largest):
        raise NotFiniteError.of(name)
    norms = norms if norms.largest else RowNorms(1.0, 1.0)
    scale = balancing_scale(norms.typical, dtype)
    return Hermitian(operator, divided(matvec, scale), scale, norms.over(scale), sizes != 0)

"""One run of thick-restart Lanczos (Wu and Simon, 2000), for a self-adjoint operator.

The basis stays on the device. The host reads its coefficients once for each restart, and solves
the small projected problem.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import HostArray

from ._arpack_errors import arpack_error
from ._basis import Basis
from ._linear_operator import Product
from ._vectors import lanczos_residual, unit_pair


class RitzPairs(NamedTuple):
    """Approximate eigenpairs. A vector is ``basis.combinations`` of a row of `weights`."""

    values: HostArray  # From least wanted to most.
    weights: HostArray
    residuals: HostArray  # Estimates. An eigenvalue lies within this of each value.
    is_wanted: HostArray
    is_converged: HostArray
    asymmetry: float  # The largest coefficient that was dropped, which symmetry makes zero.


def thick_restart_lanczos(
    basis: Basis,
    matvec: Product,
    new_direction: Callable[[], Array],
    choose: Callable[[HostArray], tuple[HostArray, int]],
    tol: float,
    floor: float,
    maxiter: int,
) -> RitzPairs:
    """Restart from the first row of `basis` until the wanted pairs converge, or `maxiter` times.

    `choose` sorts Ritz values from least wanted to most, and says how many are wanted. A pair has
    converged if its residual is within `tol` of its value, or within rounding of the largest value
    or of `floor`.
    """
    size, eps = len(basis.rows) - 1, float(np.finfo(basis.rows.dtype).eps)
    projected, kept = np.zeros((size + 1, size)), 0  # Only its lower triangle is used.
    asymmetry = 0.0
    for restarts in range(maxiter + 1):
        asymmetry = max(asymmetry, _fill(basis, matvec, projected, kept, new_direction))
        values, vectors = np.linalg.eigh(projected[:size])
        order, count = choose(values)
        values, weights = values[order], vectors.T[order]
        residuals = projected[size, -1] * weights[:, -1]
        bounds = np.maximum(tol * np.abs(values), eps / 2 * max(np.abs(values).max(), floor))
        is_converged = np.abs(residuals) <= bounds
        if (converged := is_converged[-count:].sum()) == count or restarts == maxiter:
            break
        # Keeping some unwanted pairs as well widens the gap that the rate depends on.
        spare = size - count
        kept = min(count + min(max(converged, spare // 3), spare // 2), size - 1)
        basis.shrink(weights[size - kept :])
        projected[:] = 0
        projected[range(kept), range(kept)] = values[size - kept :]
        projected[kept, :kept] = residuals[size - kept :]
    is_wanted = np.arange(size) >= size - count
    return RitzPairs(values, weights, np.abs(residuals), is_wanted, is_converged, asymmetry)


def _fill(
    basis: Basis,
    matvec: Product,
    projected: HostArray,
    first: int,
    new_direction: Callable[[], Array],
) -> float:
    """Fill the basis from row `first`, and `projected` with it. Return the asymmetry seen."""
    size, done, batch, asymmetry = projected.shape[1], first, projected.shape[1], 0.0
    while done < size:
        steps = [
            basis.extend(row + 1, matvec(basis.rows[row, :]), 0 if row == first else row - 1)
            for row in range(done, min(done + batch, size))
        ]
        numbers = xp.to_numpy(xp.concat([part for step in steps for part in step], axis=None))
        if not np.isfinite(numbers).all():
            raise arpack_error(-9999, "a product with the matrix holds NaN or infinity")
        parts = np.split(numbers, np.cumsum([part.size for step in steps for part in step]))
        batch *= 2
        for removed, corrections, square in zip(*(parts[i::3] for i in range(3)), strict=False):
            projected[done, done] = (removed[-1] + corrections[-1]).real
            done, dropped = done + 1, math.hypot(*np.abs(corrections))
            asymmetry = max(asymmetry, dropped)
            if math.sqrt(abs(square[0])) > dropped:
                projected[done, done - 1] = checked_norm(square[0])
            elif done < size:
                # Only rounding was left, so the rows span an invariant subspace. Leave it.
                basis.extend(done, new_direction())
                batch = 2  # It is likely to happen again.
                break
    return asymmetry


def checked_norm(square: complex) -> float:
    """Return the root of a vector's inner product with itself."""
    if square.real < 0:
        raise arpack_error(
            -9999,
            "M, or A in the buckling mode, is not positive definite. If it is only singular, a "
            "sigma nearer to the eigenvalues or a smaller ncv may do",
        )
    return math.sqrt(square.real)


def plain_lanczos(
    matvec: Product, mass: Product | None, x: Array
) -> Iterator[tuple[None, list[Array]]]:
    """Keep no basis. Yield each vector's squared norm before scaling, and its diagonal entry."""
    before = xp.zeros_like(x)
    while True:
        vector, dual, beta, square = unit_pair(x, x if mass is None else mass(x))
        x, alpha = lanczos_residual(matvec(vector), dual, vector, before, beta)
        before = vector
        yield None, [square, alpha]

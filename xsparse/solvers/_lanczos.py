"""A few eigenpairs of a self-adjoint operator, by thick-restart Lanczos (Wu and Simon, 2000).

The basis stays on the device. The host reads its coefficients once for each restart, and solves
the small projected problem.

One starting vector reaches only one copy of a repeated eigenvalue, unless rounding brings in the
others. So where `may_repeat` cannot rule that out, a second search looks outside the pairs found.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import HostArray

from ..random import Generator
from ._basis import Basis
from ._operators import Product
from ._repeats import may_repeat
from ._scalars import scaled, unit_of

# The key that sorts Ritz values, which come in increasing order, from least wanted to most.
PREFERENCES: dict[str, Callable[[HostArray], HostArray]] = {
    "LM": np.abs,
    "SM": lambda values: -np.abs(values),
    "LA": np.positive,
    "SA": np.negative,
    "BE": lambda values: np.abs(np.arange(len(values)) - (len(values) - 1.5) / 2),
}
_ORDINARY_SCALE = 2.0**16


class Search(NamedTuple):
    """What is sought, and with how much: vectors in the basis, and restarts."""

    k: int
    which: str
    ncv: int
    maxiter: int
    tol: float


class Pairs(NamedTuple):
    """The wanted pairs that converged, the most wanted last. The vectors are rows."""

    values: HostArray
    vectors: Array


def eigenpairs(
    times: Product, metric: Product | None, start: Array, search: Search, rng: Generator
) -> Pairs:
    """Find pairs of an operator that is self-adjoint in the inner product of `metric`."""
    basis = Basis(search.ncv + 1, start, metric)
    if _length(basis.put(0, scaled(start, 1 / unit_of(start))).item()) == 0:
        raise arpack_error(-9, "the starting vector is zero")
    unit = unit_of(times(basis.rows[0, :])) / unit_of(basis.rows[0, :])
    unit = 1.0 if 1 / _ORDINARY_SCALE < unit < _ORDINARY_SCALE else unit
    balanced = times if unit == 1 else lambda x: scaled(times(x), 1 / unit)
    values, vectors = _converge(basis, balanced, search, rng)
    if len(values) < search.k or search.ncv == start.size:
        return Pairs(values * unit, vectors)

    found = Basis(search.k, start, metric)
    for place, vector in enumerate(vectors):
        found.put(place, vector)
    ends = {search.which: np.arange(search.k)}
    if search.which == "BE":
        ends = dict(zip(("SA", "LA"), np.split(np.argsort(values), [search.k // 2]), strict=True))
    for which, places in ends.items():
        second = search._replace(k=1, which=which, ncv=min(search.ncv, start.size - search.k))
        while (missed := _missed(basis, found, balanced, second, rng, values[places])) is not None:
            worst = int(places[np.argmin(PREFERENCES[which](values[places]))])
            values[worst] = missed.values[0]
            found.put(worst, missed.vectors[0, :])
    order = np.argsort(values)
    order = order[np.argsort(PREFERENCES[search.which](values[order]), kind="stable")]
    return Pairs(values[order] * unit, found.rows[xp.asarray(order, device=start.device), :])


def _missed(
    basis: Basis, found: Basis, times: Product, search: Search, rng: Generator, values: HostArray
) -> Pairs | None:
    """Look outside `found` for a pair that is more wanted than the least of `values`."""
    if len(values) < 2:
        return None
    merit, eps = PREFERENCES[search.which], float(np.finfo(basis.rows.dtype).eps)
    least = merit(values).min() + max(search.tol, 32 * eps) * np.abs(values).max()
    better = values[merit(values) > least]  # Another copy of the least would change nothing.
    start = random_vector(rng, basis.rows[0, :])
    if not may_repeat(times, found, start, better, lambda others: merit(others) > least):
        return None
    basis.outside = found
    basis.extend(0, start)
    pair = _converge(basis, times, search, rng)
    return pair if (merit(pair.values) > least).any() else None


def _converge(basis: Basis, times: Product, search: Search, rng: Generator) -> Pairs:
    """Restart until each wanted pair's residual is within the tolerance."""
    k, size, eps = search.k, search.ncv, float(np.finfo(basis.rows.dtype).eps)
    projected, kept = np.zeros((size + 1, size)), 0  # Only its lower triangle is used.
    for restarts in range(search.maxiter + 1):
        _fill(basis, times, projected, kept, rng)
        values, vectors = np.linalg.eigh(projected[:size])
        order = np.argsort(PREFERENCES[search.which](values), kind="stable")
        values, weights = values[order], vectors.T[order]
        residuals = projected[size, -1] * weights[:, -1]
        bounds = np.maximum(search.tol * np.abs(values), eps / 2 * np.abs(values).max())
        found = size - k + np.flatnonzero((np.abs(residuals) <= bounds)[-k:])
        if len(found) == k or restarts == search.maxiter:
            break
        # Keeping some unwanted pairs as well widens the gap that the rate depends on.
        spare = size - k
        kept = k + min(max(len(found), spare // 3), spare // 2)
        basis.shrink(weights[-kept:])
        projected[:] = 0
        projected[range(kept), range(kept)] = values[-kept:]
        projected[kept, :kept] = residuals[-kept:]
    return Pairs(values[found], basis.combinations(weights[found]))


def _fill(basis: Basis, times: Product, projected: HostArray, first: int, rng: Generator) -> None:
    """Grow the basis to its full size from row `first`, and `projected` with it."""
    size, done, reach = projected.shape[1], first, projected.shape[1]
    while done < size:
        steps = [
            basis.extend(row + 1, times(basis.rows[row, :]), 0 if row == first else row - 1)
            for row in range(done, min(done + reach, size))
        ]
        numbers = xp.to_numpy(xp.concat([part for step in steps for part in step]))
        if not np.isfinite(numbers).all():
            raise arpack_error(-9999, "a product with the matrix holds NaN or infinity")
        parts = np.split(numbers, np.cumsum([part.size for step in steps for part in step]))
        reach *= 2
        for removed, corrections, square in zip(*(parts[i::3] for i in range(3)), strict=False):
            projected[done, done] = (removed[-1] + corrections[-1]).real
            done, length = done + 1, _length(square[0])
            if length > np.linalg.norm(corrections):
                projected[done, done - 1] = length
            elif done < size:
                # Only rounding was left, so the rows span an invariant subspace. Leave it.
                basis.extend(done, random_vector(rng, basis.rows[0, :]))
                reach = 2  # It is likely to happen again.
                break


def _length(square: complex) -> float:
    if not math.isfinite(square.real):
        raise arpack_error(-9999, "the starting vector or its product holds NaN or infinity")
    if square.real < 0:
        raise arpack_error(-9999, "M, or A in the buckling mode, is not positive definite")
    return math.sqrt(square.real)


def random_vector(rng: Generator, like: Array) -> Array:
    """Draw a vector of the size and dtype of `like`."""
    return xp.astype(rng.uniform(-1.0, 1.0, like.size), like.dtype, copy=False)


def arpack_error(code: int, message: str) -> RuntimeError:
    """Make what SciPy raises for this failure, or without SciPy the base class of that."""
    try:
        from scipy.sparse.linalg import ArpackError
    except ImportError:
        return RuntimeError(message)
    error: RuntimeError = ArpackError(code, {code: message})
    return error


def no_convergence(search: Search, values: Array, vectors: Array) -> RuntimeError:
    """Do `arpack_error` for a search that ran out of restarts, with the pairs that it found."""
    message = (
        f"No convergence ({search.maxiter} iterations, {values.size}/{search.k} eigenvectors "
        "converged); raise maxiter, ncv or tol"
    )
    try:
        from scipy.sparse.linalg import ArpackNoConvergence
    except ImportError:
        error = RuntimeError(message)
    else:
        error = ArpackNoConvergence(message, values, vectors)
    vars(error).update(eigenvalues=values, eigenvectors=vectors)
    return error

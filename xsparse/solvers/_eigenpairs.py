"""The `k` wanted eigenpairs of a self-adjoint operator, from as many Lanczos runs as they take.

One run usually finds all. Each further run is deflated against the pairs that are locked, and has
one of two reasons:

- A run is accurate only beside its largest eigenvalue. If that dwarfs a wanted one, as it does when
  a shift is nearly an eigenvalue, only the largest are locked.
- One starting vector reaches only one copy of a repeated eigenvalue, unless rounding brings in the
  others. So the search goes on while `may_have_missed` finds signs of one.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import HostArray

from ..random import Generator
from ._arguments import positive, tolerance
from ._arpack_errors import arpack_error
from ._basis import Basis
from ._lanczos import RitzPairs, checked_norm, thick_restart_lanczos
from ._linear_operator import Product
from ._multiplicity import may_have_missed
from ._operators import divided
from ._probes import random_vector
from ._scalars import balancing_scale, ratio
from ._vectors import norm, scaled

WHICH = ("LM", "SM", "LA", "SA", "BE")
# The key that sorts eigenvalues from least wanted to most. "BE" is "SA" and "LA" together.
_MERIT: dict[str, Callable[[HostArray], HostArray]] = {
    "LM": np.abs,
    "SM": lambda values: -np.abs(values),
    "LA": np.positive,
    "SA": np.negative,
}
_DEFAULT_NCV = 20
_SPARE_RUNS = 8  # For locking eigenvalues that are large and not wanted.
_DOMINANT_SHARE = 0.1  # Values down to this share of the largest are locked with it.
_SPURIOUS_MARGIN = 1000
# A v0 with a symmetry has no part along many eigenvectors, so this much noise is added to it.
_V0_NOISE = 0.01


class LanczosOptions(NamedTuple):
    """SciPy's arguments of these names."""

    k: int
    which: str
    ncv: int
    maxiter: int
    tol: float


class SelfAdjoint(NamedTuple):
    """An operator that is self-adjoint in the inner product ``x.conj() @ mass(y)``."""

    matvec: Product
    mass: Product | None
    floor: float  # An eigenvalue below this need be accurate only beside it.
    is_inverse: bool = False  # If so, a product damps the rough parts of a starting vector.
    mask: Array | None = None  # One for the coordinates that vectors may use, and else zero.


class Eigenpairs(NamedTuple):
    """Every pair that was locked. `wanted` indexes those that were sought, the most wanted last."""

    values: HostArray
    vectors: Array  # Rows.
    wanted: HostArray
    is_complete: bool


def lanczos_options(
    size: int, k: int, which: str, ncv: int | None, maxiter: int | None, tol: float
) -> LanczosOptions:
    """Check the arguments, and fill in SciPy's defaults."""
    count = min(positive(ncv, "ncv", max(2 * k + 1, _DEFAULT_NCV)), size)
    if count <= k < size:
        raise ValueError(f"ncv must be greater than k, got ncv={ncv} and k={k}")
    limit = positive(maxiter, "maxiter", 10 * size)
    return LanczosOptions(k, which, count, limit, tolerance(tol, "tol"))


def starting_vector(v0: Array | None, like: Array, rng: Generator) -> Array:
    """Return where the first run starts."""
    noise = random_vector(rng, like)
    if v0 is None:
        return noise
    if not 0 < (length := norm(v0 := xp.astype(v0, like.dtype, copy=False))) < np.inf:
        raise arpack_error(-9, f"the starting vector {'is zero' if not length else 'has a NaN'}")
    return v0 / length + ratio(_V0_NOISE, norm(noise)) * noise


def find_eigenpairs(
    operator: SelfAdjoint, start: Array, options: LanczosOptions, rng: Generator
) -> Eigenpairs:
    """Lock pairs, run by run, until the wanted ones are among them."""
    search = _Search(operator, start, options, rng)
    for runs_left in range(2 * options.k + _SPARE_RUNS, -1, -1):
        if search.run(start, may_defer=runs_left > 0):
            break
        start = search.random_vector()
    wanted = _ranked(np.concat([search.values, search.unconverged]), options.which)[-options.k :]
    wanted = wanted[wanted < len(search.values)]
    return Eigenpairs(search.values, search.locked.rows, wanted, not search.unconverged.size)


def _ranked(values: HostArray, which: str) -> HostArray:
    """Return the indices that sort `values` from least wanted to most."""
    if which != "BE":
        return np.argsort(_MERIT[which](values), kind="stable")
    from_middle = np.abs(np.arange(len(values)) - (len(values) - 1.5) / 2)
    return np.argsort(values)[np.argsort(from_middle)]


class _Search:
    """The pairs that are locked, and the runs that add to them."""

    def __init__(
        self, operator: SelfAdjoint, like: Array, options: LanczosOptions, rng: Generator
    ) -> None:
        self.operator, self.options, self.like, self.rng = operator, options, like, rng
        self.values, self.locked = np.empty(0), Basis(0, like, operator.mass)
        self.dimension = like.size
        if operator.mask is not None:
            self.dimension = int(xp.count_nonzero(operator.mask))
        if options.k > self.dimension:
            raise ValueError(f"k is {options.k}, but only {self.dimension} unknowns have mass")
        self.eps, self.unconverged = float(np.finfo(like.dtype).eps), np.empty(0)
        # A run gets a value that is this share of its largest to within `rounding_tolerance`.
        self.resolution = self.eps**0.3

    def run(self, start: Array, may_defer: bool) -> bool:
        """Do one run, lock the pairs that it gets accurately, and tell whether it was the last."""
        options, floor, known = self.options, self.operator.floor, len(self.values)
        ncv = max(options.ncv, _DEFAULT_NCV) if known else options.ncv
        basis = Basis(min(ncv, self.dimension - known) + 1, start, self.operator.mass)
        basis.locked = self.locked if known else None
        image = self._deflated_product(start := self._deflated(start))
        scale = balancing_scale(ratio(length := norm(image), norm(start)), start.dtype)
        matvec = divided(self._deflated_product, scale)
        if self.operator.is_inverse and length:
            start = scaled(image, 1 / length)
        checked_norm(basis.extend(0, start)[-1].item())
        choose = functools.partial(self._choose, scale)
        ritz = thick_restart_lanczos(
            basis, matvec, self.random_vector, choose, options.tol, floor / scale, options.maxiter
        )
        if may_defer and self._lock_dominant(ritz, basis, matvec, scale):
            return len(self.values) == self.dimension

        values, is_found = ritz.values * scale, ritz.is_wanted & ritz.is_converged
        margin = 32 * self.eps * max(np.abs(values).max(), floor)
        is_news = known < options.k or self._would_displace(values[is_found], margin).any()
        self._lock(values[is_found], list(basis.combinations(ritz.weights[is_found])))
        self.unconverged = values[ritz.is_wanted & ~ritz.is_converged]
        if self.unconverged.size or not is_news or known + len(values) == self.dimension:
            return True
        places = self._places_to_look(values[~is_found], ritz.residuals[~is_found] * scale, margin)
        return not may_have_missed(
            matvec,
            self.operator.mass,
            self._deflated(self.random_vector()),
            places / scale,
            lambda others: self._would_displace(others * scale, margin),
            margin / scale / 32,
        )

    def _lock_dominant(self, ritz: RitzPairs, basis: Basis, matvec: Product, scale: float) -> bool:
        """If a run's largest values drown a wanted one, lock only those. Tell whether it did."""
        sizes, known = np.abs(ritz.values), len(self.values)
        # The computed inverse of a nearly singular matrix is far from symmetric on its null space,
        # and that gives spurious Ritz values of about the size of the asymmetry.
        spurious = _SPURIOUS_MARGIN * ritz.asymmetry if self.operator.is_inverse else 0.0
        smallest = max(sizes[ritz.is_wanted].min(), self.operator.floor / scale)
        is_dominant = ritz.is_converged & (sizes >= _DOMINANT_SHARE * sizes.max())
        if max(self.resolution * sizes.max(), spurious) <= smallest:
            return False
        for place in np.flatnonzero(is_dominant)[np.argsort(-sizes[is_dominant])]:
            # A step of the power method removes what rounding mixed into the vector. Of a
            # spurious one it leaves next to nothing outside those that are locked.
            row = basis.combinations(ritz.weights[place])
            length = norm(image := matvec(row))
            if length > self.resolution * sizes[place] * norm(row):
                self._lock(ritz.values[[place]] * scale, [scaled(image, 1 / length)])
        return len(self.values) > known

    def random_vector(self) -> Array:
        """Draw a vector in the coordinates that may be used."""
        x = random_vector(self.rng, self.like)
        return x if self.operator.mask is None else x * self.operator.mask

    def _deflated(self, x: Array) -> Array:
        x = x if self.operator.mask is None else x * self.operator.mask
        return self.locked.project_out(x, 0, len(self.values))[0]

    def _deflated_product(self, x: Array) -> Array:
        return self._deflated(self.operator.matvec(x))

    def _choose(self, scale: float, ritz_values: HostArray) -> tuple[HostArray, int]:
        """Rank Ritz values with the locked ones. The best at each wanted end is always sought."""
        k, which, known = self.options.k, self.options.which, len(self.values)
        order = _ranked(np.concat([self.values, ritz_values * scale]), which) - known
        chosen = set(order[-k:][order[-k:] >= 0].tolist())
        chosen |= set(_ranked(ritz_values, which)[-min(k, 1 + (which == "BE")) :].tolist())
        order = order[order >= 0]
        return order[np.argsort(np.isin(order, list(chosen)), kind="stable")], len(chosen)

    def _lock(self, values: HostArray, vectors: list[Array]) -> None:
        self.locked = self.locked.extended(vectors)
        self.values = np.concat([self.values, values])

    def _wanted_by_end(self) -> dict[str, HostArray]:
        k, which = self.options.k, self.options.which
        values = self.values[_ranked(self.values, which)[-k:]]
        if which != "BE":
            return {which: values}
        ends = zip(("SA", "LA"), np.split(np.sort(values), [k // 2]), strict=True)
        return {end: own for end, own in ends if own.size}

    def _would_displace(self, values: HostArray, margin: float) -> HostArray:
        """Tell which values beat the least wanted one that is locked, by more than the error."""
        result = np.zeros(len(values), bool)
        for end, own in self._wanted_by_end().items():
            last = own[np.argmin(_MERIT[end](own))]
            bar = _MERIT[end](last) + max(margin, self.options.tol * abs(last))
            result |= _MERIT[end](values) > bar
        return result

    def _places_to_look(self, others: HostArray, residuals: HostArray, margin: float) -> HostArray:
        """Return where an eigenvalue could have been missed, given the unwanted Ritz values."""
        which, wanted = self.options.which, np.concat(list(self._wanted_by_end().values()))
        # Another copy of the least wanted would change nothing.
        places = wanted[self._would_displace(wanted, margin)]
        # Values of the other sign may converge more slowly, and so be passed over.
        is_contested = self._would_displace(np.abs(others) + residuals, margin).any()
        if which == "SM" or (which == "LM" and is_contested):
            return np.concat([places, -wanted])
        return places

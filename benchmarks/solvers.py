"""Iterative solvers at 100,000 unknowns, each run to the same tolerance as SciPy's."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from types import ModuleType

import numpy as np
import scipy.sparse.linalg
from scipy.sparse import csr_array

from .data import Data, floats
from .workload import PeerObject, Workload

_GRID = (40, 50, 50)
_SIZE = 100_000


def _stencil(drift: float = 0.0, shift: float = 0.0) -> csr_array:
    """The seven-point Laplacian, made unsymmetric by a `drift` along every axis."""
    axes = (
        scipy.sparse.diags_array([-1 - drift, 2, drift - 1], offsets=[-1, 0, 1], shape=(n, n))
        for n in _GRID
    )
    matrix = functools.reduce(scipy.sparse.kronsum, axes)
    return csr_array(matrix + shift * scipy.sparse.eye_array(_SIZE))


def _system(drift: float = 0.0, shift: float = 0.0) -> tuple[object, ...]:
    return _stencil(drift, shift), floats(_SIZE, dtype=np.float64)


def _in_a_well() -> tuple[object, ...]:
    """A Laplacian with a random potential, which keeps the extreme eigenvalues apart."""
    potential = np.random.default_rng(0).exponential(size=_SIZE)
    matrix = csr_array(_stencil() + scipy.sparse.diags_array(potential))
    return matrix, floats(_SIZE, dtype=np.float64) - 1.5


def _row(
    name: str,
    problem: str,
    make: Callable[[], tuple[object, ...]],
    run: Callable[[PeerObject, PeerObject, PeerObject], object],
) -> Workload:
    def ours(xs: ModuleType, matrix: PeerObject, vector: PeerObject) -> object:
        return run(getattr(xs.solvers, name), matrix, vector)

    def theirs(_: ModuleType, matrix: PeerObject, vector: PeerObject) -> object:
        return run(getattr(scipy.sparse.linalg, name), matrix, vector)

    return Workload(
        f"{name}, {problem}, 10^5 unknowns", make, {"xsparse": ours, "scipy": theirs}, 1
    )


def workloads(data: Data) -> Iterator[Workload]:
    """Yield a row for each solver, in float64."""
    for name in ("cg", "minres"):
        yield _row(name, "Poisson", _system, lambda f, a, b: f(a, b, rtol=1e-10)[0])
    for name in ("gmres", "bicgstab"):
        make = functools.partial(_system, drift=0.1)
        yield _row(name, "convection", make, lambda f, a, b: f(a, b, rtol=1e-8)[0])
    make = functools.partial(_system, drift=0.1, shift=0.5)
    yield _row("lsmr", "convection", make, lambda f, a, b: f(a, b, atol=1e-10, btol=1e-10)[0])
    yield _row("eigsh", "6 pairs", _in_a_well, lambda f, a, v: f(a, v0=v)[0])
    yield _row("svds", "6 triplets", _in_a_well, lambda f, a, v: f(a, v0=v)[1])

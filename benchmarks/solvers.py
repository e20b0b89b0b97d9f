"""Solvers beside SciPy's: the iterative ones to the same tolerance, and those that factorise."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from types import ModuleType

import numpy as np
import scipy.sparse.linalg
from scipy.sparse import csr_array

from .data import Data, floats
from .workload import Calls, PeerObject, Workload

_GRID = (40, 50, 50)
_SIZE = 100_000
_WITHIN_A_FIFTH = 0.83  # The target where both sides spend their time in SuperLU.


def _stencil(drift: float = 0.0, shift: float = 0.0, grid: tuple[int, ...] = _GRID) -> csr_array:
    """The Laplacian of a grid, made unsymmetric by a `drift` along every axis."""
    axes = (
        scipy.sparse.diags_array([-1 - drift, 2, drift - 1], offsets=[-1, 0, 1], shape=(n, n))
        for n in grid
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


def _plate() -> tuple[object, ...]:
    """A five-point Laplacian, whose factors stay small where those of a solid grid do not."""
    return _stencil(grid=(250, 400)), floats(_SIZE, dtype=np.float64)


def _row(
    name: str,
    problem: str,
    make: Callable[[], tuple[object, ...]],
    run: Callable[[PeerObject, PeerObject, PeerObject], object],
    target: float = 1.0,
) -> Workload:
    def ours(xs: ModuleType, matrix: PeerObject, vector: PeerObject) -> object:
        return run(getattr(xs.solvers, name), matrix, vector)

    def theirs(_: ModuleType, matrix: PeerObject, vector: PeerObject) -> object:
        return run(getattr(scipy.sparse.linalg, name), matrix, vector)

    calls: Calls = {"xsparse": ours, "scipy": theirs}
    return Workload(f"{name}, {problem}, 10^5 unknowns", make, calls, target, xpu_target=target)


def _minres(solver: PeerObject, matrix: PeerObject, b: PeerObject) -> object:
    """Stop at the same residual: SciPy's weaker test at 1e-10 leaves 2.6e-6 of `b` here."""
    return solver(matrix, b, rtol=1e-10 if solver is scipy.sparse.linalg.minres else 2.5e-6)[0]


def workloads(data: Data) -> Iterator[Workload]:
    """Yield a row for each solver, in float64."""
    yield _row("cg", "Poisson", _system, lambda f, a, b: f(a, b, rtol=1e-10)[0])
    yield _row("minres", "Poisson", _system, _minres)
    for name in ("gmres", "bicgstab"):
        make = functools.partial(_system, drift=0.1)
        yield _row(name, "convection", make, lambda f, a, b: f(a, b, rtol=1e-8)[0])
    make = functools.partial(_system, drift=0.1, shift=0.5)
    yield _row("lsmr", "convection", make, lambda f, a, b: f(a, b, atol=1e-10, btol=1e-10)[0])
    yield _row("eigsh", "6 pairs", _in_a_well, lambda f, a, v: f(a, v0=v)[0])
    yield _row("svds", "6 triplets", _in_a_well, lambda f, a, v: f(a, v0=v)[1])
    yield _row("spsolve", "2-D Poisson", _plate, lambda f, a, b: f(a, b), _WITHIN_A_FIFTH)
    yield _row(
        "eigsh",
        "shift, 2-D Poisson",
        _plate,
        lambda f, a, v: f(a, sigma=0, v0=v)[0],
        _WITHIN_A_FIFTH,
    )

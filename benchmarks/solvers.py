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
    return csr_array(matrix + shift * scipy.sparse.eye_array(matrix.shape[0]))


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


def _with_multigrid() -> Workload:
    def ours(xs: ModuleType, matrix: PeerObject, b: PeerObject) -> object:
        return xs.solvers.cg(matrix, b, rtol=1e-8, M=xs.solvers.multigrid(matrix))[0]

    def theirs(pyamg: ModuleType, matrix: PeerObject, b: PeerObject) -> object:
        return pyamg.smoothed_aggregation_solver(matrix).solve(b, tol=1e-8, accel="cg")

    def make() -> tuple[object, ...]:
        return _stencil(grid=(100, 100, 100)), floats(10**6, dtype=np.float64)

    calls: Calls = {"xsparse": ours, "pyamg": theirs}
    return Workload("multigrid and cg, with set-up, Poisson, 10^6 unknowns", make, calls, 2.0)


def _with_fsai() -> Workload:
    """SciPy has no such preconditioner, and here is quickest with none."""

    def ours(xs: ModuleType, matrix: PeerObject, b: PeerObject) -> object:
        return xs.solvers.cg(matrix, b, rtol=1e-10, M=xs.solvers.fsai(matrix))[0]

    calls: Calls = {
        "xsparse": ours,
        "scipy": lambda _, a, b: scipy.sparse.linalg.cg(a, b, rtol=1e-10)[0],
    }
    return Workload("fsai and cg, with set-up, Poisson, 10^5 unknowns", _system, calls, None)


def _columns() -> tuple[object, ...]:
    return _stencil(), floats(8 * _SIZE, dtype=np.float64).reshape(_SIZE, 8)


def _in_turn(solver: PeerObject, matrix: PeerObject, b: PeerObject) -> list[object]:
    return [solver(matrix, b[:, each], rtol=1e-8)[0] for each in range(b.shape[1])]


def _at_once(solver: PeerObject, matrix: PeerObject, b: PeerObject) -> list[object]:
    is_scipys = solver is scipy.sparse.linalg.cg
    return _in_turn(solver, matrix, b) if is_scipys else list(solver(matrix, b, rtol=1e-8)[0].T)


def _well_and_guess() -> tuple[object, ...]:
    return _in_a_well()[0], np.random.default_rng(1).standard_normal((_SIZE, 4))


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
    yield _row("cg", "8 columns in turn", _columns, _in_turn)
    yield _row("cg", "8 columns at once", _columns, _at_once)
    # SciPy's changes its first guess.
    yield _row(
        "lobpcg",
        "4 pairs",
        _well_and_guess,
        lambda f, a, x: f(a, x.copy(), tol=1e-5, maxiter=200)[0],
    )
    yield _row("expm_multiply", "heat", _system, lambda f, a, b: f(-5 * a, b))
    yield _with_fsai()
    yield _with_multigrid()

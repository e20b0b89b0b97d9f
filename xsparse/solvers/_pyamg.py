"""The cycle of an algebraic multigrid hierarchy that PyAMG built, on a device."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import array_api as xp
from array_api.extend import DeviceLike, HostArray, check_choice, recorded, resolve_device

from ..random import default_rng
from ._arguments import working_dtype
from ._cycles import COARSER_CYCLES, Level, Steps, cycle_of, part_of_cycle
from ._gmres import gmres
from ._linear_operator import LinearOperator
from ._operators import Operator
from ._smoothers import Sweep, sweeps_of

if TYPE_CHECKING:
    from pyamg import MultilevelSolver
    from scipy.sparse import csr_array

_MAX_COARSE_SIZE = 4096  # Its inverse is kept dense.
_MAX_ASYMMETRY = 1e-6  # It allows for a matrix that was assembled in float32.
_TRIAL_CYCLES = 5  # Of GMRES, with 20 steps each.


@recorded
def from_pyamg(
    hierarchy: MultilevelSolver, *, device: DeviceLike | None = None, cycle: str = "V"
) -> LinearOperator:
    """Make the preconditioner that applies one cycle of PyAMG's hierarchy, on a device.

    Jacobi, Richardson and Chebyshev smoothers give what PyAMG's own cycle does. Gauss-Seidel, its
    default, and SOR are serial, so a polynomial of the Jacobi iteration stands in. For a matrix
    that is not Hermitian, a trial solve checks that the cycle still converges.

    Parameters
    ----------
    hierarchy
        A ``pyamg.MultilevelSolver``.
    device
        Where the levels are copied to. Without float64 there, they are rounded to float32.
    cycle
        ``"V"``, ``"W"`` or ``"F"``.

    Returns
    -------
    LinearOperator
        For a solver's `M`.

    Raises
    ------
    TypeError
        If `hierarchy` is something else.
    ValueError
        If it has another smoother, the trial fails, or its coarsest level has over 4,096 unknowns.

    Notes
    -----
    Memory follows the hierarchy's entries. A cycle moves nothing to or from the host.

    Examples
    --------
    >>> import pyamg
    >>> A = pyamg.gallery.poisson((30, 30), format="csr")
    >>> M = xs.solvers.from_pyamg(pyamg.smoothed_aggregation_solver(A))
    >>> xs.solvers.cg(xs.asarray(A), xs.ones(900), M=M, maxiter=15)[1]
    0
    """
    if not (hasattr(hierarchy, "levels") and hasattr(hierarchy, "coarse_solver")):
        raise TypeError(
            f"hierarchy must be a pyamg.MultilevelSolver, got {type(hierarchy).__name__}"
        )
    check_choice(cycle := str(cycle).upper(), "cycle", *COARSER_CYCLES)
    target, finest = resolve_device(device), hierarchy.levels[0].A
    dtype = working_dtype(target, finest.dtype)

    def on_device(part: HostArray | csr_array) -> Operator:
        part = part if isinstance(part, np.ndarray) else part.tocsr()
        return part_of_cycle(xp.asarray(part.astype(dtype), device=target))

    def steps(sweeps: list[Sweep]) -> Steps:
        scaled_by = [(on_device(each.scaling), each.weights) for each in sweeps]
        return [(scale, weight) for scale, weights in scaled_by for weight in weights]

    levels, is_hermitian, has_stand_in = [], _is_hermitian(finest.tocsr()), False
    for level in hierarchy.levels[:-1]:
        matrix = level.A.tocsr()
        before = sweeps_of(level.presmoother, matrix, is_hermitian)
        after = sweeps_of(level.postsmoother, matrix, is_hermitian)
        has_stand_in |= any(each.is_stand_in for each in before + after)
        transfers = on_device(level.R), on_device(level.P)
        levels.append(Level(on_device(matrix), *transfers, steps(before), steps(after)))
    coarsest = on_device(_coarsest_inverse(hierarchy))
    forward, adjoint = (cycle_of(levels, coarsest, cycle, each) for each in (False, True))
    result = Operator(finest.shape, dtype, target, lambda _: forward, lambda _: adjoint)
    if has_stand_in and not is_hermitian:
        _check_convergence(levels[0].matrix, result)
    return result


def _is_hermitian(matrix: csr_array) -> bool:
    """Tell whether it is, but for rows that hold only a diagonal entry, as a boundary's do."""
    is_coupled = (matrix != 0).sum(axis=1).ravel() > 1
    x, y = np.random.default_rng(0).standard_normal((2, matrix.shape[0])) * np.asarray(is_coupled)
    images = matrix @ x, matrix @ y
    size = np.abs(images).max() * np.sqrt(matrix.shape[0])
    return bool(abs(np.vdot(y, images[0]) - np.vdot(images[1], x)) <= _MAX_ASYMMETRY * size)


def _check_convergence(A: Operator, cycle: Operator) -> None:
    """Refuse a cycle with which GMRES does not solve a random system that has a solution."""
    b = A.matvec(default_rng(0, device=A.device).standard_normal(A.shape[0]))
    rtol = float(np.finfo(A.dtype).eps) ** 0.5
    if gmres(A, xp.astype(b, A.dtype), M=cycle, rtol=rtol, maxiter=_TRIAL_CYCLES)[1]:
        raise ValueError(
            "Gauss-Seidel and SOR are serial, and with the smoother that stands in for them GMRES "
            "does not converge on this matrix, which is not symmetric. Use pyamg.air_solver, or "
            "build the hierarchy with presmoother and postsmoother 'jacobi': both run as they are"
        )


def _coarsest_inverse(hierarchy: MultilevelSolver) -> HostArray:
    matrix = hierarchy.levels[-1].A
    if (size := matrix.shape[0]) > _MAX_COARSE_SIZE:
        raise ValueError(
            f"the coarsest level has {size:,} unknowns, too many for a dense inverse; build the "
            f"hierarchy with more levels, down to at most {_MAX_COARSE_SIZE:,}"
        )
    units = np.eye(size, dtype=matrix.dtype)
    return np.stack([hierarchy.coarse_solver(matrix, unit) for unit in units], axis=1)

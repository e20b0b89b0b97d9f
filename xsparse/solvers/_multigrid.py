"""The cycle of an algebraic multigrid hierarchy that PyAMG built, on a device."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import DeviceLike, DType, HostArray, check_choice, recorded, resolve_device

from ..fusion import fuse
from ..random import default_rng
from ._arguments import working_dtype
from ._gmres import gmres
from ._jacobi import scaling
from ._linear_operator import LinearOperator, Product
from ._operators import Operator, matrix_product
from ._smoothers import Sweep, sweeps_of

if TYPE_CHECKING:
    from pyamg import MultilevelSolver
    from scipy.sparse import csr_array

_Builder: TypeAlias = Callable[[DType], Product]
_Steps: TypeAlias = list[tuple[_Builder, float]]

_COARSER_CYCLES = {"V": ["V"], "W": ["W", "W"], "F": ["F", "V"]}
_MAX_COARSE_SIZE = 4096  # Its inverse is kept dense.
_MAX_ASYMMETRY = 1e-6  # It allows for a matrix that was assembled in float32.
_TRIAL_CYCLES = 5  # Of GMRES, with 20 steps each.


class _Level(NamedTuple):
    matrix: _Builder
    restrict: _Builder
    prolong: _Builder
    before: _Steps
    after: _Steps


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
    check_choice(cycle := str(cycle).upper(), "cycle", *_COARSER_CYCLES)
    target, finest = resolve_device(device), hierarchy.levels[0].A
    dtype = working_dtype(target, finest.dtype)

    def on_device(part: HostArray | csr_array | None) -> _Builder:
        if part is None:
            return lambda _: lambda x: x
        part = part if isinstance(part, np.ndarray) else part.tocsr()
        array = xp.asarray(part.astype(dtype), device=target)
        return functools.cache(
            functools.partial(scaling if array.ndim == 1 else matrix_product, array)
        )

    def steps(sweeps: list[Sweep]) -> _Steps:
        scaled_by = [(on_device(each.scaling), each.weights) for each in sweeps]
        return [(scale, weight) for scale, weights in scaled_by for weight in weights]

    levels, is_hermitian, has_stand_in = [], _is_hermitian(finest.tocsr()), False
    for level in hierarchy.levels[:-1]:
        matrix = level.A.tocsr()
        before = sweeps_of(level.presmoother, matrix, is_hermitian)
        after = sweeps_of(level.postsmoother, matrix, is_hermitian)
        has_stand_in |= any(each.is_stand_in for each in before + after)
        transfers = on_device(level.R), on_device(level.P)
        levels.append(_Level(on_device(matrix), *transfers, steps(before), steps(after)))
    coarsest = on_device(_coarsest_inverse(hierarchy))
    apply = fuse(functools.partial(_cycle, levels, coarsest, cycle, None))
    result = Operator(finest.shape, dtype, target, lambda _: apply)
    if has_stand_in and not is_hermitian:
        _check_convergence(Operator(finest.shape, dtype, target, levels[0].matrix), result)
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


def _cycle(levels: list[_Level], coarsest: _Builder, kind: str, x: Array | None, b: Array) -> Array:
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
    coarse_b, (first, *others) = level.restrict(b.dtype)(residual(x)), _COARSER_CYCLES[kind]
    correction = _cycle(coarser, coarsest, first, None, coarse_b)
    for other in others if coarser else ():
        correction = _cycle(coarser, coarsest, other, correction, coarse_b)
    x = plus(x, level.prolong(b.dtype)(correction), 1.0)
    for scale, weight in level.after:
        x = plus(x, scale(b.dtype)(residual(x)), weight)
    return x

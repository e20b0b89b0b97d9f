"""Algebraic multigrid by smoothed aggregation, built and applied on the device."""

from __future__ import annotations

import functools
import itertools

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, DType, check_choice, recorded

from ..random import default_rng
from ..sparse import CsrArray, to_csr
from ._aggregation import aggregates, smoothed, strong_part, tentative_prolongator
from ._arguments import as_vectors, working_dtype
from ._cycles import COARSER_CYCLES, Level, cycle_of, part_of_cycle
from ._equilibration import equilibrated, real_diagonal
from ._iteration import read_ahead
from ._lanczos import plain_lanczos
from ._linear_operator import LinearOperator, Product
from ._operators import Operator, product
from ._probes import random_vector
from ._smoothers import RADIUS_MARGIN, chebyshev_weights
from ._subspaces import on_device
from ._vectors import conjugate

_MAX_COARSE_SIZE = 300  # Its inverse is kept dense.
_MAX_COARSE_SHARE = 0.9  # A level that would keep more of the unknowns is the last.
_LANCZOS_STEPS = 12
_DEGREE = 2
_ROUNDING_MARGIN = 8
_MAX_NULL_GAIN = 1e7  # More would magnify the rounding in a residual, and slow `cg`.


@recorded
def multigrid(A: ArrayLike, B: ArrayLike | None = None, *, cycle: str = "V") -> LinearOperator:
    """Make the preconditioner that applies one cycle of smoothed-aggregation multigrid.

    It suits diffusion, graph Laplacians and elasticity, where the steps of `cg` then grow little
    with the size. Only the coarsest level, of at most 300 unknowns, visits the host.

    Parameters
    ----------
    A
        A Hermitian array, dense or sparse, that is positive definite or semidefinite. If it is only
        nearly Hermitian, as when boundary rows have been replaced, solve with `gmres`.
    B
        ``(n,)`` or ``(n, k)``: the near-null space, of vectors that `A` takes almost to zero away
        from a boundary. By default the constant. For elasticity give the rigid motions.
    cycle
        ``"V"``, ``"W"`` or ``"F"``.

    Returns
    -------
    LinearOperator
        For a solver's `M`.

    Raises
    ------
    TypeError
        If `A` is not an array.
    ValueError
        As `fsai` does, or if `B` does not match `A`, is not finite or has a column of zeros.

    Notes
    -----
    On a mesh the levels take about three times the memory of `A`, and a cycle about six products
    with it. A cycle moves nothing to or from the host.

    Examples
    --------
    >>> line = xs.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (30, 30))
    >>> A = xs.kron(line, xs.eye(30)) + xs.kron(xs.eye(30), line)
    >>> xs.solvers.cg(A, xs.ones(900), rtol=1e-4, M=xs.solvers.multigrid(A), maxiter=12)[1]
    0
    """
    check_choice(cycle := str(cycle).upper(), "cycle", *COARSER_CYCLES)
    matrix, scales = equilibrated(A, "multigrid")
    B = _near_null_space(B, scales)
    dtype = working_dtype(
        matrix.device, matrix.dtype, xp.complex64 if B.dtype.kind == "c" else xp.float32
    )
    matrix, scaling = to_csr(xp.astype(matrix, dtype, copy=False)), part_of_cycle(scales)
    levels, coarsest = _hierarchy(matrix, xp.astype(B, dtype))

    def build(wanted: DType, is_adjoint: bool = False) -> Product:
        scale, inner = product(scaling, wanted), cycle_of(levels, coarsest, cycle, is_adjoint)
        return lambda x: scale(inner(scale(x)))

    build_adjoint = functools.partial(build, is_adjoint=True)
    return Operator(matrix.shape, dtype, matrix.device, build, build_adjoint)


def _near_null_space(given: ArrayLike | None, scales: Array) -> Array:
    """Return it for the scaled matrix, as columns whose largest elements are one."""
    B = (
        xp.ones_like(scales)
        if given is None
        else as_vectors(given, "B", scales.size, scales.device)
    )
    B = xp.astype(B[:, None] if B.ndim == 1 else B, working_dtype(B.device, B.dtype, scales.dtype))
    if not scales.size:
        return B
    B = B / scales[:, None]
    largest = xp.max(xp.abs(B), axis=0)
    if not (largest.size and xp.all(xp.isfinite(largest) & (largest > 0))):
        raise ValueError("B must be finite, and have at least one column and none of zeros")
    return B / largest


def _hierarchy(matrix: CsrArray, B: Array) -> tuple[list[Level], Operator]:
    """Coarsen a matrix with a unit diagonal. Return the levels, and what solves on the last.

    The tentative prolongators are orthonormal, so on every level what lies below `noise` may be
    rounding's. It is taken for a null space, as a Neumann problem has.
    """
    levels: list[Level] = []
    noise = _ROUNDING_MARGIN * float(np.finfo(matrix.dtype).eps)
    while (size := matrix.shape[0]) > _MAX_COARSE_SIZE:
        diagonal = real_diagonal(matrix)
        inverse = xp.where(diagonal > noise, 1 / diagonal, 0.0)
        operator, scaling = part_of_cycle(matrix), part_of_cycle(inverse)
        radius = _spectral_radius(product(operator, matrix.dtype), inverse, B[:, 0])
        steps = [(scaling, each) for each in chebyshev_weights(RADIUS_MARGIN * radius, _DEGREE)]
        labels, count = aggregates(strong := strong_part(matrix, inverse, B))
        if not 0 < count * B.shape[1] < _MAX_COARSE_SHARE * size:
            return levels, scaling
        tentative, B = tentative_prolongator(labels, count, B)
        prolong = smoothed(tentative, strong, 4 / 3 / radius * inverse)
        restrict = to_csr(conjugate(prolong.mT))
        levels.append(
            Level(operator, part_of_cycle(restrict), part_of_cycle(prolong), steps, steps)
        )
        matrix = to_csr(restrict @ (matrix @ prolong))
    return levels, part_of_cycle(_dense_inverse(matrix, noise))


def _spectral_radius(matvec: Product, inverse_diagonal: Array, like: Array) -> float:
    """Estimate that of the matrix over its diagonal, from below."""
    from scipy.linalg import eigvalsh_tridiagonal

    roots = xp.astype(xp.sqrt(inverse_diagonal), like.dtype)
    start = random_vector(default_rng(0, device=like.device), like)
    steps = plain_lanczos(lambda x: roots * matvec(roots * x), None, start)
    figures = [each for _, each in read_ahead(itertools.islice(steps, _LANCZOS_STEPS))]
    squares, diagonal = np.real(figures).T
    return max(float(eigvalsh_tridiagonal(diagonal, np.sqrt(squares[1:]))[-1]), 1.0)


def _dense_inverse(matrix: CsrArray, noise: float) -> Array:
    """Invert on the host. A null space counts as the lowest other mode, so the result is definite.

    With a smaller gain there, `lobpcg` would converge to that mode and miss the null space.
    """
    numbers = xp.to_numpy(matrix).astype(np.promote_types(matrix.dtype, np.float64))
    left, values, right = np.linalg.svd(numbers)
    is_null = values <= noise * values.max(initial=1.0)
    lowest = max(values[~is_null].min(initial=1.0), 1 / _MAX_NULL_GAIN)
    left[:, is_null], values[is_null] = right[is_null].conj().T, lowest
    return on_device(right.conj().T / values @ left.conj().T, matrix.dtype, matrix.device)

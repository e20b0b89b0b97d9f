"""The minimal residual method for Hermitian matrices (Paige and Saunders, 1975).

The Lanczos process runs ahead on the device. The host factorises its tridiagonal matrix, and the
iterates follow from that.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from array_api import Array
from array_api.extend import ArrayLike, recorded

from ..ops.vectors import combine, combine_and_square, combine_three, normalize, row_dots
from ._operators import MatrixLike, Product
from ._scalars import norm, ratio, read_ahead, rotation
from ._system import Callback, System, positive, tolerance


class _Iterate(NamedTuple):
    x: Array
    residual: float
    normal_residual: float  # The length of A @ r over that of r, one step earlier.
    matrix_norm: float
    condition: float


@recorded
def minres(
    A: MatrixLike,
    b: ArrayLike,
    x0: ArrayLike | str | None = None,
    *,
    rtol: float = 1e-5,
    shift: float = 0.0,
    maxiter: int | None = None,
    M: MatrixLike | None = None,
    callback: Callback | None = None,
    show: bool = False,
    check: bool = False,
) -> tuple[Array, int]:
    """Minimise ``norm(b - (A - shift * I) @ x)`` for a Hermitian `A`, definite or not.

    Parameters
    ----------
    A, b, x0, M, callback
        As for `cg`.
    rtol
        As in SciPy, it stops when the residual `r` has ``norm(r) <= rtol * norm(A) * norm(x)``, or
        for a singular matrix ``norm(A @ r) <= rtol * norm(A) * norm(r)``. If `A` is ill-conditioned
        that is far weaker than the test of `cg`. SciPy's estimate of ``norm(A)`` also counts the
        length of `b`. Here that can pass no residual above ``sqrt(rtol)`` times the first.
    shift
        A real number to subtract from the diagonal.
    maxiter
        The most steps. By default ``5 * n``.
    show
        Whether to print a line for each step.
    check
        Whether to test first that `A` and `M` are Hermitian.

    Returns
    -------
    x : Array
        ``(n,)``, on the operands' device.
    info : int
        0 if it converged. Otherwise `maxiter`, at once after a NaN or if rounding swamps `x`.

    Raises
    ------
    TypeError, ValueError
        As `cg` does, or if `M` proves indefinite or `check` fails.

    Notes
    -----
    A step takes one product with `A` and one with `M`. Memory is about two dozen vectors.

    Examples
    --------
    >>> A = xs.to_csr(xs.asarray([[1.0, 2.0], [2.0, -1.0]]))
    >>> x, info = xs.solvers.minres(A, [5.0, 0.0])
    >>> xs.to_numpy(x).round(3), info
    (array([1., 2.]), 0)
    """
    system, shift = System(A, b, x0, M), float(shift)
    rtol = max(tolerance(rtol, "rtol"), system.eps / 2)
    limit = positive(maxiter, "maxiter", 5 * system.size)

    def times(x: Array) -> Array:
        return combine(system.times(x), 1.0, x, -shift) if shift else system.times(x)

    def residual_of(x: Array) -> tuple[Array, float]:
        r = combine(system.b, 1.0, times(x), -1.0)
        return r, _length(row_dots(r, system.precondition(r)).item())

    x = system.start
    residual, first = residual_of(x)
    if not first or not math.isfinite(first):
        return system.answer(x), 0 if norm(residual) == 0 else limit
    if check:
        _check_hermitian(times, residual, "A", system.eps)
        _check_hermitian(system.precondition, residual, "M", system.eps)
    if show:
        print(f"{'step':>6} {'norm(r)':>10} {'norm(A)':>10} {'cond(A)':>10}")
    process = read_ahead(itertools.islice(_lanczos(times, system.precondition, residual), limit))
    for step, (now, (square,)) in enumerate(
        read_ahead(_iterates(process, x, first, system.eps)), 1
    ):
        if not math.isfinite(x_norm := math.sqrt(square.real)):
            break
        earlier, x, size = x, now.x, now.matrix_norm
        if show:
            print(f"{step:6} {now.residual * system.unit:10.3e} {size:10.3e} {now.condition:10.3e}")
        if callback is not None:
            callback(system.answer(x))
        if now.normal_residual <= rtol * size:
            # That speaks of the earlier iterate. If the matrix is singular, this one is noise.
            before, after = residual_of(earlier)[1], residual_of(x)[1]
            info = 0 if before <= 2 * first else limit
            return system.answer(x if after < before / 2 else earlier), info
        backward = size * x_norm if M is None else 0.0
        # SciPy's estimate of norm(A) counts the length of b, and mixes the norms of M. We stop
        # where it does, unless that alone would pass a long residual.
        scipys = rtol * math.hypot(size, first * system.unit) * x_norm
        allowed = max(rtol * backward, min(scipys, math.sqrt(rtol) * first))
        if system.eps * backward >= first:
            break
        if now.residual <= allowed:
            # The estimate is worthless if the matrix is not Hermitian after all.
            bound = 2 * allowed + system.eps ** (1 / 3) * first
            return system.answer(x), 0 if residual_of(x)[1] <= bound else limit
        if now.condition >= 0.1 / system.eps:
            break
    return system.answer(x), limit


def _length(square: complex) -> float:
    if square.real < 0:
        raise ValueError("indefinite preconditioner: M must be positive definite")
    return math.sqrt(square.real)


def _check_hermitian(times: Product, x: Array, name: str, eps: float) -> None:
    image = times(x)
    direct, turned = row_dots(image, image).item(), row_dots(x, times(image)).item()
    if abs(direct - turned) > abs(direct) * eps ** (1 / 3):
        raise ValueError(f"non-symmetric matrix: {name} must equal its conjugate transpose")


def _lanczos(
    times: Product, precondition: Product, residual: Array
) -> Iterator[tuple[Array, list[Array]]]:
    """Yield each Lanczos vector, with its diagonal entry and the square of the entry below."""
    improved, before = precondition(residual), None
    square, is_plain = row_dots(residual, improved), improved is residual
    while True:
        vector, beta = normalize(improved, square)
        dual = vector if is_plain else normalize(residual, square)[0]
        image = times(vector) if before is None else combine(times(vector), 1.0, before, -beta)
        alpha, before = row_dots(vector, image), dual
        if is_plain:
            improved, square = combine_and_square(image, 1.0, dual, -alpha)
        else:
            improved = precondition(residual := combine(image, 1.0, dual, -alpha))
            square = row_dots(residual, improved)
        yield vector, [alpha, square]


def _iterates(
    process: Iterator[tuple[Array, list[complex]]], x: Array, residual: float, eps: float
) -> Iterator[tuple[_Iterate, list[Array]]]:
    """Yield each iterate, with the square of its length. It ends when the process does."""
    cosine, sine, carried, far = -1.0, 0.0, 0.0, 0.0
    size, beta, largest, least = 0.0, 0.0, 0.0, math.inf
    direction = older = x  # Their first weights are zero.
    for vector, (diagonal, square) in process:
        alpha, above, beta = diagonal.real, beta, _length(square)
        size = math.hypot(size, alpha, above, beta)
        near, pending = cosine * carried + sine * alpha, sine * carried - cosine * alpha
        farther, far, carried = far, sine * beta, -cosine * beta
        normal_residual = math.hypot(pending, carried)
        cosine, sine, pivot = rotation(pending, beta)
        if pivot <= 10 * eps * size:  # The matrix is singular, and x is the best that there is.
            yield _Iterate(x, residual, 0.0, size, math.inf), [row_dots(x, x)]
            return
        earlier = older, -farther / pivot, direction, -near / pivot
        direction, older = combine_three(vector, 1 / pivot, *earlier), direction
        x, x_square = combine_and_square(x, 1.0, direction, cosine * residual)
        residual *= sine
        largest, least = max(largest, pivot), min(least, pivot)
        yield _Iterate(x, residual, normal_residual, size, ratio(largest, least)), [x_square]

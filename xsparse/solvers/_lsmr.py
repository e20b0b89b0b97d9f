"""LSMR (Fong and Saunders, 2011), with the paper's names for its scalars.

The Golub-Kahan process runs ahead on the device. The host factorises its bidiagonal matrix, and the
iterates follow from that.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import ArrayLike, recorded

from ..ops.vectors import combine, combine_and_square, normalize, row_dots
from ._operators import (
    MatrixLike,
    Product,
    adjoint_product,
    as_operator,
    as_vector,
    dense_on,
    device_of,
    product,
    working_dtype,
)
from ._scalars import norm, ratio, read_ahead, rotation, scaled, unit_of
from ._system import positive, tolerance

_OUT_OF_STEPS = 7


class _Iterate(NamedTuple):
    x: Array
    residual: float
    normal_residual: float
    matrix_norm: float
    condition: float


@recorded
def lsmr(
    A: MatrixLike,
    b: ArrayLike,
    damp: float = 0.0,
    atol: float = 1e-6,
    btol: float = 1e-6,
    conlim: float = 1e8,
    maxiter: int | None = None,
    show: bool = False,
    x0: ArrayLike | None = None,
) -> tuple[Array, int, int, float, float, float, float, float]:
    """Minimise ``norm(b - A @ x)**2 + damp**2 * norm(x - x0)**2``, for `A` of any shape and rank.

    Parameters
    ----------
    A
        ``(m, n)``: an array, or anything with a ``shape``, ``matvec`` and ``rmatvec``.
    b
        ``(m,)`` or ``(m, 1)``.
    damp
        The weight of the regularisation.
    atol, btol
        It stops when the residual `r` has ``norm(r) <= atol * norm(A) * norm(x) + btol * norm(b)``
        or ``norm(A.conj().T @ r) <= atol * norm(A) * norm(r)``.
    conlim
        It stops when its estimate of the condition number passes this. Zero turns that off.
    maxiter
        The most steps. By default ``min(m, n)``.
    show
        Whether to print a line for each step.
    x0
        The first guess. By default zero.

    Returns
    -------
    x : Array
        ``(n,)``, on the operands' device.
    istop : int
        Why it stopped. 0: the first guess is a solution. 1 or 2: the first or second test above
        held. 3: `conlim`. 4 to 6: the same three, at the dtype's precision. 7: `maxiter` or a NaN.
    itn : int
        The steps taken.
    normr, normar, norma, conda, normx : float
        Estimates of the lengths of `r` and ``A.conj().T @ r``, of the norm and condition number of
        `A`, and of the length of `x`.

    Raises
    ------
    TypeError, ValueError
        As `cg` does, or if `A` has no adjoint.

    Notes
    -----
    A step takes one product with `A` and one with its adjoint. Memory is about two dozen vectors,
    and the transpose of a sparse `A`.

    Examples
    --------
    >>> A = xs.to_csr(xs.asarray([[1.0, 0.0], [1.0, 0.0], [0.0, 2.0]]))
    >>> x, istop, *_ = xs.solvers.lsmr(A, [0.0, 2.0, 4.0])
    >>> xs.to_numpy(x).round(3), istop
    (array([1., 2.]), 2)
    """
    device = device_of(A, b, x0)
    b = dense_on(device, b)
    matrix = as_operator(A, "A", device, b.dtype)
    b = as_vector(xp.reshape(b, -1) if b.size in (1, *b.shape) else b, "b", matrix.shape[0], device)
    guess = None if x0 is None else as_vector(x0, "x0", matrix.shape[1], device)
    dtype = working_dtype(device, *(each.dtype for each in (matrix, b, guess) if each is not None))
    atol, btol, conlim = tolerance(atol, "atol"), tolerance(btol, "btol"), float(conlim)
    limit, eps = positive(maxiter, "maxiter", min(matrix.shape)), float(np.finfo(dtype).eps) / 2
    times, adjoint = product(matrix, dtype), adjoint_product(matrix, dtype)

    unit = unit_of(b := xp.astype(b, dtype, copy=False))
    b_norm = norm(u := scaled(b, 1 / unit))
    x = xp.zeros(matrix.shape[1], dtype=dtype, device=device)
    if guess is not None and b_norm:
        x = scaled(xp.astype(guess, dtype, copy=False), 1 / unit)
        u = combine(u, 1.0, times(x), -1.0)
    process = read_ahead(itertools.islice(_golub_kahan(times, adjoint, u), limit + 1))
    v, (beta, alpha) = next(process)
    now = _Iterate(x, beta.real, alpha.real * beta.real, alpha.real, 1.0)
    stop, taken, x_norm = _OUT_OF_STEPS if now.normal_residual else 0, 0, norm(x)
    if show:
        print(f"{'step':>6} {'norm(r)':>10} {'norm(Ar)':>10} {'norm(A)':>10} {'cond(A)':>10}")
    iterates = _iterates(process, x, v, alpha.real, beta.real, float(damp))
    for latest, (square,) in read_ahead(iterates) if stop else ():
        now, x_norm, taken = latest, math.sqrt(square.real), taken + 1
        if show:
            figures = now.residual * unit, now.normal_residual * unit, *now[3:]
            print(f"{taken:6}", *(f"{figure:10.3e}" for figure in figures))
        if not all(map(math.isfinite, (x_norm, now.residual, now.matrix_norm))):
            break
        reach = now.matrix_norm * x_norm
        slope = ratio(now.normal_residual, now.matrix_norm * now.residual)
        tests = [
            now.residual <= btol * b_norm + atol * reach,
            slope <= atol,
            0 < conlim <= now.condition,
            now.residual <= eps * (b_norm + reach),
            slope <= eps,
            now.condition >= 1 / eps,
        ]
        if any(tests):
            stop = tests.index(True) + 1
            break
    lengths = now.residual * unit, now.normal_residual * unit
    return scaled(now.x, unit), stop, taken, *lengths, now.matrix_norm, now.condition, x_norm * unit


def _golub_kahan(times: Product, adjoint: Product, u: Array) -> Iterator[tuple[Array, list[Array]]]:
    """Yield each right vector, with the lengths that the left one and it were divided by."""
    u, beta = normalize(u, row_dots(u, u))
    v, alpha = normalize(v := adjoint(u), row_dots(v, v))
    while True:
        yield v, [beta, alpha]
        u, beta = normalize(*combine_and_square(times(v), 1.0, u, -alpha))
        v, alpha = normalize(*combine_and_square(adjoint(u), 1.0, v, -beta))


def _iterates(
    process: Iterator[tuple[Array, list[complex]]],
    x: Array,
    h: Array,
    alpha: float,
    beta: float,
    damp: float,
) -> Iterator[tuple[_Iterate, list[Array]]]:
    """Yield each iterate, with the square of its length. It ends when the process does."""
    h_bar, alpha_bar, zeta_bar, zeta = h, alpha, alpha * beta, 0.0
    rho, rho_bar, c_bar, s_bar = 1.0, 1.0, 1.0, 0.0
    size, largest, least = 0.0, 0.0, math.inf
    residual = _ResidualLength(beta)
    for v, (left, right) in process:
        size = math.hypot(size, alpha, left.real)
        beta, alpha, last_rho, last_rho_bar = left.real, right.real, rho, rho_bar
        c_hat, s_hat, alpha_hat = rotation(alpha_bar, damp)
        c, s, rho = rotation(alpha_hat, beta)
        theta, alpha_bar = s * alpha, c * alpha
        theta_bar, pivot = s_bar * rho, c_bar * rho
        c_bar, s_bar, rho_bar = rotation(pivot, theta)
        if not rho_bar:
            return
        zeta, zeta_bar = c_bar * zeta_bar, -s_bar * zeta_bar

        h_bar = combine(h, 1.0, h_bar, -theta_bar / last_rho_bar * rho / last_rho)
        x, square = combine_and_square(x, 1.0, h_bar, zeta / rho / rho_bar)
        h = combine(v, 1.0, h, -theta / rho)

        length = residual.advance((c_hat, s_hat), (c, s), theta_bar, rho_bar, zeta)
        condition = ratio(max(largest, pivot), min(least, pivot))
        largest, least = max(largest, rho_bar), min(least, rho_bar)
        yield _Iterate(x, length, abs(zeta_bar), size, condition), [square]


class _ResidualLength:
    """The recurrence that gives the residual's length without forming the residual."""

    def __init__(self, beta: float) -> None:
        self.beta_ddot, self.beta_dot, self.rho_dot = beta, 0.0, 1.0
        self.tau_tilde = self.theta_tilde = self.zeta = self.damped = 0.0

    def advance(
        self,
        damping: tuple[float, float],
        turn: tuple[float, float],
        theta_bar: float,
        rho_bar: float,
        zeta: float,
    ) -> float:
        """Take a step's two rotations and its entries of the second factor."""
        self.damped = math.hypot(self.damped, damping[1] * self.beta_ddot)
        beta_acute = damping[0] * self.beta_ddot
        beta_hat, self.beta_ddot = turn[0] * beta_acute, -turn[1] * beta_acute
        c, s, rho_tilde = rotation(self.rho_dot, theta_bar)
        self.tau_tilde = ratio(self.zeta - self.theta_tilde * self.tau_tilde, rho_tilde)
        self.theta_tilde, self.rho_dot, self.zeta = s * rho_bar, c * rho_bar, zeta
        self.beta_dot = c * beta_hat - s * self.beta_dot
        tau_dot = ratio(zeta - self.theta_tilde * self.tau_tilde, self.rho_dot)
        return math.hypot(self.damped, self.beta_dot - tau_dot, self.beta_ddot)

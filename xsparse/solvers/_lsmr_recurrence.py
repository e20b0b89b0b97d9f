"""The recurrences of LSMR (Fong and Saunders, 2011), with the paper's names for its scalars.

The Golub-Kahan process runs ahead on the device. The host factorises its bidiagonal matrix, and the
iterates follow from that.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from array_api import Array

from ..fusion import fuse
from ..fusion.internal import traced
from ._linear_operator import Product
from ._scalars import coefficient, givens, ratio
from ._vectors import normalized, real_dot, unit_pair


class Iterate(NamedTuple):
    """An iterate, with the norms of ``r`` and ``A^H r``, and estimates for `A`."""

    x: Array
    residual: float
    normal_residual: float
    matrix_norm: float
    condition: float
    x_norm: float = 0.0


def golub_kahan(matvec: Product, rmatvec: Product, u: Array) -> Iterator[tuple[Array, list[Array]]]:
    """Yield each right vector, with the lengths that the left one and it were divided by."""
    u, _, beta, _ = unit_pair(u, u)
    image = rmatvec(u)
    v, _, alpha, _ = unit_pair(image, image)
    while True:
        yield v, [beta, alpha]
        u, beta = _unit_difference(matvec(v), alpha, u)
        v, alpha = _unit_difference(rmatvec(u), beta, v)


@traced
def _unit_difference(x: Array, weight: Array, y: Array) -> tuple[Array, ...]:
    x = x - weight * y
    return normalized(x, real_dot(x, x))


@fuse
def _moved(
    x: Array, h: Array, h_bar: Array, v: Array, weights: tuple[float, float, float]
) -> tuple[Array, Array, Array, Array]:
    """Return the next iterate and directions, and the iterate's squared length."""
    of_h_bar, length, of_h = [coefficient(each, x.dtype) for each in weights]
    h_bar = h - of_h_bar * h_bar
    x = x + length * h_bar
    return x, v - of_h * h, h_bar, real_dot(x, x)


def lsmr_iterates(
    process: Iterator[tuple[Array, list[complex]]],
    x: Array,
    h: Array,
    alpha: float,
    beta: float,
    damp: float,
) -> Iterator[tuple[Iterate, list[Array]]]:
    """Yield each iterate, with the square of its length. It ends when the process does."""
    h_bar, alpha_bar, zeta_bar, zeta = h, alpha, alpha * beta, 0.0
    rho, rho_bar, c_bar, s_bar = 1.0, 1.0, 1.0, 0.0
    size, largest, least = 0.0, 0.0, math.inf
    residual = _ResidualLength(beta)
    for v, (left, right) in process:
        size = math.hypot(size, alpha, left.real)
        beta, alpha, last_rho, last_rho_bar = left.real, right.real, rho, rho_bar
        c_hat, s_hat, alpha_hat = givens(alpha_bar, damp)
        c, s, rho = givens(alpha_hat, beta)
        theta, alpha_bar = s * alpha, c * alpha
        theta_bar, pivot = s_bar * rho, c_bar * rho
        c_bar, s_bar, rho_bar = givens(pivot, theta)
        if not rho_bar:
            return
        zeta, zeta_bar = c_bar * zeta_bar, -s_bar * zeta_bar

        weights = theta_bar / last_rho_bar * rho / last_rho, zeta / rho / rho_bar, theta / rho
        x, h, h_bar, square = _moved(x, h, h_bar, v, weights)

        length = residual.advance((c_hat, s_hat), (c, s), theta_bar, rho_bar, zeta)
        condition = ratio(max(largest, pivot), min(least, pivot))
        largest, least = max(largest, rho_bar), min(least, rho_bar)
        yield Iterate(x, length, abs(zeta_bar), size, condition), [square]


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
        c, s, rho_tilde = givens(self.rho_dot, theta_bar)
        self.tau_tilde = ratio(self.zeta - self.theta_tilde * self.tau_tilde, rho_tilde)
        self.theta_tilde, self.rho_dot, self.zeta = s * rho_bar, c * rho_bar, zeta
        self.beta_dot = c * beta_hat - s * self.beta_dot
        tau_dot = ratio(zeta - self.theta_tilde * self.tau_tilde, self.rho_dot)
        return math.hypot(self.damped, self.beta_dot - tau_dot, self.beta_ddot)

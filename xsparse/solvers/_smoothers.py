"""PyAMG's smoothers, each as a few steps ``x += weight * scaling @ (b - A @ x)``.

Jacobi's and the polynomial ones are that exactly. A Gauss-Seidel sweep is serial, so another stands
in: for a Hermitian matrix, Chebyshev's polynomial of the Jacobi iteration (Adams and others, 2003).
That polynomial is large off the real axis, so any other matrix gets damped Jacobi steps.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from array_api.extend import HostArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SERIAL = ("gauss_seidel", "block_gauss_seidel", "sor")
_DEGREES = {"forward": 2, "backward": 2, "symmetric": 3}
_LOWER_BOUND = 1 / 8  # The polynomial is small from this fraction of the largest eigenvalue up.
_POWER_STEPS = 15
RADIUS_MARGIN = 1.1  # The power method approaches the spectral radius from below.
_MAX_JACOBI_WEIGHT = 0.8


class Sweep(NamedTuple):
    """Steps that share a scaling: a diagonal, or a matrix of diagonal blocks."""

    scaling: HostArray | csr_array
    weights: list[float]
    is_stand_in: bool = False


def sweeps_of(
    smoother: Callable[..., object], matrix: csr_array, is_hermitian: bool
) -> list[Sweep]:
    """Read what one of PyAMG's smoothers does to a level with this matrix."""
    if isinstance(smoother, functools.partial):
        name, settings = smoother.func.__name__, smoother.keywords
    else:
        name = getattr(smoother, "__name__", repr(smoother))
        settings = (
            dict(inspect.getclosurevars(smoother).nonlocals) if inspect.isroutine(smoother) else {}
        )
    repeats: int = settings.get("iterations", 1)
    if name == "none":
        return []
    if name == "richardson":
        return [Sweep(np.ones(matrix.shape[0]), [float(settings["omega"])] * repeats)]
    if name == "chebyshev":
        roots = np.roots([*-settings["coefficients"], 1.0]).real
        return [Sweep(np.ones(matrix.shape[0]), (1 / roots).tolist() * repeats)]
    scaling = _inverse_diagonal(matrix, settings.get("Dinv"))
    if name in ("jacobi", "block_jacobi"):
        return [Sweep(scaling, [float(np.real(settings["omega"]))] * repeats)]
    if name in ("cf_jacobi", "fc_jacobi"):
        sweeps = []
        for kind in name[:2]:
            is_own = np.isin(np.arange(len(scaling)), settings[f"{kind.upper()}pts"])
            weights = [float(settings["omega"])] * settings[f"{kind}_iterations"]
            sweeps.append(Sweep(scaling * is_own, weights))
        return sweeps * repeats
    if name in _SERIAL:
        radius, degree = _spectral_radius(matrix, scaling), _DEGREES[settings["sweep"]]
        if is_hermitian:
            weights = chebyshev_weights(radius, degree)
        else:
            weights = [min(4 / 3 / radius, _MAX_JACOBI_WEIGHT)] * (degree + 1)
        return [Sweep(scaling, weights * repeats, is_stand_in=True)]
    raise ValueError(
        f"the smoother {name} cannot run on a device; build the hierarchy with presmoother and "
        "postsmoother 'jacobi', 'chebyshev' or 'gauss_seidel'"
    )


def _inverse_diagonal(matrix: csr_array, blocks: HostArray | None) -> HostArray | csr_array:
    if blocks is not None:
        from scipy.sparse import bsr_array

        return bsr_array((blocks, np.arange(len(blocks)), np.arange(len(blocks) + 1))).tocsr()
    diagonal = matrix.diagonal()
    return np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal != 0)


def _spectral_radius(matrix: csr_array, scaling: HostArray | csr_array) -> float:
    """Estimate the radius of ``scaling @ matrix`` from above, by the power method."""
    x, radius = np.random.default_rng(0).standard_normal(matrix.shape[0]), 1.0
    for _ in range(_POWER_STEPS):
        image = matrix @ (x / radius)
        x = scaling * image if scaling.ndim == 1 else scaling @ image
        radius = math.sqrt(np.sum(np.abs(x) ** 2)) or 1.0
    return RADIUS_MARGIN * radius


def chebyshev_weights(radius: float, degree: int) -> list[float]:
    """Return the steps' weights for a scaled matrix whose eigenvalues lie in ``[0, radius]``."""
    nodes = np.polynomial.chebyshev.chebpts1(degree)
    roots = radius * (1 + _LOWER_BOUND + (1 - _LOWER_BOUND) * nodes) / 2
    return [1 / float(each) for each in roots]

"""A cheap test for eigenvalues that a search missed: plain Lanczos steps, which keep no basis.

The steps define orthonormal polynomials. The sum of their squares at a point is at most the inverse
of the start's weight on eigenvectors there (the Christoffel function). A random start has a weight
of about ``1 / n`` on each eigenvector, so a sum far above `n` rules one out.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np

from array_api import Array
from array_api.extend import HostArray

from ._iteration import read_ahead
from ._lanczos import plain_lanczos
from ._linear_operator import Product

# A point is cleared when its sum passes n / _MIN_WEIGHT. An eigenvector escapes only if the start's
# weight on it is below _MIN_WEIGHT / n, which has a probability of about sqrt(_MIN_WEIGHT).
_MIN_WEIGHT = 1e-10
_MAX_STEPS = 2000


def may_have_missed(
    matvec: Product,
    mass: Product | None,
    start: Array,
    points: HostArray,
    is_wanted: Callable[[HostArray], HostArray],
    noise: float,
) -> bool:
    """Tell whether a deflated operator may still have a wanted eigenvalue, as at one of `points`.

    `start` is random, and deflated too. A coefficient below `noise` is taken as zero.
    """
    from scipy.linalg import eigvalsh_tridiagonal

    if not points.size:
        return False
    diagonal: list[float] = []
    below: list[float] = []
    term, previous, sums = np.ones_like(points), np.zeros_like(points), np.zeros_like(points)
    steps = plain_lanczos(matvec, mass, start)
    for _, (square, alpha) in read_ahead(itertools.islice(steps, _MAX_STEPS)):
        beta = math.sqrt(abs(square)) if diagonal else 1.0
        if not math.isfinite(abs(square) + abs(alpha)):
            return True
        if diagonal and beta <= noise:  # The steps span an invariant subspace.
            break
        diagonal.append(alpha.real)
        below.append(beta)
        with np.errstate(over="ignore"):
            sums += (latest := term / beta) ** 2
            if not (is_open := sums < start.size / _MIN_WEIGHT).any():
                break
            latest = np.where(is_open, latest, 0.0)
            term, previous = (points - alpha.real) * latest - beta * previous * is_open, latest
    else:
        return True
    # Past a copy the sums grow again, since `points` are rounded, but by then it is a Ritz value.
    return bool(is_wanted(eigvalsh_tridiagonal(diagonal, below[1:])).any())

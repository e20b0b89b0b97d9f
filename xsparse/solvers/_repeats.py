"""A cheap test for further copies of eigenvalues: plain Lanczos steps, which keep no basis.

The steps define orthonormal polynomials. The sum of their squares at a point is at most the inverse
of the start's weight on eigenvectors there, and a random start has about ``1 / n`` on each.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from array_api import Array
from array_api.extend import HostArray

from ..ops.vectors import combine, normalize, row_dots
from ._basis import Basis
from ._operators import Product
from ._scalars import read_ahead

_UNLIKELY = 1e-4  # A start has this share of its usual weight on a vector once in a hundred times.
_MOST_STEPS = 1000  # After a search that is slower still, rounding has had time to bring copies in.


def may_repeat(
    times: Product,
    found: Basis,
    start: Array,
    values: HostArray,
    is_wanted: Callable[[HostArray], HostArray],
) -> bool:
    """Tell whether one of `values`, or another wanted one, may have a vector outside `found`."""
    if not values.size:
        return False
    diagonal: list[float] = []
    below: list[float] = []
    noise = np.finfo(start.dtype).eps * np.abs(values).max()
    scaled, last, sums = np.ones_like(values), np.zeros_like(values), np.zeros_like(values)
    for _, (square, alpha) in read_ahead(
        itertools.islice(_steps(times, found, start), _MOST_STEPS)
    ):
        beta = math.sqrt(abs(square)) if diagonal else 1.0
        if diagonal and not beta > noise:  # The steps span an invariant subspace.
            break
        diagonal.append(alpha.real)
        below.append(beta)
        latest = scaled / beta
        sums += latest**2
        is_open = sums < start.size / _UNLIKELY
        if not is_open.any():
            break
        scaled, last = is_open * ((values - alpha.real) * latest - beta * last), latest
    # Past a copy the sums grow again, since `values` are rounded, but by then it is an estimate.
    return bool(is_wanted(np.linalg.eigvalsh(np.diag(diagonal) + np.diag(below[1:], -1))).any())


def _steps(times: Product, found: Basis, x: Array) -> Iterator[tuple[None, list[Array]]]:
    """Yield the square of each vector's length before it is scaled, and its diagonal entry."""
    before = None
    while True:
        x, _ = found.project_out(x, 0, len(found.rows))
        dual = x if found.metric is None else found.metric(x)
        vector, beta = normalize(x, square := row_dots(x, dual))
        dual = vector if dual is x else normalize(dual, square)[0]
        x = times(vector) if before is None else combine(times(vector), 1.0, before, -beta)
        alpha = row_dots(dual, x)
        x, before = combine(x, 1.0, vector, -alpha), vector
        yield None, [square, alpha]

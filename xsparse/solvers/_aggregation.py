"""The prolongator of smoothed aggregation (Vanek, Mandel and Brezina, 1996).

Aggregates grow around a maximal distance-2 independent set (Bell, Dalton and Olson, 2012). Its
rounds are passes over the graph, in which no work-item waits for another.
"""

from __future__ import annotations

import numpy as np

import array_api as xp
from array_api import Array

from ..fusion import fuse
from ..ops.reductions import reduce_segments
from ..ops.segments import lengths
from ..random import default_rng
from ..sparse import CsrArray, csr, to_csr
from ._equilibration import rows_of, scaled_values, without_zeros
from ._vectors import conjugate, quotient

# Of the strongest in a row. On thin cells, bilinear elements have a quarter in the weak direction.
_MIN_STRENGTH = 0.3
_ROUNDING_MARGIN = 1000
_ROOT, _EXCLUDED = 2**62, -1  # The priorities lie between these.


@fuse
def strong_part(matrix: CsrArray, inverse_diagonal: Array, B: Array) -> CsrArray:
    """Move the entries that do not tie two unknowns together to the diagonal.

    The product with `B` stays as it was. That cannot be had for several columns, so then every
    entry counts as strong.
    """
    if B.shape[1] > 1:
        return matrix
    b, rows, columns = B[:, 0], rows_of(matrix), matrix.indices
    signed = quotient(b, xp.abs(b)) * xp.sqrt(inverse_diagonal)
    strengths = -xp.real(scaled_values(matrix, rows, conjugate(signed), signed))
    limits = _MIN_STRENGTH * _row_maxima(matrix, strengths, 0.0)
    least = xp.minimum(xp.take(limits, rows), xp.take(limits, columns))
    is_kept = ((strengths > 0) & (strengths >= least)) | (is_diagonal := rows == columns)
    lumped = quotient(matrix.with_values(xp.where(is_kept, 0, matrix.values)) @ b, b)
    values = matrix.values + xp.where(is_diagonal, xp.take(lumped, rows), 0)
    return without_zeros(matrix, xp.where(is_kept, values, 0))


def _row_maxima(matrix: CsrArray, values: Array, least: float) -> Array:
    return xp.maximum(reduce_segments(values[:, None], matrix.indptr, "max")[:, 0], least)


def aggregates(graph: CsrArray) -> tuple[Array, int]:
    """Return each unknown's aggregate, or -1 if it is tied to no other, and their number."""
    size, device = graph.shape[0], graph.device

    def spread(x: Array) -> Array:
        return xp.maximum(x, _row_maxima(graph, xp.take(x, graph.indices), _EXCLUDED))

    # The generator hashes each place, alike on every device. The place itself breaks ties.
    hashes = default_rng(0, device=device).integers(_ROOT // size, size=size)
    states = xp.where(
        lengths(graph.indptr) > 1, hashes * size + xp.arange(size, device=device), _EXCLUDED
    )
    is_open = states != _EXCLUDED
    while xp.any(is_open):
        states, is_open = _decided(states, spread(spread(states)))
    is_root = states == _ROOT
    counts = xp.cumulative_sum(xp.astype(is_root, xp.int64))
    near = spread(xp.where(is_root, counts - 1, _EXCLUDED))
    return xp.where(near >= 0, near, spread(near)), int(counts[-1])


@fuse
def _decided(states: Array, highest: Array) -> tuple[Array, Array]:
    """Make a root of each unknown that is first within two steps, and exclude those near a root."""
    is_open = (states > _EXCLUDED) & (states < _ROOT)
    is_first, is_beaten = is_open & (highest == states), is_open & (highest == _ROOT)
    states = xp.where(is_first, _ROOT, xp.where(is_beaten, _EXCLUDED, states))
    return states, is_open & ~(is_first | is_beaten)


def tentative_prolongator(labels: Array, count: int, B: Array) -> tuple[CsrArray, Array]:
    """Factorise each aggregate's rows of `B` as ``Q @ R``. Return all the `Q`, and all the `R`.

    A column that depends on those before it, within an aggregate, leaves an empty column.
    """
    (size, width), device = B.shape, B.device
    B, labels = xp.where(labels[:, None] >= 0, B, 0), xp.maximum(labels, 0)

    def sums(x: Array) -> Array:
        return xp.scatter_reduce(x, labels, count)

    Q, R = xp.zeros_like(B), xp.zeros((count, width, width), dtype=B.dtype, device=device)
    floors = _ROUNDING_MARGIN * float(np.finfo(B.dtype).eps) * xp.sqrt(sums(xp.abs(B) ** 2))
    for place in range(width):
        x = B[:, place]
        for _ in range(2 if place else 0):  # Classical Gram-Schmidt, twice.
            parts = sums(conjugate(Q) * x[:, None])
            x = x - xp.sum(Q * xp.take(parts, labels, axis=0), axis=1)
            R[:, :, place] += parts
        length = xp.sqrt(sums(xp.abs(x) ** 2))
        length = xp.where(length > floors[:, place], length, 0.0)
        Q[:, place], R[:, place, place] = x * xp.take(quotient(1.0, length), labels), length
    columns = labels[:, None] * width + xp.arange(width, device=device)
    offsets = xp.arange(size + 1, device=device) * width
    full = csr(offsets, xp.reshape(columns, (-1,)), xp.reshape(Q, (-1,)), (size, count * width))
    return without_zeros(full, full.values), xp.reshape(R, (count * width, width))


def smoothed(tentative: CsrArray, strong: CsrArray, weights: Array) -> CsrArray:
    """Apply a step of Jacobi's iteration, with these `weights` for its rows, to each column."""
    step = strong.with_values(strong.values * xp.take(weights, rows_of(strong)))
    return to_csr(tentative - step @ tentative)

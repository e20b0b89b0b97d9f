"""An orthonormal basis on the device, which grows by classical Gram-Schmidt done twice."""

from __future__ import annotations

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import HostArray

from ..ops.vectors import add_rows, normalize, row_dots
from ._operators import Product


class Basis:
    """Rows that are orthonormal in the inner product ``x.conj() @ metric(y)``, or the plain one."""

    def __init__(self, count: int, like: Array, metric: Product | None = None) -> None:
        self.rows = xp.empty((count, like.size), dtype=like.dtype, device=like.device)
        self.outside: Basis | None = None  # Other rows, which new ones are made orthogonal to.
        self.metric = metric
        self._duals = self.rows if metric is None else xp.empty_like(self.rows)

    def project_out(self, x: Array, start: int, stop: int) -> tuple[Array, Array]:
        """Return `x` without its parts along some rows, and the sizes of those parts."""
        if start == stop:
            return x, x[:0]
        parts = row_dots(self._duals[start:stop, :], x)
        return add_rows(self.rows[start:stop, :], -parts, x), parts

    def put(self, place: int, x: Array) -> Array:
        """Store `x` at unit length, and return the square of the length that it had."""
        dual = x if self.metric is None else self.metric(x)
        square = row_dots(x, dual)
        self.rows[place, :] = normalize(x, square)[0]
        if self.metric is not None:
            self._duals[place, :] = normalize(dual, square)[0]
        return square

    def extend(self, place: int, x: Array, start: int = 0) -> list[Array]:
        """Store what is new in `x`, which but for rounding has no part along rows before `start`.

        Return the parts that each pass removed, and the square of what was left.
        """
        x, parts = self.project_out(x, start, place)
        if self.outside is not None:
            x, _ = self.outside.project_out(x, 0, len(self.outside.rows))
        x, corrections = self.project_out(x, 0, place)
        return [parts, corrections, self.put(place, x)]

    def combinations(self, weights: HostArray, base: Array | None = None) -> Array:
        """Return ``base + weights @ rows``, of as many rows as there are weights."""
        return add_rows(self.rows[: weights.shape[-1], :], self._sent(weights), base)

    def shrink(self, weights: HostArray) -> None:
        """Keep some orthonormal combinations of all rows but the last, and then the last."""
        kept, count = weights.shape
        sent = self._sent(weights)
        for rows in [self.rows] if self.metric is None else [self.rows, self._duals]:
            rows[:kept, :] = add_rows(rows[:count, :], sent, None)
            rows[kept, :] = rows[count, :]

    def _sent(self, weights: HostArray) -> Array:
        with np.errstate(over="ignore"):
            return xp.asarray(weights.astype(self.rows.dtype), device=self.rows.device)

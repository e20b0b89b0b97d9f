"""An orthonormal basis on the device, which grows by classical Gram-Schmidt done twice."""

from __future__ import annotations

import numpy as np

import array_api as xp
from array_api import Array
from array_api.extend import HostArray

from ..fusion import fuse
from ..ops.vectors import add_rows, row_dots
from ._linear_operator import Product
from ._vectors import conjugate, unit_pair


class Basis:
    """Rows that are orthonormal in the inner product ``x.conj() @ mass(y)``, or the plain one.

    If `like` is a block, each row is one, and each of its columns has a basis of its own.
    """

    def __init__(self, count: int, like: Array, mass: Product | None = None) -> None:
        self.rows = xp.empty((count, *like.shape), dtype=like.dtype, device=like.device)
        self.locked: Basis | None = None  # Other rows, which new ones are made orthogonal to.
        self.mass = mass
        self._duals = self.rows if mass is None else xp.empty_like(self.rows)

    def project_out(self, x: Array, start: int, stop: int) -> tuple[Array, Array]:
        """Return `x` without its parts along some rows, and the sizes of those parts."""
        if start == stop:
            return x, x[:0]
        rows, duals = self.rows[start:stop, ...], self._duals[start:stop, ...]
        parts = row_dots(duals, x) if x.ndim == 1 else _block_dots(duals, x)
        return _added(rows, -parts, x), parts

    def put(self, place: int, x: Array) -> Array:
        """Store `x` at unit length, and return the square of the length that it had."""
        unit, dual, _, square = unit_pair(x, x if self.mass is None else self.mass(x))
        self.rows[place, ...] = unit
        if self.mass is not None:
            self._duals[place, ...] = dual
        return square

    def extend(self, place: int, x: Array, start: int = 0) -> list[Array]:
        """Store what is new in `x`, which but for rounding has no part along rows before `start`.

        Return the parts that each pass removed, and the square of what was left. Parts along
        `locked` count with the second pass, and come before its own.
        """
        x, parts = self.project_out(x, start, place)
        if self.locked is not None:
            x, outside = self.locked.project_out(x, 0, len(self.locked.rows))
        x, corrections = self.project_out(x, 0, place)
        if self.locked is not None:
            corrections = xp.concat([outside, corrections])
        return [parts, corrections, self.put(place, x)]

    def extended(self, vectors: list[Array]) -> Basis:
        """Return a basis of these rows, and after them of what is new in each of `vectors`."""
        if not vectors:
            return self
        count = len(self.rows)
        result = Basis(count + len(vectors), vectors[0], self.mass)
        result.rows[:count, :] = self.rows
        if self.mass is not None:
            result._duals[:count, :] = self._duals
        for place, vector in enumerate(vectors, count):
            result.extend(place, vector)
        return result

    def combinations(self, weights: HostArray, base: Array | None = None) -> Array:
        """Return ``base + weights @ rows``, of as many rows as there are weights."""
        count = len(weights) if self.rows.ndim == 3 else weights.shape[-1]
        return _added(self.rows[:count, ...], self._on_device(weights), base)

    def shrink(self, weights: HostArray) -> None:
        """Keep some orthonormal combinations of all rows but the last, and then the last."""
        kept, count = weights.shape
        sent = self._on_device(weights)
        for rows in [self.rows] if self.mass is None else [self.rows, self._duals]:
            rows[:kept, :] = add_rows(rows[:count, :], sent, None)
            rows[kept, :] = rows[count, :]

    def _on_device(self, weights: HostArray) -> Array:
        with np.errstate(over="ignore"):
            return xp.asarray(weights.astype(self.rows.dtype), device=self.rows.device)


def _added(rows: Array, weights: Array, base: Array | None) -> Array:
    return add_rows(rows, weights, base) if rows.ndim == 2 else _added_blocks(rows, weights, base)


@fuse
def _block_dots(rows: Array, x: Array) -> Array:
    return xp.sum(conjugate(rows) * x, axis=1)


@fuse
def _added_blocks(rows: Array, weights: Array, base: Array | None) -> Array:
    total = xp.sum(weights[:, None, :] * rows, axis=0)
    return total if base is None else base + total


def orthogonality_error(rows: Array, mass: Product | None) -> float:
    """Wait for the largest element of the rows' Gram matrix less the identity."""
    if not (count := len(rows)):
        return 0.0
    gram = xp.stack([row_dots(rows, row if mass is None else mass(row)) for row in rows])
    return float(np.abs(xp.to_numpy(gram) - np.eye(count)).max())

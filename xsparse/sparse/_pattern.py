"""The stored coordinates of a sparse array: canonical, immutable, and shared between arrays."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, Self

import numpy as np

import array_api as xp
from array_api import Array, Device
from array_api.backend import Segments
from array_api.extend import DType, read_only

from ..ops.gathering import take_rows
from ..ops.keys import join_keys, split_keys, unravel
from ..ops.merging import merge
from ..ops.ordering import keep_keys


class Pattern(ABC):
    """A set of positions in `grid`, the extents of the sparse axes, in row-major order."""

    grid: tuple[int, ...]

    @property
    @abstractmethod
    def nnz(self) -> int:
        """The number of positions."""

    @abstractmethod
    def keys(self) -> Array:
        """Return the positions as linear keys."""

    @abstractmethod
    def segments(self) -> Segments[Array]:
        """Return the positions in the form that a merge takes, at no cost."""

    @classmethod
    @abstractmethod
    def from_keys(cls, keys: Array, grid: tuple[int, ...]) -> Self:
        """Make a pattern from keys that increase strictly."""

    @abstractmethod
    def from_segments(self, segments: Segments[Array]) -> Self:
        """Make a pattern on the same grid from what a merge gave."""

    @abstractmethod
    def keep(self, places: Array) -> Self:
        """Make the pattern of the entries at `places`, which increase strictly."""

    @abstractmethod
    def to_device(self, device: Device) -> Self:
        """Copy the pattern to another device."""


class CooPattern(Pattern):
    """One int64 key per entry. Coordinates are derived, so sorting and merging move one array."""

    def __init__(self, keys: Array, grid: tuple[int, ...]) -> None:
        self.grid = check_grid(grid)
        self._keys = keys
        self._indices: Array | None = None
        # What others work out from these positions: it cannot go stale, and it dies with them.
        self.derived: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return CooPattern, (self._keys, self.grid)

    @property
    def nnz(self) -> int:
        return self._keys.shape[0]

    @property
    def indices(self) -> Array:
        """The read-only ``(len(grid), nnz)`` coordinates."""
        # Not `cached_property`: Python 3.11's holds a lock, which a fork can leave held for ever.
        if self._indices is None:
            self._indices = read_only(unravel(self._keys, self.grid))
        return self._indices

    def keys(self) -> Array:
        return self._keys

    def segments(self) -> Segments[Array]:
        return one_run(self._keys)

    @classmethod
    def from_keys(cls, keys: Array, grid: tuple[int, ...]) -> Self:
        return cls(keys, grid)

    def from_segments(self, segments: Segments[Array]) -> Self:
        return type(self)(segments.keys, self.grid)

    def keep(self, places: Array) -> Self:
        return type(self)(take_rows(self._keys, places), self.grid)

    def to_device(self, device: Device) -> Self:
        return type(self)(self._keys.to_device(device), self.grid)


class CsrPattern(Pattern):
    """A run of columns per row, the rows of every batch item in one sequence."""

    def __init__(self, rows: Segments[Array], grid: tuple[int, ...]) -> None:
        self.grid = check_grid(grid)
        self._rows = rows

    @property
    def nnz(self) -> int:
        return self._rows.keys.shape[0]

    def keys(self) -> Array:
        return join_keys(self._rows, self.grid[-1])

    def segments(self) -> Segments[Array]:
        return self._rows

    @classmethod
    def from_keys(cls, keys: Array, grid: tuple[int, ...]) -> Self:
        return cls(split_keys(keys, math.prod(grid[:-1]), grid[-1], column_dtype(grid[-1])), grid)

    def from_segments(self, segments: Segments[Array]) -> Self:
        return type(self)(segments, self.grid)

    def keep(self, places: Array) -> Self:
        return type(self)(keep_keys(self._rows, places), self.grid)

    def to_device(self, device: Device) -> Self:
        return type(self)(Segments(*(part.to_device(device) for part in self._rows)), self.grid)


def check_grid(grid: tuple[int, ...]) -> tuple[int, ...]:
    """Return `grid`, or raise if its keys would not fit in 64 bits."""
    if math.prod(extent or 1 for extent in grid) >= 2**63:
        raise ValueError(
            f"the axes {grid} span 2**63 positions or more, which a 64-bit key cannot "
            "number; use a smaller shape"
        )
    return grid


def column_dtype(columns: int) -> DType:
    """Return the narrowest index type for CSR columns. It depends on the shape alone."""
    return np.dtype(np.int32 if columns < 2**31 else np.int64)


def one_run(keys: Array) -> Segments[Array]:
    """Present increasing keys as a single run."""
    return Segments(xp.asarray([0, keys.size], dtype=xp.int64, device=keys.device), keys)


def unite(left: Array, right: Array) -> Array:
    """Return the union of two sets of increasing keys."""
    return merge(one_run(left), one_run(right))[0].keys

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

from ..ops.gathering import repeat_rows, take_rows
from ..ops.keys import join_keys, regrid, row_major, split_keys, unravel
from ..ops.lookups import keep_marked, search_rows
from ..ops.merging import merge
from ..ops.ordering import search_sorted, sorted_runs
from ..ops.segments import count_up, lengths
from ..ops.selection import keep_rows


class Pattern(ABC):
    """A set of positions in `grid`, the extents of the sparse axes, in row-major order."""

    def __init__(self, grid: tuple[int, ...]) -> None:
        self.grid = check_grid(grid)
        # What others work out from these positions: it cannot go stale, and it dies with them.
        self.derived: dict[Hashable, Any] = {}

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

    @abstractmethod
    def rank(self, keys: Array) -> Array:
        """Count the positions before each key, which may be the grid's size."""

    @abstractmethod
    def find(self, keys: Array) -> Array:
        """Return the entry at each key, or -1."""

    @abstractmethod
    def key_of(self, entry: Array) -> Array:
        """Return the key of the entry that a 0-d int64 array numbers."""

    def between(self, start: int, stop: int) -> tuple[int, int]:
        """Return the range of entries in a range of keys."""
        if stop - start == math.prod(self.grid):
            return 0, self.nnz
        first, last = xp.to_numpy(self.rank(self._on_device(start, stop))).tolist()
        return first, last

    def entry_at(self, key: int) -> int:
        """Do `find` for one key."""
        return int(xp.to_numpy(self.find(self._on_device(key)))[0])

    def _on_device(self, *keys: int) -> Array:
        return xp.asarray(np.array(keys, np.int64), device=self.segments().keys.device)

    @abstractmethod
    def weighted(self, weights: tuple[int, ...]) -> Array:
        """Return the weighted sum of each position's coordinates, as int32 or int64."""

    @classmethod
    @abstractmethod
    def from_keys(cls, keys: Array, grid: tuple[int, ...]) -> Self:
        """Make a pattern from keys that increase strictly."""

    @abstractmethod
    def from_segments(self, segments: Segments[Array]) -> Self:
        """Make a pattern on the same grid from what a merge gave."""

    @abstractmethod
    def keep(self, mask: Array) -> Self:
        """Make the pattern of the entries that a mask marks."""

    @abstractmethod
    def to_device(self, device: Device) -> Self:
        """Copy the pattern to another device."""


class CooPattern(Pattern):
    """One int64 key per entry. Coordinates are derived, so sorting and merging move one array."""

    def __init__(self, keys: Array, grid: tuple[int, ...]) -> None:
        super().__init__(grid)
        self._keys = keys
        self._indices: Array | None = None
        self._run: Segments[Array] | None = None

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

    def as_rows(self) -> CsrPattern:
        """Return a matrix's positions as CSR, which is kept for the next product or subscript."""
        if CsrPattern not in self.derived:
            self.derived[CsrPattern] = CsrPattern.from_keys(self._keys, self.grid)
        rows: CsrPattern = self.derived[CsrPattern]
        return rows

    def transposed(self) -> tuple[CooPattern, Array]:
        """Do as `CsrPattern.transposed` does."""
        rows, order = self.as_rows().transposed()
        return CooPattern(rows.keys(), rows.grid), order

    def keys(self) -> Array:
        return self._keys

    def segments(self) -> Segments[Array]:
        if self._run is None:
            self._run = one_run(self._keys)
        return self._run

    def rank(self, keys: Array) -> Array:
        return search_sorted(self._keys, keys)

    def find(self, keys: Array) -> Array:
        return find_keys(self._keys, keys)

    def key_of(self, entry: Array) -> Array:
        return take_rows(self._keys, entry[None])[0, ...]

    def weighted(self, weights: tuple[int, ...]) -> Array:
        if weights == (0, 1) and CsrPattern in self.derived:
            return self.as_rows().segments().keys
        axes = zip(self.grid, weights, row_major(self.grid), strict=True)
        is_same = all(extent == 1 or given == own for extent, given, own in axes)
        return self._keys if is_same else regrid(self._keys, self.grid, weights)

    @classmethod
    def from_keys(cls, keys: Array, grid: tuple[int, ...]) -> Self:
        return cls(keys, grid)

    def from_segments(self, segments: Segments[Array]) -> Self:
        return type(self)(segments.keys, self.grid)

    def keep(self, mask: Array) -> Self:
        return type(self)(keep_rows(self._keys, mask), self.grid)

    def to_device(self, device: Device) -> Self:
        return type(self)(self._keys.to_device(device), self.grid)


class CsrPattern(Pattern):
    """A run of columns per row, the rows of every batch item in one sequence."""

    def __init__(self, rows: Segments[Array], grid: tuple[int, ...]) -> None:
        super().__init__(grid)
        self._rows = rows

    def __reduce__(self) -> tuple[object, ...]:
        return CsrPattern, (self._rows, self.grid)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Read the pickles that hold the attributes themselves."""
        CsrPattern.__init__(self, state["_rows"], state["grid"])

    @property
    def nnz(self) -> int:
        return self._rows.keys.shape[0]

    def transposed(self) -> tuple[CsrPattern, Array]:
        """Return a matrix's transposed pattern, and where its entries are here. Both are kept."""
        if "transposed" not in self.derived:
            (offsets, columns), (height, width) = self._rows, self.grid
            order, starts = sorted_runs(columns, width)
            numbers = xp.astype(count_up(height, offsets), column_dtype(height), copy=False)
            rows = Segments(starts, take_rows(repeat_rows(numbers, lengths(offsets)), order))
            order = xp.astype(order, column_dtype(self.nnz), copy=False)
            self.derived["transposed"] = CsrPattern(rows, (width, height)), order
        found: tuple[CsrPattern, Array] = self.derived["transposed"]
        return found

    def keys(self) -> Array:
        return join_keys(self._rows, self.grid[-1])

    def segments(self) -> Segments[Array]:
        return self._rows

    def rank(self, keys: Array) -> Array:
        if not self.nnz:
            return xp.zeros_like(keys)
        return search_rows(self._rows, self.grid[-1], keys, False)

    def find(self, keys: Array) -> Array:
        if not self.nnz:
            return xp.full_like(keys, -1)
        return search_rows(self._rows, self.grid[-1], keys, True)

    def key_of(self, entry: Array) -> Array:
        (offsets, columns), entry = self._rows, entry[None]
        keys = search_sorted(offsets[1:], entry + 1) * self.grid[-1] + take_rows(columns, entry)
        return keys[0, ...]

    def weighted(self, weights: tuple[int, ...]) -> Array:
        (offsets, columns), (*leading, last) = self._rows, weights
        if last == 1 and not any(leading):
            return columns
        if weights == row_major(self.grid) or not self.nnz:
            return self.keys()
        rows = regrid(count_up(offsets.size - 1, offsets), self.grid[:-1], tuple(leading))
        sums = repeat_rows(rows, lengths(offsets))
        return sums + xp.astype(columns, xp.int64) * last if last else sums

    @classmethod
    def from_keys(cls, keys: Array, grid: tuple[int, ...]) -> Self:
        return cls(split_keys(keys, math.prod(grid[:-1]), grid[-1], column_dtype(grid[-1])), grid)

    def from_segments(self, segments: Segments[Array]) -> Self:
        return type(self)(segments, self.grid)

    def keep(self, mask: Array) -> Self:
        return type(self)(keep_marked(self._rows, mask), self.grid)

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


def check_csr_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return `shape`, or raise if CSR cannot hold it."""
    if len(shape) not in (2, 3):
        raise ValueError(
            f"CSR needs shape (rows, columns) or (batch, rows, columns), got {shape}; use COO"
        )
    return shape


def column_dtype(columns: int) -> DType:
    """Return the narrowest index type for CSR columns. It depends on the shape alone."""
    return np.dtype(np.int32 if columns < 2**31 else np.int64)


def one_run(keys: Array) -> Segments[Array]:
    """Present increasing keys as a single run."""
    return Segments(xp.asarray([0, keys.size], dtype=xp.int64, device=keys.device), keys)


def find_keys(keys: Array, queries: Array) -> Array:
    """Return the place of each query among increasing `keys`, or -1."""
    if keys.size == 0:
        return xp.full_like(queries, -1)
    places = xp.minimum(search_sorted(keys, queries), keys.size - 1)
    return xp.where(take_rows(keys, places) == queries, places, -1)


def unite(left: Array, right: Array) -> Array:
    """Return the union of two sets of increasing keys."""
    return merge(one_run(left), one_run(right))[0].keys

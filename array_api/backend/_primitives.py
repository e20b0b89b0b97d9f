"""The operations of a backend as the methods of one object."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Generic

import numpy as np

from ._structures import Buffer, Pairs, Segments, Window


class Primitives(ABC, Generic[Buffer]):
    """Another way to supply operations: as methods with their names, on buffers.

    These fourteen are required. A method named after any other operation of `xsparse.ops` replaces
    its composed form, or declines a call by returning ``NotImplemented``. Nothing checks those
    names, so a new backend should use `implements`.
    """

    @abstractmethod
    def extrema(self, index: Buffer) -> tuple[int, int]:
        """Do the operation `extrema`."""

    @abstractmethod
    def prefix_sum(self, counts: Buffer) -> Buffer:
        """Do the operation `prefix_sum`."""

    @abstractmethod
    def compact(self, rows: Buffer, mask: Buffer) -> Buffer:
        """Do the operation `compact`."""

    @abstractmethod
    def positions(self, mask: Buffer) -> Buffer:
        """Do the operation `positions`."""

    @abstractmethod
    def expand(self, blocks: Buffer, counts: Buffer | int) -> Buffer:
        """Do the operation `expand`."""

    @abstractmethod
    def gather(self, blocks: Buffer, index: Buffer, fill: np.generic | None = None) -> Buffer:
        """Do the operation `gather`."""

    @abstractmethod
    def scatter(self, rows: Buffer, index: Buffer, size: int, fill: np.generic) -> Buffer:
        """Do the operation `scatter`."""

    @abstractmethod
    def sort_keys(self, keys: Buffer, bound: int) -> tuple[Buffer, Buffer]:
        """Do the operation `sort_keys`."""

    @abstractmethod
    def search_sorted(self, keys: Buffer, queries: Buffer) -> Buffer:
        """Do the operation `search_sorted`."""

    @abstractmethod
    def merge(
        self, left: Segments[Buffer], right: Segments[Buffer]
    ) -> tuple[Segments[Buffer], Buffer, Buffer]:
        """Do the operation `merge`."""

    @abstractmethod
    def segment_reduce(
        self, rows: Buffer, offsets: Buffer, reduction: str, initial: np.generic
    ) -> Buffer:
        """Do the operation `segment_reduce`."""

    @abstractmethod
    def neighbour_pairs(self, keys: Buffer, shifts: tuple[int, ...]) -> Pairs[Buffer]:
        """Do the operation `neighbour_pairs`."""

    @abstractmethod
    def window_pairs(
        self, keys: Buffer, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
    ) -> tuple[Pairs[Buffer], Buffer]:
        """Do the operation `window_pairs`."""

    @abstractmethod
    def gather_multiply_add(
        self,
        features: Buffer,
        weights: Buffer,
        bias: Buffer | None,
        pairs: Pairs[Buffer],
        sites: int,
    ) -> Buffer:
        """Do the operation `gather_multiply_add`."""

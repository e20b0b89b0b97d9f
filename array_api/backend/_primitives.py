"""The operations of a backend as the methods of one object."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Generic

import numpy as np

from ._structures import BufferT, Pairs, Segments, Window


class Primitives(ABC, Generic[BufferT]):
    """Another way to supply operations: as methods with their names, on buffers.

    These fourteen are required. A method named after any other operation of `xsparse.ops` replaces
    its composed form, or declines a call by returning ``NotImplemented``. Nothing checks those
    names, so a new backend should use `implements`.
    """

    @abstractmethod
    def extrema(self, index: BufferT) -> tuple[int, int]:
        """Do the operation `extrema`.

        Parameters
        ----------
        index
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        tuple[int, int]
            What the operation returns.
        """

    @abstractmethod
    def prefix_sum(self, counts: BufferT) -> BufferT:
        """Do the operation `prefix_sum`.

        Parameters
        ----------
        counts
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        Buffer
            What the operation returns.
        """

    @abstractmethod
    def compact(self, rows: BufferT, mask: BufferT) -> BufferT:
        """Do the operation `compact`.

        Parameters
        ----------
        rows, mask
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        Buffer
            What the operation returns.
        """

    @abstractmethod
    def positions(self, mask: BufferT) -> BufferT:
        """Do the operation `positions`.

        Parameters
        ----------
        mask
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        Buffer
            What the operation returns.
        """

    @abstractmethod
    def expand(self, blocks: BufferT, counts: BufferT | int) -> BufferT:
        """Do the operation `expand`.

        Parameters
        ----------
        blocks, counts
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        Buffer
            What the operation returns.
        """

    @abstractmethod
    def gather(self, blocks: BufferT, index: BufferT, fill: np.generic | None = None) -> BufferT:
        """Do the operation `gather`.

        Parameters
        ----------
        blocks, index, fill
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        Buffer
            What the operation returns.
        """

    @abstractmethod
    def scatter(self, rows: BufferT, index: BufferT, size: int, fill: np.generic) -> BufferT:
        """Do the operation `scatter`.

        Parameters
        ----------
        rows, index, size, fill
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        Buffer
            What the operation returns.
        """

    @abstractmethod
    def sort_keys(self, keys: BufferT, bound: int) -> tuple[BufferT, BufferT]:
        """Do the operation `sort_keys`.

        Parameters
        ----------
        keys, bound
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        tuple[Buffer, Buffer]
            What the operation returns.
        """

    @abstractmethod
    def search_sorted(self, keys: BufferT, queries: BufferT) -> BufferT:
        """Do the operation `search_sorted`.

        Parameters
        ----------
        keys, queries
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        Buffer
            What the operation returns.
        """

    @abstractmethod
    def merge(
        self, left: Segments[BufferT], right: Segments[BufferT]
    ) -> tuple[Segments[BufferT], BufferT, BufferT]:
        """Do the operation `merge`.

        Parameters
        ----------
        left, right
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        tuple[Segments[Buffer], Buffer, Buffer]
            What the operation returns.
        """

    @abstractmethod
    def segment_reduce(
        self, rows: BufferT, offsets: BufferT, reduction: str, initial: np.generic
    ) -> BufferT:
        """Do the operation `segment_reduce`.

        Parameters
        ----------
        rows, offsets, reduction, initial
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        Buffer
            What the operation returns.
        """

    @abstractmethod
    def neighbour_pairs(self, keys: BufferT, shifts: tuple[int, ...]) -> Pairs[BufferT]:
        """Do the operation `neighbour_pairs`.

        Parameters
        ----------
        keys, shifts
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        Pairs[Buffer]
            What the operation returns.
        """

    @abstractmethod
    def window_pairs(
        self, keys: BufferT, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
    ) -> tuple[Pairs[BufferT], BufferT]:
        """Do the operation `window_pairs`.

        Parameters
        ----------
        keys, grid, window, out_grid
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        tuple[Pairs[Buffer], Buffer]
            What the operation returns.
        """

    @abstractmethod
    def gather_multiply_add(
        self,
        features: BufferT,
        weights: BufferT,
        bias: BufferT | None,
        pairs: Pairs[BufferT],
        sites: int,
    ) -> BufferT:
        """Do the operation `gather_multiply_add`.

        Parameters
        ----------
        features, weights, bias, pairs, sites
            As for the operation, with a contiguous buffer for each array.

        Returns
        -------
        Buffer
            What the operation returns.
        """

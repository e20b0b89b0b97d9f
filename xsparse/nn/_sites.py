"""A layer's sites with the order of the caller's rows, and the kernel map between two such."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from array_api import Array
from array_api.backend import Pairs

from ..ops.gathering import scatter, take_rows
from ..ops.reductions import Reduction, reduce_segments
from ..ops.segments import count_up, segment_numbers
from ..sparse.internal import CooPattern


class Sites:
    """A pattern, and which of the caller's rows lie at each of its sites.

    Attributes
    ----------
    size
        The number of rows that the kernels see.
    order
        The rows by site, or None if they are sorted and unique.
    offsets
        Where each site's rows start in that order, or None if each has one.
    derived
        What layers work out from these rows. It dies with them.
    spreads_copies
        Whether `spread` only copies rows, so that a bias and an activation may come before it.
    """

    spreads_copies = True

    def __init__(
        self, pattern: CooPattern, order: Array | None = None, offsets: Array | None = None
    ) -> None:
        keys = pattern.keys()
        self.pattern, self.size, self.device = pattern, keys.size, keys.device
        self.derived: dict[Hashable, Any] = {}
        self.order, self.offsets, self._places = order, offsets, None
        if order is not None:
            numbers = count_up(self.size, order) if offsets is None else segment_numbers(offsets)
            self._places = scatter(numbers[:, None], order, order.size, np.int64(0))[:, 0]

    def firsts(self) -> Array:
        """Return the number of each site's first row."""
        if self.order is None:
            return count_up(self.size, self.pattern.keys())
        return self.order if self.offsets is None else take_rows(self.order, self.offsets[:-1])

    def collect(self, rows: Array, reduction: Reduction = "sum") -> Array:
        """Turn the caller's rows into a row per site."""
        rows = rows if self.order is None else take_rows(rows, self.order)
        return rows if self.offsets is None else reduce_segments(rows, self.offsets, reduction)

    def spread(self, rows: Array) -> Array:
        """Give each of the caller's rows that of its site: the transpose of `collect`."""
        return rows if self._places is None else take_rows(rows, self._places)


class KernelMap(NamedTuple):
    """A layer's input and output sites, and the pairs of them that each tap joins."""

    inputs: Sites
    pairs: Pairs[Array]
    outputs: Sites

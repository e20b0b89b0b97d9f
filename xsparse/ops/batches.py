"""Arithmetic, on the host, on the offsets of a batch whose items have unequal numbers of rows."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Offsets: TypeAlias = NDArray[np.int64]
"""On the host, ``items + 1`` row numbers from zero. Items may be empty, and there may be none."""


def items_of(*offsets: Offsets) -> Iterator[tuple[tuple[int, int], ...]]:
    """Yield, for each item, where it starts and stops by each of `offsets`."""
    return zip(*(itertools.pairwise(each.tolist()) for each in offsets), strict=True)


def longest(offsets: Offsets) -> int:
    """Count the rows of the longest item."""
    return int(np.diff(offsets).max(initial=0))


def pair_count(offsets: Offsets, others: Offsets) -> int:
    """Count the pairs of a row from each batch that are in the same item."""
    return int(np.diff(offsets) @ np.diff(others))


def block_offsets(offsets: Offsets, size: int) -> Offsets:
    """Cut each item into blocks of `size` rows and a last shorter one, and number the blocks."""
    return np.cumulative_sum(-(-np.diff(offsets) // size), include_initial=True)


def heap_offsets(leaf_offsets: Offsets) -> Offsets:
    """Give each item room for a binary heap over its leaves, rounded up to a power of two."""
    leaves = np.diff(leaf_offsets)
    heights = np.frexp(leaves - 1)[1].astype(np.int64)
    return np.cumulative_sum(np.where(leaves > 0, 2 << heights, 0), include_initial=True)

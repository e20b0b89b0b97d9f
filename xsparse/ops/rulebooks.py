"""Finding the pairs of sites that a kernel joins."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Pairs, Window, operation, primitive
from array_api.extend import HostArray

from .gathering import take_rows
from .segments import ranges


@primitive
def neighbour_pairs(keys: Array, shifts: tuple[int, ...]) -> Pairs[Array]:
    """Find, for each tap, every ``keys[source] == keys[target] + shifts[tap]``.

    Parameters
    ----------
    keys
        1-D int64, not negative and strictly increasing. There are fewer than 2**31, perhaps none.
    shifts
        One per tap. They increase strictly and equal their own negated reverse, so the middle tap
        is the identity and the halves mirror each other. No sum overflows.

    Returns
    -------
    Pairs
        With ``len(shifts)`` taps, any of which may be empty.
    """


@operation
def pairs_onto(keys: Array, out_keys: Array, shifts: tuple[int, ...], bound: int) -> Pairs[Array]:
    """Find, for each tap, every ``keys[source] == out_keys[target] + shifts[tap]``.

    Parameters
    ----------
    keys, out_keys
        1-D int64, not negative and strictly increasing. Together there are fewer than 2**31, and
        either may be empty.
    shifts
        One per tap, at least one, in any order.
    bound
        Below 2**61. It exceeds every key and every shift, and any sum of the two, in size.

    Returns
    -------
    Pairs
        With ``len(shifts)`` taps, any of which may be empty.
    """
    # The outputs follow the inputs in one list of keys, and each tap reaches back to those.
    joined = xp.concat([keys, out_keys + bound])
    pairs = pairs_within(joined, tuple(shift - bound for shift in shifts))
    return pairs._replace(targets=pairs.targets - keys.size)


@primitive
def window_pairs(
    keys: Array, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
) -> tuple[Pairs[Array], Array]:
    """Find the output sites whose window holds an input site, and the pairs that join them.

    Along each axis ``input == output * stride - padding + tap * dilation``.

    Parameters
    ----------
    keys
        1-D int64, not negative and strictly increasing. There are fewer than 2**31, perhaps none.
        They are row-major in `grid`.
    grid
        The input's (N, D, H, W).
    window
        The kernel's geometry along D, H and W.
    out_grid
        The output's (N, D, H, W). Outputs beyond it are left out. Both grids have fewer than 2**63
        positions.

    Returns
    -------
    pairs
        Pairs: With taps row-major over ``window.size``. Sources are places in `keys`, and targets
        in `reached`.
    reached
        Array: The output sites' int64 keys in `out_grid`, strictly increasing.
    """


def pairs_within(keys: Array, shifts: tuple[int, ...]) -> Pairs[Array]:
    """Do `neighbour_pairs` for any shifts."""
    if shifts == (0,):  # A search would make the host wait for a size that it knows.
        each = xp.arange(keys.size, dtype=xp.int32, device=keys.device)
        return Pairs(each, each, (0, keys.size))
    symmetric = tuple(sorted({0, *shifts, *map(operator.neg, shifts)}))
    pairs = neighbour_pairs(keys, symmetric)
    return pairs if shifts == symmetric else select_taps(pairs, np.searchsorted(symmetric, shifts))


def select_taps(pairs: Pairs[Array], taps: HostArray) -> Pairs[Array]:
    """Return the pairs of some taps, in that order."""
    starts, counts = np.array(pairs.starts)[taps], np.diff(pairs.starts)[taps]
    table = xp.asarray(np.stack([starts, counts]), dtype=xp.int64, device=pairs.sources.device)
    order, _ = ranges(table[0, :], table[1, :])
    sources, targets = take_rows(pairs.sources, order), take_rows(pairs.targets, order)
    return Pairs(sources, targets, (0, *np.cumsum(counts).tolist()))


def swapped(pairs: Pairs[Array]) -> Pairs[Array]:
    """Return the pairs that lead from a layer's outputs back to its inputs."""
    return Pairs(pairs.targets, pairs.sources, pairs.starts)


def each_tap(pairs: Pairs[Array]) -> Iterator[tuple[Array, Array]]:
    """Yield the sources and targets of each tap."""
    for start, stop in itertools.pairwise(pairs.starts):
        yield pairs.sources[start:stop], pairs.targets[start:stop]

"""Finding the pairs of sites that a kernel joins."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from array_api import Array
from array_api.backend import Pairs, Window, primitive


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


def swapped(pairs: Pairs[Array]) -> Pairs[Array]:
    """Return the pairs that lead from a layer's outputs back to its inputs."""
    return Pairs(pairs.targets, pairs.sources, pairs.starts)


def each_tap(pairs: Pairs[Array]) -> Iterator[tuple[Array, Array]]:
    """Yield the sources and targets of each tap."""
    for start, stop in itertools.pairwise(pairs.starts):
        yield pairs.sources[start:stop], pairs.targets[start:stop]

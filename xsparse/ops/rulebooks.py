"""Finding the pairs of sites that a kernel joins."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from array_api import Array
from array_api.backend import Pairs, Window, primitive


@primitive
def neighbour_pairs(keys: Array, shifts: tuple[int, ...]) -> Pairs[Array]:
    """Find, for each tap, every ``keys[source] == keys[target] + shifts[tap]``.

    `keys` increases strictly, and no sum overflows. `shifts` increases strictly and equals its
    own negated reverse, so the middle tap is the identity and the halves mirror each other.
    """


@primitive
def window_pairs(
    keys: Array, grid: tuple[int, ...], window: Window, out_grid: tuple[int, ...]
) -> tuple[Pairs[Array], Array]:
    """Find the output sites whose window holds an input site, and the pairs that join them.

    `keys` increases strictly, row-major in the (N, D, H, W) `grid`; so do the returned keys in
    `out_grid`. Taps are row-major over ``window.size``, and along each axis
    ``input == output * stride - padding + tap * dilation``.
    """


def swapped(pairs: Pairs[Array]) -> Pairs[Array]:
    """Return the pairs that lead from a layer's outputs back to its inputs."""
    return Pairs(pairs.targets, pairs.sources, pairs.starts)


def each_tap(pairs: Pairs[Array]) -> Iterator[tuple[Array, Array]]:
    """Yield the sources and targets of each tap."""
    for start, stop in itertools.pairwise(pairs.starts):
        yield pairs.sources[start:stop], pairs.targets[start:stop]

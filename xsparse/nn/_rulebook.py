"""Rulebooks: which input site feeds which output site, found once per set of sites."""

from __future__ import annotations

import itertools
import math

import numpy as np

import array_api as xp
from array_api import Array
from array_api._kernels import primitives
from array_api._keys import regrid, row_major
from array_api._profile import recorded
from array_api._router import check_same_device
from array_api.backend import Pairs, Window

from ..sparse import CooArray
from ..sparse._pattern import CooPattern, check_grid
from ..sparse._segments import count_up, repeat_rows
from ._geometry import PerAxis, centred, check_site_count, check_sites, make_window, output_grid


class Rulebook:
    """The pairs of sites that a kernel joins. Make one with `build_rulebook`."""

    __slots__ = ("__weakref__", "_device", "_inputs", "_outputs", "_pairs", "_subm", "_window")

    def __init__(self, sites: CooPattern, window: Window, submanifold: bool) -> None:
        keys = sites.keys()
        self._device = keys.device
        self._window = window
        self._subm = submanifold
        # `sites` will hold this rulebook. Holding it in turn would delay freeing both.
        self._inputs = self._outputs = CooPattern(keys, sites.grid)
        if submanifold:
            self._pairs = _neighbours(sites, window)
        else:
            grid = check_grid(output_grid(sites.grid, window))
            self._pairs, reached = primitives(keys).window_pairs(keys, sites.grid, window, grid)
            check_site_count(reached.size)
            self._outputs = CooPattern(reached, grid)

    @property
    def pairs(self) -> Array:
        """``(3, n)`` int64: kernel offset, input site and output site, sorted in that order."""
        sources, targets, starts = self._pairs
        offsets = repeat_rows(count_up(len(starts) - 1, sources), self.counts)
        return xp.stack([offsets, xp.astype(sources, xp.int64), xp.astype(targets, xp.int64)])

    @property
    def counts(self) -> Array:
        """The number of pairs for each kernel offset, row-major over the kernel."""
        return xp.asarray(np.diff(self._pairs.starts), dtype=xp.int64, device=self._device)

    @property
    def out_indices(self) -> Array:
        """The read-only ``(4, sites)`` coordinates of the output sites, sorted."""
        return self._outputs.indices

    @property
    def out_shape(self) -> tuple[int, ...]:
        """The output's (N, D, H, W)."""
        return self._outputs.grid

    def __repr__(self) -> str:
        return (
            f"<Rulebook: {_describe(self._window, self._subm)}; {self._inputs.nnz} sites to "
            f"{self._outputs.nnz} by {self._pairs.starts[-1]} pairs, device='{self._device}'>"
        )


@recorded
def build_rulebook(
    x: CooArray,
    kernel_size: PerAxis,
    *,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    submanifold: bool = False,
) -> Rulebook:
    """Find the pairs of sites that a kernel joins.

    Layers do this themselves, once for all arrays that share their coordinates, so call it only to
    look at the pairs or to choose when the search happens.

    Parameters
    ----------
    x
        COO of shape ``(N, D, H, W, C)`` with ``sparse_dim`` 4.
    kernel_size, stride, padding, dilation
        One integer, or one for each of D, H and W.
    submanifold
        Whether it is for `subm_conv3d` rather than `conv3d`.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [1, 2]], [[1.0], [2.0]], (1, 1, 1, 4, 1))
    >>> xs.to_numpy(xs.nn.build_rulebook(x, (1, 1, 3), submanifold=True).pairs)
    array([[0, 1, 1, 2],
           [0, 0, 1, 1],
           [1, 0, 1, 0]])
    """
    window = make_window(kernel_size, stride, padding, dilation)
    return find_rulebook(check_sites(x), window, bool(submanifold), None)


def find_rulebook(x: CooArray, window: Window, submanifold: bool, given: object) -> Rulebook:
    """Return the user's rulebook once it is checked, or else the one kept with `x`'s sites."""
    sites = x._pattern
    if submanifold:
        window = centred(window)
    if given is None:
        if (window, submanifold) not in sites.derived:
            sites.derived.setdefault((window, submanifold), Rulebook(sites, window, submanifold))
        given = sites.derived[window, submanifold]
    if not isinstance(given, Rulebook):
        raise TypeError(f"rulebook must come from build_rulebook, got {type(given).__name__}")
    check_same_device(x.device, given._device)
    if (given._window, given._subm) != (window, submanifold):
        raise ValueError(
            f"the rulebook is for a {_describe(given._window, given._subm)}, but this layer has a "
            f"{_describe(window, submanifold)}; build another or leave it out"
        )
    if not _same_sites(given._inputs, sites):
        raise ValueError(
            f"the rulebook was built for other sites ({given._inputs.nnz} in {given._inputs.grid}; "
            f"x has {sites.nnz} in {sites.grid}); build another or leave it out"
        )
    return given


def _neighbours(sites: CooPattern, window: Window) -> Pairs[Array]:
    # With an empty margin after each axis, a tap is a constant added to the key, and no
    # neighbour wraps round into the next row.
    margins = zip(sites.grid[1:], window.padding, strict=True)
    padded = (sites.grid[0] + 1, *(max(extent, reach + 1) + reach for extent, reach in margins))
    if math.prod(padded) >= 2**63:
        raise ValueError(
            f"the grid {sites.grid} with the kernel's margin {window.padding} is too large for "
            "64-bit keys; use a smaller grid or dilation"
        )
    weights = row_major(padded)
    steps = (
        range(-reach * weight, reach * weight + 1, gap * weight)
        for reach, gap, weight in zip(window.padding, window.dilation, weights[1:], strict=True)
    )
    keys = regrid(sites.keys(), sites.grid, weights)
    return primitives(keys).neighbour_pairs(keys, tuple(map(sum, itertools.product(*steps))))


def _same_sites(first: CooPattern, second: CooPattern) -> bool:
    if (first.grid, first.nnz) != (second.grid, second.nnz):
        return False
    return first.keys() is second.keys() or bool(xp.all(first.keys() == second.keys()))


def _describe(window: Window, submanifold: bool) -> str:
    if submanifold:
        return f"submanifold kernel {window.size} with dilation {window.dilation}"
    return "kernel {} with stride {}, padding {} and dilation {}".format(*window)

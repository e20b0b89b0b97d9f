"""Rulebooks: which input site feeds which output site, found once per set of sites."""

from __future__ import annotations

import weakref
from typing import NamedTuple, TypeAlias

import numpy as np

import array_api as xp
from array_api import Array
from array_api.backend import Pairs
from array_api.extend import check_same_device, recorded

from ..ops.gathering import repeat_rows
from ..ops.rulebooks import swapped
from ..ops.segments import count_up
from ..sparse import CooArray
from ..sparse.internal import CooPattern
from . import _search
from ._geometry import Geometry, PerAxis, centred, check_sites, make_window
from ._mixing import check_may_mix
from ._sites import KernelMap, Sites

_ByOutputs: TypeAlias = "weakref.WeakKeyDictionary[CooPattern, Pairs[Array]]"


class _Origin(NamedTuple):
    """Where a strided layer's output sites came from. It keeps no rulebook alive."""

    reference: weakref.ref[CooPattern]
    keys: Array
    grid: tuple[int, ...]
    geometry: Geometry
    earlier: _Origin | None

    def sites(self) -> CooPattern:
        """Return the layer's input sites: with their rulebooks, if an array still has them."""
        sites = self.reference()
        if sites is None:
            sites = CooPattern(self.keys, self.grid)
            sites.derived[_Origin] = self.earlier
        return sites

    def undone_by(self, size: tuple[int, ...]) -> _Origin:
        """Return the layer that an inverse kernel undoes: pointwise ones hide no earlier layer."""
        origin = self
        while origin.geometry.is_pointwise and origin.earlier is not None:
            origin = origin.earlier
        return self if origin.geometry.window.size != size == self.geometry.window.size else origin


class Rulebook:
    """The pairs of sites that a kernel joins. Make one with `build_rulebook`.

    Parameters
    ----------
    sites, geometry
        Private: a layer's input coordinates and its checked geometry.
    """

    __slots__ = ("__weakref__", "_device", "_geometry", "_inputs", "_outputs", "_pairs")

    def __init__(self, sites: CooPattern, geometry: Geometry) -> None:
        keys = sites.keys()
        self._device = keys.device
        self._geometry = geometry
        # `sites` will hold this rulebook. Holding it in turn would delay freeing both.
        self._inputs = self._outputs = CooPattern(keys, sites.grid)
        if geometry.kind == "submanifold":
            self._pairs = _search.pairs_between(sites, sites, geometry)
        else:
            self._pairs, self._outputs = _search.pairs_from(sites, geometry)
        if geometry.kind == "ordinary":
            self._outputs.derived[_Origin] = _Origin(
                weakref.ref(sites), keys, sites.grid, geometry, sites.derived.get(_Origin)
            )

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
        """The read-only ``(1 + rank, sites)`` coordinates of the output sites, sorted."""
        return self._outputs.indices

    @property
    def out_shape(self) -> tuple[int, ...]:
        """The output's (N, D, H, W)."""
        return self._outputs.grid

    def __repr__(self) -> str:
        return (
            f"<Rulebook: {self._geometry}; {self._inputs.nnz} sites to "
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
        COO of shape ``(N, D, H, W, C)`` with ``sparse_dim`` 4, or its 2-D form.
    kernel_size, stride, padding, dilation
        One integer, or one for each of D, H and W.
    submanifold
        Whether it is for `subm_conv3d` rather than `conv3d`.

    Returns
    -------
    Rulebook
        The one that layers of this geometry on these coordinates use.

    Raises
    ------
    TypeError
        If `x` is not COO, or a setting is not an integer.
    ValueError
        If `x` has another layout or a fill value that is not zero, a setting is out of range, or
        the kernel does not fit the padded grid. Also if a submanifold kernel is even, strided or
        not centred.

    Notes
    -----
    Time and memory follow the sites times the taps, with a sort of the pairs unless it is
    submanifold. The rulebook keeps 8 bytes per pair for as long as the coordinates live.

    Examples
    --------
    >>> x = xs.coo([[0, 0], [0, 0], [0, 0], [1, 2]], [[1.0], [2.0]], (1, 1, 1, 4, 1))
    >>> xs.to_numpy(xs.nn.build_rulebook(x, (1, 1, 3), submanifold=True).pairs)
    array([[0, 1, 1, 2],
           [0, 0, 1, 1],
           [1, 0, 1, 0]])
    """
    sites = check_sites(x)._pattern
    window = make_window(len(sites.grid) - 1, kernel_size, stride, padding, dilation)
    return _cached_rulebook(sites, centred(window) if submanifold else Geometry(window))


def find_pairs(inputs: CooPattern, geometry: Geometry, outputs: CooPattern) -> Pairs[Array]:
    """Return a layer's pairs onto given output sites. They are kept while both sets live."""
    check_may_mix(geometry)
    if geometry.kind == "submanifold":
        return _cached_rulebook(inputs, geometry)._pairs
    book = _cached_rulebook(inputs, geometry) if geometry in inputs.derived else None
    if book is not None and book._outputs is outputs:
        return book._pairs
    if geometry.kind == "transposed":
        ordinary = Geometry(geometry.window, offsets=geometry.offsets)
        return swapped(find_pairs(outputs, ordinary, inputs))
    known: _ByOutputs = inputs.derived.setdefault((geometry, "onto"), weakref.WeakKeyDictionary())
    if outputs not in known:
        known[outputs] = _search.pairs_between(inputs, outputs, geometry)
    return known[outputs]


def reached_sites(sites: CooPattern, geometry: Geometry) -> CooPattern:
    """Return the output sites that a layer makes itself."""
    return sites if geometry.kind == "submanifold" else _cached_rulebook(sites, geometry)._outputs


def kernel_map(sites: CooPattern, geometry: Geometry, given: object = None) -> KernelMap:
    """Use the user's rulebook once it is checked, or else the one kept with `sites`."""
    check_may_mix(geometry)
    book = _cached_rulebook(sites, geometry) if given is None else _checked(given, sites)
    if book._geometry != geometry:
        raise ValueError(
            f"the rulebook is for a {book._geometry}, but this layer has a {geometry}; build "
            "another or leave it out"
        )
    if not same_sites(book._inputs, sites):
        raise ValueError(
            f"the rulebook was built for other sites ({book._inputs.nnz} in {book._inputs.grid}; "
            f"x has {sites.nnz} in {sites.grid}); build another or leave it out"
        )
    outputs = sites if geometry.kind == "submanifold" else book._outputs
    return KernelMap(Sites(sites), book._pairs, Sites(outputs))


def inverse_kernel_map(sites: CooPattern, size: tuple[int, ...], given: object) -> KernelMap:
    """Reverse the layer that made `sites`, or the one that the user's rulebook is for."""
    check_may_mix("an inverse convolution")
    book = None if given is None else _checked(given, sites)
    origin: _Origin | None = (sites if book is None else book._outputs).derived.get(_Origin)
    if origin is None:
        cause = "x's sites came from none" if book is None else f"got a {book._geometry}"
        raise ValueError(
            f"an inverse convolution undoes a strided convolution or pool, but {cause}; pass that "
            "layer's rulebook, or make new sites with a transposed convolution"
        )
    origin = origin.undone_by(size) if book is None else origin
    if origin.geometry.window.size != size or origin.geometry.offsets:
        raise ValueError(
            f"an inverse convolution of kernel {size} cannot undo a {origin.geometry}; their "
            "kernel sizes must match"
        )
    if book is not None and not same_sites(book._outputs, sites):
        raise ValueError(
            f"the rulebook leads to other sites ({book._outputs.nnz} in {book._outputs.grid}; x "
            f"has {sites.nnz} in {sites.grid}), so this inverse convolution cannot undo it"
        )
    inputs = origin.sites()
    book = book or _cached_rulebook(inputs, origin.geometry)
    return KernelMap(Sites(sites), swapped(book._pairs), Sites(inputs))


def same_sites(first: CooPattern, second: CooPattern) -> bool:
    """Tell whether two patterns hold the same positions of the same grid."""
    if (first.grid, first.nnz) != (second.grid, second.nnz):
        return False
    return first.keys() is second.keys() or bool(xp.all(first.keys() == second.keys()))


def _cached_rulebook(sites: CooPattern, geometry: Geometry) -> Rulebook:
    if geometry not in sites.derived:
        sites.derived.setdefault(geometry, Rulebook(sites, geometry))
    book: Rulebook = sites.derived[geometry]
    return book


def _checked(given: object, sites: CooPattern) -> Rulebook:
    if not isinstance(given, Rulebook):
        raise TypeError(f"rulebook must come from build_rulebook, got {type(given).__name__}")
    check_same_device(sites.keys().device, given._device)
    return given

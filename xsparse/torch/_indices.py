"""A tensor of indices: checked, sorted for the kernels, and recognised when it is seen again.

Operators take only tensors, so they look up the sites of a tensor of indices by its storage. If
anything else could have written to the tensor, what they find is compared with it, and made anew if
it differs.
"""

from __future__ import annotations

import collections
import ctypes
import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

import array_api as xp
from array_api import Array, Device
from array_api.extend import copied, record_work, reshaped

from ..nn.internal import RANKS, Geometry, Sites, check_nnz, reached_sites
from ..ops.gathering import take_rows
from ..ops.keys import ravel, row_major, unravel
from ..ops.ordering import sort_keys
from ..ops.scans import extrema, is_increasing, run_offsets
from ..ops.segments import lengths
from ..sparse.internal import CooPattern, check_grid
from ._bridge import as_array, as_tensor, kernel_device
from ._dispatch import is_traced, untraced
from ._gpu import allocating_on
from ._private import is_intercepted

_ByStorage: TypeAlias = "WeakKeyDictionary[torch.UntypedStorage, IndexedSites]"

# Snapshots belong to sparse tensors and to autograd, and each keeps its sites. Nothing writes to
# the private ones, but a compiled graph may reuse the memory of its own.
_private_snapshots: _ByStorage = WeakKeyDictionary()
_graph_snapshots: _ByStorage = WeakKeyDictionary()
# Tensors that users hold may be a whole data set, so only the latest keep their sites.
_latest: collections.deque[_ByStorage] = collections.deque(maxlen=16)


class Seal:
    """Intact until anyone asks for the indices that a layer made, who could then change them."""

    is_intact = True

    def __getstate__(self) -> dict[str, bool]:
        """Break it: ``torch.multiprocessing`` shares the memory of the tensors that it pickles."""
        self.is_intact = False
        return vars(self)


class Snapshot(NamedTuple):
    """A copy of checked indices that no user holds, their grid, and the device of their kernels."""

    indices: Tensor
    grid: tuple[int, ...]
    device: str
    seal: Seal | None = None  # Of the tensor that this is a copy of.

    def matches(self, original: object) -> bool:
        """Tell whether the original is unchanged. A comparison would make a GPU's host wait."""
        return (self.seal is not None and self.seal.is_intact) or same(self.indices, original)

    def break_seal(self) -> None:
        """Note that the original has been handed out."""
        if self.seal is not None and self.seal.is_intact:
            self.seal.is_intact = False


class IndexedSites(Sites):
    """Sites with the indices that they were made from."""

    def __init__(
        self,
        pattern: CooPattern,
        indices: Tensor | torch.device,
        order: Array | None = None,
        offsets: Array | None = None,
    ) -> None:
        super().__init__(pattern, order, offsets)
        self._indices = _copied(indices) if isinstance(indices, Tensor) else _rows(pattern, indices)

    @classmethod
    def of(cls, indices: Tensor, grid: tuple[int, ...], device: Device) -> IndexedSites:
        """Check and sort a user's ``(rows, 1 + rank)`` coordinates."""
        check_form(indices, grid)
        check_grid(grid)
        check_nnz(indices.shape[0])
        columns = reshaped(as_array(indices, device).T, len(grid), indices.shape[0])
        _check_range(columns, indices, grid)
        keys, order, offsets = ravel(columns, row_major(grid)), None, None
        if not is_increasing(keys):
            keys, order = sort_keys(keys, math.prod(grid))
            if not is_increasing(keys):
                offsets = run_offsets(keys)
                keys = take_rows(keys, offsets[:-1])
        return cls(CooPattern(keys, grid), indices, order, offsets)

    def reached(self, geometry: Geometry) -> IndexedSites:
        """Return the output sites of an ordinary or a transposed layer."""
        if geometry not in self.derived:
            pattern = reached_sites(self.pattern, geometry)
            self.derived[geometry] = IndexedSites(pattern, self._indices.device)
        sites: IndexedSites = self.derived[geometry]
        return sites

    def describes(
        self, indices: Tensor, grid: tuple[int, ...], device: Device, is_sealed: bool
    ) -> bool:
        """Tell whether these are the sites that `of` would make."""
        is_alike = self.pattern.grid == grid and self.device == device
        return is_alike and (is_sealed or same(self._indices, indices))

    def publish(self) -> Tensor:
        """Return the coordinates as a new tensor for the user, who may change it."""
        indices = _copied(self._indices)
        _latest.append(WeakKeyDictionary({indices.untyped_storage(): self}))
        return indices

    def snapshot(self, is_private: bool) -> Tensor:
        """Return the coordinates as a new tensor that keeps these sites for as long as it lives."""
        with torch.inference_mode(False):  # It may outlive that mode, and be saved by autograd.
            indices = _copied(self._indices)
        (_private_snapshots if is_private else _graph_snapshots)[indices.untyped_storage()] = self
        return indices

    def check_unique(self) -> None:
        """Raise if two rows share a site."""
        if self.order is not None and self.offsets is not None:
            place = int(self.offsets[int(xp.nonzero(lengths(self.offsets) > 1)[0][0])])
            first, second = int(self.order[place]), int(self.order[place + 1])
            raise ValueError(
                f"rows {first} and {second} of indices are the duplicate site "
                f"{self._indices[first].tolist()}; merge them, as xs.nn.voxelize does"
            )


def find(
    indices: Tensor, grid: Sequence[int], device: str, is_sealed: bool = False
) -> IndexedSites:
    """Return the sites of a tensor of indices, with their rulebooks if it has been seen before.

    If it `is_sealed`, nobody can have written to it since.
    """
    storage = indices.untyped_storage()
    if sites := _private_snapshots.get(storage):
        return sites
    extents, place = tuple(grid), kernel_device(device or None, indices)
    for table in (_graph_snapshots, *reversed(_latest.copy())):
        if (sites := table.get(storage)) and sites.describes(indices, extents, place, is_sealed):
            return sites
    sites = IndexedSites.of(indices, extents, place)
    _latest.append(WeakKeyDictionary({storage: sites}))
    return sites


@untraced
def same(ours: Tensor, given: object) -> bool:
    """Tell whether `given` is a tensor, on any device, with the dtype and values of our indices."""
    if not isinstance(given, Tensor) or (given.dtype, given.shape) != (ours.dtype, ours.shape):
        return False
    if ours.is_cpu and _is_host_memory(given):
        return bool((ours.numpy() == np.from_dlpack(given.resolve_neg())).all())
    if ours.is_xpu:
        device = kernel_device(None, ours)
        sides = as_array(ours), as_array(given, device)
        return record_work(device, "compare_indices", lambda: bool(xp.all(sides[0] == sides[1])))
    return torch.equal(ours, given.to(ours.device))


def _copied(indices: Tensor) -> Tensor:
    if indices.is_xpu:  # It may have been made on another stream, which only our kernels follow.
        with allocating_on(indices.get_device()):
            return as_tensor(copied(as_array(indices)), indices.device)
    if not _is_host_memory(indices):
        return indices.clone(memory_format=torch.contiguous_format)
    source = indices.resolve_neg().contiguous()
    copy = source.new_empty(source.shape)
    ctypes.memmove(copy.data_ptr(), source.data_ptr(), source.nbytes)
    return copy


def _is_host_memory(tensor: Tensor) -> bool:
    """Tell whether we can read it without PyTorch, whose threads would spin on our cores."""
    return type(tensor) is Tensor and tensor.is_cpu and not is_intercepted()


def check_form(indices: Tensor, grid: tuple[int, ...]) -> None:
    """Raise unless `indices` is a table of integers for `grid`."""
    if not isinstance(indices, Tensor) or indices.dtype not in (torch.int32, torch.int64):
        given = indices.dtype if isinstance(indices, Tensor) else type(indices).__name__
        raise TypeError(f"indices must be an int32 or int64 tensor, got {given}; call .int()")
    if len(grid) - 1 not in RANKS or grid[0] < 0 or min(grid[1:]) < 1:
        raise ValueError(
            f"spatial_shape is {list(grid[1:])} and batch_size is {grid[0]}; expected "
            f"{RANKS[0]} to {RANKS[-1]} positive extents and a size that is not negative"
        )
    if indices.ndim != 2 or (not is_traced() and indices.shape[1] != len(grid)):
        raise ValueError(
            f"indices has shape {tuple(indices.shape)}; expected (rows, {len(grid)}), the batch "
            f"item and then a coordinate for each axis of spatial_shape {list(grid[1:])}"
        )


def check_rows(features: Tensor, indices: Tensor) -> None:
    """Raise unless there is a row of features for each of `indices`."""
    if features.ndim != 2 or features.shape[0] != indices.shape[0]:
        raise ValueError(
            f"features has {features.shape[0]} rows, but indices has {indices.shape[0]}; they need "
            "one for each site"
        )


def index_dtype(grid: Sequence[int]) -> torch.dtype:
    """Return the dtype of the indices that a layer makes."""
    return torch.int32 if max(grid) <= 2**31 else torch.int64


def _rows(pattern: CooPattern, home: torch.device) -> Tensor:
    dtype = xp.int32 if index_dtype(pattern.grid) == torch.int32 else xp.int64
    rows = xp.astype(unravel(pattern.keys(), pattern.grid), dtype).T
    return as_tensor(reshaped(rows, *rows.shape), home)


def _check_range(columns: Array, indices: Tensor, grid: tuple[int, ...]) -> None:
    for axis, extent in enumerate(grid if columns.size else ()):
        least, greatest = extrema(columns[axis, :])
        if least < 0 or greatest >= extent:
            row = int(indices[:, axis].argmin() if least < 0 else indices[:, axis].argmax())
            raise ValueError(
                f"row {row} of indices is {indices[row].tolist()}, which is out of range for "
                f"batch_size {grid[0]} and spatial_shape {list(grid[1:])}"
            )

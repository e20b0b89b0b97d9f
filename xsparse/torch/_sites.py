"""A tensor's sites: sorted for the kernels, in the order of the user's rows, and found again.

Operators take only tensors, so they look up the `Sites` of a tensor of indices by its storage. What
they find is compared with the tensor, and made anew if it differs: a lookup only ever saves time.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

import array_api as xp
from array_api import Array, Device
from array_api.extend import DeviceLike, reshaped, resolve_device

from ..nn.internal import check_nnz
from ..ops.gathering import repeat_rows, scatter, take_rows
from ..ops.keys import ravel, row_major, unravel
from ..ops.ordering import sort_keys
from ..ops.reductions import Reduction, reduce_segments
from ..ops.scans import extrema, is_increasing, run_offsets
from ..ops.segments import count_up, lengths
from ..sparse.internal import CooPattern, check_grid
from ._bridge import as_array, as_tensor, copied, equal, is_traced, untraced

_ByStorage: TypeAlias = "WeakKeyDictionary[torch.UntypedStorage, Sites]"

# Snapshots belong to sparse tensors and to autograd, and each keeps its sites. Tensors that users
# hold may be a whole data set, so of those only the latest keep theirs, with their rulebooks.
_snapshots: _ByStorage = WeakKeyDictionary()
_latest: collections.deque[_ByStorage] = collections.deque(maxlen=16)


class Sites:
    """A pattern, and which of the user's rows lie at each of its sites.

    Attributes
    ----------
    order
        The rows by site, or None if they are sorted and unique.
    offsets
        Where each site's rows start in that order, or None if each has one.
    derived
        What layers work out from these rows. It dies with them.
    """

    def __init__(
        self,
        pattern: CooPattern,
        indices: Tensor | torch.device,
        order: Array | None = None,
        offsets: Array | None = None,
    ) -> None:
        self.pattern, self.device = pattern, pattern.keys().device
        self.order, self.offsets, self._places = order, offsets, None
        self.derived: dict[Hashable, Any] = {}
        self._indices = copied(indices) if isinstance(indices, Tensor) else _rows(pattern, indices)
        if order is not None:
            numbers = count_up(pattern.nnz, order)
            numbers = numbers if offsets is None else repeat_rows(numbers, lengths(offsets))
            places = scatter(numbers[:, None], order, order.size, np.int64(0))
            self._places = reshaped(places, order.size)

    @classmethod
    def of(cls, indices: Tensor, grid: tuple[int, ...], device: Device) -> Sites:
        """Check and sort a user's ``(rows, 1 + rank)`` coordinates."""
        check_form(indices, grid, range(1, 5))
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

    @property
    def size(self) -> int:
        """The number of sites."""
        return self.pattern.nnz

    @property
    def home(self) -> torch.device:
        """Where PyTorch has the indices."""
        return self._indices.device

    def describes(self, indices: Tensor, grid: tuple[int, ...], device: Device) -> bool:
        """Tell whether these are the sites that `of` would make."""
        is_alike = self.pattern.grid == grid and self.device == device
        return is_alike and self._indices.dtype == indices.dtype and equal(self._indices, indices)

    def publish(self) -> Tensor:
        """Return the coordinates as a new tensor for the user, who may change it."""
        indices = copied(self._indices)
        _latest.append(WeakKeyDictionary({indices.untyped_storage(): self}))
        return indices

    def snapshot(self) -> Tensor:
        """Return the coordinates as a new tensor that keeps these sites for as long as it lives."""
        indices = copied(self._indices)
        _snapshots[indices.untyped_storage()] = self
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

    def firsts(self) -> Array:
        """Return the number of each site's first row."""
        if self.order is None:
            return count_up(self.size, self.pattern.keys())
        return self.order if self.offsets is None else take_rows(self.order, self.offsets[:-1])

    def sort(self, rows: Array) -> Array:
        """Put the user's rows in the order of their sites."""
        return rows if self.order is None else take_rows(rows, self.order)

    def collect(self, rows: Array, reduction: Reduction = "sum") -> Array:
        """Turn the user's rows into a row per site."""
        rows = self.sort(rows)
        return rows if self.offsets is None else reduce_segments(rows, self.offsets, reduction)

    def spread(self, rows: Array) -> Array:
        """Give each of the user's rows that of its site: the transpose of `collect`."""
        return rows if self._places is None else take_rows(rows, self._places)


def find(indices: Tensor, grid: Sequence[int], device: str) -> Sites:
    """Return the sites of a tensor of indices, with their rulebooks if it has been seen before."""
    storage, extents = indices.untyped_storage(), tuple(grid)
    place = kernel_device(device or None, indices)
    for table in (_snapshots, *reversed(_latest.copy())):
        if (sites := table.get(storage)) and sites.describes(indices, extents, place):
            return sites
    sites = Sites.of(indices, extents, place)
    _latest.append(WeakKeyDictionary({storage: sites}))
    return sites


@untraced
def device_name(device: DeviceLike | None, features: Tensor) -> str:
    """Name the device on which a tensor's layers run."""
    return str(kernel_device(device, features))


def check_form(indices: Tensor, grid: tuple[int, ...], ranks: Sequence[int]) -> None:
    """Raise unless `indices` is a table of integers for `grid`, whose rank is one of `ranks`."""
    if not isinstance(indices, Tensor) or indices.dtype not in (torch.int32, torch.int64):
        given = indices.dtype if isinstance(indices, Tensor) else type(indices).__name__
        raise TypeError(f"indices must be an int32 or int64 tensor, got {given}; call .int()")
    if len(grid) - 1 not in ranks or grid[0] < 0 or min(grid[1:]) < 1:
        raise ValueError(
            f"spatial_shape is {list(grid[1:])} and batch_size is {grid[0]}; expected "
            f"{ranks[0]} to {ranks[-1]} positive extents and a size that is not negative"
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


def kernel_device(device: DeviceLike | None, tensor: Tensor) -> Device:
    """Return the device asked for, or else that of a tensor on a GPU, or else the default."""
    return (
        as_array(tensor).device if device is None and not tensor.is_cpu else resolve_device(device)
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

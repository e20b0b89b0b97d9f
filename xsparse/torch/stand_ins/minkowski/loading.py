"""What data loaders use of ``MinkowskiEngine.utils``: quantising points and making batches."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from array_api.extend import HostArray

from ..._unbounded import distinct_in_order
from .coordinates import as_sites

_Table: TypeAlias = Tensor | HostArray
_Device: TypeAlias = torch.device | str | None
_FNV_BASIS, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3


def sparse_quantize(
    coordinates: _Table,
    features: _Table | None = None,
    labels: _Table | None = None,
    ignore_label: int = -100,
    return_index: bool = False,
    return_inverse: bool = False,
    return_maps_only: bool = False,
    quantization_size: float | Sequence[float] | _Table | None = None,
    device: _Device = "cpu",
) -> _Table | tuple[_Table, ...]:
    """Keep the first point in each voxel. A voxel whose labels differ gets `ignore_label`.

    Coordinates and maps come back as tensors, or as int32 arrays for an array with labels.
    """
    points = _tensor(coordinates)
    lengths = [len(each) for each in (points, features, labels) if each is not None]
    if points.ndim != 2 or len(set(lengths)) > 1:
        raise ValueError(
            f"coordinates has shape {tuple(points.shape)}, and the arguments have {lengths} rows; "
            "expected a matrix, and a feature and a label for each row"
        )
    sites = as_sites(_tensor(_in_voxels(coordinates, quantization_size)))
    sites = sites.to(device) if labels is None else sites
    firsts, places = unique_coordinate_map(sites)
    if return_maps_only and labels is None:
        return (firsts, places) if return_inverse else firsts
    found: list[Any] = [sites[firsts]]
    if labels is not None:
        given = _tensor(labels).reshape(-1).long()
        agreed = given[firsts]
        found.append(agreed.index_fill(0, places[given != agreed[places]], ignore_label))
    found += [firsts] * return_index + [places] * return_inverse
    if labels is not None and isinstance(coordinates, np.ndarray):
        found = [each.int().numpy() for each in found]
    if features is not None:
        rows = firsts.to(features.device) if isinstance(features, Tensor) else firsts.cpu().numpy()
        found.insert(1, features[rows])
    return tuple(found) if len(found) > 1 else found[0]


def _in_voxels(points: _Table, size: float | Sequence[float] | _Table | None) -> _Table:
    """Divide in the points' own library, whose rounding decides the voxel of a point on a face."""
    if size is None or isinstance(size, int | float):
        return points if size is None or size == 1 else points / size
    if isinstance(points, Tensor):
        return points / torch.as_tensor(size).float().to(points.device)
    return np.asarray(points / np.asarray(size))


def unique_coordinate_map(coordinates: Tensor, tensor_stride: object = 1) -> tuple[Tensor, Tensor]:
    """Return the first row at each site, and each row's site."""
    # Points on the host stay there, since a loader's worker may have no other device.
    return distinct_in_order(as_sites(coordinates), "cpu" if coordinates.is_cpu else None)


def fnv_hash_vec(arr: HostArray) -> HostArray:
    """Hash each row by FNV-1, a whole column at a time."""
    hashes = np.full(len(arr), _FNV_BASIS, np.uint64)
    for column in arr.astype(np.uint64).T:
        hashes = hashes * np.uint64(_FNV_PRIME) ^ column
    return hashes


def ravel_hash_vec(arr: HostArray) -> HostArray:
    """Number each row in row-major order within the box of all rows."""
    keys = np.zeros(len(arr), np.uint64)
    for column in (arr - arr.min(0)).astype(np.uint64).T:
        keys = keys * (column.max() + np.uint64(1)) + column
    return keys


def batched_coordinates(
    coords: Sequence[_Table], dtype: torch.dtype = torch.int32, device: _Device = None
) -> Tensor:
    """Join the items' coordinates, each after its number. Integers are rounded down."""
    items = [_tensor(each).to(device or "cpu") for each in coords]
    if len({item.shape[1:] for item in items}) != 1 or items[0].ndim != 2:
        shapes = [tuple(item.shape) for item in items]
        raise ValueError(f"coords must be matrices with the same columns, got shapes {shapes}")
    items = [(item if dtype.is_floating_point else as_sites(item)).to(dtype) for item in items]
    pad = torch.nn.functional.pad
    return torch.cat([pad(item, (1, 0), value=number) for number, item in enumerate(items)])


def sparse_collate(
    coords: Sequence[_Table],
    feats: Sequence[_Table],
    labels: Sequence[object] | None = None,
    dtype: torch.dtype = torch.int32,
    device: _Device = None,
) -> tuple[object, ...]:
    """Do `batched_coordinates`, and join the features, and the labels if those are arrays."""
    sites = batched_coordinates(coords, dtype, device or _tensor(coords[0]).device)
    features = torch.cat([_tensor(each) for each in feats])
    if len(sites) != len(features):
        raise ValueError(f"there are {len(sites)} coordinates but {len(features)} features")
    if labels is None:
        return sites, features
    tables = [_tensor(each) for each in labels if isinstance(each, Tensor | np.ndarray)]
    return sites, features, torch.cat(tables) if tables else list(labels)


def batch_sparse_collate(
    data: Sequence[Sequence[Any]], dtype: torch.dtype = torch.int32, device: _Device = None
) -> tuple[object, ...]:
    """Do `sparse_collate` for a list of items."""
    coords, feats, *labels = zip(*data, strict=True)
    return sparse_collate(coords, feats, labels[0] if labels else None, dtype, device)


class SparseCollation:
    """`batch_sparse_collate`, less the items that would bring a batch over `limit_numpoints`."""

    def __init__(
        self, limit_numpoints: int = -1, dtype: torch.dtype = torch.int32, device: _Device = None
    ) -> None:
        self.limit_numpoints, self.dtype, self.device = limit_numpoints, dtype, device

    def __call__(self, list_data: Sequence[Sequence[Any]]) -> tuple[object, ...]:
        limit = self.limit_numpoints
        totals = itertools.accumulate(len(item[0]) for item in list_data)
        kept = sum(limit <= 0 or total <= limit for total in totals)
        if not kept:
            raise ValueError(f"no item fits in limit_numpoints={limit}")
        if kept < len(list_data):
            message = "only %d of %d items fit in limit_numpoints=%d"
            logging.getLogger("MinkowskiEngine").warning(message, kept, len(list_data), limit)
        return batch_sparse_collate(list_data[:kept], self.dtype, self.device)


def _tensor(table: _Table) -> Tensor:
    if not isinstance(table, Tensor | np.ndarray):
        raise TypeError(f"expected a tensor or a NumPy array, got {type(table).__name__}")
    # A copy, since PyTorch takes no array that is read-only or runs backwards.
    return table if isinstance(table, Tensor) else torch.from_numpy(table.copy())

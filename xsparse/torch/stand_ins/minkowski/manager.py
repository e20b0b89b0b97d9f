"""The coordinate manager: the sets of sites that tensors share, each under its key."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TypeAlias, TypeVar

import torch
from torch import Tensor

from ....nn.internal import PerAxis
from ..._indice_data import IndiceData
from ..._unbounded import UnboundedSites, distinct, distinct_in_order, find_rows, kernel_sites
from .coordinates import as_sites, corners_around, moved_by, rounded_down
from .keys import CoordinateMapKey, unused_key
from .settings import (
    KernelGenerator,
    MinkowskiAlgorithm,
    RegionType,
    check_dimension,
    convert_to_int_list,
)

_Set = TypeVar("_Set")
_KeyLike: TypeAlias = CoordinateMapKey | PerAxis


class CoordinateManager:
    """Sets of sites and of points, and the kernel maps between them.

    Which set a layer lands on follows from the keys, as in MinkowskiEngine: a strided layer keeps
    its input's name, a transposed one takes the set that has no name, and new sets get new names.
    """

    def __init__(
        self,
        D: int = 0,
        num_threads: int = -1,
        coordinate_map_type: object = None,
        allocator_type: object = None,
        minkowski_algorithm: MinkowskiAlgorithm | None = None,
    ) -> None:
        self.D = check_dimension(D)
        self.minkowski_algorithm = minkowski_algorithm or MinkowskiAlgorithm.DEFAULT
        self._maps: dict[CoordinateMapKey, UnboundedSites] = {}
        self._fields: dict[CoordinateMapKey, Tensor] = {}
        self._layers: dict[Hashable, IndiceData] = {}
        self._containing: dict[Hashable, Tensor] = {}

    def insert_and_map(
        self, coordinates: Tensor, tensor_stride: PerAxis = 1, string_id: str = ""
    ) -> tuple[CoordinateMapKey, tuple[Tensor, Tensor]]:
        """Add a set. Return its key, the first row at each site, and each row's site."""
        sites = as_sites(self._checked(coordinates))
        firsts, places = distinct_in_order(sites)
        stride = convert_to_int_list(tensor_stride, self.D)
        return self._add(sites[firsts], stride, string_id), (firsts, places)

    def insert_field(
        self, coordinates: Tensor, tensor_stride: PerAxis, string_id: str = ""
    ) -> CoordinateMapKey:
        """Add points, which may lie anywhere and repeat."""
        key = unused_key(self._fields, convert_to_int_list(tensor_stride, self.D), string_id)
        self._fields[key] = self._checked(coordinates).detach().to(torch.float32, copy=True)
        return key

    def field_to_sparse_insert_and_map(
        self,
        field_map_key: CoordinateMapKey,
        sparse_tensor_stride: PerAxis,
        sparse_tensor_string_id: str = "",
    ) -> tuple[CoordinateMapKey, tuple[Tensor, Tensor]]:
        """Do `insert_and_map` for the sites that a field's points lie in."""
        stride = convert_to_int_list(sparse_tensor_stride, self.D)
        sites = rounded_down(self.coordinates_of(field_map_key, is_field=True), stride)
        key, (firsts, places) = self.insert_and_map(sites, stride, sparse_tensor_string_id)
        self._containing[field_map_key, key, True] = places.clone()
        return key, (firsts, places)

    def field_to_sparse_map(
        self, field_map_key: CoordinateMapKey, sparse_map_key: CoordinateMapKey
    ) -> tuple[Tensor, Tensor]:
        """Return the rows of the sites and of the points, for each point that lies in a site."""
        rows = self.containing(field_map_key, sparse_map_key, is_field=True)
        return rows[rows >= 0], (rows >= 0).nonzero()[:, 0]

    def stride(
        self, coordinate_map_key: CoordinateMapKey, stride: PerAxis, string_id: str = ""
    ) -> CoordinateMapKey:
        """Return the key of a set's sites rounded down, which are made unless the key is taken."""
        fine, name = coordinate_map_key.get_key()
        factors = convert_to_int_list(stride, self.D)
        coarse = [step * factor for step, factor in zip(fine, factors, strict=True)]
        key = CoordinateMapKey(coarse, string_id or name)
        if key not in self._maps:
            sites = rounded_down(self.coordinates_of(coordinate_map_key), coarse)
            self._add(sites[distinct(sites)[0]], *key.get_key())
        return key

    def stride_map(
        self, in_key: CoordinateMapKey, stride_key: CoordinateMapKey
    ) -> tuple[Tensor, Tensor]:
        """Return the rows of fine sites, and those of the coarse sites that they lie in."""
        rows = self.containing(in_key, stride_key)
        return (rows >= 0).nonzero()[:, 0], rows[rows >= 0]

    def origin(self) -> CoordinateMapKey:
        """Return the key of the set with one site for each batch item, in their order."""
        key = CoordinateMapKey([0] * self.D)
        if key not in self._maps:
            sets = *(sites.coordinates for sites in self._maps.values()), *self._fields.values()
            items = torch.unique(torch.cat([as_sites(each[:, 0]) for each in sets]))
            self._add(torch.nn.functional.pad(items[:, None], (0, self.D)), *key.get_key())
        return key

    origin_field = origin

    def origin_map(self, key: CoordinateMapKey) -> tuple[Tensor, list[Tensor]]:
        """Return the batch indices, and the rows of each item from zero to the last."""
        return self._rows_by_item(self.coordinates_of(key))

    def origin_field_map(self, key: CoordinateMapKey) -> tuple[Tensor, list[Tensor]]:
        """Do `origin_map` for points."""
        return self._rows_by_item(self.coordinates_of(key, is_field=True))

    def number_of_unique_batch_indices(self) -> int:
        return self.size(self.origin())

    def size(self, coordinate_map_key: CoordinateMapKey) -> int:
        return len(self.coordinates_of(coordinate_map_key))

    def get_coordinates(self, coords_key_or_tensor_strides: _KeyLike) -> Tensor:
        return self.coordinates_of(self._key(coords_key_or_tensor_strides)).clone()

    def get_coordinate_field(self, coords_key_or_tensor_strides: _KeyLike) -> Tensor:
        return self.coordinates_of(self._key(coords_key_or_tensor_strides), is_field=True).clone()

    def get_unique_coordinate_map_key(self, tensor_stride: PerAxis) -> tuple[list[int], str]:
        stride = convert_to_int_list(tensor_stride, self.D)
        return unused_key(self._maps, stride, "unique").get_key()

    def kernel_map(
        self,
        in_key: _KeyLike,
        out_key: _KeyLike,
        stride: PerAxis = 1,
        kernel_size: PerAxis = 3,
        dilation: PerAxis = 1,
        region_type: RegionType = RegionType.HYPER_CUBE,
        region_offset: Tensor | None = None,
        is_transpose: bool = False,
        is_pool: bool = False,
    ) -> dict[int, Tensor]:
        """Return, for each tap that has any, its ``(2, pairs)`` input and output rows."""
        shape = KernelGenerator(
            kernel_size, stride, dilation, False, region_type, region_offset, dimension=self.D
        )
        fine, coarse = map(self._key, (out_key, in_key) if is_transpose else (in_key, out_key))
        if is_pool and shape.kernel_size == shape.kernel_stride:
            taps = [torch.stack(self.stride_map(fine, coarse))]
        else:
            moved = moved_by(self.coordinates_of(coarse), shape.offsets(fine.get_tensor_stride()))
            table = find_rows(self.coordinates_of(fine), moved.flatten(0, 1)).view(moved.shape[:2])
            taps = [torch.stack([rows[rows >= 0], (rows >= 0).nonzero()[:, 0]]) for rows in table]
        return {
            tap: (pairs.flip(0) if is_transpose else pairs).int()
            for tap, pairs in enumerate(taps)
            if pairs.numel()
        }

    get_kernel_map = kernel_map

    def union_map(
        self, in_keys: Sequence[CoordinateMapKey], out_key: CoordinateMapKey
    ) -> list[Tensor]:
        """Set `out_key` to the union of sets. Return each one's rows over their rows in it."""
        sets = [self.coordinates_of(key) for key in in_keys]
        firsts, places = distinct(joined := torch.cat(sets))
        strides = zip(*(key.get_tensor_stride() for key in in_keys), strict=True)
        out_key.set_key(self._add(joined[firsts], list(map(min, strides)), "merge").get_key())
        return [
            torch.stack([torch.arange(len(rows), device=rows.device), rows])
            for rows in torch.split(places, [len(each) for each in sets])
        ]

    def interpolation_map_weight(
        self, key: CoordinateMapKey, samples: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the rows of sites and of samples next to each other, and multilinear weights."""
        stride, samples = key.get_tensor_stride(), self._checked(samples).detach()
        corners = corners_around(samples, stride)
        rows = find_rows(self.coordinates_of(key), corners.flatten(0, 1)).view(corners.shape[:2])
        weights = (1 - (samples - corners)[..., 1:].abs() / samples.new_tensor(stride)).prod(-1)
        is_found = rows >= 0
        return rows[is_found].int(), is_found.nonzero()[:, 1].int(), weights[is_found]

    def __repr__(self) -> str:
        sizes = ", ".join(f"{key.get_key()}: {self.size(key)}" for key in self._maps)
        return f"CoordinateManager({sizes})"

    # What follows is for the tensors and layers. MinkowskiEngine does it in its compiled part.

    def coordinates_of(self, key: CoordinateMapKey, is_field: bool = False) -> Tensor:
        """Return a set's own coordinates, which the caller must not change."""
        return _kept(self._fields, key) if is_field else _kept(self._maps, key).coordinates

    def containing(
        self, fine: CoordinateMapKey, coarse: CoordinateMapKey, is_field: bool = False
    ) -> Tensor:
        """Return the row of the coarse site that each fine site or point lies in, or -1."""
        if (name := (fine, coarse, is_field)) not in self._containing:
            rounded = rounded_down(self.coordinates_of(fine, is_field), coarse.get_tensor_stride())
            with torch.inference_mode(False):  # Autograd may keep them later.
                self._containing[name] = find_rows(self.coordinates_of(coarse), rounded)
        return self._containing[name]

    def subset(self, key: CoordinateMapKey, rows: Tensor) -> CoordinateMapKey:
        """Add some of a set's rows as a new set."""
        return self._add(self.coordinates_of(key)[rows], key.get_tensor_stride(), "pruned")

    def output_key(
        self, key: CoordinateMapKey, shape: KernelGenerator, is_transposed: bool
    ) -> CoordinateMapKey:
        """Return the set that a layer lands on, unless it is given one."""
        if not (is_transposed or shape.expand_coordinates):
            return self.stride(key, shape.kernel_stride)
        given = key.get_tensor_stride()
        axes = list(zip(given, shape.kernel_stride, strict=True))
        if is_transposed and any(step % factor for step, factor in axes):
            raise ValueError(
                f"a transposed stride of {shape.kernel_stride} does not divide the tensor stride "
                f"{given}"
            )
        made = [step // factor if is_transposed else step * factor for step, factor in axes]
        if not shape.expand_coordinates and CoordinateMapKey(made) in self._maps:
            return CoordinateMapKey(made)
        offsets = shape.offsets(made if is_transposed else given)
        sites = moved_by(self.coordinates_of(key), offsets).flatten(0, 1)
        if not is_transposed:
            sites = sites[(sites == rounded_down(sites, made)).all(1)]
        return self._add(sites[distinct(sites)[0]], made, "")

    def layer_sites(
        self,
        in_key: CoordinateMapKey,
        out_key: CoordinateMapKey,
        shape: KernelGenerator,
        is_transposed: bool,
    ) -> IndiceData:
        """Return what the operators need to know of a layer between two sets."""
        kernel = *shape.kernel_size, *shape.kernel_dilation, shape.region_type
        if (name := (in_key, out_key, is_transposed, kernel)) not in self._layers:
            coarse, fine = (in_key, out_key) if is_transposed else (out_key, in_key)
            offsets = shape.offsets(fine.get_tensor_stride())
            sides = _kept(self._maps, coarse), _kept(self._maps, fine)
            self._layers[name] = kernel_sites(*sides, offsets, is_transposed)
        return self._layers[name]

    def row_by_row(self, key: CoordinateMapKey) -> IndiceData:
        """Do `layer_sites` for a kernel of size and stride 1."""
        if key not in self._layers:
            self._layers[key] = _kept(self._maps, key).row_by_row()
        return self._layers[key]

    def _add(self, sites: Tensor, stride: list[int], name: str) -> CoordinateMapKey:
        key = unused_key(self._maps, stride, name)
        self._maps[key] = UnboundedSites(sites, stride)
        return CoordinateMapKey(*key.get_key())

    def _key(self, key: _KeyLike) -> CoordinateMapKey:
        """Return a key, or the first that has a tensor stride."""
        if isinstance(key, CoordinateMapKey):
            return key
        stride = convert_to_int_list(key, self.D)
        fitting = (each for each in self._maps if each.get_tensor_stride() == stride)
        return next(fitting, CoordinateMapKey(stride))

    def _checked(self, coordinates: Tensor) -> Tensor:
        if not isinstance(coordinates, Tensor):
            raise TypeError(f"coordinates must be a tensor, got {type(coordinates).__name__}")
        if coordinates.shape[1:] != (1 + self.D,):
            raise ValueError(
                f"coordinates has shape {tuple(coordinates.shape)}; expected (rows, {1 + self.D}), "
                "a batch index and then each axis"
            )
        return coordinates

    def _rows_by_item(self, coordinates: Tensor) -> tuple[Tensor, list[Tensor]]:
        known, items = self.coordinates_of(self.origin())[:, 0].long(), as_sites(coordinates[:, 0])
        counts = items.bincount(minlength=int(known[-1]) + 1 if len(known) else 0).tolist()
        return known, list(torch.split(items.argsort(stable=True), counts)) if counts else []


def _kept(table: dict[CoordinateMapKey, _Set], key: CoordinateMapKey) -> _Set:
    if key not in table:
        raise ValueError(f"this coordinate manager has nothing under {key}; is it another's?")
    return table[key]

"""`SparseTensor`, with a row for each site, and `TensorField`, with a row for each point."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor

from ....nn.internal import PerAxis
from .coordinates import corners_around
from .features import Features, Operation
from .keys import CoordinateMapKey
from .manager import CoordinateManager
from .rows import reduce_rows, spmm, take_rows
from .settings import Reduction
from .settings import SparseTensorQuantizationMode as Mode

_REDUCTIONS: dict[Mode, Reduction] = {
    Mode.UNWEIGHTED_AVERAGE: "mean",
    Mode.UNWEIGHTED_SUM: "sum",
    Mode.MAX_POOL: "max",
}


class SparseTensor(Features):
    """Features at distinct sites. Rows keep their order, and of repeated ones the first stays."""

    _is_field = False

    def __init__(
        self,
        features: Tensor,
        coordinates: Tensor | None = None,
        tensor_stride: PerAxis = 1,
        coordinate_map_key: CoordinateMapKey | None = None,
        coordinate_manager: CoordinateManager | None = None,
        quantization_mode: Mode = Mode.RANDOM_SUBSAMPLE,
        allocator_type: object = None,
        minkowski_algorithm: object = None,
        requires_grad: bool | None = None,
        device: torch.device | str | int | None = None,
    ) -> None:
        where = coordinates, coordinate_map_key, coordinate_manager
        super().__init__(features, *where, quantization_mode, device)
        if self._C is not None:
            self._key, maps = self._manager.insert_and_map(self._C, tensor_stride)
            self.unique_index, self.inverse_mapping = maps
            self._F, self._C = _by_site(self._F, *maps, self.quantization_mode), None
        if requires_grad is not None:
            self._F.requires_grad_(requires_grad)

    @property
    def coordinate_map_key(self) -> CoordinateMapKey:
        return self._key

    @coordinate_map_key.setter
    def coordinate_map_key(self, key: CoordinateMapKey) -> None:
        self._key = key

    def with_features(self, features: Tensor, key: CoordinateMapKey | None = None) -> Self:
        """Return a tensor on the same set, or on another of the same manager."""
        tensor = object.__new__(type(self))
        SparseTensor.__init__(tensor, features, None, 1, key or self._key, self._manager)
        return tensor

    def dense(
        self,
        shape: Sequence[int] | None = None,
        min_coordinate: Tensor | int | None = None,
        contract_stride: bool = True,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return ``(N, C, ...)`` features, the least coordinates, and the tensor stride.

        The grid starts at `min_coordinate`, or else at zero, whatever the second result says.
        """
        corner, places = self._places(0 if min_coordinate is None else min_coordinate)
        places = self._contracted(places) if contract_stride else places
        needed = (places.amax(0) + 1).tolist() if len(self) else None
        given = needed if shape is None else [shape[0], *shape[2:]]
        if given is None or len(given) != 1 + self.D or any(map(operator.gt, needed or (), given)):
            raise ValueError(
                f"shape is {shape}; expected a batch, channels and a grid, with room for the batch "
                f"and grid {needed or 'of an empty tensor'}"
            )
        dense = self._F.new_zeros(given[0], self._F.shape[1], *given[1:])
        dense.movedim(1, -1)[places.unbind(1)] = self._F
        if min_coordinate is None and len(self):
            corner = self.C[:, 1:].amin(0, keepdim=True)
        return dense, corner, torch.tensor(self.tensor_stride, dtype=torch.int32)

    def sparse(
        self,
        min_coords: Tensor | None = None,
        max_coords: Tensor | None = None,
        contract_coords: bool = True,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return PyTorch's COO tensor with the channels last, its corner, and the tensor stride."""
        corner, places = self._places(self.C[:, 1:].amin(0) if min_coords is None else min_coords)
        stride = torch.tensor(self.tensor_stride, dtype=torch.int32)
        unit = stride.to(corner.device) if contract_coords else 1
        places = self._contracted(places) if contract_coords else places
        size = (places.amax(0) + 1).tolist()
        if max_coords is not None:
            size[1:] = ((max_coords.to(corner.device) - corner) // unit + 1)[0].tolist()
        size.append(self._F.shape[1])
        coo = torch.sparse_coo_tensor(places.T, self._F, size, check_invariants=True)
        return coo, corner // unit, stride

    def slice(self, X: SparseTensor | TensorField) -> TensorField:
        """Give each of the points that `X` was made from the features of its site."""
        self.check_same_manager(X)
        if isinstance(X, TensorField):
            return X.with_features(take_rows(self._F, X.inverse_mapping(self._key)))
        self.check_same_set(X)
        rows = X.inverse_mapping
        return TensorField(take_rows(self._F, rows), self.C[rows], 1, None, self._manager)

    def cat_slice(self, X: TensorField) -> TensorField:
        """Do `slice`, and append the points' own features."""
        return X.with_features(torch.cat([self.slice(X).F, X.F], dim=1))

    def interpolate(self, X: TensorField) -> TensorField:
        """Return the field of `features_at_coordinates`."""
        return X.with_features(self.features_at_coordinates(X.C))

    def features_at_coordinates(self, query_coordinates: Tensor) -> Tensor:
        """Interpolate multilinearly. An absent site counts as zero."""
        rows, samples, weights = self._manager.interpolation_map_weight(
            self._key, query_coordinates
        )
        return spmm(samples, rows, weights, (len(query_coordinates), len(self)), self._F)

    def _places(self, least: Tensor | int) -> tuple[Tensor, Tensor]:
        """Return a grid's ``(1, D)`` corner, and the coordinates from there."""
        corner = torch.as_tensor(least).to(self.C).reshape(1, -1).expand(1, self.D)
        places = self.C.long() - torch.nn.functional.pad(corner, (1, 0))
        if (places < 0).any():
            raise ValueError(
                f"the coordinates reach {self.C[:, 1:].amin(0).tolist()}, below the corner "
                f"{corner[0].tolist()}; pass a min_coordinate that holds them"
            )
        if (corner % corner.new_tensor(self.tensor_stride).clamp(min=1)).any():
            raise ValueError(
                f"the corner {corner[0].tolist()} must be a multiple of the tensor stride "
                f"{self.tensor_stride}"
            )
        return corner, places

    def _contracted(self, places: Tensor) -> Tensor:
        return places // places.new_tensor([1, *self.tensor_stride]).clamp(min=1)

    def _combined(self, other: Self | Tensor, operation: Operation) -> Self:
        """On the union of two sets, a site that `other` lacks keeps its row, even in a product."""
        if not isinstance(other, SparseTensor) or other._key == self._key:
            return super()._combined(other, operation)
        self.check_same_manager(other)
        key = CoordinateMapKey(1 + self.D)
        (_, own), (_, theirs) = self._manager.union_map([self._key, other._key], key)
        rows = reduce_rows(self._F, own, self._manager.size(key), "sum")
        combined = operation(rows.index_select(0, theirs), other._F).to(rows.dtype)
        return self.with_features(rows.index_copy(0, theirs, combined), key)


class TensorField(Features):
    """Features at points, whose coordinates are floats."""

    _is_field = True

    def __init__(
        self,
        features: Tensor,
        coordinates: Tensor | None = None,
        tensor_stride: PerAxis = 1,
        coordinate_field_map_key: CoordinateMapKey | None = None,
        coordinate_manager: CoordinateManager | None = None,
        quantization_mode: Mode = Mode.UNWEIGHTED_AVERAGE,
        allocator_type: object = None,
        minkowski_algorithm: object = None,
        requires_grad: bool | None = None,
        device: torch.device | str | int | None = None,
    ) -> None:
        where = coordinates, coordinate_field_map_key, coordinate_manager
        super().__init__(features, *where, quantization_mode, device)
        if self._C is not None:
            self._key = self._manager.insert_field(self._C, tensor_stride)
        if requires_grad is not None:
            self._F.requires_grad_(requires_grad)

    @property
    def coordinate_field_map_key(self) -> CoordinateMapKey:
        return self._key

    def with_features(self, features: Tensor) -> Self:
        """Return a field on the same points."""
        field, where = object.__new__(type(self)), (self._key, self._manager)
        TensorField.__init__(field, features, None, 1, *where, self.quantization_mode)
        return field

    def sparse(
        self,
        tensor_stride: PerAxis = 1,
        coordinate_map_key: CoordinateMapKey | None = None,
        quantization_mode: Mode | None = None,
    ) -> SparseTensor:
        """Combine the points in each site, of a new set or of a given one."""
        manager, key = self._manager, coordinate_map_key
        mode = Mode(quantization_mode or self.quantization_mode)
        if key is None:
            key, maps = manager.field_to_sparse_insert_and_map(self._key, tensor_stride)
            features = _by_site(self._F, *maps, mode)
        elif mode in _REDUCTIONS:
            rows = self.containing(key)
            features = reduce_rows(self._F, rows, manager.size(key), _REDUCTIONS[mode])
        else:
            raise ValueError(f"onto given sites, points are averaged, summed or maxed, not {mode}")
        return SparseTensor(features, coordinate_map_key=key, coordinate_manager=manager)

    def splat(self) -> SparseTensor:
        """Share each point's features among the corners of its cell, multilinearly."""
        manager, points = self._manager, self._manager.coordinates_of(self._key, is_field=True)
        corners = corners_around(points, [1] * self.D).transpose(0, 1).flatten(0, 1)
        key, _ = manager.insert_and_map(corners)
        size = manager.size(key), len(self)
        features = spmm(*manager.interpolation_map_weight(key, points), size, self._F)
        return SparseTensor(features, coordinate_map_key=key, coordinate_manager=manager)

    def inverse_mapping(self, sparse_tensor_map_key: CoordinateMapKey) -> Tensor:
        """Return the row of the site that each point lies in."""
        rows = self.containing(sparse_tensor_map_key)
        if (rows < 0).any():
            raise ValueError(
                f"{int((rows < 0).sum())} points lie in no site of {sparse_tensor_map_key}; "
                "interpolate instead, which gives them zeros"
            )
        return rows.clone()


def _by_site(features: Tensor, firsts: Tensor, places: Tensor, mode: Mode) -> Tensor:
    if mode in _REDUCTIONS and len(firsts) < len(places):
        return reduce_rows(features, places, len(firsts), _REDUCTIONS[mode])
    if mode is Mode.SPLAT_LINEAR_INTERPOLATION:
        raise ValueError(f"{mode} does not quantise; call TensorField.splat")
    if mode is Mode.NO_QUANTIZATION:
        if len(firsts) < len(places):
            raise ValueError(
                f"{len(places) - len(firsts)} coordinates repeat, which {mode} forbids"
            )
        return features
    return features.index_select(0, firsts)

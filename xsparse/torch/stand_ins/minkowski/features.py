"""What a sparse tensor and a field have in common: features on one of a manager's sets."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import ClassVar, Self

import torch
from torch import Tensor

from .keys import CoordinateMapKey
from .manager import CoordinateManager
from .settings import SparseTensorOperationMode, SparseTensorQuantizationMode

Operation = Callable[[Tensor, Tensor], Tensor]


class _Sharing:
    mode = SparseTensorOperationMode.SEPARATE_COORDINATE_MANAGER
    manager: CoordinateManager | None = None


def set_sparse_tensor_operation_mode(operation_mode: SparseTensorOperationMode) -> None:
    """Choose whether new tensors share the global manager."""
    _Sharing.mode = SparseTensorOperationMode(operation_mode)


def sparse_tensor_operation_mode() -> SparseTensorOperationMode:
    """Tell whether new tensors share the global manager."""
    return _Sharing.mode


def global_coordinate_manager() -> CoordinateManager | None:
    """Return the manager that tensors share, once there is one."""
    return _Sharing.manager


def set_global_coordinate_manager(coordinate_manager: CoordinateManager | None) -> None:
    """Choose the manager that tensors share."""
    _Sharing.manager = coordinate_manager


def clear_global_coordinate_manager() -> None:
    """Let go of the shared manager, and so of its sets."""
    _Sharing.manager = None


class Features:
    """Rows of features. Programs also read and assign `_F`, `_C` and `_manager`."""

    _is_field: ClassVar[bool]

    def __init__(
        self,
        features: Tensor,
        coordinates: Tensor | None,
        key: CoordinateMapKey | None,
        manager: CoordinateManager | None,
        mode: SparseTensorQuantizationMode,
        device: torch.device | str | int | None,
    ) -> None:
        for name, given in (("features", features), ("coordinates", coordinates)):
            if not isinstance(given, Tensor) and (given is not None or name == "features"):
                raise TypeError(f"{name} must be a tensor, got {type(given).__name__}")
            if given is not None and (given.ndim != 2 or len(given) != len(features)):
                raise ValueError(
                    f"{name} has shape {tuple(given.shape)}; features and coordinates must be "
                    "matrices with the same number of rows"
                )
        if key is not None and manager is not None and coordinates is None:
            self._key, self._manager = key, manager
        elif key is None and coordinates is not None:
            self._manager = manager or _default_manager(coordinates.shape[1] - 1)
        else:
            raise ValueError("pass either coordinates, or a key with its coordinate_manager")
        self._F = features if device is None else features.to(device)
        self._C = None if coordinates is None else coordinates.to(self._F.device)
        self.quantization_mode = SparseTensorQuantizationMode(mode)
        self._batch_rows: list[Tensor] | None = None

    def with_features(self, features: Tensor) -> Self:
        """Return a tensor of the same kind on the same set."""
        raise NotImplementedError

    def containing(self, coarse: CoordinateMapKey) -> Tensor:
        """Return the row of the coarse site that each row lies in, or -1."""
        return self._manager.containing(self._key, coarse, self._is_field)

    def check_same_set(self, other: Features) -> None:
        """Raise unless the rows of both are the same sites."""
        self.check_same_manager(other)
        if self._is_field != other._is_field or self._key != other._key:
            raise ValueError(
                f"the tensors must have the same coordinate_map_key, got {self._key} and "
                f"{other._key}"
            )

    def check_same_manager(self, other: Features) -> None:
        """Raise unless the keys of both mean the same."""
        if not isinstance(other, Features):
            raise TypeError(f"expected a {type(self).__name__}, got {type(other).__name__}")
        if self._manager is not other._manager:
            raise ValueError(
                "the tensors must share a coordinate manager; make the second with "
                "coordinate_manager=first.coordinate_manager"
            )

    @property
    def features(self) -> Tensor:
        return self._F

    @property
    def coordinates(self) -> Tensor:
        """A copy: changing it does not move the sites."""
        if self._C is None:
            self._C = self._manager.coordinates_of(self._key, self._is_field).clone()
        return self._C

    @property
    def coordinate_manager(self) -> CoordinateManager:
        return self._manager

    @property
    def coordinate_key(self) -> CoordinateMapKey:
        return self._key

    @property
    def tensor_stride(self) -> list[int]:
        return self._key.get_tensor_stride()

    @property
    def dimension(self) -> int:
        return self._manager.D

    @property
    def decomposition_permutations(self) -> list[Tensor]:
        """The rows of each batch item."""
        if self._batch_rows is None:
            split = self._manager.origin_field_map if self._is_field else self._manager.origin_map
            self._batch_rows = split(self._key)[1]
        return self._batch_rows

    F, C = features, coordinates
    D = _D = dimension
    _batchwise_row_indices = _sorted_batchwise_row_indices = decomposition_permutations

    @property
    def decomposed_coordinates(self) -> list[Tensor]:
        return [self.coordinates[rows, 1:] for rows in self.decomposition_permutations]

    @property
    def decomposed_features(self) -> list[Tensor]:
        return [self._F[rows] for rows in self.decomposition_permutations]

    @property
    def decomposed_coordinates_and_features(self) -> tuple[list[Tensor], list[Tensor]]:
        return self.decomposed_coordinates, self.decomposed_features

    def coordinates_at(self, batch_index: int) -> Tensor:
        return self.coordinates[self.decomposition_permutations[batch_index], 1:]

    def features_at(self, batch_index: int) -> Tensor:
        return self._F[self.decomposition_permutations[batch_index]]

    def coordinates_and_features_at(self, batch_index: int) -> tuple[Tensor, Tensor]:
        return self.coordinates_at(batch_index), self.features_at(batch_index)

    @property
    def shape(self) -> torch.Size:
        return self._F.shape

    @property
    def device(self) -> torch.device:
        return self._F.device

    @property
    def dtype(self) -> torch.dtype:
        return self._F.dtype

    @property
    def requires_grad(self) -> bool:
        return self._F.requires_grad

    def requires_grad_(self, requires_grad: bool = True) -> None:
        self._F.requires_grad_(requires_grad)

    def size(self) -> torch.Size:
        return self._F.shape

    def get_device(self) -> int:
        return self._F.get_device()

    def __len__(self) -> int:
        return len(self._F)

    # Unlike PyTorch's, these three change the tensor itself.
    def float(self) -> Self:
        self._F = self._F.float()
        return self

    def double(self) -> Self:
        self._F = self._F.double()
        return self

    def detach(self) -> Self:
        self._F = self._F.detach()
        return self

    def __add__(self, other: Self | Tensor) -> Self:
        return self._combined(other, operator.add)

    def __sub__(self, other: Self | Tensor) -> Self:
        return self._combined(other, operator.sub)

    def __mul__(self, other: Self | Tensor) -> Self:
        return self._combined(other, operator.mul)

    def __truediv__(self, other: Self | Tensor) -> Self:
        return self._combined(other, operator.truediv)

    def __iadd__(self, other: Self | Tensor) -> Self:
        return self._updated(other, operator.iadd)

    def __isub__(self, other: Self | Tensor) -> Self:
        return self._updated(other, operator.isub)

    def __imul__(self, other: Self | Tensor) -> Self:
        return self._updated(other, operator.imul)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}(\n  coordinates={self.coordinates}\n  features={self._F}\n"
            f"  {self._key}\n  spatial dimension={self.dimension})"
        )

    def _operand(self, other: Self | Tensor) -> Tensor:
        if not isinstance(other, Features):
            return other
        self.check_same_set(other)
        return other._F

    def _combined(self, other: Self | Tensor, operation: Operation) -> Self:
        return self.with_features(operation(self._F, self._operand(other)))

    def _updated(self, other: Self | Tensor, operation: Operation) -> Self:
        self._F = operation(self._F, self._operand(other))
        return self


def _default_manager(dimension: int) -> CoordinateManager:
    if _Sharing.mode is SparseTensorOperationMode.SEPARATE_COORDINATE_MANAGER:
        return CoordinateManager(dimension)
    _Sharing.manager = _Sharing.manager or CoordinateManager(dimension)
    return _Sharing.manager

"""The array object."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ._device import Device


class Array:
    """An array on a device. Make one with `asarray` or another creation function.

    Other storage formats subclass it, set `format`, and register what they implement with the
    router. They have no `_data`, so code for dense arrays cannot misread one.
    """

    __slots__ = ("__weakref__", "_data", "_device")

    format: str = "dense"
    _data: Any
    _device: Device

    @property
    def device(self) -> Device:
        """Where the array lives."""
        return self._device

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its elements."""
        return self._data.dtype  # type: ignore[no-any-return]

    @property
    def shape(self) -> tuple[int, ...]:
        """Its extent along each axis."""
        return self._data.shape  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        """The number of its axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of its elements."""
        return math.prod(self.shape)


def wrap(buffer: Any, device: Device) -> Array:
    """Present a backend's buffer as a dense array."""
    array = object.__new__(Array)
    array._data = buffer
    array._device = device
    return array

"""Builds the methods behind an array's operators from the functions that they stand for."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import array_api

from ._profile import recorded_as

if TYPE_CHECKING:
    from ._array import Array

    Method = Callable[[Array, Any], Array]

# Anything else, such as a labelled or a chunked array, gets its turn to handle the operator.
_OPERANDS = (int, float, complex, np.number, np.bool, np.ndarray, list, tuple)


def unary(name: str) -> Callable[[Array], Array]:
    """Make the method for ``op x``."""

    def method(self: Array, /) -> Array:
        return getattr(array_api, name)(self)  # type: ignore[no-any-return]

    return method


def forward(name: str) -> Method:
    """Make the method for ``x op other``."""

    def method(self: Array, other: Any, /) -> Any:
        if isinstance(other, array_api.Array) or isinstance(other, _OPERANDS):  # noqa: SIM101
            return getattr(array_api, name)(self, other)
        return NotImplemented

    return method


def reflected(name: str) -> Method:
    """Make the method for ``other op x``."""

    def method(self: Array, other: Any, /) -> Any:
        if isinstance(other, _OPERANDS) or isinstance(other, array_api.Array):  # noqa: SIM101
            return getattr(array_api, name)(other, self)
        return NotImplemented

    return method


def in_place(name: str) -> Method:
    """Make the method for ``x op= other``. A sparse `x` declines, so Python rebinds the name."""
    compute = forward(name)

    @recorded_as(name)
    def method(self: Array, other: Any, /) -> Any:
        result = compute(self, other) if self.format == "dense" else NotImplemented
        if result is NotImplemented:
            return result
        if result.shape != self.shape:
            raise ValueError(
                f"{name} in place cannot change the shape {self.shape} to {result.shape}"
            )
        if result.dtype != self.dtype and not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(
                f"{name} in place cannot store {result.dtype} in {self.dtype}; write x = x op y"
            )
        if result.format == "dense" and result.dtype == self.dtype:
            self._data[...] = result._data
        else:
            self[...] = result
        return self

    return method

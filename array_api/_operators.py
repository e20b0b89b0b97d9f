"""Builds the methods behind an array's operators from the functions that they stand for."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ._late import namespace
from ._profile import open_profiles, recorded_as

if TYPE_CHECKING:
    from ._array import Array

    Method = Callable[[Array, object], Array]

# What is neither these nor adopted, such as a labelled or a chunked array, gets its own turn.
_OPERANDS = (float, int, complex, np.number, np.bool, np.ndarray, list, tuple)


# Each method skips the recording wrapper when it has nothing to do, a fifth of a small call's cost.


def unary(name: str) -> Callable[[Array], Array]:
    """Make the method for ``op x``."""

    def method(self: Array, /) -> Any:
        function = getattr(namespace, name)
        return (function if open_profiles() else function.__wrapped__)(self)

    return method


def binary(name: str, *, reflected: bool = False) -> Method:
    """Make the method for ``x op other``, or for ``other op x``."""

    def method(self: Array, other: object, /) -> Any:
        is_common = type(other) is type(self) or isinstance(other, _OPERANDS)
        if not is_common and not isinstance(other, namespace.Array):
            if namespace._numpy_dispatch.wrapper_among([other]) is not None:
                return getattr(np, name)(*((other, self) if reflected else (self, other)))
            other = _adopted(other, self)
            if other is None:
                return NotImplemented
        function = getattr(namespace, name)
        function = function if open_profiles() else function.__wrapped__
        return function(other, self) if reflected else function(self, other)

    return method


def arithmetic(name: str) -> tuple[Method, Method, Method]:
    """Make the methods for ``x op other``, ``other op x`` and ``x op= other``."""
    return binary(name), binary(name, reflected=True), _in_place(name)


def _adopted(other: object, beside: Array) -> Array | None:
    """Convert another library's plain array, sparse or dense, as the functions would."""
    if not hasattr(type(other), "__dlpack__"):
        other = namespace._conversion.from_foreign(other, None)
    return None if other is None else namespace.asarray(other, device=beside._device)


def _in_place(name: str) -> Method:
    """Make the method for ``x op= other``.

    As in SciPy, a sparse `x` is only scaled in place. Else it declines, so Python rebinds the name.
    """
    compute, is_scaling = binary(name), name in ("multiply", "divide")

    @recorded_as(name)
    def method(self: Array, other: object, /) -> Any:
        if (
            type(self) is namespace.Array
            and name != "matmul"
            and namespace._elementwise.update(name, self, other)
        ):
            return self
        result = compute(self, other) if is_scaling or self.format == "dense" else NotImplemented
        if not isinstance(result, namespace.Array):  # Declined, or another library's.
            return result
        if result.shape != self.shape:
            raise ValueError(
                f"{name} in place cannot change the shape {self.shape} to {result.shape}"
            )
        if result.dtype != self.dtype and not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(
                f"{name} in place cannot store {result.dtype} in {self.dtype}; write x = x op y"
            )
        if self.format != "dense":
            namespace._router.delegate("overwrite", self, result, other)
        elif result.format == "dense" and result.dtype == self.dtype:
            self._device._backend.assign(self._data, ..., result._data)
        else:
            self[...] = result
        return self

    return method

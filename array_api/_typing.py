"""The types of what comes from outside: other libraries' arrays, keys, and a backend's buffers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any, Protocol, SupportsIndex, TypeAlias

import numpy as np

from ._dtypes import DType, Scalar


class SupportsArray(Protocol):
    """An array that NumPy converts, as ours are."""

    def __array__(self) -> object: ...


class SupportsDLPack(Protocol):
    """An array that exports DLPack."""

    def __dlpack_device__(self) -> tuple[int, int]: ...


class Buffer(Protocol):
    """What the namespace uses of a backend's own array."""

    shape: tuple[int, ...]
    ndim: int
    size: int
    dtype: DType
    __dlpack__: DenseFunction
    __dlpack_device__: DenseFunction

    def __getitem__(self, key: object, /) -> Buffer: ...


HostArray: TypeAlias = np.ndarray[Any, DType]
ArrayLike: TypeAlias = SupportsArray | SupportsDLPack | Scalar | Sequence["ArrayLike"]
Key: TypeAlias = SupportsIndex | slice | EllipsisType | ArrayLike | tuple["Key", ...] | None

# A function of a backend's dense library, which may have no types. Most return a buffer.
DenseFunction: TypeAlias = Callable[..., Any]

"""Running on another library's queue and in its memory, so that neither side waits."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol, TypeAlias

from ._dtypes import DType
from ._shapes import Shape
from ._typing import Buffer


class Storage(Protocol):
    """Device memory, which its library may reuse for later work on its queue once this dies."""

    def data_ptr(self) -> int: ...
    def nbytes(self) -> int: ...


Allocator: TypeAlias = Callable[[int], Storage]


class SharedQueue(Protocol):
    """Another library's in-order queue. A backend's work keeps its order as it moves there."""

    def is_at(self, address: int) -> bool:
        """Tell whether the library's handle still stands for this queue."""

    def allocating(self, allocate: Allocator) -> AbstractContextManager[None]:
        """Take this thread's new buffers from the library."""

    def view(
        self, storage: Storage, address: int, dtype: DType, shape: Shape, strides: Shape
    ) -> Buffer:
        """View the library's memory. The backend's work follows all that is on the queue."""

    def locate(self, buffer: Buffer) -> tuple[Storage, int] | None:
        """Return the library's memory that holds a buffer, if any, and its offset in bytes.

        What is put on the queue from now on follows the backend's work.
        """

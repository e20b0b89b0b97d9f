"""The object that drives one device: memory, transfer and the dense functions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import EllipsisType
from typing import Generic, Self

from .._dtypes import DType
from .._typing import DenseFunction, HostArray
from ._overrides import Overrides
from ._primitives import Primitives
from ._structures import BufferT


class Backend(ABC, Generic[BufferT]):
    """One device. Register the subclass in the entry-point group ``xsparse.backends``.

    The entry point's name is the device kind, as in ``"xpu"`` and ``"xpu:1"``.

    A buffer is the backend's own strided array. It has NumPy's ``shape``, ``size``, ``dtype`` and
    ``reshape``, reads and assigns by basic indexing as NumPy does, and exports DLPack. It also
    assigns by a tuple of 1-D integer buffers for its leading axes. Those are in range, may be
    negative, and repeat a place only with the same value.
    """

    name: str
    """The hardware, as a person would name it."""

    library: str
    """The dense library, as ``profile`` reports it."""

    primitives: Overrides | Primitives[BufferT]
    """Its versions of the operations in `xsparse.ops`."""

    is_gpu: bool = False
    has_float64: bool = True

    small_subscript: int = 0
    """Below this many elements, ``buffer[mask]`` and ``buffer[index]`` replace the primitives.

    Set it only if they check and answer exactly as NumPy's do.
    """

    modes: tuple[str, ...] = ()
    """Code paths that the backend normally chooses between. The conformance suite forces each."""

    mode: str | None = None
    """The forced path, or None to let the backend choose."""

    @classmethod
    @abstractmethod
    def discover(cls) -> Sequence[Self]:
        """Return an instance per device, best first, or raise `DeviceUnavailableError`."""

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: DType) -> BufferT:
        """Allocate a contiguous buffer, or raise `allocation_error`."""

    @abstractmethod
    def from_host(self, array: HostArray) -> BufferT:
        """Return `array` on this device, sharing its memory if the device is the host."""

    @abstractmethod
    def to_host(self, buffer: BufferT) -> HostArray:
        """Return `buffer` on the host, sharing its memory if the device is the host."""

    @abstractmethod
    def adopt(self, obj: object) -> BufferT | None:
        """View `obj` if it is an array of this backend's library on this device, else None."""

    @abstractmethod
    def contiguous(self, buffer: BufferT) -> BufferT:
        """Return `buffer` if it is row-major, aligned and without gaps, else such a copy."""

    def reshape(self, buffer: BufferT, shape: tuple[int, ...]) -> BufferT:
        """View a contiguous buffer in a shape of the same size. No extent is negative."""
        return buffer.reshape(shape)  # type: ignore[attr-defined, no-any-return]

    @abstractmethod
    def strides(self, buffer: BufferT) -> tuple[int, ...]:
        """Return the step along each axis, in elements."""

    @abstractmethod
    def read_only(self, buffer: BufferT) -> BufferT:
        """Return a view that raises `ValueError` on assignment, as do views of it."""

    @abstractmethod
    def function(self, name: str) -> DenseFunction:
        """Return the standard's function `name` (``"add"``, ``"linalg.svd"``), on buffers.

        It is asked for once. Its arguments have been checked, and promoted unless the standard
        says how. Creation functions get no ``device``: they use this one.
        """

    def assign(
        self, buffer: BufferT, key: EllipsisType | tuple[BufferT, ...], value: BufferT | complex
    ) -> None:
        """Do ``buffer[key] = value``. The key is an Ellipsis or a tuple of integer buffers."""
        buffer[key] = value  # type: ignore[index]

    def check_result(self, name: str, size: int) -> None:
        """Raise if the function `name` cannot give a large result that would fit in memory."""

    def synchronize(self) -> None:
        """Wait for queued work. A device that queues none need not override this."""

    def release_memory(self) -> None:
        """Free the memory that is kept for reuse, if the backend keeps any."""

    @contextmanager
    def forcing(self, mode: str) -> Iterator[None]:
        """Run every call in the block, from any thread, on one of `modes`."""
        if mode not in self.modes:
            raise ValueError(f"{self.name} has the modes {self.modes}, not {mode!r}")
        previous, self.mode = self.mode, mode
        try:
            yield
        finally:
            self.mode = previous

"""The object that drives one device: memory, transfer and the dense functions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import EllipsisType
from typing import Generic, Self, cast

from .._dtypes import DType
from .._typing import Buffer, DenseFunction, HostArray
from ._overrides import Overrides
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

    primitives: Overrides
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

    default_mode: str | None = None
    """The path that it takes when none is forced, or None if it chooses call by call."""

    @property
    def engine(self) -> object:
        """What runs generated kernels, in xsparse's own backends. With none, `xs.fuse` is idle."""
        return None

    @classmethod
    @abstractmethod
    def discover(cls) -> Sequence[Self]:
        """Find this backend's devices.

        Returns
        -------
        Sequence
            An instance per device, best first.

        Raises
        ------
        DeviceUnavailableError
            If there is none. The message says what to install.
        """

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: DType) -> BufferT:
        """Allocate a buffer whose elements are not set.

        Parameters
        ----------
        shape
            Its extents, which may be zero.
        dtype
            One that the device supports.

        Returns
        -------
        Buffer
            Contiguous and writable.

        Raises
        ------
        MemoryError
            From `allocation_error`, if it does not fit.
        """

    @abstractmethod
    def from_host(self, array: HostArray) -> BufferT:
        """Bring a NumPy array to this device.

        Parameters
        ----------
        array
            Of any strides, and of a dtype that the device supports.

        Returns
        -------
        Buffer
            It shares the memory of `array` if the device is the host, and is otherwise a copy.
        """

    @abstractmethod
    def to_host(self, buffer: BufferT) -> HostArray:
        """Bring a buffer to the host, once the work that writes it is done.

        Parameters
        ----------
        buffer
            Of any strides.

        Returns
        -------
        numpy.ndarray
            It shares the memory of `buffer` if the device is the host, and is otherwise a copy.
        """

    def to_numpy(self, buffer: BufferT) -> HostArray:
        """Do `to_host` for a user, who may keep the result and write to it.

        Parameters
        ----------
        buffer
            Of any strides.

        Returns
        -------
        numpy.ndarray
            A view, so that changing its shape or flags leaves the buffer as it is.
        """
        return self.to_host(buffer).view()

    @abstractmethod
    def adopt(self, obj: object) -> BufferT | None:
        """View an array of this backend's library, or another that it can tell is on this device.

        Parameters
        ----------
        obj
            Anything.

        Returns
        -------
        Buffer or None
            None unless `obj` is such an array and is on this device.
        """

    def to_dlpack(self, buffer: BufferT, copy: bool | None, **options: object) -> object:
        """Export a buffer on its own device, once the work that writes it is done.

        Parameters
        ----------
        buffer
            Of any strides.
        copy, **options
            As for ``__dlpack__``.

        Returns
        -------
        PyCapsule
            By default the buffer's own.
        """
        self.synchronize()  # The consumer's queue knows nothing of ours.
        return buffer.__dlpack__(copy=copy, **options)  # type: ignore[attr-defined]

    def share_queue(self, address: int) -> object:
        """Offer to run on another library's queue. It is for xsparse's own backends.

        Parameters
        ----------
        address
            That of a ``sycl::queue``.

        Returns
        -------
        object
            What `xsparse.torch` uses, or None if the queue is another device's.
        """
        return None

    def shared(self, buffer: BufferT) -> BufferT:
        """Note that another library holds a buffer's memory too. Only `xs.fuse` needs to know.

        Parameters
        ----------
        buffer
            Of any strides.

        Returns
        -------
        Buffer
            The same array, with all the work that touches it queued.
        """
        return buffer

    @abstractmethod
    def contiguous(self, buffer: BufferT) -> BufferT:
        """Make a buffer row-major, aligned and without gaps.

        Parameters
        ----------
        buffer
            Of any strides.

        Returns
        -------
        Buffer
            `buffer` itself if it is all that, else a copy.
        """

    def reshape(self, buffer: BufferT, shape: tuple[int, ...]) -> BufferT:
        """View a buffer in another shape.

        Parameters
        ----------
        buffer
            A contiguous one.
        shape
            Of the same size. No extent is negative.

        Returns
        -------
        Buffer
            A view.
        """
        return buffer.reshape(shape)  # type: ignore[attr-defined, no-any-return]

    @abstractmethod
    def strides(self, buffer: BufferT) -> tuple[int, ...]:
        """Tell how a buffer is laid out.

        Parameters
        ----------
        buffer
            Any of this backend's.

        Returns
        -------
        tuple of int
            The step along each axis, in elements. It is zero along a broadcast axis.
        """

    @abstractmethod
    def read_only(self, buffer: BufferT) -> BufferT:
        """Protect a buffer from assignment.

        Parameters
        ----------
        buffer
            It stays as writable as it was.

        Returns
        -------
        Buffer
            A view that raises `ValueError` on assignment, as do views of it.
        """

    def part(self, buffer: BufferT, name: str) -> BufferT:
        """View the real or the imaginary parts of a buffer.

        Parameters
        ----------
        buffer
            A complex one, of any strides.
        name
            ``"real"`` or ``"imag"``.

        Returns
        -------
        Buffer
            A view. By default it is a read-only copy, so that a write is refused and not lost.
        """
        return self.read_only(self.function(name)(buffer))

    @abstractmethod
    def function(self, name: str) -> DenseFunction:
        """Look up one of the standard's functions. Each is asked for once.

        Parameters
        ----------
        name
            Such as ``"add"`` or ``"linalg.svd"``.

        Returns
        -------
        Callable
            The function, on buffers. Its arguments have been checked, and promoted unless the
            standard says how. Creation functions get no ``device``: they use this one. The
            error of ``sum``, ``vecdot`` and ``cumulative_sum`` must not grow with the length, as
            a running sum's does.
        """

    def assign(
        self, buffer: BufferT, key: EllipsisType | tuple[BufferT, ...], value: BufferT | complex
    ) -> None:
        """Do ``buffer[key] = value``.

        Parameters
        ----------
        buffer
            What is written to.
        key
            An Ellipsis, or a tuple of 1-D integer buffers for the leading axes.
        value
            A number, or a buffer of the same dtype that broadcasts to what `key` selects.

        Raises
        ------
        ValueError
            If `buffer` is read-only.
        """
        # NumPy, and what is built on it, misses an overlap between lines of different strides.
        source = cast("Buffer", value)
        is_line = key is ... and len(getattr(value, "shape", ())) == 1
        if is_line and self.strides(cast("BufferT", value)) != self.strides(buffer):
            value = self.empty(source.shape, source.dtype)
            value[...] = source  # type: ignore[index]
        buffer[key] = value  # type: ignore[index]

    def update(self, name: str, buffer: BufferT, other: BufferT | complex) -> bool:
        """Do an in-place operator, such as ``buffer += other``, without a temporary array.

        Parameters
        ----------
        name
            The function's, as for `function`.
        buffer
            The first operand, and the result's dtype and shape.
        other
            The second. It may overlap `buffer`.

        Returns
        -------
        bool
            False, as by default, to have the result computed and then assigned.
        """
        return False

    def check_result(self, name: str, size: int) -> None:
        """Raise if a function cannot give a large result that would fit in memory.

        Parameters
        ----------
        name
            The function's, as for `function`.
        size
            The number of elements in the result.
        """

    def synchronize(self) -> None:
        """Wait for queued work. A device that queues none need not override this."""

    def release_memory(self) -> None:
        """Free the memory that is kept for reuse, if the backend keeps any."""

    @contextmanager
    def forcing(self, mode: str) -> Iterator[None]:
        """Run every call in the block, from any thread, on one of `modes`.

        Parameters
        ----------
        mode
            The path to force.

        Yields
        ------
        None
            The mode from before returns when the block ends.

        Raises
        ------
        ValueError
            If `mode` is not one of `modes`.
        """
        if mode not in self.modes:
            raise ValueError(f"{self.name} has the modes {self.modes}, not {mode!r}")
        previous, self.mode = self.mode, mode
        try:
            yield
        finally:
            self.mode = previous

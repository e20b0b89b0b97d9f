"""The array object."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from types import ModuleType
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from . import _methods, _operators
from ._device import Device, DeviceLike, default_device, resolve_device
from ._dtypes import DType, DTypeLike, Number
from ._late import namespace
from ._profile import recorded
from ._typing import Buffer, HostArray, Key


class Array:
    """An array on a device. Make one with `asarray` or another creation function.

    Other storage formats subclass it, set `format`, and register what they implement with the
    router. They have no `_data`, so code for dense arrays cannot misread one.
    """

    __slots__ = ("__weakref__", "_data", "_device")

    __array_priority__ = 1.0

    format: str = "dense"
    base = None
    """Always None: a view does not tell which array owns its memory."""

    _data: Buffer
    _device: Device

    @property
    def device(self) -> Device:
        """Where the array lives."""
        return self._device

    @property
    def dtype(self) -> DType:
        """The type of its elements."""
        return self._data.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """Its extent along each axis."""
        return self._data.shape

    if not TYPE_CHECKING:
        # The same two without a Python frame: every call reads them, most several times.
        dtype = property(attrgetter("_data.dtype"), doc=dtype.__doc__)
        shape = property(attrgetter("_data.shape"), doc=shape.__doc__)

    @property
    def ndim(self) -> int:
        """The number of its axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of its elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes of its elements, or if it is sparse, of its stored values and coordinates."""
        return self.size * self.dtype.itemsize

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    @property
    def flags(self) -> object:
        """NumPy's flags, which SciPy's ``lobpcg`` reads. Only a dense array on the host has any."""
        if self.format != "dense" or not namespace._transfer.is_host(self._device):
            raise AttributeError("only a dense array in host memory has flags")
        return namespace._transfer.to_numpy(self).flags

    @property
    def T(self) -> Array:
        """The transpose of a matrix. As in NumPy, the axes of any other array are reversed."""
        return namespace.permute_dims(self, range(self.ndim)[::-1])

    @property
    def mT(self) -> Array:
        """The array with its last two axes swapped."""
        return namespace.matrix_transpose(self)

    @property
    def real(self) -> Array:
        """The real parts of its elements, as a view. The function `real` copies them."""
        return self._part("real") if self.dtype.kind == "c" else self

    @real.setter
    def real(self, value: object) -> None:
        self.real[...] = value

    @property
    def imag(self) -> Array:
        """The imaginary parts of its elements, as a view. Those of real ones are read-only."""
        return self._part("imag") if self.dtype.kind == "c" else read_only(namespace.imag(self))

    @imag.setter
    def imag(self, value: object) -> None:
        self.imag[...] = value

    def _part(self, name: str) -> Array:
        return wrap(self._device._backend.part(self._data, name), self._device)

    @recorded
    def to_device(self, device: DeviceLike, /, *, stream: None = None) -> Array:
        """Return a copy on `device`, or this array if it is dense and there already.

        Parameters
        ----------
        device
            Where the result lives.
        stream
            Must be None: each device has one queue.

        Returns
        -------
        Array
            Of the same format. A copy shares nothing with this array.

        Raises
        ------
        ValueError
            If `stream` is given, or `device` has no float64 and the dtype needs it.
        DeviceUnavailableError
            If there is no such device.

        Examples
        --------
        >>> xs.arange(3).to_device("cpu").device
        Device('cpu')
        """
        if stream is not None:
            raise ValueError(f"each device has one queue, so stream must be None, got {stream!r}")
        result = namespace._transfer.moved(self, resolve_device(device))
        return self.copy() if result is self and self.format != "dense" else result

    @recorded
    def item(self) -> Number:
        """Return the only element as a Python number.

        Returns
        -------
        bool, int, float or complex
            As the dtype's kind is. Reading it waits for the device.

        Raises
        ------
        ValueError
            If the array does not have exactly one element.

        Examples
        --------
        >>> xs.asarray([2.5]).item()
        2.5
        """
        if self.size != 1:
            raise ValueError(f"item needs an array of one element, got shape {self.shape}")
        return namespace._transfer.on_host(self).item()

    # Beyond the standard: NumPy's methods.
    all = _methods.all
    any = _methods.any
    argmax = _methods.argmax
    argmin = _methods.argmin
    argsort = _methods.argsort
    astype = _methods.astype
    clip = _methods.clip
    conj = conjugate = _methods.conj
    copy = _methods.copy
    count_nonzero = _methods.count_nonzero
    cumprod = _methods.cumprod
    cumsum = _methods.cumsum
    diagonal = _methods.diagonal
    dot = _methods.dot
    fill = _methods.fill
    flatten = _methods.flatten
    max = _methods.max
    mean = _methods.mean
    min = _methods.min
    nonzero = _methods.nonzero
    prod = _methods.prod
    ravel = _methods.ravel
    repeat = _methods.repeat
    reshape = _methods.reshape
    round = _methods.round
    sort = _methods.sort
    squeeze = _methods.squeeze
    std = _methods.std
    sum = _methods.sum
    swapaxes = _methods.swapaxes
    take = _methods.take
    to_numpy = _methods.to_numpy
    toarray = _methods.toarray
    tolist = _methods.tolist
    trace = _methods.trace
    transpose = _methods.transpose
    var = _methods.var

    def _scalar(self, kind: str) -> Number:
        if self.shape:
            raise TypeError(f"only a 0-d array converts to {kind}, got shape {self.shape}")
        return self.item()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"an array of shape {self.shape} has no one truth; use any or all")
        return bool(self.item())

    def __int__(self) -> int:
        return int(self._scalar("int"))

    def __float__(self) -> float:
        return float(self._scalar("float"))

    def __complex__(self) -> complex:
        return complex(self._scalar("complex"))

    def __round__(self, ndigits: int | None = None) -> Array | int:
        if ndigits is None and not self.shape:  # As for a NumPy scalar.
            return round(float(self)) if self.dtype.kind == "f" else int(self)
        return self.round(ndigits or 0)

    def __index__(self) -> int:
        if self.dtype.kind not in "iu":
            raise TypeError(f"only an integer array converts to an index, got {self.dtype}")
        return int(self._scalar("an index"))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d array has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return (self[place] for place in range(len(self)))

    @recorded
    def __getitem__(self, key: Key, /) -> Array:
        return namespace._indexing.getitem(self, key)

    @recorded
    def __setitem__(self, key: Key, value: object, /) -> None:
        namespace._indexing.setitem(self, key, value)

    def __repr__(self) -> str:
        return namespace._display.describe(self)

    def __format__(self, spec: str) -> str:
        return format(self._scalar("a formatted number"), spec) if spec else str(self)

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + namespace._display.bytes_held(self)

    def __copy__(self) -> Array:
        return namespace._transfer.copied(self)

    def __deepcopy__(self, memo: dict[int, object]) -> Array:
        return namespace._transfer.copied(self)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if self.format != "dense":
            return super().__reduce_ex__(protocol)
        return namespace._exchange.unpickled, (
            namespace._transfer.to_numpy(self),
            str(self._device),
        )

    @recorded
    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        return namespace._exchange.as_numpy(self, dtype, copy)  # type: ignore[no-any-return]

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: object
    ) -> object:
        return namespace._numpy_dispatch.call_ufunc(ufunc, method, inputs, options)

    def __array_function__(
        self,
        function: Callable[..., object],
        types: Iterable[type],
        args: Iterable[object],
        options: dict[str, object],
    ) -> object:
        with default_device(self._device):  # For the creation functions, called with `like`.
            return namespace._numpy_dispatch.call_function(function, types, args, options)

    @recorded
    def __dlpack__(
        self,
        /,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        options = {"stream": stream, "max_version": max_version}
        return namespace._exchange.as_dlpack(self, dl_device, copy, **options)

    def __dlpack_device__(self, /) -> tuple[int, int]:
        return namespace._exchange.dlpack_device(self)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        versions = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
        if api_version is not None and api_version not in versions:
            raise ValueError(f"api_version must be one of {versions}, got {api_version!r}")
        return namespace

    __abs__ = _operators.unary("abs")
    __invert__ = _operators.unary("bitwise_invert")
    __neg__ = _operators.unary("negative")
    __pos__ = _operators.unary("positive")

    __eq__ = _operators.binary("equal")  # type: ignore[assignment]
    __ne__ = _operators.binary("not_equal")  # type: ignore[assignment]
    __lt__ = _operators.binary("less")
    __le__ = _operators.binary("less_equal")
    __gt__ = _operators.binary("greater")
    __ge__ = _operators.binary("greater_equal")
    __hash__ = None  # type: ignore[assignment]

    __add__, __radd__, __iadd__ = _operators.arithmetic("add")
    __sub__, __rsub__, __isub__ = _operators.arithmetic("subtract")
    __mul__, __rmul__, __imul__ = _operators.arithmetic("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators.arithmetic("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators.arithmetic("floor_divide")
    __mod__, __rmod__, __imod__ = _operators.arithmetic("remainder")
    __pow__, __rpow__, __ipow__ = _operators.arithmetic("pow")
    __matmul__, __rmatmul__, __imatmul__ = _operators.arithmetic("matmul")
    __and__, __rand__, __iand__ = _operators.arithmetic("bitwise_and")
    __or__, __ror__, __ior__ = _operators.arithmetic("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators.arithmetic("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators.arithmetic("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators.arithmetic("bitwise_right_shift")


class Placeholder:
    """Stands for a buffer that is not computed yet, and puts that in its place once it is."""

    __slots__ = ()

    def held_by(self, array: Array) -> Buffer:
        """Return what `array` is to hold."""
        raise NotImplementedError


def wrap(buffer: Buffer, device: Device) -> Array:
    """Present a backend's buffer as a dense array."""
    array = Array()
    if isinstance(buffer, Placeholder):
        buffer = buffer.held_by(array)
    array._data = buffer
    array._device = device
    return array


def is_pending(x: Array) -> bool:
    """Tell whether `xs.fuse` has yet to compute dense `x`."""
    return isinstance(x._data, Placeholder)


def reshaped(x: Array, *shape: int) -> Array:
    """View dense `x` in a shape of the same size, copying it first unless it is contiguous."""
    backend = x._device._backend
    buffer = backend.contiguous(x._data)
    return wrap(buffer if buffer.shape == shape else backend.reshape(buffer, shape), x._device)


def read_only(x: Array) -> Array:
    """Return a view of dense `x` that refuses assignment."""
    return wrap(x._device._backend.read_only(x._data), x._device)


def strides(x: Array) -> tuple[int, ...]:
    """Return the step along each axis of dense `x`, in elements."""
    return x._device._backend.strides(x._data)

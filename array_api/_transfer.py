"""Copies of an array: on its device, to another, and to the host."""

from __future__ import annotations

import functools

from . import _operands
from ._array import Array, wrap
from ._device import Device
from ._dtypes import as_dtype, bool_
from ._profile import recorded
from ._router import delegate
from ._shapes import check_fits
from ._typing import HostArray

DLPACK_HOST = 1


@recorded
def to_numpy(x: Array, /) -> HostArray:
    """Return `x` as a dense NumPy array, from any device and format.

    Parameters
    ----------
    x
        Any array.

    Returns
    -------
    numpy.ndarray
        It shares its memory with a dense `x` on ``cpu``, and is otherwise a copy.

    Raises
    ------
    MemoryError
        If `x` is sparse and too large to be dense.

    Notes
    -----
    A sparse `x` takes time and memory in proportion to its whole shape.

    Examples
    --------
    >>> xs.to_numpy(xs.arange(3))
    array([0, 1, 2])
    """
    x = _operands.as_array(x)
    return x._device._backend.to_numpy(x._data) if x.format == "dense" else on_host(x).view()


def on_host(x: Array) -> HostArray:
    """Return the elements of `x` in a NumPy array that must not be changed."""
    dense = x if x.format == "dense" else delegate("to_dense", x)
    return x._device._backend.to_host(dense._data)


def moved(x: Array, device: Device) -> Array:
    """Return `x` if it is on `device`, else a copy there."""
    if device is x._device:
        return x
    as_dtype(x.dtype, device)
    if x.format != "dense":
        return delegate("to_device", x, device)
    check_fits(x.shape, x.dtype, device)
    if not is_host(x._device):
        return taken_over(on_host(x), device)
    result = wrap(device._backend.from_host(on_host(x)), device)
    return copied(result) if is_host(device) else result


def taken_over(host: HostArray, device: Device) -> Array:
    """Put a NumPy array on a device. `xs.fuse` may count on it that nobody else holds it."""
    backend = device._backend
    return wrap(getattr(backend, "from_new_host", backend.from_host)(host), device)


def copied(x: Array) -> Array:
    """Return a copy of `x` that can be written to. A dense one is contiguous."""
    if x.format != "dense":
        return delegate("astype", x, x.dtype)
    buffer = x._device._backend.empty(x.shape, x.dtype)
    x._device._backend.assign(buffer, ..., x._data)
    return wrap(buffer, x._device)


@functools.cache
def dlpack_device(device: Device) -> tuple[int, ...]:
    """Return DLPack's name for `device`."""
    return tuple(device._backend.empty((1,), bool_).__dlpack_device__())


def is_host(device: Device) -> bool:
    """Tell whether `device` keeps arrays in ordinary memory, which it may share with NumPy."""
    return dlpack_device(device)[0] == DLPACK_HOST

"""Arrays from other objects: `asarray` and `from_dlpack`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np

from . import _manipulation, _transfer, _type_functions
from ._array import Array, wrap
from ._device import Device, DeviceLike, devices, host_device, resolve_device
from ._dtypes import DType, DTypeLike, as_dtype, narrowed
from ._profile import recorded
from ._shapes import check_fits
from ._typing import HostArray, SupportsDLPack

_PYTHON = (list, tuple, int, float, complex, range)

# Takes an object, `copy` and `dtype`, and returns an array on the object's own device. It need
# apply the dtype only if it computes with the values, as in summing duplicates. It leaves a copy to
# its caller, and raises if it has to make one although `copy` is False.
Converter = Callable[[object, bool | None, DType | None], Array | None]

_converters: list[Converter] = []


def register_converter(function: Converter) -> Converter:
    """Let `asarray` offer the objects that it does not know to `function`, which may decline."""
    _converters.append(function)
    return function


@recorded
def asarray(
    obj: object,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    copy: bool | None = None,
) -> Array:
    """Make an array of `obj`, sharing the memory of a dense one where that is possible.

    Parameters
    ----------
    obj
        An array, ours or another library's, a number, nested sequences of numbers, or a buffer.
    dtype
        By default that of `obj`, or the device's default for the kind of number that it holds.
        It applies before a sparse array's duplicate entries are summed.
    device
        By default that of `obj`. What is in host memory and not ours goes to the default device.
    copy
        True always copies. False raises `ValueError` rather than copy.

    Returns
    -------
    Array
        `obj` itself if it is ours and nothing is to change. Otherwise it shares the memory of a
        dense array or buffer that has the dtype and is on the device already, unless `copy` is
        True. Another library's sparse array stays sparse, and is copied unless `copy` is False.
        Python's numbers and sequences are always copied.

    Raises
    ------
    TypeError
        If `obj` does not hold numbers or is masked, or the dtype is not supported or would drop
        imaginary parts.
    ValueError
        If ``copy=False`` and a copy is needed, or the device has no float64 and the dtype needs it.
    OverflowError
        If a Python integer does not fit the dtype.

    Examples
    --------
    >>> xs.asarray([[1, 2], [3, 4]], dtype=xs.float32)
    Array([[1., 2.],
           [3., 4.]], dtype=float32)
    """
    if isinstance(obj, Array):
        if dtype is None and device is None and not copy:
            return obj
    elif isinstance(obj, _PYTHON):
        return _from_python(obj, dtype, device, copy)
    elif type(obj) is np.ndarray or (foreign := from_foreign(obj, copy, dtype)) is None:
        return _from_host(obj, dtype, resolve_device(device), copy)
    else:
        obj = foreign
        if copy is None and obj.format != "dense":
            copy = True
        if _transfer.is_host(obj._device):
            device = resolve_device(device)
    target = obj._device if device is None else resolve_device(device)
    wanted = as_dtype(obj.dtype if dtype is None else dtype, target)
    if copy is False and (wanted != obj.dtype or target is not obj._device):
        raise _copy_needed(f"{obj.dtype} on {obj._device}", wanted, target)
    return _type_functions.astype(obj, wanted, copy=bool(copy), device=target)


@recorded
def from_dlpack(
    x: object, /, *, device: DeviceLike | None = None, copy: bool | None = None
) -> Array:
    """Make an array of another library's, on the device where that one is unless told otherwise.

    Parameters
    ----------
    x
        A dense array that exports DLPack.
    device
        Where the result lives.
    copy
        True always copies. False raises `ValueError` rather than copy.

    Returns
    -------
    Array
        It shares the memory of `x`, unless `copy` is True or `device` is another.

    Raises
    ------
    AttributeError
        If `x` does not export DLPack.
    BufferError
        If no installed backend drives the device of `x`.
    TypeError
        If `x` is one of our sparse arrays, or its dtype is not supported.

    Examples
    --------
    >>> xs.from_dlpack(np.arange(3))
    Array([0, 1, 2], dtype=int64)
    """
    if isinstance(x, Array) and x.format == "dense":
        return asarray(x, device=device, copy=copy)
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"a {type(x).__name__} has no __dlpack__ method; use asarray")
    if is_on_accelerator(x):
        shared = _device_view(x)
    else:
        shared = _from_host(_host_view(x), dtype=None, device=host_device(), copy=None)
    if not copy and device in (None, shared._device):
        return shared
    return asarray(shared, device=device, copy=copy)


def is_on_accelerator(obj: object) -> TypeGuard[SupportsDLPack]:
    """Tell whether `obj` exports DLPack from anywhere but ordinary memory."""
    return hasattr(obj, "__dlpack_device__") and obj.__dlpack_device__()[0] != _transfer.DLPACK_HOST


def _host_view(obj: Any) -> HostArray:
    try:
        return np.from_dlpack(obj)
    except RuntimeError as error:
        dtype = getattr(obj, "dtype", "unknown dtype")
        raise TypeError(f"cannot take this {type(obj).__name__} of {dtype}: {error}") from error


def _device_view(obj: SupportsDLPack) -> Array:
    """View an accelerator's array on the device of ours that holds it."""
    candidates = [device for device in devices() if not _transfer.is_host(device)]
    for device in candidates:
        if (buffer := device._backend.adopt(obj)) is not None:
            return wrap(buffer, device)
    place = tuple(obj.__dlpack_device__())
    for device in candidates:
        if _transfer.dlpack_device(device) == place:
            shared = device._functions["from_dlpack"](obj)
            if (buffer := device._backend.adopt(shared)) is not None:
                return wrap(buffer, device)
    raise BufferError(
        f"this {type(obj).__name__} is on the DLPack device {place}, which no installed backend "
        "drives; move it to the host first"
    )


def from_foreign(obj: object, copy: bool | None, dtype: DTypeLike | None = None) -> Array | None:
    """Convert what a registered converter or an accelerator's backend knows."""
    wanted = None if dtype is None else as_dtype(dtype)
    for converter in _converters:
        if (converted := converter(obj, copy, wanted)) is not None:
            return converted
    if is_on_accelerator(obj):
        return _device_view(obj)
    return None


def _from_host(obj: object, dtype: DTypeLike | None, device: Device, copy: bool | None) -> Array:
    host = obj if type(obj) is np.ndarray else _as_numpy(obj, copy)
    if host.dtype.kind not in "biufc":
        as_dtype(host.dtype)
    wanted = as_dtype(host.dtype if dtype is None else dtype, device)
    shares = wanted == host.dtype and _transfer.is_host(device)
    if copy is False and not shares:
        raise _copy_needed(f"{host.dtype} on the host", wanted, device)
    if shares and not copy:
        return wrap(device._backend.from_host(host.view(wanted)), device)
    check_fits(host.shape, wanted, device)
    _type_functions.check_cast(host.dtype, wanted)
    if shares or wanted != host.dtype:
        with np.errstate(all="ignore"):
            host = host.astype(wanted)
        return _transfer.taken_over(host, device)
    return wrap(device._backend.from_host(host), device)


def _as_numpy(obj: object, copy: bool | None) -> HostArray:
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(obj, masked.MaskedArray):
        raise TypeError("a masked array would lose its mask; pass its .filled(value) instead")
    if hasattr(obj, "__dlpack__") and not isinstance(obj, np.ndarray):
        return _host_view(obj)
    source = memoryview(obj) if isinstance(obj, bytes) else obj
    host = np.asarray(source, copy=False if copy is False else None)
    if host.dtype.kind not in "biufc":
        raise TypeError(
            f"cannot make an array of a {type(obj).__name__} that holds {host.dtype}; "
            "expected numbers or booleans"
        )
    return host


def _from_python(
    obj: Any, dtype: DTypeLike | None, device: DeviceLike | None, copy: bool | None
) -> Array:
    if copy is False:
        raise ValueError(f"an array of a {type(obj).__name__} is a copy, but copy=False")
    first = obj
    while isinstance(first, (list, tuple)) and first:
        first = first[0]
    if isinstance(first, Array):
        target = first._device if device is None else resolve_device(device)
        return _manipulation.stack([asarray(each, dtype=dtype, device=target) for each in obj])
    target = resolve_device(device)
    host = np.array(obj)
    if host.dtype.kind not in "biufc":
        _check_numbers(host, floats_allowed=dtype is not None and as_dtype(dtype).kind in "fc")
    if dtype is None:
        if host.dtype.kind == "f" and isinstance(first, int):
            _check_integers_fit(obj, host)
        wanted = narrowed(as_dtype(host.dtype), target.has_float64)
    else:
        wanted = as_dtype(dtype, target)
    if wanted != host.dtype:
        _type_functions.check_cast(host.dtype, wanted)
        with np.errstate(all="ignore"):
            host = np.array(obj, dtype=wanted)  # Not a cast, so that NumPy checks the range.
    return _transfer.taken_over(host.view(wanted), target)


def _check_numbers(host: HostArray, floats_allowed: bool) -> None:
    """Explain why NumPy found no numeric dtype, unless huge integers are to become floats."""
    items = host.ravel().tolist()
    for item in items:
        if not isinstance(item, int | float | complex | np.number):
            raise TypeError(f"an array holds numbers or booleans, got {item!r}")
    if not floats_allowed:
        huge = next(n for n in items if isinstance(n, int) and not -(2**63) <= n < 2**64)
        raise OverflowError(f"{huge} does not fit in 64 bits; ask for a floating dtype")


def _check_integers_fit(obj: object, host: HostArray) -> None:
    """Refuse integers that NumPy has rounded to floats because no one integer dtype holds them."""
    if host.max() >= 2**63:
        items = np.array(obj, dtype=object).ravel().tolist()
        if all(isinstance(item, int) for item in items):
            raise OverflowError(f"{max(items)} does not fit in int64; ask for uint64 or a float")


def _copy_needed(source: str, dtype: DType, device: Device) -> ValueError:
    return ValueError(f"turning {source} into {dtype} on {device} takes a copy, but copy=False")

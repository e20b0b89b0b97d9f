"""Hands an array to others: as a NumPy array, through DLPack, or pickled."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _conversion, _transfer
from ._array import Array


def _check_dense(x: Array, form: str) -> None:
    if x.format != "dense":
        raise TypeError(
            f"a {x.format} array is not turned into {form} unasked; if it fits in memory, call "
            "xs.to_numpy on it, or xs.to_dense to stay on its device. A function that takes "
            "SciPy's sparse arrays needs xs.to_scipy"
        )


def as_numpy(x: Array, dtype: Any, copy: bool | None) -> Any:
    """Do ``numpy.asarray(x)``."""
    _check_dense(x, "a NumPy array")
    if _transfer.is_host(x._device):
        return np.asarray(_transfer.to_numpy(x), dtype, copy=copy)
    if copy is False:
        raise ValueError(f"an array on {x._device} reaches NumPy only as a copy, but copy=False")
    return np.asarray(_transfer.to_numpy(x), dtype)


def dlpack_device(x: Array) -> tuple[int, int]:
    """Return DLPack's name for the device of `x`."""
    _check_dense(x, "a DLPack tensor")
    return x._data.__dlpack_device__()  # type: ignore[no-any-return]


def as_dlpack(
    x: Array, dl_device: tuple[int, int] | None, copy: bool | None, **options: Any
) -> Any:
    """Return a DLPack capsule of `x`, on its own device or on the host."""
    own = dlpack_device(x)
    if dl_device is None or tuple(dl_device) == tuple(own):
        return x._device._backend.to_dlpack(x._data, copy, **options)
    if dl_device[0] != _transfer.DLPACK_HOST:
        raise BufferError(f"cannot export from {x._device} to the DLPack device {dl_device}")
    if copy is False:
        raise BufferError(
            f"an array on {x._device} reaches the host only as a copy, but copy=False"
        )
    return _transfer.to_numpy(x).__dlpack__(copy=copy, **options)


def unpickled(values: Any, device: str) -> Array:
    """Rebuild a pickled dense array. Pickles name this function, so it cannot move."""
    return _conversion.asarray(values, device=device, copy=None if values.flags.writeable else True)

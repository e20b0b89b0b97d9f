"""The standard's inspection namespace."""

from __future__ import annotations

from . import _device, _dtypes
from ._device import Device, DeviceLike, resolve_device
from ._dtypes import DType
from ._shapes import MAX_DIMENSIONS
from ._type_functions import isdtype


class Info:
    """Answers what the library and its devices support."""

    def capabilities(self) -> dict[str, int]:
        """Return which optional parts of the standard are present."""
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": MAX_DIMENSIONS,
        }

    def default_device(self) -> Device:
        """Return the device that creation functions use here and now."""
        return resolve_device(None)

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, DType]:
        """Return the dtype that each kind of number gets on `device`."""
        has_float64 = resolve_device(device).has_float64
        return {
            "real floating": _dtypes.narrowed(_dtypes.float64, has_float64),
            "complex floating": _dtypes.narrowed(_dtypes.complex128, has_float64),
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def devices(self) -> tuple[Device, ...]:
        """Return every device that can be used."""
        return _device.devices()

    def dtypes(
        self, *, device: DeviceLike | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """Return the standard's dtypes that `device` supports, by name. float16 is not one."""
        has_float64 = resolve_device(device).has_float64
        return {
            dtype.name: dtype
            for dtype in _dtypes.ALL
            if dtype != _dtypes.float16
            and _dtypes.narrowed(dtype, has_float64) == dtype
            and (kind is None or isdtype(dtype, kind))
        }


def __array_namespace_info__() -> Info:
    """Return an object that answers what the library and its devices support.

    Examples
    --------
    >>> list(xs.__array_namespace_info__().dtypes(device="cpu", kind="real floating"))
    ['float32', 'float64']
    """
    return Info()

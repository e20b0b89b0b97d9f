"""Devices: finding them through entry points, naming them, and the default one."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeAlias

from ._typing import Buffer, DenseFunction

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from .backend import Backend


class DeviceUnavailableError(RuntimeError):
    """A backend found no device. The message says what was looked for and how to install it."""


class _Functions(dict[str, DenseFunction]):
    """A backend's dense functions by name, each asked for once."""

    def __init__(self, backend: Backend[Buffer]) -> None:
        self._backend = backend

    def __missing__(self, name: str) -> DenseFunction:
        return self.setdefault(name, self._backend.function(name))


class Device:
    """A place where arrays live. It equals its string, such as ``cpu`` or ``xpu:1``.

    Get one from `devices` or from an array, rather than by calling this class.

    Parameters
    ----------
    kind, index, backend
        The name of a backend, the device's number among those that it found, and its driver.

    Attributes
    ----------
    kind
        The name of its backend: ``cpu``, ``xpu``, or another that is installed.
    name
        The hardware.
    is_gpu, has_float64
        What the hardware is and can do.
    """

    __slots__ = (
        "_backend",
        "_functions",
        "_hardware",
        "_label",
        "_shortcuts",
        "has_float64",
        "is_gpu",
        "kind",
        "name",
    )

    def __init__(self, kind: str, index: int, backend: Backend[Buffer]) -> None:
        # Under `xs.fuse` something else stands in for `_backend` and the two tables.
        self._backend = self._hardware = backend
        self._functions: dict[str, DenseFunction] = _Functions(backend)
        self._shortcuts: dict[tuple[object, ...], DenseFunction] = {}
        self._label = f"{kind}:{index}" if index else kind
        self.kind = kind
        self.name = backend.name
        self.is_gpu = backend.is_gpu
        self.has_float64 = backend.has_float64

    def __str__(self) -> str:
        return self._label

    def __repr__(self) -> str:
        return f"Device({self._label!r})"

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, str) and other == self._label)

    def __hash__(self) -> int:
        return hash(self._label)

    def __reduce__(self) -> tuple[object, ...]:
        return resolve_device, (self._label,)


DeviceLike: TypeAlias = Device | str

_found: dict[str, tuple[Device, ...]] = {}
OPENED_DEVICES: list[Device] = []
_host_kind = ""
_discovery_lock = threading.RLock()
_default: ContextVar[Device | None] = ContextVar("xsparse_default_device", default=None)


@functools.cache
def _entry_points() -> dict[str, EntryPoint]:
    from importlib.metadata import entry_points  # Slow to import, so not at start-up.

    return {entry.name: entry for entry in entry_points(group="xsparse.backends")}


def register_host(kind: str) -> None:
    """Name the backend that keeps arrays in NumPy's memory. It is listed first, and the default."""
    global _host_kind
    _host_kind = kind


def host_kind() -> str:
    """Name the host's backend. A program that imported only this package loads the rest here."""
    if not _host_kind:
        from importlib.metadata import entry_points

        for entry in entry_points(group="xsparse.extensions"):
            entry.load()
    return _host_kind


def host_device() -> Device:
    """Return the device that keeps arrays in NumPy's memory."""
    return _named(host_kind())


def device_kinds() -> list[str]:
    """Name the installed backends, the host's first, without loading any."""
    return sorted(_entry_points(), key=lambda kind: (kind != host_kind(), kind))


def devices_of_kind(kind: str) -> tuple[Device, ...]:
    """Load a backend once and return its devices, or say why it has none."""
    host_kind()  # No array exists before its device, so every function is ready by then.
    with _discovery_lock:
        if kind not in _found:
            backends = _discover(kind)
            _found[kind] = tuple(Device(kind, *numbered) for numbered in enumerate(backends))
            OPENED_DEVICES.extend(_found[kind])
        return _found[kind]


def _discover(kind: str) -> list[Backend[Buffer]]:
    if kind not in _entry_points():
        installed = ", ".join(device_kinds()) or "none, so xsparse itself needs `pip install`"
        raise DeviceUnavailableError(
            f"no backend provides the device {kind!r}: looked in the entry-point group "
            f"'xsparse.backends' and found {installed}. Use one of those, or install the package "
            "that provides it"
        )
    try:
        return list(_entry_points()[kind].load().discover())
    except DeviceUnavailableError:
        raise
    except Exception as error:
        # A broken plugin or driver must not take the other devices with it.
        raise DeviceUnavailableError(
            f"the {kind} backend failed to load ({type(error).__name__}: {error}); reinstall it"
        ) from error


def resolve_device(device: DeviceLike | None) -> Device:
    """Turn a ``device=`` argument into a `Device`. None means the default."""
    if device is None:
        return _default.get() or _from_environment()
    if isinstance(device, Device):
        return device
    if not isinstance(device, str):
        raise TypeError(f"device must be a Device or a string such as 'xpu', got {device!r}")
    return _named(device)


@functools.cache
def _from_environment() -> Device:
    return _named(os.environ.get("XSPARSE_DEVICE") or host_kind())


@functools.cache
def _named(label: str) -> Device:
    kind, colon, number = label.partition(":")
    if colon and not number.isdecimal():
        raise ValueError(f"device {label!r} is malformed: expected a form like 'xpu' or 'xpu:1'")
    found = devices_of_kind(kind)
    if int(number or 0) >= len(found):
        listing = ", ".join(f"{device} ({device.name})" for device in found) or "none"
        raise DeviceUnavailableError(
            f"there is no device {label!r}; found {listing}. If it is fitted, install its driver"
        )
    return found[int(number or 0)]


def devices() -> tuple[Device, ...]:
    """Return every device that can be used. ``xsparse devices`` explains the missing ones.

    Returns
    -------
    tuple of Device
        Those of the host first. Every installed backend is loaded to find them.

    Examples
    --------
    >>> xs.devices()[0]
    Device('cpu')
    """
    found: list[Device] = []
    for kind in device_kinds():
        with suppress(DeviceUnavailableError):
            found += devices_of_kind(kind)
    return tuple(found)


@contextmanager
def default_device(device: DeviceLike) -> Iterator[Device]:
    """Make `device` the default of creation functions in the block, for this thread or task.

    Outside any block the default is ``XSPARSE_DEVICE``, which is read once, or else ``cpu``.

    Parameters
    ----------
    device
        A `Device` or its string.

    Yields
    ------
    Device
        The one that `device` names.

    Raises
    ------
    DeviceUnavailableError
        If there is no such device.

    Examples
    --------
    >>> with xs.default_device("cpu"):
    ...     xs.zeros(3).device
    Device('cpu')
    """
    resolved = resolve_device(device)
    token = _default.set(resolved)
    try:
        yield resolved
    finally:
        _default.reset(token)


def synchronize(device: DeviceLike | None = None) -> None:
    """Wait for the work queued on `device`, or on every device in use.

    Parameters
    ----------
    device
        A `Device` or its string. None means every device whose backend is loaded.

    Raises
    ------
    DeviceUnavailableError
        If there is no such device.

    Examples
    --------
    >>> xs.synchronize("cpu")
    """
    for each in _chosen(device):
        each._backend.synchronize()


def release_memory(device: DeviceLike | None = None) -> None:
    """Free the memory that `device`, or every device in use, keeps for reuse.

    Parameters
    ----------
    device
        A `Device` or its string. None means every device whose backend is loaded.

    Raises
    ------
    DeviceUnavailableError
        If there is no such device.

    Examples
    --------
    >>> xs.release_memory()
    """
    for each in _chosen(device):
        each._backend.release_memory()


def _chosen(device: DeviceLike | None) -> list[Device]:
    return list(OPENED_DEVICES) if device is None else [resolve_device(device)]

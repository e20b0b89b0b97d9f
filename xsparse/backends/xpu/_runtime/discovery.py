"""Finding SYCL devices, or saying why there are none."""

from __future__ import annotations

import importlib.metadata
import os
import site
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from array_api.backend import DeviceUnavailableError

from .advice import PACKAGES, torch_clash, unused_gpu
from .host_process import default_variables

if TYPE_CHECKING:
    from dpctl import SyclDevice

_INSTALL = (
    'In a clone of xsparse, run `pip install ".[xpu]"` for an Intel GPU, which also needs its '
    'compute driver, or `pip install ".[sycl-cpu]"` to run the SYCL kernels on the CPU'
)
_DRIVER_INTERFACES = ("level_zero", "opencl")  # Those that take SPIR-V, best first.
_Opened = TypeVar("_Opened")


def open_devices(open_one: Callable[[SyclDevice], _Opened]) -> list[_Opened]:
    """Open each device to offer. One that fails is left out, with a warning."""
    opened, failures = [], []
    for device in find_devices():
        try:
            opened.append(open_one(device))
        except Exception as error:
            failures.append(
                f"{device.name} was found but does not open ({type(error).__name__}: {error}). "
                "Update its driver."
            )
    if not opened:
        raise DeviceUnavailableError(" ".join(failures))
    for failure in failures:
        _warn(failure)
    return opened


def find_devices() -> list[SyclDevice]:
    """Return the dpctl devices to offer, best first."""
    try:
        _expose_windows_libraries()
        with default_variables(**cpu_runtime_setting()):
            found = importlib.import_module("dpctl").get_devices()
        if chosen := choose_devices(found):
            importlib.import_module("dpnp")
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name in ("dpctl", "dpnp")
        state = "is not installed" if missing else "is installed but does not load"
        raise DeviceUnavailableError(
            f"the xpu backend needs dpctl and dpnp, and one {state} "
            f"({type(error).__name__}: {error}). {_torch_advice() or _INSTALL}"
        ) from error
    if not chosen:
        seen = ", ".join(device.name for device in found) or "no device"
        settings = "".join(
            f" {name} is {os.environ[name]!r}, which may hide one."
            for name in ("ONEAPI_DEVICE_SELECTOR", "OCL_ICD_FILENAMES")
            if name in os.environ
        )
        raise DeviceUnavailableError(
            f"looked for a Level Zero or OpenCL GPU, then for the SYCL CPU device, and dpctl found "
            f"{seen}.{settings} {unused_gpu() or _INSTALL}"
        )
    if "ONEAPI_DEVICE_SELECTOR" not in os.environ:
        _warn_of_missing_drivers(found, chosen[0])
    return chosen


def _warn_of_missing_drivers(found: Sequence[SyclDevice], best: SyclDevice) -> None:
    if not best.is_gpu:
        if cause := unused_gpu():
            _warn(
                f"xpu is the SYCL CPU device, not a GPU. {cause} To choose the CPU device without "
                "this warning, set ONEAPI_DEVICE_SELECTOR=opencl:cpu"
            )
    elif not any(device.is_gpu and device.backend.name == "opencl" for device in found):
        _warn(
            f"{best.name} has no OpenCL driver, so FFTs on it will fail with 'OpenCL error -1': "
            f"run {PACKAGES}"
        )


def _warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=2)


def _torch_advice() -> str:
    """An XPU build of PyTorch pins the SYCL runtime, perhaps to one that dpctl cannot load."""
    with suppress(importlib.metadata.PackageNotFoundError):
        if (version := importlib.metadata.version("torch")).endswith("+xpu"):
            return torch_clash(version)
    return ""


def _expose_windows_libraries() -> None:
    """dpctl tells Windows where pip put the SYCL runtime only inside a virtual environment."""
    if (add_folder := getattr(os, "add_dll_directory", None)) is None:
        return
    for prefix in (sys.prefix, site.getuserbase()):
        folder, path = Path(prefix, "Library", "bin"), os.environ.get("PATH", "")
        if any(folder.glob("sycl*.dll")):
            add_folder(str(folder))
            # The runtime loads its adapters by name, long after this.
            if str(folder) not in path.split(os.pathsep):
                os.environ["PATH"] = f"{path}{os.pathsep}{folder}"


def choose_devices(found: Sequence[SyclDevice]) -> list[SyclDevice]:
    """Keep each GPU once, through its best driver interface, or else the CPU device."""
    gpus: list[SyclDevice] = []
    for interface in _DRIVER_INTERFACES:
        # Both interfaces list a card under one name, and twin cards share that name.
        taken = [gpu.name for gpu in gpus]
        for device in found:
            if device.is_gpu and device.backend.name == interface:
                if device.name in taken:
                    taken.remove(device.name)
                else:
                    gpus.append(device)
    cpus = [device for device in found if device.is_cpu and device.backend.name == "opencl"]
    return gpus or cpus[:1]


def cpu_runtime_setting() -> dict[str, str]:
    """Name pip's copy of Intel's CPU runtime to the OpenCL loader, which would not find it.

    The loader adds ``OCL_ICD_FILENAMES`` to the system's drivers, so none of those is hidden.
    """
    for prefix in (sys.prefix, site.getuserbase()):
        for library in ("lib/libintelocl.so", "Library/bin/intelocl64.dll"):
            if (path := Path(prefix, library)).exists():
                return {"OCL_ICD_FILENAMES": str(path)}
    return {}

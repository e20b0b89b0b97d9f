"""Finding SYCL devices, or saying why there are none."""

from __future__ import annotations

import importlib
import os
import site
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from array_api.backend import DeviceUnavailableError

from .host_process import default_variables

if TYPE_CHECKING:
    from dpctl import SyclDevice

_INSTALL = (
    'In a clone of xsparse, run `pip install ".[xpu]"` for an Intel GPU, which also needs its '
    'compute driver, or `pip install ".[sycl-cpu]"` to run the SYCL kernels on the CPU'
)
_DRIVER_INTERFACES = ("level_zero", "opencl")  # Those that take SPIR-V, best first.


def find_devices() -> list[SyclDevice]:
    """Return the dpctl devices to offer, best first."""
    try:
        with default_variables(**cpu_runtime_setting()):
            found = importlib.import_module("dpctl").get_devices()
        if chosen := choose_devices(found):
            importlib.import_module("dpnp")
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name in ("dpctl", "dpnp")
        state = "is not installed" if missing else "is installed but does not load"
        raise DeviceUnavailableError(
            f"the xpu backend needs dpctl and dpnp, and one {state} "
            f"({type(error).__name__}: {error}). {_INSTALL}"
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
            f"{seen}.{settings} {_INSTALL}"
        )
    return chosen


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

"""What to tell someone whose SYCL device cannot be used. Tests follow each piece."""

from __future__ import annotations

import ctypes
import importlib.metadata
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress

from .fitted_gpus import PACKAGES, WINDOWS_DRIVER, fitted_gpus
from .pip_runtime import cpu_driver

CHOOSE_CPU = "set ONEAPI_DEVICE_SELECTOR=opencl:cpu"

_INSTALL = (
    'In a clone of xsparse, run `pip install ".[xpu]"` for an Intel GPU, which also needs its '
    'compute driver, or `pip install ".[sycl-cpu]"` to run the SYCL kernels on the CPU'
)
_FILTERS = "ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_ALLOWLIST", "ZE_AFFINITY_MASK"
_ONEMKL = "mkl", *(f"onemkl-sycl-{part}" for part in ("blas", "dft", "lapack", "rng", "vm"))
_OLDEST_TORCH = 2, 13


def is_filtered() -> bool:
    """Tell whether the user has chosen among the devices, and so expects some to be missing."""
    return any(name in os.environ for name in _FILTERS)


def no_runtime() -> str:
    """Advise on a dpctl or dpnp that cannot be imported."""
    # An XPU build of PyTorch pins the SYCL runtime, perhaps to one that dpctl cannot load.
    with suppress(importlib.metadata.PackageNotFoundError):
        version = importlib.metadata.version("torch")
        if version.endswith("+xpu") and (clash := torch_clash(version)):
            return clash
    # oneMKL needs the runtime of its own release or a later one, and its packages do not say so.
    with suppress(importlib.metadata.PackageNotFoundError):
        if _release("mkl") > (runtime := _release("intel-sycl-rt")):
            pins = " ".join(f'"{name}=={runtime[0]}.{runtime[1]}.*"' for name in _ONEMKL)
            return f"oneMKL is newer than the SYCL runtime: run `pip install {pins}`"
    return _INSTALL


def _release(package: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", importlib.metadata.version(package))[:2]]


def no_device() -> str:
    """Advise on a runtime that found neither an Intel GPU nor its CPU device."""
    settings = [
        f"{name} is {os.environ[name]!r}, which may hide one: unset it."
        for name in (*_FILTERS, "OCL_ICD_FILENAMES")
        if name in os.environ
    ]
    return " ".join(settings or [*(gpu.advice for gpu in fitted_gpus()), _no_cpu_device()])


def _no_cpu_device() -> str:
    if (driver := cpu_driver()) is None:
        return 'For the CPU device, run `pip install ".[sycl-cpu]"` in a clone of xsparse.'
    if sys.platform == "win32" and ctypes.windll.shell32.IsUserAnAdmin():
        return (
            "For an administrator, OpenCL loads only registered drivers. For the CPU device, use "
            "an ordinary terminal, or register it: "
            rf'`reg add HKLM\SOFTWARE\Khronos\OpenCL\Vendors /v "{driver}" /t REG_DWORD /d 0 /f`.'
        )
    return (
        "The CPU device's driver is installed, but OpenCL did not load it, as happens if another "
        "library has started SYCL or OpenCL. Call `xs.devices()` before importing that library."
    )


def choose_others(others: Sequence[str]) -> str:
    """Advise on a broken device, given the selector of each other that could be used.

    They are listed because a selector that excludes a device by its number hides all the rest too.
    """
    if not others:
        return "Update its driver."
    if is_filtered():  # Selectors count the devices that are hidden too.
        return "Update its driver, or leave it out of ONEAPI_DEVICE_SELECTOR."
    return f"Update its driver, or set ONEAPI_DEVICE_SELECTOR to `{';'.join(others)}`."


def no_opencl_driver() -> str:
    """Advise on a GPU that only Level Zero offers."""
    return WINDOWS_DRIVER if sys.platform == "win32" else f"run {PACKAGES}"


def torch_clash(version: str) -> str:
    """Explain that a release of PyTorch for XPUs cannot work beside dpctl, or return nothing."""
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= _OLDEST_TORCH:
        return ""
    return (
        f"PyTorch {version} has another SYCL runtime than dpctl, so they cannot share a GPU: "
        "install the XPU build of PyTorch 2.13 or later."
    )

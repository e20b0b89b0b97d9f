"""The Intel GPUs that the operating system knows of, whether or not SYCL can use them."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PACKAGES = "`sudo apt-get install intel-opencl-icd libze-intel-gpu1 libze1` on Debian and Ubuntu"
WINDOWS_DRIVER = "install Intel's current graphics driver for Windows"

_ROOT = Path("/")
_INTEL, _DISPLAY_CLASS = 0x8086, 0x03
_COMPUTE_DRIVER = f"its compute driver is missing or older than the card: run {PACKAGES}"
_DIGCF_PRESENT, _DIGCF_ALLCLASSES, _SPDRP_HARDWAREID = 2, 4, 1


class FittedGpu(NamedTuple):
    """One GPU, with what to say if it has no SYCL device."""

    product: int | None  # Its PCI device number, which WSL hides.
    advice: str


def fitted_gpus() -> list[FittedGpu]:
    """List this machine's."""
    if sys.platform == "win32":
        return list(_on_windows())
    return [*_on_linux(), *_on_wsl()]


def _on_linux() -> Iterator[FittedGpu]:
    for slot in sorted(_ROOT.glob("sys/bus/pci/devices/*")):
        with suppress(OSError):
            vendor, product, kind = (
                int((slot / name).read_text(), 16) for name in ("vendor", "device", "class")
            )
            if (vendor, kind >> 16) == (_INTEL, _DISPLAY_CLASS):
                advice = f"This machine has an Intel GPU (PCI {slot.name}), but {_cause(slot)}."
                yield FittedGpu(product, advice)


def _cause(slot: Path) -> str:
    nodes = [_ROOT / "dev/dri" / node.name for node in slot.glob("drm/renderD*")]
    if not nodes:
        return "Linux has no driver for it: it needs a kernel whose i915 or xe module knows it"
    if not nodes[0].exists():
        return f"{nodes[0]} is missing: start a container with `--device /dev/dri`"
    if not os.access(nodes[0], os.R_OK | os.W_OK):
        return f"you may not open {nodes[0]}: join the `render` group and log in again"
    return _COMPUTE_DRIVER


def _on_wsl() -> Iterator[FittedGpu]:
    """WSL 2 shows Linux the drivers that Windows has, and not its hardware."""
    release, shared = _ROOT / "proc/sys/kernel/osrelease", _ROOT / "usr/lib/wsl"
    if not release.exists() or "microsoft-standard" not in release.read_text():
        return
    if not (shared.exists() and (_ROOT / "dev/dxg").exists()):
        yield FittedGpu(
            None,
            "This container sees none of the GPUs of Windows. For an Intel one, start it with "
            "`--device /dev/dxg --volume /usr/lib/wsl:/usr/lib/wsl`.",
        )
    elif any(shared.glob("drivers/iigd*")):
        yield FittedGpu(None, f"Windows has an Intel GPU, but inside WSL {_COMPUTE_DRIVER}.")
    elif not any(shared.glob("lib/libcuda.so*")):  # Else its GPU is NVIDIA's.
        yield FittedGpu(
            None,
            f"WSL finds no Intel driver in Windows. If an Intel GPU is fitted, {WINDOWS_DRIVER} "
            "and run `wsl --shutdown`.",
        )


def _on_windows() -> Iterator[FittedGpu]:
    for names in _pci_hardware_ids():
        # The class is the card's own, so it is there before any driver is.
        if found := re.search(rf"VEN_{_INTEL:04X}&DEV_(\w{{4}})&CC_{_DISPLAY_CLASS:02X}", names):
            yield FittedGpu(
                int(found[1], 16),
                f"This machine has an Intel GPU (PCI 8086:{found[1]}), but it is disabled, or its "
                f"driver is missing or too old: {WINDOWS_DRIVER}.",
            )


class _DeviceInfo(ctypes.Structure):
    """``SP_DEVINFO_DATA``."""

    _fields_ = (("size", ctypes.c_uint32), ("rest", ctypes.c_uint32 * 7))


def _pci_hardware_ids() -> Iterator[str]:
    """Ask SetupAPI for the hardware IDs of each PCI device that is present."""
    if sys.platform != "win32":
        return
    setup = ctypes.WinDLL("setupapi")
    setup.SetupDiGetClassDevsW.restype = ctypes.c_void_p
    flags = _DIGCF_PRESENT | _DIGCF_ALLCLASSES
    devices = ctypes.c_void_p(setup.SetupDiGetClassDevsW(None, "PCI", None, flags))
    device, index = ctypes.byref(_DeviceInfo(ctypes.sizeof(_DeviceInfo))), 0
    try:
        while setup.SetupDiEnumDeviceInfo(devices, index, device):
            names = ctypes.create_unicode_buffer(1024)
            setup.SetupDiGetDeviceRegistryPropertyW(
                devices, device, _SPDRP_HARDWAREID, None, names, ctypes.sizeof(names), None
            )
            yield ctypes.wstring_at(names, len(names))
            index += 1
    finally:
        setup.SetupDiDestroyDeviceInfoList(devices)

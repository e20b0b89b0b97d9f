"""What to tell someone whose Intel GPU cannot be used."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

PACKAGES = "`sudo apt-get install intel-opencl-icd libze-intel-gpu1 libze1` on Debian and Ubuntu"

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_RENDER_NODES = Path("/dev/dri")
_INTEL, _DISPLAY_CLASS = "0x8086", "0x03"
_OLDEST_TORCH = 2, 13


def unused_gpu() -> str:
    """Say why an Intel GPU that is fitted may have no SYCL device. Only Linux lists them."""
    for slot in sorted(_PCI_DEVICES.glob("*")):
        with suppress(OSError):
            vendor, kind = ((slot / name).read_text() for name in ("vendor", "class"))
            if vendor.strip() == _INTEL and kind.startswith(_DISPLAY_CLASS):
                return f"This machine has an Intel GPU (PCI {slot.name}), but {_cause(slot)}."
    return ""


def _cause(slot: Path) -> str:
    nodes = [_RENDER_NODES / node.name for node in slot.glob("drm/renderD*")]
    if not nodes:
        return "Linux has no driver for it: it needs a kernel whose i915 or xe module knows it"
    if not nodes[0].exists():
        return f"{nodes[0]} is missing: start a container with `--device /dev/dri`"
    if not os.access(nodes[0], os.R_OK | os.W_OK):
        return f"you may not open {nodes[0]}: join the `render` group and log in again"
    return f"its compute driver is missing or older than the card: run {PACKAGES}"


def torch_clash(version: str) -> str:
    """Explain that a release of PyTorch for XPUs cannot work beside dpctl, or return nothing."""
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= _OLDEST_TORCH:
        return ""
    return (
        f"PyTorch {version} has another SYCL runtime than dpctl, so they cannot share a GPU: "
        "install the XPU build of PyTorch 2.13 or later."
    )

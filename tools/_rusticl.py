"""Mesa's OpenCL driver from Debian 12, unpacked into a private folder. It can pose as a GPU."""

from __future__ import annotations

from pathlib import Path

from ._environment import installed, unpack_packages
from ._manifest import TOOLS

_PACKAGES = (
    *("mesa-opencl-icd", "libclc-15", "libllvmspirvlib15", "libllvm15", "libclang-cpp15"),
    *("libdrm2", "libdrm-nouveau2", "libexpat1", "libsensors5", "libedit2", "libxml2", "libz3-4"),
)
_LIBRARIES = "usr/lib/x86_64-linux-gnu"


def root() -> Path:
    """Return the driver's folder, which must be the working folder of a process that loads it."""
    return installed("rusticl", _unpack)


def settings(kind: str) -> dict[str, str]:
    """Return the variables that add its software device, as a ``"gpu"`` or a ``"cpu"``."""
    return {
        "LD_LIBRARY_PATH": str(root() / _LIBRARIES),
        "OCL_ICD_VENDORS": str(root() / "etc/OpenCL/vendors"),
        "LP_CL": "1",
        "RUSTICL_ENABLE": "llvmpipe",
        "RUSTICL_DEVICE_TYPE": kind,
        "PYTHONPATH": str(TOOLS.parent),
    }


def _unpack(folder: Path) -> None:
    unpack_packages(_PACKAGES, folder)
    # It reads libclc from a fixed path. One of the same length is relative.
    driver = (folder / _LIBRARIES / "libRusticlOpenCL.so.1").resolve()
    driver.write_bytes(driver.read_bytes().replace(b"/usr/lib/clc/", b"usr//lib/clc/"))

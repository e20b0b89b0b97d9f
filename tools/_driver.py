"""A current Intel GPU compiler and driver, unpacked from Debian unstable into a private folder.

Stable distributions know no GPU newer than Arc A-series. These programs need a newer C library too,
so they run through their own loader, and the system is left alone.
"""

from __future__ import annotations

import functools
import tempfile
from pathlib import Path

from ._environment import apt_get, installed, unpack_packages

PACKAGES = (
    *("intel-ocloc", "intel-opencl-icd", "libze-intel-gpu1", "libze1", "libigc2", "libigdfcl2"),
    *("libigdgmm12", "ocl-icd-libopencl1", "libc6", "libstdc++6", "libgcc-s1", "zlib1g"),
    "libzstd1",
)
_SOURCE = (
    "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
    "http://deb.debian.org/debian unstable main\n"
)


@functools.cache
def root() -> Path:
    """Return the folder that holds the packages, which are fetched on first use."""
    return installed("intel-driver", _unpack)


def libraries() -> Path:
    """Return the folder of the driver's libraries."""
    return root() / "usr/lib/x86_64-linux-gnu"


def command(program: Path | str, *more_libraries: Path) -> list[str]:
    """Return the start of a command that runs a program on the driver's libraries."""
    folders = ":".join(map(str, (libraries(), libraries() / "intel-opencl", *more_libraries)))
    return [str(libraries() / "ld-linux-x86-64.so.2"), "--library-path", folders, str(program)]


def ocloc() -> list[str]:
    """Return the command that starts the offline compiler."""
    return command(min(root().glob("usr/bin/ocloc*")))


def version() -> str:
    """Return the compute runtime's version."""
    return (root() / "ready").read_text(encoding="utf-8")


def _unpack(folder: Path) -> None:
    print(f"Unpacking Intel's GPU compiler and driver in {folder}", flush=True)
    with tempfile.TemporaryDirectory() as name:
        state = Path(name)
        (state / "lists/partial").mkdir(parents=True)
        (state / "sources.list").write_text(_SOURCE, encoding="utf-8")
        (state / "status").touch()
        settings = {
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": state / "lists",
            "Dir::State::Status": state / "status",
            "Dir::Cache": state,
            "Acquire::Languages": "none",
        }
        options = [f"-o{key}={value}" for key, value in settings.items()]
        apt_get(*options, "update", "--error-on=any", folder=state)
        files = unpack_packages(PACKAGES, folder, options)
    release = next(name for name in files if name.startswith("intel-ocloc_")).split("_")[1]
    (folder / "ready").write_text(".".join(release.split(".")[:2]), encoding="utf-8")

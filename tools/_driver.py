"""A current Intel GPU compiler and driver, unpacked from Debian unstable into a private folder.

Stable distributions know no GPU newer than Arc A-series. These programs need a newer C library too,
so they run through their own loader, and the system is left alone.
"""

from __future__ import annotations

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

from ._environment import installed, require_programs

_PACKAGES = (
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
    require_programs("apt-get", "dpkg-deb")
    print(f"Unpacking Intel's GPU compiler and driver in {folder}", flush=True)
    folder.mkdir(parents=True)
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
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        for action in (["update", "--error-on=any"], ["download", *_PACKAGES]):
            done = subprocess.run([*apt, *action], cwd=state, capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"`apt-get {action[0]}` of Debian unstable failed: {done.stderr}")
        for package in state.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
        release = next(state.glob("intel-ocloc_*")).name.split("_")[1]
    (folder / "ready").write_text(".".join(release.split(".")[:2]), encoding="utf-8")

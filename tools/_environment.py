"""What the tools install for themselves, in private folders of the cache.

The kernel compiler is one such: numba-dpex needs an older Python, NumPy and dpctl.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from ._manifest import REQUIREMENTS, TOOLS, digest


def require_programs(*programs: str) -> None:
    """Exit with advice unless each program is on the path."""
    if missing := [program for program in programs if not shutil.which(program)]:
        sys.exit(
            f"{', '.join(missing)} not found. On Debian or Ubuntu, run "
            "`sudo apt-get install spirv-tools intel-opencl-icd oclgrind llvm-14 llvm-spirv-14`"
        )


def installed(name: str, install: Callable[[Path], None]) -> Path:
    """Return a folder of the cache, which one process fills on first use while others wait."""
    import fcntl  # Not on Windows, where tests still import this module.

    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "xsparse", name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            (folder / "ready").touch()
    return folder


def unpack_packages(
    packages: Sequence[str], folder: Path, options: Sequence[str] = ()
) -> list[str]:
    """Unpack Debian packages without installing them, and return the names of their files."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as downloads:
        apt_get(*options, "download", *packages, folder=Path(downloads))
        files = sorted(Path(downloads).glob("*.deb"))
        for file in files:
            subprocess.run(["dpkg-deb", "--extract", file, folder], check=True)
    return [file.name for file in files]


def apt_get(*arguments: str, folder: Path) -> None:
    """Run `apt-get` in a folder, or exit with what it said."""
    if not shutil.which("apt-get"):
        sys.exit("apt-get not found: this tool unpacks Debian packages")
    command = ["apt-get", "-qq", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"`{' '.join(command)}` failed: {done.stderr}")


def run_compiler(*arguments: str) -> None:
    """Run `tools._compile` in its environment, which is created on first use."""
    prefix = installed(f"kernel-compiler-{digest(REQUIREMENTS)}", _create)
    # Numba's settings and the order of Python's sets would both change the bytes.
    settings = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("NUMBA", "PYTHON"))
    }
    settings |= {
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "OCL_ICD_FILENAMES": str(prefix / "lib" / "libintelocl.so"),
        "PYTHONHASHSEED": "0",
    }
    command = [str(prefix / "bin" / "python"), "-m", "tools._compile", *arguments]
    if subprocess.run(command, cwd=TOOLS.parent, env=settings, check=False).returncode:
        sys.exit("the kernel compiler did not run: see the error above")


def _create(prefix: Path) -> None:
    print(f"Installing the kernel compiler in {prefix}", flush=True)
    python, install = str(prefix / "bin" / "python"), ["--no-deps", "-r", str(REQUIREMENTS)]
    if uv := shutil.which("uv"):
        commands = [
            [uv, "venv", "--quiet", "--no-project", "--python", "3.11", str(prefix)],
            [uv, "pip", "install", "--quiet", "--python", python, *install],
        ]
    else:
        commands = [
            [_old_python(), "-m", "venv", str(prefix)],
            [python, "-m", "pip", "install", "--quiet", *install],
        ]
    for command in commands:
        if subprocess.run(command, check=False).returncode:
            sys.exit(f"could not create the compiler's environment: `{' '.join(command)}` failed")


def _old_python() -> str:
    if sys.version_info[:2] == (3, 11):
        return sys.executable
    found = shutil.which("python3.11") or shutil.which("python3.10")
    return found or sys.exit("numba-dpex needs Python 3.10 or 3.11: install one of them, or uv")

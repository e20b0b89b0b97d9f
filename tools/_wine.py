"""A Windows Python under Debian 12's Wine, with xsparse installed, in a private folder."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from subprocess import PIPE, STDOUT

from ._environment import installed, unpack_packages
from ._manifest import TOOLS

PROJECT = TOOLS.parent
_PYTHON = "3.12"
_REQUIREMENTS = TOOLS / "windows.txt"
_LINUX_SETTINGS = "PYTHON", "OCL_", "XDG_"
# Microsoft's C library and Intel's OpenCL loader. No .NET, browser, menu entries or debugger.
_DLL_OVERRIDES = "ucrtbase=n,b;opencl=n;mscoree,mshtml,winemenubuilder.exe,winedbg.exe="
_OPENCL_DRIVERS = r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors"


@functools.cache
def root() -> Path:
    """Return the folder of Wine, its drive and Python, which are fetched on first use."""
    return installed("wine", _set_up)


def install(*extras: str) -> None:
    """Install the project's wheel as it is now, where pip on Windows would put its files."""
    home = root() / "python"
    packages = home / "Lib/site-packages"
    platform = "--python-platform", "x86_64-pc-windows-msvc", "--python-version", _PYTHON
    with tempfile.TemporaryDirectory() as folder:
        _run("uv", "build", "--quiet", "--wheel", "--out-dir", folder, PROJECT)
        wheel = next(Path(folder).glob("*.whl"))
        _run(
            *("uv", "pip", "install", "--quiet", "--python", sys.executable, *platform),
            *("--target", packages, "--only-binary=:all:", "--reinstall-package", "xsparse"),
            *(f"{wheel}[{','.join(extras)}]", "--requirements", _REQUIREMENTS),
        )
    # Wine has this function only by name. Without it, `shutil` copies files itself.
    (packages / "sitecustomize.py").write_text("import _winapi\ndel _winapi.CopyFile2\n", "utf-8")
    # With --target, uv leaves the wheels' data among the packages.
    if (data := packages / "Library").exists():
        for file in filter(Path.is_file, list(data.rglob("*"))):
            (target := home / file.relative_to(packages)).parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
        shutil.rmtree(data)
        # Graphics drivers put their OpenCL loader here. Wine's own would ask Linux for devices.
        shutil.copy(home / "Library/bin/OpenCL.dll", _system(root()) / "opencl.dll")
        # Everyone is an administrator under Wine, so only a registered driver is loaded.
        driver = "Z:" + str(home / "Library/bin/intelocl64.dll").replace("/", "\\")
        entry = _OPENCL_DRIVERS, "/v", driver, "/t", "REG_DWORD", "/d", "0", "/f"
        _wine(root(), "reg", "add", *entry, folder=home)


def python(*arguments: str, folder: Path) -> int:
    """Run Python in a folder, and return its exit status."""
    program = str(root() / "python/python.exe")
    # The desktop would inherit a child's standard error, and its parent would read that for ever.
    return _wine(root(), program, *arguments, folder=folder, overrides=";explorer.exe=")


def _wine(base: Path, *arguments: str, folder: Path, overrides: str = "") -> int:
    programs = base / "usr/lib/wine"
    environment = {k: v for k, v in os.environ.items() if not k.startswith(_LINUX_SETTINGS)} | {
        "WINEPREFIX": str(base / "prefix"),
        "WINELOADER": str(programs / "wine64"),
        "WINESERVER": str(programs / "wineserver64"),
        "WINEDEBUG": os.environ.get("WINEDEBUG", "-all"),
        "WINEDLLOVERRIDES": _DLL_OVERRIDES + overrides,
        "KMP_AFFINITY": "disabled",  # PyTorch's OpenMP would ask for NUMA nodes, which Wine lacks.
        "XSPARSE_TEST_REGISTRY": "1",  # It is ours alone, so tests may edit it.
    }
    command = [str(programs / "wine64"), *arguments]
    # Python does not start unless its standard streams are pipes.
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdin=PIPE, stdout=PIPE, stderr=STDOUT, bufsize=0
    ) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        process.stdin.close()
        while chunk := process.stdout.read(1 << 16):
            sys.stdout.buffer.write(chunk)
            sys.stdout.flush()
    return process.returncode


def _system(base: Path) -> Path:
    return base / "prefix/drive_c/windows/system32"


def _set_up(base: Path) -> None:
    print(f"Setting up Wine and a Windows Python in {base}", flush=True)
    unpack_packages(("wine64", "libwine", "libz-mingw-w64"), base)
    server = base / "usr/lib/wine/wineserver"
    server.unlink(missing_ok=True)  # A script that starts the system's.
    server.symlink_to("wineserver64")
    zlib = base / "usr/x86_64-w64-mingw32/lib/zlib1.dll"
    shutil.copy(zlib, base / "usr/lib/x86_64-linux-gnu/wine/x86_64-windows")
    _wine(base, "wineboot", "--init", folder=base)  # Its last step fails until the next line.
    shutil.copy(zlib, _system(base))
    _run(
        *("micromamba", "create", "--quiet", "--yes", "--prefix", base / "python"),
        *("--platform", "win-64", "--channel", "conda-forge", f"python={_PYTHON}"),
        CONDA_OVERRIDE_WIN="10",
    )
    (base / "python/DLLs/_wmi.pyd").unlink()  # It crashes this Wine, and Python does without it.


def _run(*command: str | Path, **settings: str) -> None:
    if not shutil.which(command[0]):
        sys.exit(f"{command[0]} not found: this tool needs uv and micromamba")
    if subprocess.run(command, env=os.environ | settings, check=False).returncode:
        sys.exit(f"`{' '.join(map(str, command))}` failed")

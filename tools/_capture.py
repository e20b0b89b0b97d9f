"""Discovery, builds and launches under Intel's real Level Zero driver, with no hardware.

The driver is told to be an Arc A770 and to write its commands to a file, so it checks everything
and executes nothing. Usage, in the process that `launch_all` starts:
``python -m tools._capture LAUNCHES MODULE...``.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from xsparse.backends.xpu._runtime.plans import Tiling

from . import _driver, _manifest
from ._launches import Launch, Span, load

if TYPE_CHECKING:
    from xsparse.backends.xpu._runtime.buffers import Buffer
    from xsparse.backends.xpu._runtime.launch import Launcher

_SETTINGS = {
    "NEOReadDebugKeys": "1",
    "SetCommandStreamReceiver": "1",  # Never another: those connect to a simulator on the network.
    "AUBDumpCaptureFileName": "/dev/null",
    "ProductFamilyOverride": "dg2",
    "UseAubStream": "0",
    "UseExternalAllocatorForSshAndDsh": "0",
    "HardwareInfoOverride": "8x4x16",
    "ONEAPI_DEVICE_SELECTOR": "level_zero:gpu",
}


def launch_all(launches: Path, modules: Sequence[str]) -> bool:
    """Tell whether the driver takes each of the modules that an Arc A770 runs, and its launches."""
    with tempfile.TemporaryDirectory() as folder:
        start, settings = python(Path(folder))
        command = [*start, "-m", __name__, str(launches.resolve()), *modules]
        return not subprocess.run(command, cwd=folder, env=settings, check=False).returncode


def python(folder: Path) -> tuple[list[str], dict[str, str]]:
    """Return the command and the whole environment of a Python that has the driver.

    Run it in `folder`: the driver reads settings from the working folder too.
    """
    settings = _SETTINGS | {"HOME": str(folder), "PYTHONPATH": str(_manifest.TOOLS.parent)}
    return _driver.command(sys.executable, Path(sys.prefix, "lib")), settings


def _launch(run: Launcher, launch: Launch) -> None:
    from xsparse.backends.xpu._runtime.buffers import view

    memories = [run.stream.upload(np.frombuffer(each, np.uint8)) for each in launch.before]
    declared = _manifest.read()["modules"][launch.module]["arguments"]
    arguments: list[Buffer | int | None] = []
    for label, value in zip(declared, launch.arguments, strict=True):
        if isinstance(value, Span):
            dtype = np.dtype(np.uint8 if ": words" in label else value.dtype)
            size, skip = value.nbytes // dtype.itemsize, value.offset // dtype.itemsize
            arguments.append(view(memories[value.memory], (size,), dtype, skip))
        else:
            arguments.append(value[0] if isinstance(value, tuple) else value)
    run(launch.module, Tiling(*launch.tiling), *arguments)
    run.stream.wait()


def main(path: str, *modules: str) -> None:
    """Find the GPU as a user's program does, and launch on it."""
    from array_api.extend import resolve_device
    from xsparse.backends.xpu._backend import XpuBackend

    if any(os.environ.get(name) != value for name, value in _SETTINGS.items()):
        sys.exit("run `python -m tools.gpu_evidence --only driver`, which sets the driver up")
    backend = resolve_device("xpu")._backend
    assert isinstance(backend, XpuBackend)
    run, launches = backend._launchers[None], load(Path(path))
    found = run.plan.name, run.plan.lanes, run.plan.xmx_width, backend.has_float64
    if found != ("groups", 256, 8, False):
        sys.exit(f"{backend.name} was not taken for an Arc A770: {found}")
    usable = run.usage()
    names = [name for name in modules if name in usable and "xmx16" not in name]
    for name in names:
        for launch in launches[name]:
            _launch(run, launch)
    count = sum(len(launches[name]) for name in names)
    print(f"{backend.name} ({backend.driver}) built {len(names)} modules and took {count} launches")


if __name__ == "__main__":
    main(*sys.argv[1:])

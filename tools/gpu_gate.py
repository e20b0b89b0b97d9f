"""Check, with no GPU, that every built module is valid and that Intel's GPU compiler accepts it."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import _manifest
from ._environment import require_programs
from ._repair import disassemble

# Iris Xe, Arc A770 and Data Center Max, and whether each has float64.
DEVICES = {"tgllp": False, "acm-g10": False, "pvc": True}

_IMPORT = re.compile(r'LinkageAttributes "((?!__spirv_BuiltIn)[^"]*)" Import')
_SPILL = re.compile(r"\bspill(?:ed|s)?\b", re.IGNORECASE)


def faults(module: Path, float64: bool) -> list[str]:
    """Say what is wrong with a module, which may use float64 only if it is meant to."""
    status, report = _run("spirv-val", "--target-env", "spv1.2", str(module))
    if status:
        return [f"{module.name} is not valid SPIR-V: {report}"]
    assembly = disassemble(module.read_bytes())
    if imports := _IMPORT.findall(assembly):  # ocloc lets these through, to fail when loaded.
        return [f"{module.name} uses {', '.join(imports)}, which no device provides"]
    if not float64 and "OpCapability Float64" in assembly:
        return [f"{module.name} declares Float64: look for a float literal or an integer `/`"]
    found = []
    for device, has_float64 in DEVICES.items():
        if has_float64 or not float64:
            status, report = _run(
                "ocloc", "compile", "-spirv_input", "-file", str(module), "-device", device
            )
            if status:
                found.append(f"{module.name} does not compile for {device}: {report}")
            elif _SPILL.search(report):
                found.append(f"{module.name} spills registers on {device}: {report}")
    return found


def _run(*command: str) -> tuple[int, str]:
    with tempfile.TemporaryDirectory() as outputs:
        done = subprocess.run(command, cwd=outputs, capture_output=True, text=True, check=False)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="python -m tools.gpu_gate", description=__doc__)
    parser.add_argument("prefix", nargs="*", help="check only modules whose names start like this")
    prefixes = tuple(parser.parse_args().prefix or [""])
    require_programs("spirv-val", "spirv-dis", "ocloc")
    modules = {
        _manifest.SPIRV / f"{name}.spv": entry["float64"]
        for name, entry in _manifest.read()["modules"].items()
        if name.startswith(prefixes)
    }
    if not modules:
        sys.exit("no module to check: run `python -m tools.build_kernels`, or check the prefix")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = [fault for each in pool.map(faults, modules, modules.values()) for fault in each]
    if found:
        sys.exit("\n".join(found))
    print(f"{len(modules)} modules are valid and compile without spills for {', '.join(DEVICES)}")


if __name__ == "__main__":
    main()

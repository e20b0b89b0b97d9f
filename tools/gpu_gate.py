"""Check, with no GPU, that every module is valid, compiles for GPUs and keeps to its budget."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from xsparse.backends.xpu._runtime.plans import EXACT_DIVISION

from . import _assembly, _driver, _manifest
from ._budgets import BUDGETS, COUNTED_ON, Budget, Counts
from ._environment import require_programs
from ._repair import disassemble
from ._software import XMX
from ._tables import markdown, publish


class Target(NamedTuple):
    """A GPU, the sub-group width of its XMX units if any, and whose compiler to try."""

    device: str
    has_float64: bool
    xmx: int = 0
    is_stable: bool = False  # The distribution's own compiler, as its users have, or a current one.


TARGETS = (
    Target("tgllp", has_float64=False, is_stable=True),  # Iris Xe
    Target("acm-g10", has_float64=False, xmx=8, is_stable=True),  # Arc A770
    Target("acm-g10", has_float64=False, xmx=8),
    Target("mtl-h", has_float64=True),  # Meteor Lake
    Target("lnl-m", has_float64=True, xmx=16),  # Lunar Lake
    Target("bmg-g21", has_float64=True, xmx=16),  # Arc B580
    Target("pvc", has_float64=True, xmx=16),  # Data Center Max
)

_IMPORT = re.compile(rf'LinkageAttributes "((?!__spirv_BuiltIn|{XMX})[^"]*)" Import')
_SPILL = re.compile(r"\bspill(?:ed|s)?\b", re.IGNORECASE)
# As the runtime asks of the driver. It can quadruple a kernel's instructions.
_EXACT_DIVISION = "-options", EXACT_DIVISION["opencl"]

Measured = dict[tuple[Budget, str], Counts]  # By budget and device.


def faults(
    module: Path,
    float64: bool,
    measured: Measured | None = None,
    every_gpu: bool = True,
    divides_floats: bool = True,
) -> list[str]:
    """Say what is wrong with a module, which may use float64 only if it is meant to."""
    status, report, _ = _run("spirv-val", "--target-env", "spv1.2", str(module))
    if status:
        return [f"{module.name} is not valid SPIR-V: {report}"]
    assembly = disassemble(module.read_bytes())
    if imports := _IMPORT.findall(assembly):  # ocloc lets these through, to fail when loaded.
        return [f"{module.name} uses {', '.join(imports)}, which no device provides"]
    if not float64 and "OpCapability Float64" in assembly:
        return [f"{module.name} declares Float64: look for a float literal or an integer `/`"]
    if module.stem.endswith("_chunks"):  # Only the CPU device runs it.
        return []
    width = re.search(r"SubgroupSize (\d+)", assembly)
    xmx = int(width[1]) if width and re.search(XMX, assembly) else 0
    targets = [
        each for each in TARGETS if (each.has_float64 or not float64) and xmx in (0, each.xmx)
    ]
    if not every_gpu and all(budget.module != module.stem for budget in BUDGETS):
        # The oldest compiler and GPU that can run it, and one of the rest, so that all get a turn.
        targets = [targets[0], targets[1 + zlib.crc32(module.name.encode()) % (len(targets) - 1)]]
    measured, options = {} if measured is None else measured, _EXACT_DIVISION * divides_floats
    return [
        f"{module.name} {fault}"
        for target in targets
        for fault in _compile(module, target, options, bool(xmx), measured)
    ]


def _compile(
    module: Path, target: Target, options: Sequence[str], has_xmx: bool, measured: Measured
) -> Iterator[str]:
    is_counted = target.device in COUNTED_ON and not target.is_stable
    budgets = [budget for budget in BUDGETS if is_counted and budget.module == module.stem]
    place = target.device + (" with the system's ocloc" if target.is_stable else "")
    status, report, listing = _run(
        *(["ocloc"] if target.is_stable else _driver.ocloc()),
        *("compile", "-spirv_input", "-file", str(module), "-device", target.device, *options),
        lists=has_xmx or bool(budgets),
    )
    if status:
        yield f"does not compile for {place}: {report}"
        return
    if _SPILL.search(report):
        yield f"spills registers on {place}: {report}"
    if has_xmx and not re.search(r"^\s*(\(\S+\))?\s*dpas", listing, re.MULTILINE):
        yield f"has no dpas on {place}: the compiler drops it if the sub-group's width is wrong"
    kernel = _assembly.parse(listing)
    # Before Xe2, a thread of 32 lanes issues each instruction once for each half.
    passes = 2 if target.device == "acm-g10" and "(16|M16)" in listing else 1
    for budget in budgets:
        if (counts := budget.measure(kernel, passes)) is None:
            yield f"has no loop to count per {budget.per} on {place}"
            continue
        measured[budget, target.device] = counts
        if counts.instructions > budget.limit:
            yield (
                f"spends {counts.instructions:.3g} instructions per {budget.per} on {place}, "
                f"over its budget of {budget.limit}"
            )


def _run(*command: str, lists: bool = False) -> tuple[int, str, str]:
    """Return a command's status and messages, and if it `lists`, the compiler's machine code."""
    with tempfile.TemporaryDirectory() as outputs:
        dump = {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": outputs} if lists else {}
        done = subprocess.run(
            command, cwd=outputs, env=os.environ | dump, capture_output=True, text=True
        )
        listings = [path.read_text(encoding="utf-8") for path in Path(outputs).glob("*.asm")]
        listing = max(listings, key=len, default="")
    return done.returncode, " ".join((done.stdout + done.stderr).split()), listing


def table(measured: Measured) -> str:
    """Lay the counts out in Markdown."""
    rows = [["Module", "Per", "Budget", *COUNTED_ON.values()]]
    for budget in BUDGETS:
        found = [measured.get((budget, device)) for device in COUNTED_ON]
        if any(found):
            cells = (" / ".join(map(_digits, each or ())) for each in found)
            name = budget.module.removesuffix("_groups")
            rows.append([f"`{name}`", budget.per, f"{budget.limit:g}", *cells])
    caption = f"Instructions / loads / barriers, from `ocloc` {_driver.version()}:\n\n"
    return caption + markdown(rows)


def _digits(count: float) -> str:
    return f"{round(count, 2):.3g}" if count < 100 else f"{count:.0f}"


def check(prefixes: Sequence[str], every_gpu: bool, write: bool) -> list[str]:
    """Say what is wrong with the modules whose names start like this, or else with all."""
    require_programs("spirv-val", "spirv-dis", "ocloc")
    built = _manifest.read()["modules"]
    if missing := {budget.module for budget in BUDGETS} - built.keys():
        sys.exit(f"there is a budget but no module for {', '.join(sorted(missing))}")
    names = [name for name in built if name.startswith(tuple(prefixes or [""]))]
    if not names:
        sys.exit("no module to check: run `python -m tools.build_kernels`, or check the prefix")
    _driver.root()
    measured: Measured = {}

    def check_one(name: str) -> list[str]:
        path, entry = _manifest.SPIRV / f"{name}.spv", built[name]
        return faults(path, entry["float64"], measured, every_gpu, entry["divides_floats"])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = [fault for each in pool.map(check_one, names) for fault in each]
    if measured:
        print(table(measured))
    if not found:
        print(f"{len(names)} modules are valid, within budget and without spills", flush=True)
        if write:
            publish("counts", table(measured))
    return found


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="python -m tools.gpu_gate", description=__doc__)
    parser.add_argument("prefix", nargs="*", help="check only these modules, but on every GPU")
    parser.add_argument(
        "--write", action="store_true", help="check the modules with budgets, and update the manual"
    )
    arguments = parser.parse_args()
    prefixes = [budget.module for budget in BUDGETS] if arguments.write else arguments.prefix
    sys.exit("\n".join(check(prefixes, bool(prefixes), arguments.write)) or None)


if __name__ == "__main__":
    main()

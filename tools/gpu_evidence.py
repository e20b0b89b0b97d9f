"""Gather all the evidence on the GPU's kernels that can be had with no GPU. None is a timing."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import (
    _access,
    _capture,
    _corpus,
    _generated,
    _oclgrind,
    _races,
    _recording,
    _tables,
    gpu_gate,
)
from ._environment import require_programs
from ._launches import Launches, load

_CHECKS = "code", "access", "races", "barriers", "driver", "generated"


def _check_races(launches: Launches) -> Iterator[str]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, fault in zip(launches, pool.map(_races.replay, launches.values()), strict=True):
            if fault:
                print(f"{name}: {fault}", flush=True)
                yield f"{name} fails in Oclgrind: see above"
    print(f"Oclgrind ran {sum(map(len, launches.values()))} launches of {len(launches)} modules")


def _check_barriers(launches: Launches) -> Iterator[str]:
    caught: list[bool] = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = pool.map(_races.deletions_caught, launches.values())
        for name, own in zip(launches, outcomes, strict=True):
            caught += own
            if missed := [number for number, is_caught in enumerate(own, 1) if not is_caught]:
                print(f"{name} runs clean without barrier {missed} of {len(own)}", flush=True)
            if own and not any(own):
                yield f"no launch of {name} needs any of its barriers: test it on more"
    print(f"Oclgrind caught {sum(caught)} of {len(caught)} deleted barriers")


def _check_launches(path: Path, checks: list[str], prefixes: list[str]) -> Iterator[str]:
    require_programs(*_oclgrind.PROGRAMS)
    if not path.exists():
        _recording.record(path)
    recorded = load(path)
    names = [name for name in _recording.gpu_modules() if name.startswith(tuple(prefixes or [""]))]
    if not names:
        yield "no module to check: check the prefix"
    yield from (f"no recorded test launches {name}" for name in names if name not in recorded)
    launches = {name: recorded[name] for name in names if name in recorded}
    if "races" in checks:
        yield from _check_races(launches)
    if "barriers" in checks:
        yield from _check_barriers(launches)
    if "driver" in checks and not _capture.launch_all(path, list(launches)):
        yield "the Level Zero driver refused something: see the error above"


def _faults(arguments: argparse.Namespace, scratch: Path) -> Iterator[str]:
    checks = arguments.only or _CHECKS
    if "code" in checks:
        yield from gpu_gate.check(arguments.prefix, every_gpu=True, write=arguments.write)
    if "access" in checks:
        scans = _access.measure_scans(arguments.scans)
        print(tables := _access.tables(scans))
        yield from _access.faults(scans)
        if arguments.write:
            _tables.publish("access", tables)
    if "generated" in checks:
        require_programs(*_oclgrind.PROGRAMS, "spirv-val", "ocloc")
        prefixes = tuple(arguments.prefix or [""])
        chosen = [each for each in _corpus.samples() if each.name.startswith(prefixes)]
        yield from _generated.faults(chosen, every_gpu=bool(arguments.prefix))
    if set(checks) - {"code", "access", "generated"}:
        path = (arguments.launches or scratch / "launches").resolve()
        yield from _check_launches(path, list(checks), arguments.prefix)


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="python -m tools.gpu_evidence", description=__doc__)
    option, data = parser.add_argument, os.environ.get("XSPARSE_TEST_DATA")
    option("prefix", nargs="*", help="check only modules whose names start like this")
    option("--only", action="append", choices=_CHECKS, help="run this check; may be repeated")
    option("--scans", type=Path, default=data, help="a folder with the KITTI and ScanNet scans")
    option("--launches", type=Path, help="record the launches in this file, unless it exists")
    option("--write", action="store_true", help="update the manual's tables")
    arguments = parser.parse_args()
    if "access" in (arguments.only or _CHECKS) and not arguments.scans:
        parser.error("the check `access` needs --scans or XSPARSE_TEST_DATA")
    if arguments.write and arguments.prefix:
        parser.error("--write needs every module")
    with tempfile.TemporaryDirectory() as scratch:
        found = list(_faults(arguments, Path(scratch)))
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()

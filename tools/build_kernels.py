"""Compile the kernels that have changed to SPIR-V, and update the manifest."""

from __future__ import annotations

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import _manifest
from ._environment import require_programs, run_compiler


def build(folder: Path, only: Sequence[str] = ()) -> None:
    """Bring the modules and manifest in `folder` up to date, or `only` those of some files."""
    hashes, stale = _manifest.source_hashes(), _manifest.stale_sources(folder)
    if unknown := set(only) - hashes.keys():
        sys.exit(f"no such kernel file: {', '.join(sorted(unknown))}")
    if only:
        built_from = _manifest.read(folder)["sources"]
        hashes |= {source: built_from.get(source, "") for source in stale if source not in only}
        stale = [source for source in stale if source in only]
    modules = {
        name: entry
        for name, entry in _manifest.read(folder)["modules"].items()
        if entry["source"] in hashes and entry["source"] not in stale
    }
    folder.mkdir(exist_ok=True)
    failed = []
    if stale:
        require_programs("spirv-dis", "spirv-as")
        with tempfile.TemporaryDirectory() as built:
            run_compiler(built, *stale)
            for source in stale:
                if (entries := Path(built, f"{source}.json")).exists():
                    modules |= json.loads(entries.read_text(encoding="utf-8"))
                else:
                    failed.append(source)
                    del hashes[source]
            for path in Path(built).glob("*.spv"):
                shutil.copyfile(path, folder / path.name)
    for path in folder.glob("*.spv"):
        if path.stem not in modules:
            path.unlink()
    _manifest.write(folder, {"sources": hashes, "modules": modules})
    if failed:
        sys.exit(f"did not compile: {', '.join(failed)}. See the errors above")
    size = sum(path.stat().st_size for path in folder.glob("*.spv"))
    print(f"Compiled {len(stale)} of {len(hashes)} files: {len(modules)} modules, {size:,} bytes")


def differences(left: Path, right: Path) -> list[str]:
    """Name the files that are not the same in both folders."""
    files = [{path.name: path.read_bytes() for path in side.iterdir()} for side in (left, right)]
    return sorted(name for name in files[0] | files[1] if files[0].get(name) != files[1].get(name))


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(prog="python -m tools.build_kernels", description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="rebuild everything apart, and fail if it differs"
    )
    parser.add_argument("source", nargs="*", help="compile only these files, as in `sum_rows`")
    if not (arguments := parser.parse_args()).check:
        build(_manifest.SPIRV, arguments.source)
        return
    with tempfile.TemporaryDirectory() as fresh:
        build(Path(fresh))
        if stale := differences(Path(fresh), _manifest.SPIRV):
            sys.exit(
                f"stale in {_manifest.SPIRV}: {', '.join(stale)}. "
                "Run `python -m tools.build_kernels` and commit the result"
            )


if __name__ == "__main__":
    main()

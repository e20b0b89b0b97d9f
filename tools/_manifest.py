"""Where kernels and their builds live, and the hashes that tie one to the other."""

from __future__ import annotations

import hashlib
import json
import re
from pathlib import Path
from typing import Any

TOOLS = Path(__file__).resolve().parent
KERNELS = TOOLS.parent / "xsparse" / "backends" / "xpu" / "kernels"
SPIRV = KERNELS.parent / "spirv"
REQUIREMENTS = TOOLS / "kernel-compiler.txt"
MANIFEST = "manifest.json"


def digest(*paths: Path) -> str:
    """Hash text files, whatever line endings the checkout has."""
    texts = [path.read_text(encoding="utf-8") for path in paths]
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:16]


def module_digest(module: bytes) -> str:
    """Hash a built module."""
    return hashlib.sha256(module).hexdigest()[:16]


def source_hashes(kernels: Path = KERNELS) -> dict[str, str]:
    """Hash each kernel file together with the files that it imports and the compiler."""
    compiler = TOOLS / "_compile.py", TOOLS / "_repair.py", REQUIREMENTS
    sources = sorted(kernels.glob("[!_]*.py"))
    return {source.stem: digest(*sorted(_with_imports(source)), *compiler) for source in sources}


def _with_imports(source: Path) -> set[Path]:
    names = re.findall(
        r"^from \.(?: import )?(\w+)", source.read_text(encoding="utf-8"), re.MULTILINE
    )
    return {source}.union(*(_with_imports(source.with_stem(name)) for name in names))


def read(folder: Path = SPIRV) -> dict[str, Any]:
    """Return a folder's manifest, which is empty if nothing has been built there."""
    if not (folder / MANIFEST).exists():
        return {"sources": {}, "modules": {}}
    manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    return manifest


def write(folder: Path, manifest: dict[str, Any]) -> None:
    """Write a manifest with one line per entry, so that its diffs are short."""
    sections = []
    for section, entries in manifest.items():
        lines = [f'    "{name}": {json.dumps(entries[name])}' for name in sorted(entries)]
        sections.append(f'  "{section}": {{\n' + ",\n".join(lines) + "\n  }")
    (folder / MANIFEST).write_bytes(("{\n" + ",\n".join(sections) + "\n}\n").encode())


def stale_sources(folder: Path = SPIRV, kernels: Path = KERNELS) -> list[str]:
    """Name the kernel files whose modules are missing, damaged or built from other text."""
    manifest = read(folder)
    damaged = {
        entry["source"]
        for name, entry in manifest["modules"].items()
        if not (path := folder / f"{name}.spv").exists()
        or module_digest(path.read_bytes()) != entry["hash"]
    }
    return [
        source
        for source, hashed in source_hashes(kernels).items()
        if manifest["sources"].get(source) != hashed or source in damaged
    ]

"""Every name that `install` stands in for, and the module here whose ``MODULES`` has it."""

from __future__ import annotations

from typing import NamedTuple


class Package(NamedTuple):
    """A package that is imported by a top-level name."""

    source: str
    real_serves: tuple[str, ...]  # The devices on which an installed one is left alone.
    companions: str = ""  # How the other top-level modules start that importing it brings.


_ANY_DEVICE = "cpu", "cuda", "xpu"

PACKAGES = {
    "cumm": Package("cumm", _ANY_DEVICE),
    "flash_attn": Package("flash_attn", ("cuda",)),
    "MinkowskiEngine": Package("minkowski.names", ("cpu", "cuda"), companions="Minkowski"),
    "spconv": Package("spconv.names", ()),
    "torch_scatter": Package("torch_scatter", ("cpu", "cuda")),
}

# Compiled modules, by the end of their names: a repository builds them inside its own package.
COMPILED: dict[str, str] = {}

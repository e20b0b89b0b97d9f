"""Making modules out of a table of names."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TypeAlias

Modules: TypeAlias = Mapping[str, Mapping[str, object]]


def publish(tree: Modules) -> None:
    """Put modules in ``sys.modules``, where imports find them. Parents come first."""
    for path, names in tree.items():
        module = sys.modules[path] = ModuleType(path, f"xsparse, under the name {path}.")
        vars(module).update(names, __spec__=ModuleSpec(path, None, is_package=True), __path__=[])
        parent, _, name = path.rpartition(".")
        if parent:  # As in spconv, ``__version__`` is both a module and its parent's string.
            vars(sys.modules[parent]).setdefault(name, module)

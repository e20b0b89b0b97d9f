"""Run by Python at the start of each process that descends from a call of `install`.

It repeats that call once the process imports PyTorch or a stand-in. Until then it imports nothing
of ours, since the process may be any tool, in any environment.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


class _Watcher:
    """An import hook that goes once PyTorch is imported."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        watched = os.environ.get("XSPARSE_STAND_INS", "").split()
        is_stand_in = any(f".{name}".endswith(f".{each}") for each in watched)
        if name != "torch" and not is_stand_in:
            return None
        spec = PathFinder.find_spec("torch")
        if not (spec and spec.origin and importlib.util.find_spec("xsparse")):
            return None
        if is_stand_in:
            importlib.import_module("torch")
            return importlib.util.find_spec(name)
        spec.loader = _TorchLoader(name, spec.origin)
        return spec


class _TorchLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # A new list, because an import may be walking the old one.
        sys.meta_path = [each for each in sys.meta_path if not isinstance(each, _Watcher)]
        super().exec_module(module)
        importlib.import_module("xsparse.torch.stand_ins").install()


def _run_hidden_namesake() -> None:
    """Run the ``sitecustomize`` that Python would have found without this folder."""
    here = os.path.dirname(__file__)  # noqa: PTH120 (pathlib would slow every start)
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if entry != here])
    if spec and spec.loader:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Watcher())
    _run_hidden_namesake()

"""The modules that load llvmlite, which a script that runs no compiled loop must not pay for."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING


class _Deferred:
    """Stands for a module until one of its names is needed."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> object:
        setattr(self, name, found := getattr(importlib.import_module(self._name), name))
        return found


if TYPE_CHECKING:
    from llvmlite import ir

    from . import _target as target
else:
    ir, target = _Deferred("llvmlite.ir"), _Deferred(f"{__package__}._target")

__all__ = ["ir", "target"]

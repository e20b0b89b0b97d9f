"""The import hook that gives a stand-in where the real module is missing or cannot serve."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType

from ._catalogue import COMPILED, HAS_CPU_BUILD, NEEDS_NUMBA_CUDA, PACKAGES, VARIANTS
from ._publishing import Modules, all_else_absent, publish
from .cuda import skip_builds


class StandInFinder(MetaPathFinder):
    """It goes first on ``sys.meta_path``, and asks the other finders before it decides."""

    def __init__(self, device_type: str) -> None:
        self._device_type = device_type

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in PACKAGES:
            return self._find_package(name)
        if self._device_type == "cuda":
            return None
        if name == "torch.utils.cpp_extension":  # Importing it to patch it would load setuptools.
            real = self._find_real(name, path)
            if real and real.origin:
                real.loader = _BuilderLoader(name, real.origin)
            return real
        key = _compiled_key(name)
        if key is None:
            return None
        real = self._find_real(name, path)
        if real and real.origin and key not in NEEDS_NUMBA_CUDA:
            if not isinstance(real.loader, ExtensionFileLoader):
                return None  # The program's own Python, under the same name.
            if key in HAS_CPU_BUILD:
                real.loader = _JoiningLoader(name, real.origin)
                return real
        return _spec(name, _CompiledLoader(key, _variant(key, path or ())), real)

    def _find_package(self, name: str) -> ModuleSpec | None:
        real = self._find_real(name, None)
        if real and real.origin and self._device_type in PACKAGES[name].real_serves:
            return None
        return _spec(name, _PackageLoader(), real)

    def _find_real(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        found = (each.find_spec(name, path) for each in sys.meta_path if each is not self)
        return next(filter(None, found), None)


class _PackageLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        root = module.__name__
        tree, prefix = _table(PACKAGES[root].source), PACKAGES[root].companions or f"{root}."
        publish({name: tree[name] for name in tree if f"{name}.".startswith(prefix)})
        sys.modules[root].__path__ = module.__path__


class _CompiledLoader(Loader):
    def __init__(self, key: str, variant: Mapping[str, object]) -> None:
        self._key, self._variant = key, variant

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_compiled_names(self._key, module.__path__), **self._variant)


class _JoiningLoader(ExtensionFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module).update(_compiled_names(self.name))


class _BuilderLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        skip_builds(module, compiled_module)


def compiled_module(name: str) -> ModuleType:
    """Make the stand-in for an extension that a program would have compiled as it ran."""
    module, key = ModuleType(name), _compiled_key(name)
    vars(module).update(_compiled_names(key) if key else all_else_absent(name))
    return module


def _spec(name: str, loader: Loader, real: ModuleSpec | None) -> ModuleSpec:
    """Describe a stand-in. A mere folder of the same name keeps its submodules."""
    spec = ModuleSpec(name, loader, is_package=True)
    if real and not real.origin:
        spec.submodule_search_locations = list(real.submodule_search_locations or ())
    return spec


def _compiled_key(name: str) -> str | None:
    return next((key for key in COMPILED if f".{name}".endswith(f".{key}")), None)


def _compiled_names(key: str, folders: Sequence[str] = ()) -> Mapping[str, object]:
    source = COMPILED[key]
    return {**all_else_absent(key, folders=folders), **(_table(source)[key] if source else {})}


def _variant(key: str, folders: Sequence[str]) -> Mapping[str, object]:
    """Return the functions that differ in the repository's copy, as its kernel's source shows."""
    variant, source = VARIANTS.get(key), COMPILED[key]
    if variant and source:
        for kernel in (Path(folder, variant.kernel) for folder in folders):
            if kernel.is_file() and variant.sign.encode() in b"".join(kernel.read_bytes().split()):
                return _table(source)[variant.name]
    return {}


def _table(source: str) -> Modules:
    table: Modules = importlib.import_module(f".{source}", __package__).MODULES
    return table

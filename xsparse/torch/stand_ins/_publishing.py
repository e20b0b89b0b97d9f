"""Making modules out of a table of names."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import NoReturn, TypeAlias

Modules: TypeAlias = Mapping[str, Mapping[str, object]]


def publish(tree: Modules) -> None:
    """Put modules in ``sys.modules``, where imports find them. Parents come first."""
    for path, names in tree.items():
        module = sys.modules[path] = ModuleType(path, f"xsparse, under the name {path}.")
        vars(module).update(names, __spec__=ModuleSpec(path, None, is_package=True), __path__=[])
        parent, _, name = path.rpartition(".")
        if parent:  # As in spconv, ``__version__`` is both a module and its parent's string.
            vars(sys.modules[parent]).setdefault(name, module)


def by_name(*functions: Callable[..., object]) -> dict[str, object]:
    """List functions or classes under their own names."""
    return {function.__name__: function for function in functions}


def absent(owner: str, names: str, advice: str = "") -> dict[str, type]:
    """Make functions or classes that can be imported and subclassed, and raise when called."""
    return {name: _refusal(owner, name, advice) for name in names.split()}


def all_else_absent(owner: str, advice: str = "", folders: Sequence[str] = ()) -> dict[str, object]:
    """Make a module's ``__getattr__``, so that any other name is `absent`, unless in `folders`."""

    def look_up(name: str) -> type:
        # Tools that walk all modules ask for private names, and an import asks before it searches.
        if name.startswith("_") or PathFinder.find_spec(name, folders):
            raise AttributeError(f"module {owner!r} has no attribute {name!r}")
        return _refusal(owner, name, advice)

    return {"__getattr__": look_up}


def refuse(what: str) -> NoReturn:
    """Raise for a function, or a use of one, that the original has and its stand-in lacks."""
    raise NotImplementedError(f"xsparse does not supply {what}")


def _refusal(owner: str, name: str, advice: str = "") -> type:
    return type(name, (), {"__new__": lambda *_, **__: refuse(f"{owner}.{name}{advice}")})

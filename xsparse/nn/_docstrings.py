"""Docstrings that say only how a layer differs from a sibling, and take the rest from that."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import TypeVar

_Target = TypeVar("_Target", bound=Callable[..., object])
_HEADINGS = "Parameters", "Returns", "Raises", "Notes", "Examples"
_IN_TWO_DIMENSIONS = {"kD, ": "", "D, H": "H", "``sparse_dim`` 4": "``sparse_dim`` 3", "3d`": "2d`"}


def documented_like(model: Callable[..., object]) -> Callable[[_Target], _Target]:
    """Add the sections and parameters that a docstring lacks. A "2d" name loses the depth axis."""

    def complete(target: _Target) -> _Target:
        text = model.__doc__ or ""
        for old, new in _IN_TWO_DIMENSIONS.items() if target.__name__.endswith("2d") else ():
            text = text.replace(old, new)
        shared, own = _sections(text), _sections(target.__doc__ or "")
        described, entries = _parameters(shared) | _parameters(own), dict[str, list[str]]()
        for name in filter(described.get, inspect.signature(target).parameters):
            entries.setdefault(described[name], []).append(name)
        listed = "\n".join(", ".join(names) + words for words, names in entries.items())
        sections = shared | own | {"Parameters": listed}
        parts = (f"{h}\n{'-' * len(h)}\n{sections[h]}" for h in _HEADINGS if sections.get(h))
        target.__doc__ = "\n\n".join([sections[""], *parts])
        return target

    return complete


def _sections(text: str) -> dict[str, str]:
    parts = ["", *re.split(r"\n\n(\w+)\n-{3,}\n", inspect.cleandoc(text))]
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _parameters(sections: dict[str, str]) -> dict[str, str]:
    entries = re.findall(r"^(\S.*)((?:\n .*)+)", sections.get("Parameters", ""), flags=re.M)
    return {name: words for names, words in entries for name in names.split(", ")}

"""Choosing one of the arrays that a file holds."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TypeVar

_T = TypeVar("_T")
_MAX_LISTED = 40


def choose(arrays: Mapping[str, _T], name: str | None, usual: str | None = None) -> _T:
    """Return the array `name`, or else the `usual` or only one.

    The end of a path will do, as ``A`` for ``Problem.A``, if no other path ends so.
    """
    if not arrays:
        raise ValueError("it holds no array of numbers")
    wanted = usual if name is None else name
    if wanted is not None and wanted in arrays:
        return arrays[wanted]
    if name is None:
        found = list(arrays)
    else:
        found = [path for path in arrays if _parts(path).endswith(_parts(name))]
    if len(found) == 1:
        return arrays[found[0]]
    listed = ", ".join(list(arrays)[:_MAX_LISTED]) + ", ..." * (len(arrays) > _MAX_LISTED)
    count = "one array" if len(arrays) == 1 else f"{len(arrays):,} arrays"
    fault = "" if name is None else f", and {len(found) or 'none'} named {name!r}"
    raise ValueError(f"it holds {count} ({listed}){fault}; choose one with name=")


def _parts(path: str) -> str:
    return re.sub(r"[./]+", "/", f"/{path}")

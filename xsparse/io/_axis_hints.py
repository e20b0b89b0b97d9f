"""Spotting, in a title or a comment, a sign that a table does not start with x, y and z."""

from __future__ import annotations

import re

from ._cloud import AXES

_COUNTER = re.compile(r"(point_?|pt_?)?(id|idx|index|no|nr)|t|time\w*|frame|label")


def hints_at_other_order(line: str, cells: list[str], width: int) -> bool:
    """Tell whether a line, also given as its `cells`, lists the `width` columns in another way."""
    words = re.findall(r"[\w.-]*\w", re.sub(r"\[\w{1,6}]|\(\w{1,6}\)|\band\b", " ", line.lower()))
    return _hints(words, width) or _hints([cell.lower() for cell in cells], width)


def _hints(names: list[str], width: int) -> bool:
    is_full = len(names) == width > 3
    for place in range(len(names) - 2):
        if order := _axis_order(names[place : place + 3]):
            follows_counter = width > 3 and place > 0 and bool(_COUNTER.fullmatch(names[place - 1]))
            return order != AXES or follows_counter or (is_full and place > 0)
    return is_full and bool(_COUNTER.fullmatch(names[0]))


def _axis_order(names: list[str]) -> tuple[str, ...] | None:
    """Return x, y and z as they come, if three names differ in just that letter, as px, py, pz."""
    if len(set(map(len, names))) > 1:
        return None
    differing = [letters for letters in zip(*names, strict=True) if len(set(letters)) > 1]
    return differing[0] if len(differing) == 1 and set(differing[0]) == set(AXES) else None

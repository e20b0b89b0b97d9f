"""What the columns of an edge list are, by the names in its header."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

# Each is looked for among the words of a name. The pairs of ends are tried in this order.
_ENDS = (
    ("source|src|origin|orig", "target|tgt|trg|dst|dest|destination|sink"),
    ("from", "to"),
    ("rows?", "cols?|columns?"),
    ("^(start|begin)", "^end"),
    ("sender", "receiver|recipient"),
    ("^u$", "^v$"),
    ("^i$", "^j$"),
    ("(node|vertex|id) a$", "(node|vertex|id) b$"),
)
_NUMBERED_ENDS = (".+ 1$", ".+ 2$")
_FIRST_TWO = re.compile(r"(from|source|src|start|row).*,(to|target|dst|dest|end|col).*")
_WEIGHT = r"^((edge )?weights?|w|wt)$"
_NOT_WEIGHT = (
    r"^$|^unnamed|^(edge )?(id|idx|index|key|label|name|type)$|\b(time ?stamp|ts|date(time)?)\b"
)


class Columns(NamedTuple):
    """The places of the two nodes and any weight, among `width` columns."""

    source: int
    target: int
    weight: int | None
    width: int


def find_ends(names: Sequence[str]) -> tuple[int, int] | None:
    """Return the places of the source and the target, if these names have one of each."""
    words = list(map(_words, names))
    # x1, x2 and x3 are coordinates.
    has_third = bool(_places(".+ 3$", words))
    for pair in _ENDS if has_third else (*_ENDS, _NUMBERED_ENDS):
        sources, targets = (_places(rf"\b(?:{end})(node|id|nodeid)?\b", words) for end in pair)
        if len(sources) == len(targets) == 1 and sources != targets:
            return sources[0], targets[0]
    return (0, 1) if _FIRST_TWO.fullmatch(",".join(words[:2])) else None


def named_columns(
    names: Sequence[str], ends: tuple[int, int], texts: set[int], name: str | None
) -> Columns:
    """Take the weight from the column `name`, the one called so, or the only one that can be it.

    `texts` has the places of the columns that hold no numbers.
    """
    others = {place: each for place, each in enumerate(names) if place not in ends}
    words = list(map(_words, names))
    if name is not None:
        weights = [place for place, each in others.items() if each == name]
    else:
        weights = [place for place in _places(_WEIGHT, words) if place in others]
        weights = weights or sorted(others.keys() - texts - set(_places(_NOT_WEIGHT, words)))
        if len(weights) == 1 and words[weights[0]] in ("time", "t", "year"):
            raise ValueError(
                f"{names[weights[0]]!r} could be a weight or a moment; choose it with name=, or "
                "rename it timestamp"
            )
    if len(weights) > 1 or (name is not None and not weights):
        listed = ", ".join(filter(None, others.values())) or "none"
        raise ValueError(f"choose the column of weights with name=; the file has {listed}")
    return Columns(*ends, weights[0] if weights else None, len(names))


def names_known_columns(names: Sequence[str], ends: tuple[int, int]) -> bool:
    """Tell whether all the other names are ones that edge lists are known to have."""
    known = _places(f"{_WEIGHT}|{_NOT_WEIGHT}", list(map(_words, names)))
    return len({*known, *ends}) == len(names)


def _words(name: str) -> str:
    """Return ``FromNodeId`` or ``node_1`` as words in lower case, between spaces."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+", name)).lower()


def _places(pattern: str, names: list[str]) -> list[int]:
    return [place for place, name in enumerate(names) if re.search(pattern, name)]

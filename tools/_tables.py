"""The tables that the tools keep in the manual."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ._manifest import TOOLS

PAGE = TOOLS.parent / "docs" / "kernels.md"


def markdown(rows: Sequence[Sequence[str]]) -> str:
    """Lay out a table whose first row is its heading."""
    return "".join(
        f"| {' | '.join(row)} |\n" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    )


def publish(mark: str, text: str) -> None:
    """Replace what the page has between ``<!-- mark -->`` and ``<!-- /mark -->``."""
    between = re.compile(rf"(?<=<!-- {mark} -->\n).*?(?=<!-- /{mark} -->)", re.DOTALL)
    PAGE.write_text(between.sub(lambda _: text, PAGE.read_text(encoding="utf-8")), encoding="utf-8")

"""What PCD and PLY share: a header in text, and then typed columns that may be text too."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ._text import MAX_LINE, Dialect, Lines, check_count
from ._types import DType, Values


def header_lines(lines: Lines, last: str) -> Iterator[tuple[str, list[str]]]:
    """Take each line up to the keyword `last`: its keyword in lower case, and its other words."""
    budget = MAX_LINE
    while budget > 0 and (line := lines.peek(1)):
        lines.skip(1)
        budget -= len(line[0]) + 1
        if words := line[0].split():
            yield words[0].lower(), words[1:]
            if words[0].lower() == last:
                lines.in_header = False
                return
    raise ValueError(f"the header stops at line {lines.number} without its last line, {last!r}")


def text_columns(
    lines: Lines, dtypes: list[DType], count: int, is_last: bool = True
) -> list[Values]:
    """Take `count` points, in the header's types. If they come last, nothing may follow."""
    wide = [np.float64 if dtype.kind == "f" else dtype for dtype in dtypes]
    columns = lines.table(wide, Dialect(), limit=None if is_last else count)
    check_count(count, len(columns[0]), "points")
    with np.errstate(over="ignore"):
        return [part.astype(dtype, copy=False) for part, dtype in zip(columns, dtypes, strict=True)]

"""What PCD and PLY share: a header in text, and then typed columns that may be text too."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ._dialect import Dialect
from ._numbers import is_number
from ._table import read_table
from ._text import MAX_LINE, Lines
from ._types import DType, Values


def header_lines(lines: Lines, last: str) -> Iterator[tuple[str, list[str]]]:
    """Take each line up to the keyword `last`: its keyword in lower case, and its other words."""
    budget = MAX_LINE
    while budget > 0 and (line := lines.peek(1)):
        lines.skip(1)
        budget -= len(line[0]) + 1
        if words := line[0].split():
            if all(map(is_number, words)):
                raise ValueError(
                    f"line {lines.number} has numbers, but no line {last!r} has ended the header"
                )
            yield words[0].lower(), words[1:]
            if words[0].lower() == last:
                lines.in_header = False
                return
    raise ValueError(f"the header stops at line {lines.number} without its last line, {last!r}")


def text_columns(
    lines: Lines,
    dtypes: list[DType],
    count: int,
    header_line: int,
    rewrite: Callable[[str], str] | None = None,
) -> list[Values]:
    """Take up to `count` points, in the types that the header gives at `header_line`."""
    wide = [np.float64 if dtype.kind == "f" else dtype for dtype in dtypes]
    columns = read_table(
        lines, wide, Dialect(), header_line=header_line, limit=count, rewrite=rewrite
    )
    with np.errstate(over="ignore"):
        return [part.astype(dtype, copy=False) for part, dtype in zip(columns, dtypes, strict=True)]

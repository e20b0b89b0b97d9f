"""What PCD and PLY share: a header in text, and then typed columns that may be text too."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ._text import MAX_LINE, Dialect, Lines, check_count


def header_lines(stream: BinaryIO, last: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each line's number, keyword in lower case and other words, up to the keyword `last`."""
    number, budget = 0, MAX_LINE
    while line := stream.readline(budget):
        number, budget = number + 1, budget - len(line)
        if words := line.decode("utf-8-sig", "replace").split():
            yield number, words[0].lower(), words[1:]
            if words[0].lower() == last:
                return
    raise ValueError(f"the header stops at line {number} without its last line, {last!r}")


def text_columns(
    lines: Lines, dtypes: list[np.dtype[Any]], count: int, is_last: bool = True
) -> list[NDArray[Any]]:
    """Take `count` points, in the header's types. If they come last, nothing may follow."""
    wide = [np.float64 if dtype.kind == "f" else dtype for dtype in dtypes]
    columns = lines.table(wide, Dialect(), limit=None if is_last else count)
    check_count(count, len(columns[0]), "points")
    with np.errstate(over="ignore"):
        return [part.astype(dtype, copy=False) for part, dtype in zip(columns, dtypes, strict=True)]

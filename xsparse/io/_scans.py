"""Tables of points that come in several scans, each after its count or the header again."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from ._dialect import Dialect, trimmed
from ._table import IGNORED, read_table
from ._text import DeclaredCount, Lines, is_data
from ._types import Values

# A scan has x, y and z, then maybe an intensity, and after that maybe a colour.
_NESTED_WIDTHS = {3, 4, 7}


def is_count(line: str) -> bool:
    """Tell whether a line is one integer."""
    return line.strip().isdecimal()


def read_scans(
    lines: Lines,
    preamble: list[str],
    dtypes: Sequence[DTypeLike],
    dialect: Dialect,
    *,
    header_line: int | None,
    starts_with_count: bool,
) -> list[Values]:
    """Take the rows that follow the `preamble`, which has been taken, and return the columns.

    A number just above the rows may be only a title. It is held to be their count if the format
    `starts_with_count`, or if another one follows.
    """
    above = {number: line for number, line in enumerate(preamble, 1) if is_data(line)}
    promise = _promise(above[max(above)], max(above)) if above else None
    is_counted, is_binding = bool(promise), starts_with_count and len(above) == 1
    repeated = {line for line in above.values() if not is_count(line)}

    def ends_scan(line: str) -> bool:
        return line in repeated or (is_counted and is_count(line))

    scans, kinds = [], dtypes
    while True:
        limit = promise.rows if promise and is_binding else None
        until = ends_scan if above else None
        scans.append(
            read_table(lines, kinds, dialect, header_line=header_line, limit=limit, until=until)
        )
        if promise and (is_binding or lines.next_row()):
            lines.check_end(promise, len(scans[-1][0]), until)
        if not lines.next_row():
            return joined(scans)
        while lines.next_row() in repeated:
            lines.skip(1)
        if promise := _promise(lines.next_row(), lines.number + 1) if is_counted else None:
            lines.skip(1)
        is_binding = True
        widths = len(trimmed(dialect.split(lines.next_row()))), len(dtypes)
        may_differ = promise and not header_line and IGNORED not in dtypes
        kinds = [float] * widths[0] if may_differ and set(widths) <= _NESTED_WIDTHS else dtypes


def joined(scans: list[list[Values]]) -> list[Values]:
    """Return the columns of all the scans, with NaN for a last column that a scan lacks."""
    if len(scans) == 1:
        return scans[0]
    return [
        np.concatenate([s[place] if place < len(s) else np.full(len(s[0]), np.nan) for s in scans])
        for place in range(max(map(len, scans)))
    ]


def _promise(line: str, number: int) -> DeclaredCount | None:
    return DeclaredCount(int(line), "points", number) if is_count(line) else None

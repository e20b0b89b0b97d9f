"""Leica's PTX: scans on a grid, each with the matrix that puts it among the others."""

from __future__ import annotations

import numpy as np

from . import _numbers
from ._cloud import AXES, Cloud, from_fields
from ._dialect import Dialect
from ._scans import is_count, joined
from ._source import Source
from ._table import read_table
from ._text import DeclaredCount, Lines, at_line
from ._types import Floats, Values

_FEATURES = ("intensity", "red", "green", "blue")
_WIDTHS = (3, 4, 7)


def read_cloud(source: Source) -> Cloud:
    """Read every scan in the common frame, without the cells of its grid that had no return."""
    lines = Lines(source.stream)
    scans = [_read_scan(lines)]
    while lines.next_row():
        scans.append(_read_scan(lines))
    columns = joined(scans)
    return from_fields(list(zip(AXES + _FEATURES, columns, strict=False)))


def _read_scan(lines: Lines) -> list[Values]:
    (columns,) = lines.take_counts(1, "a scan's number of columns")
    first_line = lines.number
    (rows,) = lines.take_counts(1, "a scan's number of rows")
    promise = DeclaredCount(columns * rows, "points", first_line)
    _take_matrix(lines, 3, "the scanner's position and axes")
    matrix = _take_matrix(lines, 4, "the scan's matrix")
    if matrix[:3, 3].any():
        raise ValueError(
            f"line {lines.number}: the matrix must have its shift in this, its last row"
        )
    width = len(Dialect().split(lines.next_row())) if promise.rows else 3
    if width not in _WIDTHS:
        if width > 1:
            raise ValueError(f"line {lines.number + 1} has {width} values; expected 3, 4 or 7")
        width = 3
    table = read_table(lines, [float] * width, Dialect(), limit=promise.rows, until=is_count)
    lines.check_end(promise, len(table[0]), is_count)
    points = np.stack(table[:3], axis=1)
    is_return = points.any(axis=1)
    with np.errstate(all="ignore"):
        placed = points[is_return] @ matrix[:3, :3] + matrix[3, :3]
    return [*placed.T, *(column[is_return] for column in table[3:])]


def _take_matrix(lines: Lines, width: int, what: str) -> Floats:
    rows = []
    for _ in range(4):
        line = lines.take(what)
        with at_line(lines.number):
            if len(words := line.split()) != width:
                raise ValueError(f"expected {width} numbers of {what}, got {_numbers.quoted(line)}")
            rows.append([_numbers.parse(word, np.dtype(np.float64)) for word in words])
    return np.array(rows)

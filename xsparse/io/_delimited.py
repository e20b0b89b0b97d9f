"""Points in text, as people and spreadsheets save it: works out the layout from the first lines."""

from __future__ import annotations

import itertools
import math
import re

import numpy as np

from ._axis_hints import hints_at_other_order
from ._cloud import AXES, Cloud, from_fields
from ._dialect import Dialect, is_missing, trimmed
from ._formats import data_suffix
from ._numbers import is_number, quoted
from ._scans import is_count, read_scans
from ._source import Source
from ._table import IGNORED, SAMPLE
from ._text import Lines, at_line, is_data, may_be_row

# The comma comes late, because beside any of the others it is a decimal mark.
_DIALECTS = [
    Dialect(mark, has_text_cells=True, allows_missing=True) for mark in (";", "|", "\t", ",", None)
]
_UNIT = r"(?:\s*[(\[].*[)\]]|[ _/](?:mm|cm|m|km|ft))"
_AXIS = re.compile(rf"(?:(?:pos|position|point|coord)[ _.]?)?([xyz])(?:[ _-]?coord\w*)?{_UNIT}?")
_SURVEY_AXES = {"easting": "x", "northing": "y", "elevation": "z", "height": "z"}


def read_cloud(source: Source) -> Cloud:
    """Read the columns named x, y and z, or else the first three, and the rest as features."""
    lines = Lines(source.stream)
    top = lines.peek()
    start, dialect, header, header_line = _find_table(top)
    lines.skip(start)
    sample = _sample(top, start, dialect, SAMPLE)
    rows = [cells for _, cells in sample]
    names = _name_columns(header, rows)
    texts = [name for place, name in enumerate(names) if name and _is_text(rows, place, name)]
    columns = read_scans(
        lines,
        top[:start],
        [float if name and name not in texts else IGNORED for name in names],
        dialect.with_decimal_mark(sample),
        header_line=header_line,
        starts_with_count=data_suffix(source.path) not in (".xyz", ".csv", ".tsv", ".txt"),
    )
    if texts:
        source.warnings.append(f"left out the text in {', '.join(texts)}")
    fields = zip(names + _numbered(len(names), len(columns)), columns, strict=True)
    with at_line(header_line or start + 1):
        return from_fields([field for field in fields if field[1].dtype == np.float64])


def _sample(
    top: list[str], start: int, dialect: Dialect, count: int
) -> list[tuple[int, list[str]]]:
    """Return the first rows' lines and cells, or if there are none, comments that may be rows."""
    is_row = is_data if any(map(is_data, top[start:])) else may_be_row
    places = itertools.islice((at for at in range(start, len(top)) if is_row(top[at])), count)
    return [(place + 1, dialect.split(top[place])) for place in places]


def _find_table(top: list[str]) -> tuple[int, Dialect, list[str], int | None]:
    """Return the place of the first row, the dialect, and any header's names and line."""
    start, dialect = _first_row(top)
    row = top[start] if dialect else ""
    for place in reversed(range(start)):
        for candidate in _DIALECTS:
            names = _header_names(top[place], candidate)
            if not set(AXES) <= set(names):
                continue
            # A sentence may mention x, y and z too, but seldom has a word for each column.
            if dialect is None or len(trimmed(names)) == len(trimmed(dialect.split(row))):
                found = dialect or candidate
                return _after_units(top, place + 1, start, found, names), found, names, place + 1
            # A header that does not fit fails at the first row, unless it can do no harm.
            is_terse = candidate.delimiter or len(names) <= max(4, len(dialect.split(row)))
            if is_terse and (is_data(top[place]) or tuple(names[:3]) != AXES):
                first = _after_units(top, place + 1, start, candidate, names)
                return first, candidate, names, place + 1
    if dialect is None:
        first = next((place for place, line in enumerate(top) if is_data(line)), 0)
        raise ValueError(
            f"line {first + 1}: neither {quoted(top[first] if top else '')} nor any line near it "
            "has three numbers or more"
        )
    with at_line(start + 1):
        _check_not_numbering(top[start:], dialect)
    start = next((at for at in range(start) if _is_row_with_gaps(top[at], dialect)), start)
    titles = [at for at in range(start) if is_data(top[at]) and re.search(r"[^\W\d]", top[at])]
    for place in range(start):
        with at_line(place + 1):
            _check_title(top[place], row, dialect, is_last=place in titles[-1:])
    return start, dialect, [], None


def _first_row(top: list[str]) -> tuple[int, Dialect | None]:
    """Find the first line that is mostly numbers, and the dialect that finds most in it."""
    for place, line in enumerate(top):
        if not is_data(line):
            continue
        best = max(_DIALECTS, key=lambda dialect: _score(line, dialect))
        cells = best.split(line)
        # Spaces cut a sentence as well, so there most of the cells must be numbers.
        if _count_numbers(cells) >= max(3, 0 if best.delimiter else 0.6 * len(cells)):
            return place, best
    return len(top), None


def _score(line: str, dialect: Dialect) -> float:
    """Rank a way to cut a line. At its commas, "1,5 2,5 3,5" has numbers too, but fewer."""
    if dialect.delimiter and dialect.delimiter not in line:
        return -1
    cells = list(filter(None, dialect.split(line)))
    count = _count_numbers(cells)
    return math.inf if count == len(cells) >= 3 else count


def _count_numbers(cells: list[str]) -> int:
    return sum(map(is_number, cells))


def _header_names(line: str, dialect: Dialect) -> list[str]:
    """Return a line's cells, with each name of an axis as x, y or z."""
    line = re.sub(r"^\s*[#%/]+\s*(\w+:)?", "", line)
    if dialect.delimiter is None:
        line = re.sub(r"\s+(?=[(\[])", "", line)
    names = []
    for cell in dialect.split(line):
        match = _AXIS.fullmatch(cell.lower().strip("'"))
        names.append(match[1] if match else cell)
    if set(AXES) & set(names):
        return names
    return [_SURVEY_AXES.get(re.sub(f"{_UNIT}$", "", name.lower()), name) for name in names]


def _after_units(
    top: list[str], start: int, first_row: int, dialect: Dialect, names: list[str]
) -> int:
    """Pass the lines under a header that have no digit, such as units or a rule."""
    while start < first_row and not re.search(r"(?i)\d|nan", top[start]):
        cells = zip(names, dialect.split(top[start]), strict=False)
        point = [cell for name, cell in cells if name in AXES]
        if is_data(top[start]) and _is_unknown_point(point):
            break
        start += 1
    # A lone number is the count of points.
    return start + (start < first_row and is_count(top[start]))


def _is_unknown_point(cells: list[str]) -> bool:
    """Tell coordinates that are left out, or a spreadsheet's errors, from units."""
    marked = (cell.startswith("#") or is_missing(cell) or is_number(cell) for cell in cells if cell)
    return any(marked) or (len(cells) == len(AXES) and not any(cells))


def _is_row_with_gaps(line: str, dialect: Dialect) -> bool:
    cells = trimmed(dialect.split(line))
    return is_data(line) and len(cells) >= 3 and all(is_missing(c) or is_number(c) for c in cells)


def _check_not_numbering(lines: list[str], dialect: Dialect) -> None:
    """Refuse the header 0, 1, 2 that a data frame gives to columns without names."""
    first, *rest = (trimmed(cells) for _, cells in _sample(lines, 0, dialect, 2))
    has_index = not first[0]
    if first[has_index:] != [str(place) for place in range(len(first) - has_index)]:
        return
    # With no index beside it, only its spelling sets it apart from the point (0, 1, 2).
    if has_index or (rest and not any(cell.lstrip("-").isdecimal() for cell in rest[0])):
        raise ValueError(
            f"{quoted(lines[0])} could be a point or the columns' numbers; add a header that "
            "names x, y and z, or put it in place of the numbers"
        )


def _check_title(line: str, row: str, dialect: Dialect, is_last: bool) -> None:
    """Refuse to pass over a damaged first row, or a header that leaves x, y and z in doubt."""
    names = trimmed(_header_names(line, dialect))
    cells = list(filter(None, names))
    width = len(trimmed(dialect.split(row)))
    if is_data(line) and _count_numbers(cells) >= max(2, len(cells) / 2):
        raise ValueError(f"{quoted(line)} is neither a title nor a row of {width} numbers")
    names_an_axis = len(cells) > 1 and not set(AXES).isdisjoint(cells)
    # Spaces cut a title such as "Scan of room 4" as well, but no column is named by a number.
    is_list = bool(dialect.delimiter) or not _count_numbers(cells)
    # R quotes every name, and gives none to its column of row numbers.
    is_from_r = len(cells) == width - 1 and line.count('"') == 2 * len(cells)
    fits = width in (len(cells), len(names)) or is_from_r
    is_header = fits and (names_an_axis or (is_list and width > 3))
    if (is_last and is_header) or hints_at_other_order(line, cells, width):
        raise ValueError(
            f"{quoted(line)} leaves in doubt which columns are x, y and z; give a header that "
            "names them so, or remove the line if it is only a title"
        )


def _name_columns(header: list[str], rows: list[list[str]]) -> list[str]:
    """Return a name per column. One with none, such as a data frame's index, is not read."""
    if header:
        return trimmed(header)
    # A delimiter that closes every line adds no column.
    width = min(len(rows[0]), max(len(trimmed(row)) for row in rows))
    return [*AXES, *_numbered(3, width)]


def _numbered(start: int, stop: int) -> list[str]:
    return [f"column {place + 1}" for place in range(start, stop)]


def _is_text(rows: list[list[str]], place: int, name: str) -> bool:
    cells = [row[place] for row in rows if place < len(row) and not is_missing(row[place])]
    return name not in AXES and bool(cells) and not any(map(is_number, cells))

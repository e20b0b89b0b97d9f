"""The ways that a row of a table is written."""

from __future__ import annotations

import contextlib
import csv
import dataclasses
import itertools
import re
from collections.abc import Sequence

from ._numbers import plain
from ._text import INLINE_COMMENT

_MISSING = {"", "na", "n/a", "#n/a", "null"}
_ANY_COMMENT = re.compile(f"(?:{INLINE_COMMENT}).*+")
_SPACED_COMMENT = re.compile(" # .*+")


@dataclasses.dataclass(frozen=True)
class Dialect:
    """How a table is written. No delimiter means any run of white space."""

    delimiter: str | None = None
    decimal_comma: bool = False
    has_text_cells: bool = False  # If so, a comment after a row needs spaces around its mark.
    allows_missing: bool = False
    truncated: int | None = None  # A column whose integers may lose a fraction, as in a cast.

    @property
    def inline_comment(self) -> re.Pattern[str]:
        """The pattern of a comment at the end of a row."""
        return _SPACED_COMMENT if self.has_text_cells else _ANY_COMMENT

    def split(self, line: str) -> list[str]:
        """Return the cells of a line, without quotes, padding or an inline comment."""
        if '"' in line and not self.inline_comment.search(line.partition('"')[0]):
            spaced = line.strip().replace("\t", " ") if self.delimiter is None else line
            with contextlib.suppress(csv.Error):
                rows = csv.reader([spaced], delimiter=self.delimiter or " ", skipinitialspace=True)
                return [cell.strip() for cell in next(rows)]
        if "#" in line or "%" in line:
            line = self.inline_comment.sub("", line)
        return [cell.strip() for cell in line.split(self.delimiter)]

    def row(self, line: str, width: int) -> list[str]:
        """Return the cells of a row that should have `width`, less any empty ones beyond it."""
        cells = line.split() if self.delimiter == "\t" and "\t" not in line else self.split(line)
        return cells[:width] + trimmed(cells[width:]) if len(cells) > width else cells

    def with_decimal_mark(self, rows: Sequence[tuple[int, list[str]]]) -> Dialect:
        """Take the decimal mark that most cells have, given some rows with their lines' numbers."""
        cells = [(number, cell) for number, row in rows for cell in row]
        commas = [(n, cell) for n, cell in cells if "," in cell and plain(cell, decimal_comma=True)]
        if len(commas) <= sum("." in cell and bool(plain(cell)) for _, cell in cells):
            return self
        may_be_thousands = all(re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell) for _, cell in commas)
        if may_be_thousands and self.delimiter != ";":
            raise ValueError(
                f"line {commas[0][0]}: the comma in {commas[0][1]!r} could mark decimals or "
                "thousands; write decimal points, or separate the columns with semicolons"
            )
        return dataclasses.replace(self, decimal_comma=True)


def trimmed(cells: list[str]) -> list[str]:
    """Drop the empty cells at the end."""
    return list(itertools.dropwhile(lambda cell: not cell, cells[::-1]))[::-1]


def is_missing(cell: str) -> bool:
    """Tell whether a cell is one of the ways that spreadsheets leave a value out."""
    return cell.lower() in _MISSING
